"""Settles the `${env:...}` and `${file:...}` in a Prompty's front matter, without leaving the import."""

import re
from typing import Any

from imprint_core.content.validation import MAX_CONTENT_BYTES
from imprint_core.tables import shorten
from registry.transfer.readers import credentials, documents
from registry.transfer.readers.base import Folder
from registry.transfer.readers.bounded_yaml import MAX_DEPTH
from registry.transfer.readers.remarks import Remarks
from registry.transfer.readers.yaml_nodes import Node, find_file

_ENV = re.compile(r"\$\{\s*+env:", re.IGNORECASE)
_FILE = re.compile(r"\$\{file:([^{}]*)\}", re.IGNORECASE)
# The prompt is whole without these, so a file that one of them names may be missing.
_DISPENSABLE = ("sample", "configuration", "connection")
_LEFT_OUT = object()


class References:
    """With `trim`, texts lose the white space at their ends, as the first generation has it."""

    def __init__(self, folder: Folder, path: str, trim: bool, remarks: Remarks) -> None:
        self.folder, self.path, self.trim, self.remarks = folder, path, trim, remarks
        self.characters = 0

    def settle(self, front: Node) -> Node:
        sample = front["sample"].value
        # Prompt flow names the sample's file with no ${file:...} around it.
        if isinstance(sample, str) and sample.lower().endswith(".json"):
            front = front.holding(front.mapping() | {"sample": f"${{file:{sample}}}"})
        return front.holding(self._value(front, 0))

    def _value(self, node: Node, depth: int) -> Any:
        if depth > MAX_DEPTH:
            raise node.fault(f"nests past the limit of {MAX_DEPTH} levels.")
        if isinstance(node.value, dict):
            values = {key: self._value(node[key], depth + 1) for key in node.value}
            return {key: value for key, value in values.items() if value is not _LEFT_OUT}
        if isinstance(node.value, list):
            return [value for each in node if (value := self._value(each, depth + 1)) is not _LEFT_OUT]
        if not isinstance(node.value, str):
            return node.value
        if _ENV.search(node.value):
            # Its fallback goes too, because that is where a key gets pasted.
            is_connection = any(key in _DISPENSABLE[1:] for key in node.keys)
            heading = credentials.LEFT_OUT if is_connection else "Values from the environment are left out"
            self.remarks.name(heading, node.name)
            return _LEFT_OUT
        if reference := _FILE.fullmatch(node.value.strip()):
            return self._file(node, reference[1], depth)
        return node.value.strip() if self.trim else node.value

    def _file(self, node: Node, reference: str, depth: int) -> Any:
        if any(key in _DISPENSABLE for key in node.keys) and not find_file(self.folder, self.path, reference):
            self.remarks.name("These files are not in the import, and are left out", reference)
            return _LEFT_OUT
        path = node.find_file(self.folder, self.path, reference)
        text = self.folder.read_text(path)
        self.characters += len(text)
        if self.characters > MAX_CONTENT_BYTES:
            raise node.fault(f"takes the files that are written in past {MAX_CONTENT_BYTES:,} characters.")
        if not path.lower().endswith((".json", ".yaml", ".yml")):
            return self._value(node.holding(text), depth + 1)
        with node.placing_errors(shorten(path)):
            document = documents.load(self.folder, path)
        return self._value(node.holding(document), depth + 1)
