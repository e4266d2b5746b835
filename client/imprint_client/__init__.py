"""Imprint's Python client, and the rules that the server shares with it."""

from .client import AsyncClient, Client
from .codes import ErrorCode
from .errors import Conflict, Forbidden, ImprintError, Invalid, NotFound, TooLarge, Unauthorized, Unavailable
from .results import Decision, Run, Version

__all__ = [
    "AsyncClient",
    "Client",
    "Conflict",
    "Decision",
    "ErrorCode",
    "Forbidden",
    "ImprintError",
    "Invalid",
    "NotFound",
    "Run",
    "TooLarge",
    "Unauthorized",
    "Unavailable",
    "Version",
]
