"""The base of commands that work on the database."""

import sys
from typing import Any

from django.core.management.base import BaseCommand

from registry.database import faults
from registry.database.migrating import migrate
from registry.responses import json_bytes


class DatabaseCommand(BaseCommand):
    """Migrates first. Prints what `run` returns, or a refusal, as JSON; a refusal exits 1."""

    requires_system_checks: Any = []
    migrates = True

    def run(self, **options: Any) -> Any:
        raise NotImplementedError

    def handle(self, *args: Any, **options: Any) -> None:
        try:
            if self.migrates:
                migrate()
            report = self.run(**options)
        except Exception as error:
            refusal = faults.explain(error)
            if refusal is None:
                raise
            if refusal is not error:
                refusal.detail["cause"] = str(error).strip()
            self.stdout.write(json_bytes(refusal.as_json()).decode())
            sys.exit(1)
        if report is not None:
            self.stdout.write(json_bytes(report).decode())
