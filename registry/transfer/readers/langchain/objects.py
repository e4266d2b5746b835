"""The objects of a LangChain file, in one shape for both ways of writing them."""

from typing import Any, NamedTuple

from imprint_client.errors import Invalid
from imprint_core.tables import shorten
from registry.transfer.readers.yaml_nodes import Node

# The classes that `save()` means by each `_type`.
SAVED_TYPES = {"prompt": "PromptTemplate", "few_shot": "FewShotPromptTemplate", "chat": "ChatPromptTemplate"}
_ESCAPED = "__lc_escaped__"
_FEW_SHOT_ADVICE = {
    "FewShotPromptTemplate": "Write it with its save() method.",
    "FewShotChatMessagePromptTemplate": "Put what its format_messages() gives in its place.",
}


class Object(NamedTuple):
    class_name: str
    fields: Node

    def unknown(self, wanted: str) -> Invalid:
        return self.fields.fault(f"belongs to a {shorten(self.class_name)}, where {wanted} should be.")


def class_name(value: Any) -> str:
    """Empty for anything but an object that `dumps` wrote, or could not write."""
    match value:
        case {"lc": 1, "type": "constructor" | "not_implemented", "id": [*_, str(name)]}:
            return name
    return ""


def is_missing(value: Any) -> bool:
    """Whether it only stands for a secret, or for an object that LangChain could not write."""
    return isinstance(value, dict) and "lc" in value and value.get("type") in ("not_implemented", "secret")


def object_at(node: Node) -> Object:
    name = class_name(node.value)
    if is_missing(node.value):
        advice = _FEW_SHOT_ADVICE.get(name, "Use one of its own prompt classes.")
        raise node.fault(f"is a {shorten(name) or 'secret'}, which LangChain did not write out. {advice}")
    if name:
        return Object(name, node["kwargs"])
    saved_type = node["_type"].text("prompt")
    return Object(SAVED_TYPES.get(saved_type, saved_type), node)


def unescaped(value: Any) -> Any:
    """`dumps` wraps a user's mapping that has the key `lc`."""
    return value[_ESCAPED] if isinstance(value, dict) and value.keys() == {_ESCAPED} else value
