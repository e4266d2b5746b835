import hashlib
import json
import os
import sys
from argparse import ArgumentParser
from collections import Counter
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Any

from imprint_client.errors import Conflict, ErrorCode, ImprintError
from imprint_client.transport import Server
from imprint_core.compare.changes import describe
from imprint_core.files import UTF8
from imprint_core.progress import progress
from registry.transfer import batches
from registry.transfer.items import (
    ACCEPT_BREAKING,
    CHANGES,
    CHOOSE_SYNTAX,
    OVERWRITE,
    STATUSES,
    SYNTAXES,
    Outcome,
    unreadable,
)
from registry.transfer.readers import sources
from registry.transfer.remote.command import RemoteCommand

_CONTEXT_LINES = 2
_SIGNS = {"added": "+", "removed": "-", "same": " "}
_ADVICE = {
    OVERWRITE: "What was changed here stays. To take the source's instead, add --overwrite.",
    ACCEPT_BREAKING: "To move callers across the breaking changes, add --accept-breaking.",
}


class Command(RemoteCommand):
    help = (
        "Publishes prompts to the server at IMPRINT_URL, with the key in IMPRINT_API_KEY. Exits 1 if an item "
        "is refused, in conflict or gets a warning. Example: import prompts/ --registry support --dry-run"
    )

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument(
            "path",
            help=f"A folder, an export, a {', '.join(sources.SUFFIXES)} or .zip file, or the URL of a "
            "Langfuse, whose keys are in LANGFUSE_PUBLIC_KEY and LANGFUSE_SECRET_KEY.",
        )
        add, flag = parser.add_argument, partial(parser.add_argument, action="store_true")
        flag("--dry-run", help="Show the differences, and change nothing.")
        unchanged = "Import only if nothing has changed since the dry run that gave this."
        add("--preview", metavar="TOKEN", help=unchanged)
        flag("--overwrite", help="Where both sides have changed, take the source's.")
        flag("--accept-breaking", help="Move callers here across breaking changes.")
        encoding = "Of text and CSV files, such as windows-1252. The default is UTF-8."
        add("--encoding", default=UTF8, help=encoding)
        add("--syntax", choices=SYNTAXES, help="How to read the variables and logic of text files and cells.")
        add("--label", help="A label to put on what is imported, such as staging.")
        super().add_arguments(parser)

    def run(self, server: Server, registry_path: str, **options: Any) -> None:
        def send(items: list[batches.ItemJson], **asked: Any) -> Any:
            return server.request("POST", f"{registry_path}/import", {"items": items, **asked})

        dry_run, asked = options["dry_run"], {"overwrite": options["overwrite"]}
        asked["acceptBreaking"] = options["accept_breaking"]
        asked |= {"label": options["label"]} if options["label"] else {}
        # A wrong key, registry or label shows before a long read.
        token = send([], dryRun=True, **asked)["preview"]
        plan = _read(options["path"], options["encoding"], options["syntax"] or "")
        digest = _digest(plan, asked)
        if options["preview"] is not None:
            token, _, previewed = options["preview"].rpartition("-")
            if previewed != digest:
                message = "The source or the options are not those of that preview. Run it again."
                raise Conflict(ErrorCode.STALE_PREVIEW, message)
            asked["preview"] = token
            # The server checks one request at a time, and a stale preview must not be applied in part.
            if len(plan.batches) > 1 and not dry_run:
                _run(plan, partial(send, **asked), dry_run=True, quiet=True)
        outcomes = _run(plan, partial(send, **asked), dry_run, quiet=options["json"])
        preview = f"{token}-{digest}" if dry_run else None
        if options["json"]:
            document = {"dryRun": dry_run, "preview": preview, "counts": _tally(outcomes)}
            self.stdout.write(json.dumps(document | {"results": list(map(vars, outcomes))}, indent=2))
        else:
            self.stdout.write(_summary(outcomes, preview))
        if any(each.troubled for each in outcomes):
            sys.exit(1)


def _read(path: str, encoding: str, syntax: str) -> batches.Plan:
    if not path.lower().startswith(("http://", "https://")):
        return batches.plan(sources.read_path(Path(path), encoding, syntax))
    from registry.transfer.readers import langfuse

    public, secret = (os.environ.get(f"LANGFUSE_{kind}_KEY", "").strip() for kind in ("PUBLIC", "SECRET"))
    if not (public and secret):
        raise unreadable("Set LANGFUSE_PUBLIC_KEY and LANGFUSE_SECRET_KEY to a project's keys.")
    with progress("Fetching from Langfuse") as advance:
        return batches.plan(langfuse.read(path, public, secret, advance))


def _digest(plan: batches.Plan, asked: dict[str, Any]) -> str:
    """Our part of a preview's token. It covers the source and the options, which the server forgets."""
    digest = hashlib.sha256(json.dumps(asked).encode())
    for batch in plan.batches:
        digest.update(json.dumps(batch.items).encode())
    return digest.hexdigest()[:8]


def _run(plan: batches.Plan, send: Callable[..., Any], dry_run: bool, quiet: bool) -> list[Outcome]:
    outcomes: list[Outcome] = []
    refs: dict[str, str] = {}

    def parts() -> Iterator[list[Outcome]]:
        for batch in plan.batches:
            answer = send(batch.to_send(dry_run, refs), dryRun=dry_run)
            yield batch.own([Outcome(**each) for each in answer["results"]])
        yield plan.settled

    with progress("Checking" if dry_run else "Importing") as advance:
        try:
            for part in parts():
                outcomes += part
                refs.update((each.source, each.ref) for each in part)
                if not quiet:
                    # Starts by wiping the line that a progress bar may hold.
                    sys.stdout.write("\r\x1b[K" * sys.stdout.isatty() + "".join(map(_lines, part)))
                advance(len(outcomes), plan.total)
        except ImprintError as error:
            stopped = f"Stopped after {len(outcomes):,} of {plan.total:,} items"
            again = "preview it again" if error.code == ErrorCode.STALE_PREVIEW else "run it again"
            error.message += f" {'Nothing was imported' if dry_run else stopped}: {again}."
            raise
    return outcomes


def _lines(outcome: Outcome) -> str:
    line = f"{outcome.status:<10}{outcome.source}"
    line += f" -> {outcome.ref}" if outcome.ref else ""
    line += f": {'Warning: ' * outcome.warning}{outcome.message}" if outcome.message else ""
    below = (" " * 10 + each for each in _differences(outcome.differences)) if outcome.differences else ()
    return "".join(_printable(each) + "\n" for each in (line, *below))


def _tally(outcomes: list[Outcome]) -> dict[str, int]:
    counts = Counter(each.status for each in outcomes)
    counts.update(each.change for each in outcomes if each.status == "created")
    counts["warnings"] = sum(each.warning for each in outcomes)
    return {key: counts[key] for key in (*STATUSES, *CHANGES, "warnings")}


def _summary(outcomes: list[Outcome], preview: str | None) -> str:
    """`preview` is the token of a dry run."""
    counts = _tally(outcomes)
    usual = ("created", "unchanged", "refused")
    parts = [f"{counts[status]:,} {status}" for status in STATUSES if counts[status] or status in usual]
    if counts["new"] < counts["created"]:
        parts[0] += " ({new:,} new, {changed:,} changed, {breaking:,} breaking)".format(**counts)
    parts += [f"{counts['warnings']:,} with a warning"] if counts["warnings"] else []
    said = [advice for remedy, advice in _ADVICE.items() if any(remedy in each.remedies for each in outcomes)]
    if any("choose its encoding" in each.message for each in outcomes):
        said.append("To choose an encoding, add --encoding NAME.")
    if any(CHOOSE_SYNTAX in each.message for each in outcomes):
        said.append(
            f"To choose a syntax, add --syntax {'|'.join(SYNTAXES)}. --syntax plain takes all as text."
        )
    if preview and counts["created"] + counts["updated"]:
        said.append(f"To import only if all this still holds, replace --dry-run with --preview {preview}")
    ending = ". This was a dry run: nothing has changed." if preview else "."
    return "\n".join([*said, ", ".join(parts) + ending])


def _differences(compared: dict[str, Any]) -> Iterator[str]:
    for change in compared["changes"]:
        yield f"{change['bump']}: {describe(change)}"
    for section in compared["text"]:
        yield f"@@ {section['title']}, against {compared['from']}"
        rows = section["lines"]
        for place, row in enumerate(rows):
            near = rows[max(0, place - _CONTEXT_LINES) : place + _CONTEXT_LINES + 1]
            if any(each["op"] != "same" for each in near):
                yield f"{_SIGNS[row['op']]} {row['text']}"


def _printable(line: str) -> str:
    """Names and texts come from files and other servers, and must not steer the terminal."""
    return line if line.isprintable() else "".join(each if each.isprintable() else " " for each in line)
