"""Keeps a Langfuse client on Langfuse for traces and scores, and takes only its prompts from Imprint."""

import base64
import re

import httpx

from .network import open_client
from .transport import Server

_PROMPTS = re.compile(rb"/api/public/v[23]/prompts(?:[/?].*)?$")


def prompts_from(registry: str, url: str | None = None, api_key: str | None = None) -> httpx.Client:
    """An `httpx_client` for `Langfuse(...)`. The server and key default as they do for `Client`."""
    server = Server(url, api_key)
    credentials = base64.b64encode(f"{registry}:{server.api_key}".encode()).decode()

    def redirect(request: httpx.Request) -> None:
        if prompts := _PROMPTS.search(request.url.raw_path):
            request.url = httpx.URL(server.url + prompts[0].decode())
            request.headers["Host"] = request.url.netloc.decode()
            request.headers["Authorization"] = f"Basic {credentials}"

    # Langfuse keeps using this client after a fork, so no connection may be left for a child to inherit.
    limits = httpx.Limits(max_keepalive_connections=0)
    hooks = {"request": [redirect]}
    return open_client(httpx.Client, event_hooks=hooks, limits=limits, timeout=server.timeout)
