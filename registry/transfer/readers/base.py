"""What every reader of files works with."""

import os
from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import PurePosixPath
from typing import Any

from msgspec.structs import replace

from imprint_core.files import OR_CHOOSE_ENCODING, decode
from registry.transfer.items import Example, Found, History, Item, Maybe
from registry.transfer.readers import credentials
from registry.transfer.readers.remarks import Remarks

# By path, with forward slashes. A file is read when its function is called.
Files = Mapping[str, Callable[[], bytes]]


@dataclass
class Folder:
    """The files of one import."""

    files: Files
    encoding: str
    # One of SYNTAXES, if it was chosen: how text files and cells are read.
    syntax: str = ""

    def read_text(self, path: str) -> str:
        return decode(self.files[path](), path, self.encoding, f"Save it as UTF-8. {OR_CHOOSE_ENCODING}")

    @cached_property
    def by_stem(self) -> dict[str, list[PurePosixPath]]:
        """For formats in which one file refers to another by its name."""
        paths = defaultdict(list)
        for path in map(PurePosixPath, self.files):
            paths[path.stem].append(path)
        return paths


class NotAPrompt(Exception):
    """The file is skipped if it is one of many, and refused if it was given alone."""


# Reads the file at a path. An ImprintError refuses that file, and the import goes on with the next.
Reader = Callable[[Folder, str], Iterable[Found]]


def file_item(
    path: str, content: dict[str, Any], remarks: Remarks, examples: Sequence[Example] = (), **fields: Any
) -> Item:
    """The item for a file that holds one prompt, which is named after its path."""
    return Item(
        source=path,
        title=os.path.splitext(path)[0],
        content=credentials.remove(content, remarks),
        examples=credentials.safe_examples(examples, remarks),
        remark=str(remarks),
        current=True,
        **fields,
    )


def mark_history(items: list[Item], history: History, labels: Maybe[list[str]]) -> None:
    """Marks the items as all that could be read of one entry's versions. `labels` is UNSET if unknown."""
    for item in items:
        item.history = replace(history, last=True, labels=labels) if item is items[-1] else history
