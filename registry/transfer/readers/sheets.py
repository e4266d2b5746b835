"""CSV and xlsx: one prompt a row."""

import re
from collections.abc import Iterator

from registry.content.tables import read_table
from registry.transfer.items import Found, Item, refused, unreadable

COLUMNS = {
    "name": ["prompt name", "title", "act", "slug", "key", "id"],
    "text": ["prompt", "prompt text", "template", "content", "system prompt", "body"],
}
OPTIONAL = {"description": [], "tags": [], "note": ["notes"]}


def read(data: bytes, name: str) -> Iterator[Found]:
    table = read_table(data, name, COLUMNS, OPTIONAL)
    if not table.rows:
        raise unreadable(f"{name} has no rows beneath its header.")
    for row in table.rows:
        title, text = row.cells["name"].strip(), row.cells["text"]
        source = f"{name}, row {row.number}" + (f" ({' '.join(title.split())[:80]})" if title else "")
        if not title or not text.strip():
            yield refused(source, f"The row has no {'text' if title else 'name'}.")
            continue
        item: Item = {"source": source, "title": title, "content": {"type": "prompt", "template": text}}
        item |= {column: cell for column in OPTIONAL if (cell := row.cells.get(column, "").strip())}
        if "tags" in item:
            item["tags"] = re.split("[,;]", item["tags"])
        yield item | {"current": True}
