"""One family of errors, raised by the server, the commands and the client."""

from typing import Any, Self, cast

from .codes import ErrorCode as ErrorCode


class ImprintError(Exception):
    """A refusal with a code for programs and a message for people."""

    status = 400

    def __init__(self, code: ErrorCode, message: str, detail: dict[str, Any] | None = None) -> None:
        self.code = str(code)
        super().__init__(self.code, message, detail)
        self.message = message
        self.detail = detail or {}

    def __str__(self) -> str:
        return self.message

    def reworded(self, message: str, **detail: Any) -> Self:
        """The same refusal, for a caller that knows more of where it happened."""
        return type(self)(cast(ErrorCode, self.code), message, self.detail | detail)

    def as_json(self) -> dict[str, Any]:
        return {"code": self.code, "message": self.message, "detail": self.detail}


class Invalid(ImprintError):
    status = 400


class Unauthorized(ImprintError):
    status = 401


class Forbidden(ImprintError):
    status = 403


class NotFound(ImprintError):
    status = 404


class Conflict(ImprintError):
    status = 409


class TooLarge(ImprintError):
    status = 413


class Unavailable(ImprintError):
    status = 503


BY_STATUS = {each.status: each for each in (Invalid, Unauthorized, Forbidden, NotFound, Conflict, TooLarge)}


def join(path: str, *steps: str | int) -> str:
    """The path by which an error names a place in JSON, such as `messages[0].content`."""
    for step in steps:
        if isinstance(step, int):
            path += f"[{step}]"
        else:
            # A key can hold the very characters that are refused, and the path must be safe to send.
            shown = step[:100] if step.isprintable() else ascii(step[:100])
            path += f".{shown}" if path else shown
    return path
