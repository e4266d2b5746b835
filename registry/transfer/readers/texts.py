"""Markdown, text and Jinja files: the whole file is one prompt, below any front matter."""

import re
from collections.abc import Iterator
from typing import Any

from imprint_client.errors import Invalid
from registry.transfer.items import SYNTAXES, Found, skipped, unreadable
from registry.transfer.naming import abridged
from registry.transfer.readers import remarks, settings
from registry.transfer.readers.base import Folder, file_item
from registry.transfer.readers.front_matter import Split, split
from registry.transfer.readers.syntaxes import read_as

_FENCED = re.compile(r"\s*+---[ \t]*\n(.*?)^---[ \t]*$", re.MULTILINE | re.DOTALL)
_KNOWN_KEY = re.compile(r"^(?:title|name|description|tags|syntax|inputs|config|model):", re.MULTILINE)
_SETTINGS = {"temperature", "top_p", "top_k", "max_tokens", "seed", "stop", "reasoning_effort"}
_BLANK_LINES = re.compile(r"(?:[ \t]*\n)*+")


def read(folder: Folder, path: str) -> Iterator[Found]:
    fields, text, first_line = _split(folder.read_text(path))
    details = _details(fields)
    stated = fields.pop("syntax", None)
    syntax = "jinja" if stated == "jinja2" else stated or folder.syntax
    if syntax not in ("", *SYNTAXES):
        raise unreadable(f"In the front matter, syntax must be one of {', '.join(SYNTAXES)}.")
    content = {"type": "prompt", "template": text, **_inputs(fields), **_config(fields)}
    unread = f"Front matter that is not imported: {abridged([key[:60] for key in fields], 12)}." * bool(
        fields
    )
    yield _prompt(folder, path, content, syntax, first_line, unread, **details)


def read_jinja(folder: Folder, path: str) -> Iterator[Found]:
    yield _prompt(folder, path, {"type": "prompt", "template": folder.read_text(path)}, "jinja")


def _prompt(
    folder: Folder,
    path: str,
    content: Any,
    syntax: str,
    first_line: int = 1,
    remark: str = "",
    **details: Any,
) -> Found:
    if not content["template"]:
        raise unreadable("It has no text." if first_line == 1 else "It has no text below its front matter.")
    said = [remarks.on_roles(content["template"], first_line) if syntax != "plain" else "", remark]
    if syntax == "jinja":
        from registry.transfer.readers.jinja import Assembly, check_assembled

        assembly = Assembly(folder, path, content["template"], first_line)
        if assembly.has_only_macros:
            return skipped(path, "It has only macros, which are written into the prompts that import them.")
        check_assembled(assembly)
        content["template"] = assembly.text
        said += list(assembly.remarks)[:5]
    reading = read_as(syntax, content, first_line)
    return file_item(path, **reading.fields(*said), first_line=first_line, **details)


def _split(text: str) -> Split:
    """In Markdown `---` is also a rule, so only a mapping between two of them is front matter."""
    if not (fenced := _FENCED.match(text)):
        return Split({}, text, 1)
    try:
        fields, body, first_line = split(text)
    except Invalid as error:
        if _KNOWN_KEY.search(fenced[1]):
            raise unreadable(f"{error} A value that has a colon in it needs quotes around it.") from None
        return Split({}, text, 1)
    if not fields:
        return Split({}, text, 1)
    blank = _BLANK_LINES.match(body)
    assert blank
    return Split(fields, body[blank.end() :], first_line + blank[0].count("\n"))


def _take(fields: dict[str, Any], key: str, kind: Any) -> Any:
    """Other tools use the same keys for other things. A value of another kind stays, and is reported."""
    return fields.pop(key) if isinstance(fields.get(key), kind) else None


def _details(fields: dict[str, Any]) -> dict[str, Any]:
    tags = _take(fields, "tags", str | list) or []
    details = {
        "entry_title": _take(fields, "title", str) or _take(fields, "name", str),
        "description": (_take(fields, "description", str) or "").strip(),
        "tags": re.split("[,;]", tags) if isinstance(tags, str) else list(map(str, tags)),
    }
    return {key: value for key, value in details.items() if value}


def _inputs(fields: dict[str, Any]) -> dict[str, Any]:
    """A list of names, or by name a declaration or just its type."""
    given = fields.get("inputs")
    if isinstance(given, list) and all(isinstance(name, str) for name in given):
        given = dict.fromkeys(given)
    if not isinstance(given, dict):
        return {}
    del fields["inputs"]
    return {"inputs": {name: {"type": it} if isinstance(it, str) else it or {} for name, it in given.items()}}


def _config(fields: dict[str, Any]) -> dict[str, Any]:
    """`config`, with the model and its settings from beside it."""
    config = _take(fields, "config", dict) or {}
    beside = {key: fields.pop(key) for key in list(fields) if settings.renamed({key: 0}).keys() <= _SETTINGS}
    if model := _take(fields, "model", str):
        beside = {"model": model, **beside}
    if clashes := [key for key in beside if config.get(key, beside[key]) != beside[key]]:
        raise unreadable(f"The front matter gives {clashes[0]} two values: one at the top and one in config.")
    return {"config": settings.renamed(beside | config)} if beside or config else {}
