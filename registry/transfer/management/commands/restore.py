from argparse import ArgumentParser
from pathlib import Path
from typing import Any

from registry.database.command import DatabaseCommand
from registry.transfer.backup.installation import restore


class Command(DatabaseCommand):
    help = "Fills an empty database, SQLite or PostgreSQL, from a backup. Example: restore imprint.backup"
    migrates = False

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("file", type=Path, help="A file that `backup` wrote.")

    def run(self, **options: Any) -> dict[str, Any]:
        counts = restore(options["file"])
        return {"file": str(options["file"]), "rows": sum(counts.values()), "tables": counts}
