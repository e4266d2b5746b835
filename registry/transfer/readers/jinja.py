"""Templates that were written for Jinja2."""

import re
from collections.abc import Callable, Mapping
from typing import Any

from imprint_client import jinja, templates
from imprint_client.errors import Invalid
from imprint_client.templates import ContentJson
from registry.transfer.items import unreadable
from registry.transfer.readers.jinja_files import Assembly

_OTHER_LINE = re.compile(r"(?<= of )line (\d+)")


def to_content(content: ContentJson, first_lines: Mapping[str, int] | None = None) -> ContentJson:
    """Checks each text of a prompt. `first_lines` says, by a text's path, where it starts in its file."""
    for path, text in templates.texts(content):
        if faults := jinja.faults(text):
            above = (first_lines or {}).get(path, 1) - 1
            raise _refusal(faults[0], lambda line, above=above: f"Line {line + above}")  # type: ignore[misc]
    inputs: dict[str, Any] = dict(content.get("inputs") or {})
    for name in optional_inputs(content):
        if isinstance(declared := inputs.get(name, {}), dict):
            inputs[name] = {"default": None, **declared}
    return content | {"syntax": "jinja"} | ({"inputs": inputs} if inputs else {})


def optional_inputs(content: ContentJson) -> list[str]:
    """Those that are printed only after a test of them. Jinja2 lets a caller leave them out."""
    found = [jinja.analyze(text) for _, text in templates.texts(content)]
    needed = {*templates.placeholders(content), *(name for each in found for name in each.printed)}
    return list(dict.fromkeys(name for each in found for name in each.variables if name not in needed))


def check_assembled(assembly: Assembly) -> None:
    """Names a fault by the file that it came from."""
    if jinja.faults(assembly.text):
        # With each piece on lines of its own, a line tells its piece.
        apart = "\n".join(piece.text for piece in assembly.pieces)
        places = [(piece, at) for piece in assembly.pieces for at in range(piece.text.count("\n") + 1)]
        for fault in jinja.faults(apart):
            raise _refusal(fault, lambda line: places[line - 1][0].place(places[line - 1][1]))


def _refusal(fault: jinja.Fault, place: Callable[[int], str]) -> Invalid:
    message = _OTHER_LINE.sub(lambda found: place(int(found[1])).replace("Line", "line", 1), fault.message)
    return unreadable(f"{place(fault.line)} {message}.")
