"""A project's folder, which no path or link may leave."""

import os
from pathlib import Path, PureWindowsPath
from typing import Any

from imprint_client.errors import ErrorCode, Invalid
from releases import documents


def portable(relative: str) -> str:
    """One spelling of a path, whichever system it was typed on."""
    return PureWindowsPath(relative).as_posix()


class Folder:
    def __init__(self, root: str | Path) -> None:
        self.root = Path(os.path.realpath(root))
        if not self.root.is_dir():
            raise documents.unreadable(root, "no such folder")

    def path(self, relative: str | Path) -> Path:
        if "\0" in str(relative):
            raise documents.unreadable(repr(relative), "not a path")
        path = Path(os.path.realpath(self.root / portable(str(relative))))
        if not path.is_relative_to(self.root):
            message = f"{relative} leaves the project's folder. No path or link may."
            raise Invalid(ErrorCode.PATH_OUTSIDE_PROJECT, message, {"file": str(relative)})
        return path

    def read_text(self, relative: str) -> str:
        return documents.read_text(self.path(relative), relative)

    def read_json(self, relative: str) -> Any:
        return documents.read_json(self.path(relative), relative)
