"""CSV and xlsx: one prompt a row."""

import re
from collections.abc import Iterator
from typing import Any

from imprint_client.errors import Invalid
from imprint_core import jsontext
from imprint_core.content import langfuse
from imprint_core.tables import Row, read_table, shorten
from registry.transfer.items import Found, Item, refused, skipped, unreadable
from registry.transfer.readers import lookalikes, syntaxes
from registry.transfer.readers.base import Folder
from registry.transfer.readers.remarks import Remarks

_TEXTS = ["prompt", "prompt text", "user prompt", "user message", "template", "content", "body"]
_SYSTEM = ["system prompt", "system message"]
# A system prompt with no other text beside it is the prompt.
COLUMNS = {"name": ["prompt name", "title", "act", "slug", "key", "id"], "text": _TEXTS + _SYSTEM}
DETAILS = {"description": [], "tags": [], "note": ["notes"]}
OPTIONAL = {"system": _SYSTEM, **DETAILS}
_LIKE_MESSAGES = re.compile(r"""\s*+\[\s*+\{\s*+["']role["']""")
_ABOUT_TEXT = re.compile(r"prompt|\btext|template|content|body|message|instruction", re.IGNORECASE)


def read(folder: Folder, name: str) -> Iterator[Found]:
    table = read_table(folder.files[name](), name, COLUMNS, OPTIONAL, folder.encoding, keep_unsolved=True)
    if not table.rows:
        raise unreadable(f"{name} has no rows beneath its header.")
    filled = {heading for row in table.rows for heading, cell in row.cells.items() if cell.strip()}
    unused = [heading for heading in table.header if heading in filled and heading not in COLUMNS | OPTIONAL]
    harmless = [heading for heading in unused if not _ABOUT_TEXT.search(heading)]
    remark = f"Columns that are not imported: {', '.join(map(shorten, harmless[:20]))}." if harmless else ""
    for row in table.rows:
        yield _read_row(row, name, remark, folder.syntax)
        remark = ""
    for heading in unused:
        if heading not in harmless:
            cause = "Not read: a row has one text, and may have a system prompt beside it."
            yield skipped(f"{name}, column {shorten(heading)}", cause, warning=True)
    for sheet in table.unread:
        yield skipped(f"{name}, sheet {sheet.sheet}", f"Not read: {sheet.cause}.", warning=sheet.suspect)


def _read_row(row: Row, name: str, remark: str, syntax: str) -> Found:
    title, content = row.cells["name"].strip(), _content(row)
    source = f"{name}, {row.place}" + (f" ({shorten(title)})" if title else "")
    remark = f"{row.remark()} {remark}".strip()
    if not any(cell.strip() for cell in row.cells.values()):
        return skipped(source, remark)
    if cause := row.unsolved(COLUMNS | OPTIONAL):
        return refused(source, f"{cause} {remark}".strip())
    if not title or not content:
        return refused(source, f"The row has no {'text' if title else 'name'}. {remark}".strip())
    details: dict[str, Any] = {key: cell for key in DETAILS if (cell := row.cells.get(key, "").strip())}
    if "tags" in details:
        details["tags"] = re.split("[,;]", details["tags"])
    remarks = Remarks()
    try:
        content = syntaxes.convert(syntax, content, remarks)
    except Invalid as error:
        return refused(source, f"{error} {remark}".strip())
    remarks.add(_on_form(row, syntax), remark)
    details |= syntaxes.item_fields(syntax)
    return Item(source=source, title=title, content=content, current=True, remark=str(remarks), **details)


def _content(row: Row) -> dict[str, Any] | None:
    cells = {"system": row.cells.get("system", ""), "user": row.cells["text"]}
    messages = [{"role": role, "content": text} for role, text in cells.items() if text.strip()]
    if listed := _messages(cells["user"]):
        return {"type": "prompt", "messages": [*messages[:-1], *listed]}
    if len(messages) == 2:
        return {"type": "prompt", "messages": messages}
    return {"type": "prompt", "template": messages[0]["content"]} if messages else None


def _messages(cell: str) -> list[Any]:
    """Those of a cell that holds a JSON list of them, in Imprint's form or in Langfuse's."""
    try:
        listed = jsontext.loads(cell) if cell.lstrip().startswith("[") else []
    except Invalid:
        return []
    messages = langfuse.to_content("chat", listed)["messages"]
    return messages if all(map(_is_message, messages)) else []


def _is_message(item: Any) -> bool:
    keys = item.keys() if isinstance(item, dict) else set()
    return keys == {"placeholder"} or keys >= {"role", "content"} or keys >= {"role", "tool_calls"}


def _on_form(row: Row, syntax: str) -> str:
    """A remark on a text that seems meant as a chat, and is not read as one."""
    cell = row.cells["text"]
    if syntax == "plain" or _messages(cell):
        return ""
    if _LIKE_MESSAGES.match(cell):
        return "It stays text, because it is not a list of messages in valid JSON."
    return lookalikes.on_roles(cell, 1)
