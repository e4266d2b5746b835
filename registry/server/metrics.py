"""Prometheus metrics, added up over the workers of one server."""

import os
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from pathlib import Path
from typing import Any

from django.conf import settings
from django.http import HttpRequest, HttpResponse
from django.utils.crypto import constant_time_compare

from imprint_client.errors import ErrorCode, Forbidden

BUCKETS = (0.002, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 1, 5, 30)


@contextmanager
def shared_folder() -> Iterator[None]:
    """Where workers map their counts: in memory, because a mapped file on a full disk kills its process."""
    memory = "/dev/shm" if os.access("/dev/shm", os.W_OK) else None
    for left in Path(memory).glob("imprint-metrics-*-*") if memory else ():
        # That of a server that was killed.
        if not _running(int(left.name.split("-")[2])):
            shutil.rmtree(left, ignore_errors=True)
    with tempfile.TemporaryDirectory(prefix=f"imprint-metrics-{os.getpid()}-", dir=memory) as folder:
        os.environ["PROMETHEUS_MULTIPROC_DIR"] = folder
        yield


def _running(pid: int) -> bool:
    try:
        if pid != os.getpid():
            os.kill(pid, 0)
    except OSError as error:
        return isinstance(error, PermissionError)
    return True


class Metrics:
    def __init__(self) -> None:
        # Imported here, after `serve` has named the folder that the workers share.
        from prometheus_client import Counter, Gauge, Histogram

        self.requests = Counter(
            "imprint_requests", "Requests not answered from the cache.", ["route", "status"]
        )
        self.seconds = Histogram(
            "imprint_request_seconds", "Time to answer them.", ["route"], buckets=BUCKETS
        )
        self.cached = Counter("imprint_cached_answers", "Requests answered from the answer cache.")
        self.cache_bytes = Gauge(
            "imprint_cache_bytes", "Size of the answer cache.", multiprocess_mode="livesum"
        )
        self.waiting = Gauge("imprint_waiting_clients", "Open long polls.", multiprocess_mode="livesum")

    @cache  # noqa: B019 (there is one instance a process)
    def _series(self, route: str, status: int) -> tuple[Any, Any]:
        return self.requests.labels(route, status), self.seconds.labels(route)

    def observe(self, route: str, status: int, seconds: float) -> None:
        counter, histogram = self._series(route, status)
        counter.inc()
        histogram.observe(seconds)


def exposition(request: HttpRequest) -> HttpResponse:
    from prometheus_client import CONTENT_TYPE_LATEST, CollectorRegistry, generate_latest, multiprocess

    _require_operator(request)
    for gauges in Path(os.environ["PROMETHEUS_MULTIPROC_DIR"]).glob("gauge_live*.db"):
        if not _running(pid := int(gauges.stem.rpartition("_")[2])):
            # Its counters stay in the totals.
            multiprocess.mark_process_dead(pid)
    collected = CollectorRegistry()
    multiprocess.MultiProcessCollector(collected)
    return HttpResponse(generate_latest(collected), CONTENT_TYPE_LATEST)


def _require_operator(request: HttpRequest) -> None:
    """The figures are those of every organization, so no organization's key will do."""
    scheme, _, token = request.headers.get("Authorization", "").partition(" ")
    given = token.strip() if scheme.lower() == "bearer" else ""
    if not (settings.METRICS_TOKEN and constant_time_compare(given, settings.METRICS_TOKEN)):
        message = "Start the server with IMPRINT_METRICS_TOKEN, and send it as 'Authorization: Bearer TOKEN'."
        raise Forbidden(ErrorCode.FORBIDDEN, message)
