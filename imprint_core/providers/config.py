"""Reads providers.toml, the only place where a model's address is ever given."""

import difflib
import math
import re
import tomllib
from pathlib import Path
from typing import Annotated, Any, Literal, get_args
from urllib.parse import urlsplit

from msgspec.structs import asdict

from imprint_client.errors import ErrorCode, ImprintError, Invalid
from imprint_core.files import read_text
from imprint_core.models import Model, ModelError, Must, parse

from .answers import Usage

LOCAL_MODEL = "Xenova/all-MiniLM-L6-v2"

Protocol = Literal["openai-chat", "openai-decisions", "system-one", "local"]
Price = Annotated[float | None, Must("be the price of a million tokens", lambda price: 0 <= price < math.inf)]
_NAMES_A_VARIABLE = Must(
    "be the name of the environment variable that holds the key, not the key",
    re.compile(r"[A-Za-z_][A-Za-z0-9_]*").fullmatch,
)

# What every provider but the local one must give.
_NEEDED = {
    "protocol": f"one of {', '.join(get_args(Protocol))}",
    "url": "an http or https address with no user name or password",
    "model": "the model's name",
}


class ProviderFailure(ImprintError):
    status = 502


class ProviderTimeout(ProviderFailure):
    status = 504


def _is_url(text: str) -> bool:
    try:
        parts = urlsplit(text)
        reachable = bool(parts.hostname) and parts.port != 0
    except ValueError:
        return False
    return reachable and parts.scheme in ("http", "https") and "@" not in parts.netloc


class _Settings(Model, frozen=True):  # type: ignore[misc]
    """One `[providers.NAME]` table. No message repeats a value, which may be a key pasted in by mistake."""

    protocol: Protocol = "local"
    model: Annotated[str, Must(f"be {_NEEDED['model']}", str.strip)] = LOCAL_MODEL
    url: Annotated[str, Must(f"be {_NEEDED['url']}", _is_url)] = ""
    key_env: Annotated[str | None, _NAMES_A_VARIABLE] = None
    timeout: Annotated[float, Must("be a number of seconds above 0", lambda time: 0 < time < math.inf)] = 30
    organizations: Annotated[
        tuple[str, ...] | None,
        Must("be a list of organizations' slugs", lambda slugs: all(map(str.strip, slugs))),
    ] = None
    concurrency: Annotated[int, Must("be a whole number from 1 to 200", lambda calls: 1 <= calls <= 200)] = 16
    logprobs: bool = True
    input_price: Price = None
    output_price: Price = None


class Provider(_Settings, frozen=True):  # type: ignore[misc]
    name: str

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
    try:
        settings = asdict(parse(_Settings, table))
    except ModelError as error:
        fault = error.faults[0]
        if fault.kind != "unknown":
            raise ValueError(f"providers.{name}.{fault.path} {fault.message}") from None
        setting, known = str(fault.steps[0]), _Settings.__struct_fields__
        meant = difflib.get_close_matches(setting, known, 1, 0.5) or known
        raise ValueError(f"providers.{name} has no setting '{setting}'; use {' or '.join(meant)}") from None
    for setting, expected in _NEEDED.items():
        if setting not in table and table.get("protocol") != "local":
            raise ValueError(f"providers.{name} needs {setting}: {expected}")
    if "organizations" in table:
        settings["organizations"] = tuple(slug.strip().lower() for slug in table["organizations"])
    return Provider(name=name, **settings)
