import os

from django.conf import settings


def link(path: str) -> dict[str, str]:
    server = settings.PUBLIC_URL or os.environ.get("IMPRINT_URL") or "http://127.0.0.1:8000"
    return {"link": server.rstrip("/") + path}
