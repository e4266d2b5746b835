"""The headers of a call, whose secrets come from the environment and stay out of every error."""

import os
import re
from urllib.parse import parse_qsl, urlsplit

from imprint_client.errors import ErrorCode

from .config import Provider, is_header_value

# Providers show the first or last four characters of a key. Elsewhere in a word, four match by chance.
SHORTEST_END = 4
SHORTEST_MIDDLE = 8
_WORD = re.compile(r"""[^\s"'`,;:()\[\]{}<>]+""")
_MASK = re.compile(r"\*+|\.{2,}|…|x{4,}|•+")


def headers(provider: Provider) -> dict[str, str]:
    found = {"Content-Type": "application/json", **provider.headers}
    if provider.key_env:
        key = _secret(provider, provider.key_env, "key", "key_env")
        found[provider.key_header] = (
            f"Bearer {key}" if provider.key_header.lower() == "authorization" else key
        )
    for name, variable in provider.headers_env.items():
        found[name] = _secret(provider, variable, "value for one of its headers", "headers_env")
    return found


def _secret(provider: Provider, variable: str, what: str, setting: str) -> str:
    value = os.environ.get(variable, "").strip()
    if not is_header_value(value):
        advice = f"set the environment variable that its {setting} names in providers.toml"
        raise provider.failure(ErrorCode.PROVIDER_KEY_MISSING, f"has no {what}: {advice}.")
    return value


def without_secrets(provider: Provider, text: str) -> str:
    """Hides each word that gives away a part of a secret, and leaves the rest to be read."""
    values = [os.environ.get(variable, "") for variable in provider.secret_variables]
    values += [value for name, value in parse_qsl(urlsplit(provider.url).query) if name != "api-version"]
    secrets = [secret for value in values for secret in _WORD.findall(value)]
    return _WORD.sub(lambda word: "***" if any(_reveals(word[0], it) for it in secrets) else word[0], text)


def _reveals(word: str, secret: str) -> bool:
    for piece in _MASK.split(word):
        piece = piece.strip(".!?")
        is_end = secret.startswith(piece) or secret.endswith(piece)
        if is_end and len(piece) >= min(SHORTEST_END, len(secret)):
            return True
    if len(secret) < SHORTEST_MIDDLE:
        return secret in re.split(r"[=&?/]", word.strip("."))
    return any(word[at : at + SHORTEST_MIDDLE] in secret for at in range(len(word) - SHORTEST_MIDDLE + 1))
