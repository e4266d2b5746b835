"""The `.prompt.yml` files of GitHub Models: messages, settings, and test data with their evaluators."""

import re
from collections.abc import Iterator
from typing import Any

from msgspec import UNSET

from imprint_client import templates
from imprint_client.templates import ContentJson
from imprint_core import jsontext
from imprint_core.tables import shorten
from registry.transfer.items import Example, Found
from registry.transfer.readers import fstring, plain_or_jinja, settings
from registry.transfer.readers.base import Folder, file_item
from registry.transfer.readers.github_evaluators import TAG, Evaluators, scalar_text
from registry.transfer.readers.remarks import Remarks
from registry.transfer.readers.yaml_nodes import Node, Source

# As many as an item can hold.
MAX_EXAMPLES = 5000
_OWN_KEYS = ("modelParameters", "responseFormat", "jsonSchema", "testData", "evaluators")
_KEYS = ("name", "description", "model", "messages", *_OWN_KEYS)
_ROLES = ("system", "developer", "user", "assistant")
_NAME = re.compile(r"[\w.-]+")
_ENDING = re.compile(r"(?<=[^/])\.prompt(?=\.ya?ml$)", re.IGNORECASE)


def recognizes(document: Any) -> bool:
    """A recorded request has `model` and `messages` too, but its settings stand beside them."""
    if not isinstance(document, dict) or "messages" not in document or "input_variables" in document:
        return False
    return document.keys() <= set(_KEYS) or not document.keys().isdisjoint(_OWN_KEYS)


def read_document(folder: Folder, path: str, document: Any) -> Iterator[Found]:
    root, remarks = Node(document, Source(folder.read_text(path))), Remarks()
    variables = _Variables(root["testData"], remarks)
    messages = [_message(each, variables) for each in root["messages"]]
    if not messages:
        raise root["messages"].fault("is missing or empty.")
    content = fstring.to_content({"type": "prompt", "messages": messages})
    content |= settings.to_fields(_parameters(root), remarks)
    evaluators = Evaluators(root, remarks)
    examples = _examples(root, content, variables, evaluators, remarks)
    remarks.name("These keys are left out", *document.keys() - _KEYS)
    description = root["description"].text("") or UNSET
    item = file_item(path, content, remarks, examples, description=description, accept_literal=True)
    item.title = _ENDING.sub("", path).rpartition(".")[0]
    item.entry_title = scalar_text(root["name"]) or UNSET
    item.checks = evaluators.general
    yield item


class _Variables:
    """GitHub Models replaces exactly `{{key}}`, for any key that it is given. Imprint needs identifiers."""

    def __init__(self, test_data: Node, remarks: Remarks) -> None:
        self.columns = {key for row in test_data for key in row.mapping()}
        self.remarks = remarks
        self.keys_by_name: dict[str, str] = {}

    def convert(self, text: Node) -> str:
        source = scalar_text(text)
        pieces, position = [], 0
        for tag in TAG.finditer(source):
            if tag[1] in self.columns or _NAME.fullmatch(tag[1]):
                pieces += [source[position : tag.start()], self._name(tag[1], text)]
                position = tag.end()
            else:
                heading = "These stay text, as in GitHub Models, where a variable is {{name}} with no spaces"
                self.remarks.name(heading, tag[0])
        return plain_or_jinja.alternating([*pieces, source[position:]])

    def _name(self, key: str, text: Node) -> str:
        name = "".join(each if f"_{each}".isidentifier() else "_" for each in key)
        name = name if name.isidentifier() else f"_{name}"
        if (other := self.keys_by_name.setdefault(name, key)) != key:
            raise text.fault(f"has the variable {shorten(key)}, too like {shorten(other)}. Rename one.")
        if name != key:
            self.remarks.name("These variables are renamed", f"{key} to {name}")
        return name


def _message(message: Node, variables: _Variables) -> dict[str, str]:
    role = message["role"].text().lower()
    if role not in _ROLES:
        raise message["role"].fault("must be system, developer, user or assistant.")
    return {"role": role, "content": variables.convert(message["content"])}


def _parameters(root: Node) -> dict[str, Any]:
    parameters = {"model": root["model"].text("") or None, **root["modelParameters"].mapping()}
    match kind := root["responseFormat"].text("text"):
        case "json_object":
            parameters["response_format"] = {"type": kind}
        case "json_schema":
            parameters["response_format"] = {"type": kind, "json_schema": _json_schema(root["jsonSchema"])}
        case _ if kind != "text":
            raise root["responseFormat"].fault("must be text, json_object or json_schema.")
    return parameters


def _json_schema(node: Node) -> dict[str, Any]:
    if isinstance(node.value, str):
        with node.placing_errors():
            node = node.holding(jsontext.loads(node.value))
    if not node["schema"].mapping():
        raise node.fault('must be JSON with a "name" and a "schema", because responseFormat is json_schema.')
    return node.mapping()


def _examples(
    root: Node, content: ContentJson, variables: _Variables, evaluators: Evaluators, remarks: Remarks
) -> list[Example]:
    keys = {name: variables.keys_by_name[name] for name in templates.variables(content)}
    examples = []
    for number, row in enumerate((each.mapping() for each in root["testData"]), 1):
        if keys and all(key in row for key in keys.values()):
            inputs = {name: row[key] for name, key in keys.items()}
            examples.append(evaluators.example(inputs, row))
        else:
            remarks.name("These rows of testData do not fill the variables, and are left out", str(number))
    if examples[MAX_EXAMPLES:]:
        remarks.add(f"Only the first {MAX_EXAMPLES:,} rows of testData become examples.")
    return examples[:MAX_EXAMPLES]
