from dataclasses import dataclass
from typing import Any

from django.http import HttpRequest


@dataclass
class Page:
    items: list[Any]
    previous: str | None = None
    next: str | None = None


def paginate(request: HttpRequest, rows: Any, size: int = 50) -> Page:
    """The page of a queryset or list that `?page=` names. One extra row stands in for a count."""
    asked = request.GET.get("page", "")
    number = max(int(asked), 1) if asked.isdecimal() and len(asked) < 8 else 1
    items = list(rows[(number - 1) * size : number * size + 1])

    def link(to: int) -> str:
        query = request.GET.copy()
        query["page"] = str(to)
        return f"?{query.urlencode()}"

    return Page(
        items[:size],
        link(number - 1) if number > 1 else None,
        link(number + 1) if len(items) > size else None,
    )
