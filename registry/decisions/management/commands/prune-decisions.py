from argparse import ArgumentParser
from typing import Any

from imprint_client.errors import ErrorCode, Invalid
from registry.database.command import DatabaseCommand
from registry.decisions import retention


class Command(DatabaseCommand):
    help = (
        "Deletes old records from the decision log. Statistics stay. Example: prune-decisions --keep-days 90"
    )

    def add_arguments(self, parser: ArgumentParser) -> None:
        kept = "Whole days before today."
        parser.add_argument("--keep-days", required=True, type=int, metavar="N", help=kept)

    def run(self, **options: Any) -> dict[str, int]:
        if not 1 <= options["keep_days"] <= 36_500:
            raise Invalid(ErrorCode.INVALID_REQUEST, "--keep-days is from 1 to 36500.")
        retention.forget_expired()
        return {"deleted": retention.prune_log(options["keep_days"])}
