"""Streamed files, which the API and the pages both offer."""

from collections.abc import Iterator

from django.db.models import QuerySet
from django.http import StreamingHttpResponse

from registry.decisions import log
from registry.decisions.models import Record

_TYPES = {"csv": "text/csv; charset=utf-8", "jsonl": "application/x-ndjson"}


def download(lines: Iterator[str], name: str, form: str) -> StreamingHttpResponse:
    headers = {"Content-Disposition": f'attachment; filename="{name}.{form}"'}
    return StreamingHttpResponse(lines, content_type=_TYPES[form], headers=headers)


def log_download(records: QuerySet[Record], form: str) -> StreamingHttpResponse:
    return download(log.export(records, form), "decisions", form)
