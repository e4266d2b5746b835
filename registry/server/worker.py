"""The entry point of a worker process."""

import gc
from functools import cache
from typing import Any

import django


@cache
def load_server() -> Any:
    django.setup()
    from registry.server.application import Application

    server = Application()
    # Keeps the collector from touching, and so copying, the memory that forked workers share.
    gc.freeze()
    return server
