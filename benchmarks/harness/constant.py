"""The limit: the same web server and workers, answering every request with 2 KB that never change."""

from typing import Any

BODY = b'{"text": "' + b"x" * 2036 + b'"}'


async def rsgi(scope: Any, protocol: Any) -> None:
    protocol.write_bytes(200, [("content-type", "application/json")], BODY)


async def asgi(scope: Any, receive: Any, send: Any) -> None:
    await send(
        {"type": "http.response.start", "status": 200, "headers": [(b"content-type", b"application/json")]}
    )
    await send({"type": "http.response.body", "body": BODY})
