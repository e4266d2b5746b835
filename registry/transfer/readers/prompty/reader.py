"""Reads one Prompty file into an item."""

import re
from base64 import b64encode
from collections.abc import Iterator
from functools import partial
from pathlib import PurePosixPath
from typing import Any

from msgspec import UNSET

from imprint_client.templates import ContentJson
from imprint_core.tables import shorten
from registry.transfer.items import Found, unreadable
from registry.transfer.readers import front_matter, jinja, mustache, plain_or_jinja
from registry.transfer.readers.base import Folder, file_item
from registry.transfer.readers.plain_or_jinja import Jinja
from registry.transfer.readers.prompty import inputs, model, properties
from registry.transfer.readers.prompty.body import Body
from registry.transfer.readers.prompty.pieces import Piece
from registry.transfer.readers.prompty.references import References
from registry.transfer.readers.remarks import Remarks
from registry.transfer.readers.yaml_nodes import NOT_IMPORTED, Node, Source, find_file

MAX_BASES = 8
_KEYS = "name description tags metadata base model template sample inputs outputs tools".split()
_FIRST_MODEL_KEYS = {"api", "configuration", "parameters", "response"}
_SECOND_MODEL_KEYS = {"id", "provider", "apiType", "connection", "options"}
# Prompty for TypeScript has one renderer under both names.
_JINJA = ("", "jinja2", "nunjucks")
_TEXT_APIS = ("completion", "embedding", "image")
_IMAGE_TYPES = {".png": "image/png", ".jpg": "image/jpeg", ".jpeg": "image/jpeg"}
_MUSTACHE_HISTORY = re.compile(r"\{\{#\s*+(\w++)\s*+\}\}[\s#]*+\{\{[{&\s]*+role\b")
_MESSAGES = {"type": "array", "items": {"type": "object", "properties": {"role": {}, "content": {}}}}
_PLUS_FENCE = re.compile(r"^\+\+\+(?=[ \t]*$)", re.MULTILINE)


def read(folder: Folder, path: str) -> Iterator[Found]:
    remarks = Remarks()
    front, body, first_line = _split(folder.read_text(path))
    is_first = _is_first_generation(front)
    front = _with_bases(folder, path, References(folder, path, is_first, remarks).settle(front), remarks)
    kinds = {name: properties.kind_of(field) for name, field in properties.named(front["inputs"]).items()}
    source = _as_jinja(front, body, first_line, remarks)
    reading = Body(is_first, kinds, partial(_read_image, folder, path), remarks)
    content = plain_or_jinja.to_content({"type": "prompt", **_texts(front, reading, source, first_line)})
    content["inputs"], examples = inputs.declare(content, front, reading.reshaped, remarks)
    content = inputs.fit_to_sample(content, examples, remarks)
    content |= model.to_fields(front, is_first, remarks)
    details = _details(front, remarks)
    yield file_item(path, content, remarks, examples, accept_literal=True, **details)


def _split(text: str, path: str = "") -> tuple[Node, str, int]:
    if text.lstrip().startswith("+++"):
        text = _PLUS_FENCE.sub("---", text, count=2)
    fields, body, first_line, above = front_matter.split(text)
    kept = body.lstrip()
    return Node(fields, Source(above, path)), kept, first_line + body.count("\n", 0, len(body) - len(kept))


def _is_first_generation(front: Node) -> bool:
    keys = model.section(front).mapping().keys()
    if keys & (_FIRST_MODEL_KEYS | _SECOND_MODEL_KEYS):
        return bool(keys & _FIRST_MODEL_KEYS)
    declared = front["inputs"].value
    fields = declared.values() if isinstance(declared, dict) else ()
    is_typed = any(isinstance(each, dict) and "type" in each for each in fields)
    return is_typed or bool(front.mapping().keys() & {"sample", "authors", "base"})


def _with_bases(folder: Folder, path: str, front: Node, remarks: Remarks) -> Node:
    """`base` names a file whose settings and sample hold wherever this one has none."""
    fields, base = front.mapping(), front["base"]
    for _ in range(MAX_BASES):
        if not base:
            return front.holding(fields)
        path = base.find_file(folder, path, base.text())
        with base.placing_errors(shorten(path)):
            below = References(folder, path, True, remarks).settle(_split(folder.read_text(path), path)[0])
        own, other = model.section(front.holding(fields)), model.section(below)
        merged = {key: other[key].mapping() | own[key].mapping() for key in ("configuration", "parameters")}
        fields = fields | {
            "description": fields.get("description") or below["description"].value,
            "model": other.mapping() | own.mapping() | merged,
            "sample": below["sample"].mapping() | front.holding(fields)["sample"].mapping(),
        }
        base = below["base"]
    raise front["base"].fault(f"leads through more than {MAX_BASES} files, or back to this one.")


def _as_jinja(front: Node, body: str, first_line: int, remarks: Remarks) -> str:
    template = front["template"]
    if isinstance(template.value, str):
        template = template.holding({"format": template.value})
    engine, parser = (_kind(template[key]) for key in ("type" if template["type"] else "format", "parser"))
    if parser not in ("", "prompty"):
        raise template["parser"].fault("is the application's own. Only Prompty's parser can be followed.")
    if engine == "mustache":
        types = {name: properties.json_type(each) for name, each in properties.named(front["inputs"]).items()}
        declared = {name: {"type": kind} for name, kind in types.items() if kind}
        histories = dict.fromkeys(_MUSTACHE_HISTORY.findall(body), _MESSAGES)
        body, said = mustache.to_jinja(body, first_line, declared | histories)
        remarks.add(*said)
    elif engine not in _JINJA:
        raise template.fault(f"is in {shorten(engine)}. Only jinja2, nunjucks and mustache can be read.")
    jinja.to_content({"template": body}, {"template": first_line})
    return body


def _kind(node: Node) -> str:
    return (node["kind"] if isinstance(node.value, dict) else node).text("")


def _texts(front: Node, reading: Body, source: str, first_line: int) -> ContentJson:
    """Models that complete, embed or draw take one text, and not messages."""
    api = model.api_of(front)
    if api in _TEXT_APIS:
        reading.remarks.add(f"It is for the {api} API, which Imprint's evaluations do not call.")
    if api in _TEXT_APIS and reading.is_first and source:
        return {"template": Jinja(source.removesuffix("\n"))}
    match messages := reading.read(source, first_line):
        case []:
            raise unreadable(f"Line {first_line}: there is no text below the front matter.")
        case [{"content": str(text)}] if api in _TEXT_APIS:
            return {"template": text}
    return {"messages": messages}


def _read_image(folder: Folder, user: str, image: Piece) -> str:
    if not (path := find_file(folder, user, image.text)):
        raise image.fault(f"the image is the file {shorten(image.text)}, {NOT_IMPORTED}")
    if not (kind := _IMAGE_TYPES.get(PurePosixPath(path).suffix.lower())):
        raise image.fault(f"the image {shorten(image.text)} must be a .png, .jpg or .jpeg file.")
    return f"data:{kind};base64,{b64encode(folder.files[path]()).decode()}"


def _details(front: Node, remarks: Remarks) -> dict[str, Any]:
    metadata = front["metadata"]
    others = [front[key] for key in front.mapping().keys() - _KEYS]
    others += [metadata[key] for key in metadata.mapping().keys() - {"tags"}]
    remarks.name("These keys are left out", *(each.name for each in others))
    tags = [str(each.value) for each in front["tags"] or metadata["tags"]]
    title, description = str(front["name"].value or ""), front["description"].text("")
    return {"entry_title": title or UNSET, "description": description or UNSET, "tags": tags or UNSET}
