"""Markdown, text and Jinja files: the whole file is one prompt, below any front matter."""

import re
from collections.abc import Iterator
from typing import Any

from imprint_client.errors import Invalid
from imprint_client.templates import ContentJson
from imprint_core.content.validation import problems
from registry.transfer.items import SYNTAXES, Found, skipped, unreadable
from registry.transfer.readers import front_matter, lookalikes, settings, syntaxes
from registry.transfer.readers.base import Folder, file_item
from registry.transfer.readers.front_matter import Split
from registry.transfer.readers.remarks import Remarks
from registry.transfer.readers.yaml_nodes import Node, Source

_FENCED = re.compile(r"\s*+---[ \t]*\n(.*?)^---[ \t]*$", re.MULTILINE | re.DOTALL)
_KNOWN_KEY = re.compile(r"^(?:title|name|description|tags|syntax|inputs|config|model):", re.MULTILINE)
_ANY_KEY = re.compile(r"[\w-]++:\s")
_SETTINGS = {"temperature", "top_p", "top_k", "max_tokens", "seed", "stop", "reasoning_effort"}
_BLANK_LINES = re.compile(r"(?:[ \t]*\n)*+")


def read(folder: Folder, path: str) -> Iterator[Found]:
    remarks = Remarks()
    fields, text, first_line, above = _split(folder.read_text(path), remarks)
    # Each step takes its own keys out of the fields, and the report names those that are left.
    front = Node(fields, Source(above))
    details, syntax = _details(fields), _syntax(front) or folder.syntax
    content = {"type": "prompt", "template": text, **_inputs(front), **_config(front)}
    remarks.name("Front matter that is not imported", *fields)
    yield _prompt(folder, path, content, syntax, remarks, first_line, **details)


def read_jinja(folder: Folder, path: str) -> Iterator[Found]:
    text, remarks = folder.read_text(path), Remarks()
    if _has_keys_above(text):
        advice = "To have it read, save the file as .md, with `syntax: jinja` among its keys."
        remarks.add(f"The front matter stays text, as in Jinja2. {advice}")
    yield _prompt(folder, path, {"type": "prompt", "template": text}, "jinja", remarks)


def _prompt(
    folder: Folder,
    path: str,
    content: ContentJson,
    syntax: str,
    remarks: Remarks,
    first_line: int = 1,
    **details: Any,
) -> Found:
    text = content["template"]
    if syntax == "jinja":
        from registry.transfer.readers.jinja import Assembly, check_assembled

        assembly = Assembly(folder, path, text, first_line, remarks)
        if assembly.has_only_macros:
            return skipped(path, "It has only macros, which are written into the prompts that import them.")
        check_assembled(assembly)
        content["template"] = assembly.text
    if not content["template"]:
        raise unreadable("It has no text." if first_line == 1 else "It has no text below its front matter.")
    content = syntaxes.convert(syntax, content, remarks, first_line)
    if syntax != "plain":
        remarks.add(lookalikes.on_roles(text, first_line))
    return file_item(path, content, remarks, first_line=first_line, **syntaxes.item_fields(syntax), **details)


def _split(text: str, remarks: Remarks) -> Split:
    """In Markdown `---` is also a rule, so only a mapping between two of them is front matter."""
    if not (fenced := _FENCED.match(text)):
        return Split({}, text)
    try:
        fields, body, first_line, above = front_matter.split(text)
    except Invalid as error:
        if _KNOWN_KEY.search(fenced[1]):
            advice = " A value that has a colon in it needs quotes around it."
            raise unreadable(f"{error}{advice if 'mapping values' in str(error) else ''}") from None
        if _has_keys_above(text):
            remarks.add(f"{error} It stays text.")
        return Split({}, text)
    if not fields:
        return Split({}, text)
    blank = _BLANK_LINES.match(body)
    assert blank
    return Split(fields, body[blank.end() :], first_line + blank[0].count("\n"), above)


def _has_keys_above(text: str) -> bool:
    fenced = _FENCED.match(text)
    return bool(fenced and _ANY_KEY.match(fenced[1]))


def _take(fields: dict[str, Any], key: str, kind: Any) -> Any:
    """Other tools use the same keys for other things. A value of another kind stays, and is reported."""
    return fields.pop(key) if isinstance(fields.get(key), kind) else None


def _details(fields: dict[str, Any]) -> dict[str, Any]:
    tags = _take(fields, "tags", str | list) or []
    if isinstance(tags, str):
        tags = re.split("[,;]", tags)
    details = {
        "entry_title": _take(fields, "title", str) or _take(fields, "name", str),
        "description": (_take(fields, "description", str) or "").strip(),
        "tags": [str(tag) for tag in tags if tag is not None],
    }
    return {key: value for key, value in details.items() if value}


def _syntax(front: Node) -> str:
    stated = front["syntax"]
    front.value.pop("syntax", None)
    if stated and stated.value not in ("jinja2", *SYNTAXES):
        raise stated.fault(f"must be one of {', '.join(SYNTAXES)}.")
    return str(stated.value or "").removesuffix("2")


def _inputs(front: Node) -> ContentJson:
    """A list of names, or by name a declaration or just its type."""
    given = front["inputs"]
    if isinstance(given.value, list) and all(isinstance(name, str) for name in given.value):
        given = given.holding(dict.fromkeys(given.value))
    if not isinstance(given.value, dict):
        return {}
    del front.value["inputs"]
    inputs = {name: {"type": it} if isinstance(it, str) else it or {} for name, it in given.value.items()}
    for fault in problems({"type": "prompt", "template": "text", "inputs": inputs}):
        name = fault["path"].removeprefix("inputs.").partition(".")[0]
        raise unreadable(f"{given[name].place}: {fault['path']} {fault['message']}.")
    return {"inputs": inputs}


def _config(front: Node) -> ContentJson:
    """`config`, with the model and its settings from beside it."""
    fields = front.value
    config = _take(fields, "config", dict) or {}
    beside = {key: fields.pop(key) for key in list(fields) if settings.usual_name(key) in _SETTINGS}
    if model := _take(fields, "model", str):
        beside = {"model": model, **beside}
    return {"config": settings.merged(front, beside, config)} if beside or config else {}
