"""What all outgoing calls share: the environment's proxy and certificate authorities, and Retry-After."""

import math
import os
import time
from contextlib import suppress
from ipaddress import ip_address, ip_network
from typing import Any, TypeVar
from urllib.parse import SplitResult, urlsplit

T = TypeVar("T")


def proxy_for(url: str, or_all: bool = False) -> str | None:
    """The proxy that the environment sets for an address. This machine's own addresses need none."""
    from urllib.request import getproxies, proxy_bypass

    parts, proxies = urlsplit(url), getproxies()
    proxy = proxies.get(parts.scheme) or (proxies.get("all") if or_all else None)
    if not proxy or parts.hostname in ("localhost", "127.0.0.1", "::1") or proxy_bypass(parts.netloc):
        return None
    exempt = proxies.get("no", "").lower().replace(",", " ").split()
    return None if any(_covers(entry, parts) for entry in exempt) else _with_scheme(proxy)


def requests_options(url: str) -> dict[str, Any]:
    """For a call by requests, which ignores SSL_CERT_FILE and takes the host of `host:port` for a scheme."""
    from requests.utils import get_environ_proxies

    found = get_environ_proxies(url)
    proxies = {scheme: _with_scheme(proxy) for scheme, proxy in found.items() if scheme != "no"}
    return {"proxies": proxies, "verify": authorities()}


def open_client(kind: type[T], **options: Any) -> T:
    """An `httpx.Client` or `httpx.AsyncClient`. A request that a variable spoils raises Invalid."""
    import httpx

    from . import routing

    transport = routing.AsyncTransport if kind is httpx.AsyncClient else routing.Transport
    settings = {name: options.pop(name) for name in ("verify", "limits") if name in options}
    options.setdefault("transport", transport(**settings))
    return kind(**options)


def retry_after(header: str | None) -> float | None:
    """The seconds that a Retry-After header asks for, as a number or as a date."""
    from email.utils import parsedate_to_datetime

    if header is None:
        return None
    try:
        seconds = float(header)
    except ValueError:
        try:
            seconds = parsedate_to_datetime(header).timestamp() - time.time()
        except (ValueError, OverflowError):
            return None
    return max(seconds, 0) if math.isfinite(seconds) else None


def authorities() -> str | None:
    return os.environ.get("SSL_CERT_FILE") or os.environ.get("SSL_CERT_DIR") or None


def _covers(entry: str, url: SplitResult) -> bool:
    """Whether one entry of no_proxy names this address. One that cannot be read names none."""
    host = url.hostname or ""
    with suppress(ValueError):
        return ip_address(host) in ip_network(entry.replace("[", "").replace("]", ""), strict=False)
    with suppress(ValueError):
        named = urlsplit(entry if "://" in entry else f"//{entry}")
        domain = (named.hostname or "").lstrip("*.")
        port = url.port or (443 if url.scheme == "https" else 80)
        if named.scheme in ("", "all", url.scheme) and named.port in (None, port):
            return named.hostname == "*" or (bool(domain) and f".{host}".endswith(f".{domain}"))
    return False


def _with_scheme(proxy: str) -> str:
    return proxy if "://" in proxy else f"http://{proxy}"
