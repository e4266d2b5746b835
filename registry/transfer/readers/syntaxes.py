"""Reads the text of a file or a cell in the syntax that was chosen for it."""

from typing import Any

from imprint_client import templates
from imprint_client.templates import ContentJson
from registry.transfer.readers import lookalikes
from registry.transfer.readers.remarks import Remarks


def convert(syntax: str, content: ContentJson, remarks: Remarks, first_line: int = 1) -> ContentJson:
    lines = {"template": first_line}
    whole = "\n".join(text for _, text in templates.texts(content))
    remarks.add(lookalikes.on_other_syntax(whole, syntax) if syntax else lookalikes.on_variables(whole))
    # Each is imported on first use, so that commands start quickly.
    if syntax == "jinja":
        from registry.transfer.readers import jinja

        content = jinja.to_content(content, lines)
    elif syntax == "mustache":
        from registry.transfer.readers import mustache

        content, said = mustache.to_content(content, lines)
        remarks.add(*said)
    elif syntax == "f-string":
        from registry.transfer.readers import fstring

        content = fstring.to_content(content, lines)
    return content


def item_fields(syntax: str) -> dict[str, Any]:
    """With no syntax a text is plain, and the server refuses logic in it unless its entry has that."""
    return {"accept_literal": bool(syntax), "syntax_unknown": not syntax}
