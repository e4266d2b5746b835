"""Reads the text of a file or a cell in the syntax that was chosen for it."""

from typing import Any, NamedTuple

from imprint_client import templates
from imprint_client.templates import ContentJson
from registry.transfer.readers import remarks


class Reading(NamedTuple):
    content: ContentJson
    remarks: list[str]
    syntax: str

    def fields(self, *other_remarks: str) -> dict[str, Any]:
        """Those of its item."""
        return {
            "content": self.content,
            "remark": " ".join(filter(None, [*self.remarks, *other_remarks])),
            "accept_literal": bool(self.syntax),
            "syntax_unknown": not self.syntax,
        }


def read_as(syntax: str, content: ContentJson, first_line: int = 1) -> Reading:
    """With no syntax it is plain, and the server refuses logic in it unless its entry has that already."""
    lines = {"template": first_line}
    said: list[str] = []
    # Each is imported on first use, so that commands start quickly.
    if syntax == "jinja":
        from registry.transfer.readers import jinja

        content = jinja.to_content(content, lines)
    elif syntax == "mustache":
        from registry.transfer.readers import mustache

        content, said = mustache.to_content(content, lines)
    elif syntax == "f-string":
        from registry.transfer.readers import fstring

        content = fstring.to_content(content, lines)
    elif not syntax:
        said = [remarks.on_variables("\n".join(text for _, text in templates.texts(content)))]
    return Reading(content, said, syntax)
