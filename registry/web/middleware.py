from collections.abc import Callable

from django.http import HttpRequest, HttpResponse

# No form-action: signing in by OpenID Connect posts a form that redirects to the provider.
POLICY = "default-src 'self'; object-src 'none'; base-uri 'none'; frame-ancestors 'none'"


class ContentSecurityPolicy:
    """Pages run no inline code and load nothing from elsewhere. No shared cache keeps one."""

    def __init__(self, get_response: Callable[[HttpRequest], HttpResponse]) -> None:
        self.get_response = get_response

    def __call__(self, request: HttpRequest) -> HttpResponse:
        response = self.get_response(request)
        if response.get("Content-Type", "").startswith("text/html"):
            response.headers.setdefault("Content-Security-Policy", POLICY)
            response.headers.setdefault("Cache-Control", "private, no-cache")
        return response
