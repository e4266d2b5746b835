"""The base of commands that work on the database."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from django.core.management.base import BaseCommand, OutputWrapper

from imprint_client.errors import ImprintError
from registry.database import faults, setup
from registry.responses import json_bytes


class DatabaseCommand(BaseCommand):
    """Migrates first. Prints what `run` returns, or a refusal, as JSON; a refusal exits 1."""

    requires_system_checks: Any = []
    migrates = True

    def run(self, **options: Any) -> Any:
        raise NotImplementedError

    def handle(self, *args: Any, **options: Any) -> None:
        with reporting(self.stdout):
            setup.connect()
            if self.migrates:
                setup.migrate()
            report = self.run(**options)
        if report is not None:
            self.stdout.write(json_bytes(report).decode())


@contextmanager
def reporting(stdout: OutputWrapper) -> Iterator[None]:
    """Prints a refusal as JSON, and exits 1."""
    try:
        yield
    except Exception as error:
        refusal = _explain(error)
        if refusal is None:
            raise
        stdout.write(json_bytes(refusal.as_json()).decode())
        sys.exit(1)


def _explain(error: Exception) -> ImprintError | None:
    """The operator, unlike a caller of the server, may read the database's own words."""
    if refusal := setup.lacking_rights(error):
        return refusal
    refusal = faults.explain(error)
    if refusal is not None and refusal is not error:
        refusal.detail["cause"] = str(error).strip()
    return refusal
