"""Release documents over HTTP: envelopes in camelCase, and what a digest covers exactly as it is."""

import os
import re
from collections.abc import Callable
from typing import Any

from imprint_client.errors import ImprintError, Unavailable

_VERBATIM = {"package", "report", "plan", "content", "installed", "detail"}


def camel_case(value: Any) -> Any:
    return _recase(value, lambda key: re.sub("_(.)", lambda found: found[1].upper(), key))


def snake_case(value: Any) -> Any:
    return _recase(value, lambda key: re.sub("[A-Z]", lambda found: f"_{found[0].lower()}", key))


def _recase(value: Any, convert: Callable[[str], str]) -> Any:
    if isinstance(value, list):
        return [_recase(item, convert) for item in value]
    if isinstance(value, dict):
        return {
            convert(key): item if key in _VERBATIM else _recase(item, convert) for key, item in value.items()
        }
    return value


class Server:
    """An Imprint server, called with the key in IMPRINT_API_KEY."""

    def __init__(self, url: str) -> None:
        import httpx

        self.url = url.rstrip("/")
        self._key = os.environ.get("IMPRINT_API_KEY", "").strip()
        if not (self._key.isascii() and self._key.isprintable()):
            raise ImprintError("invalid_key", "IMPRINT_API_KEY holds characters that no key has.")
        # Loading the certificate authorities takes longer than a call, and plain HTTP has no use for them.
        self._http = httpx.Client(timeout=60, verify=not self.url.lower().startswith("http://"))

    def call(self, method: str, path: str, body: Any = None, **query: str) -> Any:
        import httpx

        headers = {"Authorization": f"Bearer {self._key}"} if self._key else {}
        shown = re.sub("//[^/]*@", "//", self.url)
        try:
            response = self._http.request(
                method, f"{self.url}/api/v1{path}", json=body, params=query, headers=headers
            )
        except (httpx.HTTPError, httpx.InvalidURL) as error:
            raise Unavailable("SERVER_UNREACHABLE", f"{shown} cannot be reached: {error}") from None
        try:
            answer = response.json()
        except ValueError:
            answer = None
        if isinstance(answer, dict) and response.is_success:
            return answer
        if not isinstance(answer, dict) or not {"code", "message"} <= answer.keys():
            raise Unavailable(
                "SERVER_UNREACHABLE", f"{shown} answered {response.status_code}, and not as Imprint does."
            )
        hint = " IMPRINT_API_KEY is not set." if response.status_code in (401, 403) and not self._key else ""
        raise ImprintError(answer["code"], f"{answer['message']}{hint}", answer.get("detail"))
