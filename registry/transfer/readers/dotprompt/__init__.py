"""Dotprompt files: YAML front matter above a Handlebars body."""

from collections.abc import Iterator
from functools import cache, partial
from pathlib import PurePosixPath

from msgspec import UNSET
from msgspec.structs import replace

from imprint_client.errors import Invalid
from registry.transfer.items import Found, skipped
from registry.transfer.readers.base import Folder, file_item
from registry.transfer.readers.dotprompt import header
from registry.transfer.readers.dotprompt.body import Body
from registry.transfer.readers.handlebars import tags, tree
from registry.transfer.readers.handlebars.values import Unconvertible
from registry.transfer.readers.remarks import Remarks

_WRITTEN_IN = "A partial: it is written into the prompts that use it"


def read(folder: Folder, path: str) -> Iterator[Found]:
    text, find_partial = folder.read_text(path), cache(partial(_partial_text, folder, path))
    if PurePosixPath(path).name.startswith("_"):
        yield _partial(path, tree.nest(tags.scan(text)), Body({}, find_partial))
        return
    front, source, first_line = header.read(text)
    body = Body(front.inputs, find_partial)
    content = body.to_chat(tree.nest(tags.scan(source, first_line))) | front.fields
    front.remarks.add(*body.remarks)
    yield file_item(path, content, front.remarks, description=front.description or UNSET)


def _partial(path: str, nodes: list[tree.Node], body: Body) -> Found:
    """It is an entry too, if it means something by itself. Its title keeps it apart from NAME.prompt."""
    try:
        content = body.to_fragment(nodes)
    except Invalid as error:
        return skipped(path, f"{_WRITTEN_IN}, and cannot stand alone. {error}")
    remarks = Remarks()
    remarks.add(f"{_WRITTEN_IN}, so editing this entry does not change them.", *body.remarks)
    item = file_item(path, content, remarks)
    file = PurePosixPath(path)
    return replace(item, title=f"{file.parent / file.stem[1:]} (partial)")


def _partial_text(folder: Folder, user: str, name: str) -> str:
    """`{{> NAME}}` is the file `_NAME.prompt` in the nearest folder above its user, or else the only one."""
    parent, _, stem = name.rpartition("/")
    stem = stem if f"_{stem}" in folder.by_stem else stem.removeprefix("_")
    prompts = [path for path in folder.by_stem.get(f"_{stem}", []) if path.suffix.lower() == ".prompt"]
    named = [path for path in prompts if str(path.parent).endswith(parent)]
    above = [path for path in named if path.parent in PurePosixPath(user).parents]
    if not above and len(named) != 1:
        fault = "is in several folders" if named else "is not among the files"
        raise Unconvertible(f"needs the partial _{stem[:60]}.prompt, which {fault}.")
    return folder.read_text(str(max(above or named, key=lambda each: len(each.parts))))
