"""The values of a JSON or YAML file, each of which can name its place in an error."""

import json
import posixpath
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from imprint_client.errors import Invalid
from imprint_core import jsontext
from imprint_core.tables import shorten
from registry.transfer.items import unreadable
from registry.transfer.readers import bounded_yaml
from registry.transfer.readers.base import Folder


@dataclass
class Source:
    text: str
    # Only for a file other than the one that the report's line is about.
    path: str = ""

    @cached_property
    def lines(self) -> bounded_yaml.Lines:
        return bounded_yaml.Lines(self.text)


@dataclass(frozen=True)
class Node:
    """A value that is absent is None, and reads as an empty mapping or list."""

    value: Any
    source: Source
    keys: tuple[str | int, ...] = ()
    # What errors call it, if not by its keys.
    called: str = ""

    def __getitem__(self, key: str) -> "Node":
        return Node(self.mapping().get(key), self.source, (*self.keys, key))

    def __iter__(self) -> Iterator["Node"]:
        for index, item in enumerate(self._of_type(list, "a list", [])):
            yield Node(item, self.source, (*self.keys, index))

    def __bool__(self) -> bool:
        return bool(self.value)

    def mapping(self) -> dict[str, Any]:
        return self._of_type(dict, "a mapping", {})

    def text(self, default: str | None = None) -> str:
        return self._of_type(str, "text", default)

    def as_written(self) -> str:
        """A number or a boolean in the file's own spelling, such as `3.50`."""
        return self.source.lines.spelling(*self.keys) or json.dumps(self.value)

    def holding(self, value: Any) -> "Node":
        """Another value in this one's place."""
        return Node(value, self.source, self.keys)

    @property
    def name(self) -> str:
        return self.called or jsontext.join("", *self.keys) or "the file"

    def fault(self, problem: str) -> Invalid:
        """`problem` reads on from the value's name."""
        return unreadable(f"{self.place}: {self.name} {problem}")

    @contextmanager
    def placing_errors(self, within: str = "") -> Iterator[None]:
        """For errors that count lines within this value, or within the file that it names."""
        try:
            yield
        except Invalid as error:
            cause = error.message[:1].lower() + error.message[1:]
            raise unreadable(f"{self.place}: in {within or self.name}, {cause}") from None

    def find_file(self, folder: Folder, user: str, reference: str) -> str:
        """The path of a file of the same import, which this value names from the file at `user`."""
        if path := find_file(folder, user, reference):
            return path
        raise self.fault(f"names {shorten(reference)}, {NOT_IMPORTED}")

    @property
    def place(self) -> str:
        line = f"Line {self.source.lines.of(*self.keys)}"
        return f"{line} of {self.source.path}" if self.source.path else line

    def _of_type(self, kind: type, called: str, default: Any) -> Any:
        value = default if self.value is None else self.value
        if not isinstance(value, kind):
            raise self.fault("is missing." if value is None else f"must be {called}.")
        return value


NOT_IMPORTED = "which is not among the files. Import a folder that holds both."


def find_file(folder: Folder, user: str, reference: str) -> str | None:
    path = posixpath.normpath(posixpath.join(posixpath.dirname(user), reference.replace("\\", "/")))
    return path if path in folder.files else None
