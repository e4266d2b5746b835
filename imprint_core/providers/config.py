"""Reads providers.toml, the only place where a model's address is ever given."""

import difflib
import math
import re
import tomllib
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

from imprint_client.errors import ErrorCode, ImprintError, Invalid
from imprint_core.files import read_text

from .answers import Usage
from .errors import ProviderFailure

PROTOCOLS = ("openai-chat", "openai-decisions", "system-one", "local")
LOCAL_MODEL = "Xenova/all-MiniLM-L6-v2"


@dataclass(frozen=True)
class Provider:
    name: str
    protocol: str
    model: str
    url: str = ""
    key_env: str | None = None
    timeout: float = 30
    organizations: tuple[str, ...] | None = None
    logprobs: bool = True
    input_price: float | None = None
    output_price: float | None = None

    def serves(self, organization: str) -> bool:
        return self.organizations is None or organization in self.organizations

    def failure(
        self, code: ErrorCode, what: str, error: type[ImprintError] = ProviderFailure, **detail: Any
    ) -> ImprintError:
        return error(code, f"Provider '{self.name}' {what}", {"provider": self.name, **detail})

    def cost(self, usage: Usage) -> float | None:
        """What a call cost, from prices for a million tokens, or None when a price is not given."""
        if self.input_price is None or self.output_price is None:
            return None
        return (usage.input_tokens * self.input_price + usage.output_tokens * self.output_price) / 1e6


def _is_text(value: Any) -> bool:
    return isinstance(value, str) and bool(value.strip())


def _is_amount(value: Any) -> bool:
    return type(value) in (int, float) and math.isfinite(value) and value >= 0


def _is_url(value: Any) -> bool:
    if not isinstance(value, str):
        return False
    try:
        parts = urlsplit(value)
        reachable = bool(parts.hostname) and parts.port != 0
    except ValueError:
        return False
    return reachable and parts.scheme in ("http", "https") and "@" not in parts.netloc


# No message repeats a value: someone may have pasted a key where it does not belong.
_SETTINGS: dict[str, tuple[Callable[[Any], Any], str]] = {
    "protocol": (lambda value: value in PROTOCOLS, "one of " + ", ".join(PROTOCOLS)),
    "model": (_is_text, "the model's name"),
    "url": (_is_url, "an http or https address with no user name or password"),
    "key_env": (
        lambda value: isinstance(value, str) and re.fullmatch(r"[A-Za-z_][A-Za-z0-9_]*", value),
        "the name of the environment variable that holds the key, not the key",
    ),
    "timeout": (lambda value: _is_amount(value) and value > 0, "a number of seconds above 0"),
    "organizations": (
        lambda value: isinstance(value, list) and all(map(_is_text, value)),
        "a list of organizations' slugs",
    ),
    "logprobs": (lambda value: isinstance(value, bool), "true or false"),
    "input_price": (_is_amount, "the price of a million tokens"),
    "output_price": (_is_amount, "the price of a million tokens"),
}


def load_providers(path: Path) -> dict[str, Provider]:
    """The providers that a file lists, by name, in its order. A missing file lists none."""
    if not path.exists():
        return {}
    try:
        document = tomllib.loads(read_text(path))
        tables = document.pop("providers", {})
        if document or not isinstance(tables, dict):
            raise ValueError("every setting must be under a [providers.NAME] heading")
        return {name: _provider(name, table) for name, table in tables.items()}
    except (ValueError, RecursionError) as error:
        raise Invalid(ErrorCode.INVALID_PROVIDERS, f"{path.name}: {error}.", {"file": path.name}) from None


def _provider(name: str, table: Any) -> Provider:
    if not isinstance(table, dict):
        raise ValueError(f"'{name}' must be under a [providers.NAME] heading")
    if not re.fullmatch(r"[\w.-]{1,100}", name):
        raise ValueError(f"the name '{name}' may have at most 100 letters, digits, dots and hyphens")
    for setting, value in table.items():
        if setting not in _SETTINGS:
            known = difflib.get_close_matches(setting, _SETTINGS, 1, 0.5) or _SETTINGS
            raise ValueError(f"providers.{name} has no setting '{setting}'; use {' or '.join(known)}")
        is_valid, expected = _SETTINGS[setting]
        if not is_valid(value):
            raise ValueError(f"providers.{name}.{setting} must be {expected}")
    if table.get("protocol") == "local":
        table.setdefault("model", LOCAL_MODEL)
    else:
        for setting in ("protocol", "url", "model"):
            if setting not in table:
                raise ValueError(f"providers.{name} needs {setting}: {_SETTINGS[setting][1]}")
    if "organizations" in table:
        table["organizations"] = tuple(slug.strip().lower() for slug in table["organizations"])
    return Provider(name=name, **table)
