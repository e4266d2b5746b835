"""Templates that were written for Jinja2."""

from collections.abc import Mapping

from imprint_client import jinja, templates
from imprint_client.templates import ContentJson
from registry.transfer.items import unreadable


def to_content(content: ContentJson, first_lines: Mapping[str, int] | None = None) -> ContentJson:
    """Checks each text of a prompt. `first_lines` says, by a text's path, where it starts in its file.

    Jinja2 lets a caller leave out an input that is only tested, so that gets a default unless it has one.
    """
    used: dict[str, None] = {}
    needed = set(templates.placeholders(content))
    for path, text in templates.texts(content):
        found = jinja.analyze(text)
        for line, message in found.faults:
            raise unreadable(f"Line {line + (first_lines or {}).get(path, 1) - 1}: {message}")
        used |= dict.fromkeys(found.variables)
        needed.update(found.printed)
    inputs = dict(content.get("inputs") or {})
    inputs |= {name: {"default": None, **inputs.get(name, {})} for name in used if name not in needed}
    return content | {"syntax": "jinja"} | ({"inputs": inputs} if inputs else {})
