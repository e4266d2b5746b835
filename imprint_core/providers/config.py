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

_is_variable = re.compile(r"[A-Za-z_][A-Za-z0-9_]*").fullmatch
_NAMES_A_VARIABLE = Must(
    "be the name of the environment variable that holds the key, not the key", _is_variable
)
_OWN_HEADERS = {
    "host",
    "connection",
    "content-type",
    "content-length",
    "content-encoding",
    "transfer-encoding",
}
_SECRET_HEADER = re.compile(
    r"(^|[-_])(auth|authorization|(api)?key|token|secret|password|cookie)$", re.IGNORECASE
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


def _is_header(name: str) -> bool:
    return bool(re.fullmatch(r"[A-Za-z0-9_.-]+", name)) and name.lower() not in _OWN_HEADERS


def is_header_value(text: str) -> bool:
    return bool(text) and text.isascii() and text.isprintable()


def _are_plain_headers(headers: dict[str, str]) -> bool:
    return all(
        _is_header(name) and not _SECRET_HEADER.search(name) and is_header_value(value)
        for name, value in headers.items()
    )


def _are_secret_headers(headers: dict[str, str]) -> bool:
    return all(_is_header(name) and _is_variable(variable) for name, variable in headers.items())


class _Settings(Model, frozen=True):  # type: ignore[misc]
    """One `[providers.NAME]` table. No message repeats a value, which may be a key pasted in by mistake."""

    protocol: Protocol = "local"
    model: Annotated[str, Must(f"be {_NEEDED['model']}", str.strip)] = LOCAL_MODEL
    url: Annotated[str, Must(f"be {_NEEDED['url']}", _is_url)] = ""
    key_env: Annotated[str | None, _NAMES_A_VARIABLE] = None
    key_header: Annotated[str, Must("be the name of a header, such as api-key", _is_header)] = "Authorization"
    headers: Annotated[
        dict[str, str],
        Must("be a table of headers and their text, with any secret under headers_env", _are_plain_headers),
    ] = {}
    headers_env: Annotated[
        dict[str, str],
        Must("be a table of headers and the environment variables that hold them", _are_secret_headers),
    ] = {}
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

    def __hash__(self) -> int:
        return hash((self.name, self.url, self.model))

    @property
    def secret_variables(self) -> list[str]:
        return [*([self.key_env] if self.key_env else []), *self.headers_env.values()]

    def serves(self, organization: str) -> bool:
        return self.organizations is None or organization in self.organizations

    def failure(
        self, code: ErrorCode, what: str, error: type[ImprintError] = ProviderFailure, **detail: Any
    ) -> ImprintError:
        return error(code, f"Provider '{self.name}' {what}", {"provider": self.name, **detail})

    def require_prices(self) -> None:
        if self.input_price is None or self.output_price is None:
            message = (
                f"A limit on cost needs input_price and output_price under [providers.{self.name}] in "
                "providers.toml, for a million tokens each. Use 0 for a model that costs nothing."
            )
            raise Invalid(ErrorCode.PROVIDER_UNPRICED, message, {"provider": self.name})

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
    if "key_header" in table and "key_env" not in table:
        raise ValueError(f"providers.{name} has a key_header, so it needs key_env")
    headers = [
        *settings["headers"],
        *settings["headers_env"],
        *([settings["key_header"]] if "key_env" in table else []),
    ]
    if len({header.lower() for header in headers}) < len(headers):
        raise ValueError(f"providers.{name} sets one header twice")
    if "organizations" in table:
        settings["organizations"] = tuple(slug.strip().lower() for slug in table["organizations"])
    return Provider(name=name, **settings)
