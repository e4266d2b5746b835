"""An import's outcomes, as lines for a terminal."""

from collections import Counter
from collections.abc import Iterator
from typing import Any

from imprint_core.compare.changes import describe
from registry.transfer.items import ACCEPT_BREAKING, CHANGES, OVERWRITE, STATUSES, Outcome

_CONTEXT_LINES = 2
_SIGNS = {"added": "+", "removed": "-", "same": " "}
_ADVICE = {
    OVERWRITE: "What was changed here stays. To take the source's instead, add --overwrite.",
    ACCEPT_BREAKING: "To move callers across the breaking changes, add --accept-breaking.",
}


def lines(outcome: Outcome) -> str:
    line = f"{outcome.status:<10}{outcome.source}"
    line += f" -> {outcome.ref}" if outcome.ref else ""
    line += f": {'Warning: ' * outcome.warning}{outcome.message}" if outcome.message else ""
    below = (" " * 10 + each for each in _differences(outcome.differences)) if outcome.differences else ()
    return "".join(_printable(each) + "\n" for each in (line, *below))


def tally(outcomes: list[Outcome]) -> dict[str, int]:
    counts = Counter(each.status for each in outcomes)
    counts.update(each.change for each in outcomes if each.status == "created")
    counts["warnings"] = sum(each.warning for each in outcomes)
    return {key: counts[key] for key in (*STATUSES, *CHANGES, "warnings")}


def summary(outcomes: list[Outcome], preview: str | None) -> str:
    """`preview` is the token of a dry run."""
    counts = tally(outcomes)
    usual = ("created", "unchanged", "refused")
    parts = [f"{counts[status]:,} {status}" for status in STATUSES if counts[status] or status in usual]
    if counts["new"] < counts["created"]:
        parts[0] += " ({new:,} new, {changed:,} changed, {breaking:,} breaking)".format(**counts)
    parts += [f"{counts['warnings']:,} with a warning"] if counts["warnings"] else []
    said = [advice for remedy, advice in _ADVICE.items() if any(remedy in each.remedies for each in outcomes)]
    if any("choose its encoding" in each.message for each in outcomes):
        said.append("To choose an encoding, add --encoding NAME.")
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
