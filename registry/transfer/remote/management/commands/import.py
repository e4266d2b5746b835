import json
import os
import sys
from argparse import ArgumentParser
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from imprint_client.errors import ImprintError, Invalid
from imprint_client.transport import Server
from registry.progress import progress
from registry.transfer import batches
from registry.transfer.items import STATUSES, Outcome, tally
from registry.transfer.readers import sources
from registry.transfer.remote.command import RemoteCommand


class Command(RemoteCommand):
    help = (
        "Publishes prompts to the server at IMPRINT_URL, with the key in IMPRINT_API_KEY. Exits 1 if an item "
        "is refused or gets a warning. Example: import prompts/ --registry support --dry-run"
    )

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument(
            "path",
            help="A folder, an export, a .md, .txt, .csv, .tsv, .xlsx, .prompt or .zip file, or the URL of a "
            "Langfuse, whose keys are in LANGFUSE_PUBLIC_KEY and LANGFUSE_SECRET_KEY.",
        )
        parser.add_argument("--dry-run", action="store_true", help="Report all, and change nothing.")
        super().add_arguments(parser)

    def run(self, server: Server, registry_path: str, **options: Any) -> None:
        dry_run = options["dry_run"]

        def send(items: list[Any]) -> list[Outcome]:
            answer = server.request("POST", f"{registry_path}/import", {"items": items, "dryRun": dry_run})
            return [Outcome(**each) for each in answer["results"]]

        send([])  # A wrong key or registry shows before a long read.
        plan = _read(options["path"])
        outcomes: list[Outcome] = []
        with progress("Checking" if dry_run else "Importing") as advance:
            try:
                for part in _run(plan, send, dry_run):
                    outcomes += part
                    if not options["json"]:
                        # Starts by wiping the line that a progress bar may hold.
                        sys.stdout.write("\r\x1b[K" * sys.stdout.isatty() + "".join(map(_line, part)))
                    advance(len(outcomes), plan.total)
            except ImprintError as error:
                error.message += f" Stopped after {len(outcomes):,} of {plan.total:,} items: run it again."
                raise
        counts = tally(outcomes)
        report = {"dryRun": dry_run, "counts": counts, "results": [vars(each) for each in outcomes]}
        self.stdout.write(json.dumps(report, indent=2) if options["json"] else _summary(counts, dry_run))
        if any(each.troubled for each in outcomes):
            sys.exit(1)


def _read(path: str) -> batches.Plan:
    if not path.lower().startswith(("http://", "https://")):
        return batches.plan(sources.read_path(Path(path)))
    from registry.transfer.readers import langfuse

    public, secret = (os.environ.get(f"LANGFUSE_{kind}_KEY", "").strip() for kind in ("PUBLIC", "SECRET"))
    if not (public and secret):
        raise Invalid(
            "invalid_import", "Set LANGFUSE_PUBLIC_KEY and LANGFUSE_SECRET_KEY to a project's keys."
        )
    with progress("Fetching from Langfuse") as advance:
        return batches.plan(langfuse.read(path, public, secret, advance))


def _run(plan: batches.Plan, send: Any, dry_run: bool) -> Iterator[list[Outcome]]:
    for batch in plan.batches:
        yield batch.own(send(batch.to_send(dry_run)))
    yield plan.settled


def _line(outcome: Outcome) -> str:
    line = f"{outcome.status:<10}{outcome.source}"
    line += f" -> {outcome.ref}" if outcome.ref else ""
    line += f": {'Warning: ' * outcome.warning}{outcome.message}" if outcome.message else ""
    # Names come from files and other servers, and must not steer the terminal.
    shown = line if line.isprintable() else "".join(each if each.isprintable() else " " for each in line)
    return shown + "\n"


def _summary(counts: dict[str, int], dry_run: bool) -> str:
    usual = ("created", "unchanged", "refused")
    parts = [f"{counts[status]:,} {status}" for status in STATUSES if counts[status] or status in usual]
    parts += [f"{counts['warnings']:,} with a warning"] if counts["warnings"] else []
    return ", ".join(parts) + (". This was a dry run: nothing has changed." if dry_run else ".")
