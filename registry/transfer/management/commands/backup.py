from argparse import ArgumentParser
from pathlib import Path
from typing import Any

from registry.database.command import DatabaseCommand
from registry.transfer.backup.installation import back_up


class Command(DatabaseCommand):
    help = (
        "Saves the whole installation as it is at one moment, while it runs. Example: backup imprint.backup"
    )
    migrates = False

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("file", type=Path, help="The file to write. Only an earlier backup is replaced.")

    def run(self, **options: Any) -> dict[str, Any]:
        counts = back_up(options["file"])
        return {"file": str(options["file"]), "rows": sum(counts.values()), "tables": counts}
