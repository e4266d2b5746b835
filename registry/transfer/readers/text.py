"""Markdown and plain text: the whole file is one prompt."""

from collections.abc import Iterator

from registry.transfer.items import Found
from registry.transfer.readers.base import Folder, file_item


def read(folder: Folder, path: str) -> Iterator[Found]:
    yield file_item(path, {"type": "prompt", "template": folder.read_text(path)})
