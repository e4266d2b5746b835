from itertools import accumulate
from typing import Any

from django.core.exceptions import ValidationError
from rest_framework import exceptions, pagination
from rest_framework.fields import IntegerField
from rest_framework.request import Request

from imprint_client.errors import ErrorCode, Invalid
from registry.api.serializers import Serializer, Text

PAGE_CHARACTERS = 8_000_000


class PageQuerySerializer(Serializer):
    cursor = Text(required=False, max_length=1000, help_text="From the `next` link of the page before.")
    limit = IntegerField(default=100, min_value=1, max_value=500)


class CursorPagination(pagination.CursorPagination):
    """Forwards only. A bad `limit` or `cursor` is a 400, where DRF would overlook it or answer 404."""

    def __init__(self, ordering: str, size: Any = None) -> None:
        """`size` is an expression for the characters of a row, where long ones should end a page early."""
        self.ordering, self._size, self._fitting = ordering, size, 0

    def get_page_size(self, request: Request) -> int:
        return self._fitting or PageQuerySerializer.parse(request.query_params)["limit"]

    def decode_cursor(self, request: Request) -> pagination.Cursor | None:
        cursor: Any = super().decode_cursor(request)
        if cursor and (cursor.reverse or not (cursor.position or cursor.offset)):
            raise ValueError("no page has this cursor")
        if cursor and not str(cursor.position).isprintable():
            raise ValueError("the database may not take this position")
        return cursor

    def paginate_queryset(self, queryset: Any, request: Request, view: Any = None) -> Any:
        try:
            if self._size is not None:
                sized = queryset.values(str(self.ordering).lstrip("-"), size=self._size)
                rows: Any = super().paginate_queryset(sized, request, view)
                sizes = [row["size"] for row in rows]
                self._fitting = max(1, sum(total <= PAGE_CHARACTERS for total in accumulate(sizes)))
            return super().paginate_queryset(queryset, request, view)
        except (exceptions.NotFound, ValueError, OverflowError, ValidationError):
            if "cursor" not in request.query_params:
                raise
            raise Invalid(ErrorCode.INVALID_CURSOR, "That is not a cursor of this list.") from None
