"""Secrets that are shown once and stored hashed."""

import hashlib
import secrets


def new_token(prefix: str = "") -> str:
    return prefix + secrets.token_hex(24)


def digest(token: str) -> str:
    # A token has 192 random bits, so a slow hash would add nothing.
    return hashlib.sha256(token.encode(errors="replace")).hexdigest()
