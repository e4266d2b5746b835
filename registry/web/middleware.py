from typing import Any

from django.http import HttpRequest
from django.middleware.gzip import GZipMiddleware

from registry.responses import FOR_PROGRAMS

# No form-action: signing in by OpenID Connect posts a form that redirects to the provider.
POLICY = "default-src 'self'; object-src 'none'; base-uri 'none'; frame-ancestors 'none'"


class PageMiddleware(GZipMiddleware):
    """Compresses pages, and keeps them from running inline code, loading from elsewhere or being shared."""

    def process_response(self, request: HttpRequest, response: Any) -> Any:
        if response.get("Content-Type", "").startswith("text/html"):
            response.headers.setdefault("Content-Security-Policy", POLICY)
            # After Back, a browser answers a script from its cache, however old the part is.
            caching = "no-store" if "HX-Request" in request.headers else "private, no-cache"
            response.headers.setdefault("Cache-Control", caching)
        # Gateways are near, and compressing costs more than it saves them.
        if request.path.startswith(FOR_PROGRAMS) or response.status_code == 206:
            return response
        return super().process_response(request, response)
