"""Keeps the keys and connections that a file holds out of its prompt, which every caller can read."""

import re
from collections.abc import Sequence
from typing import Any

from imprint_client.templates import ContentJson
from imprint_core.jsontext import without
from registry.transfer.items import Example
from registry.transfer.readers.remarks import Remarks

LEFT_OUT = "Connections and keys are left out"

# An input may well be called `sort_key` or `secret_word`, so fewer names count for it than for a setting.
_KEY_INPUT = re.compile(
    r"(?:api|access|auth|bearer|client|private|secret|subscription)[_-]?(?:key|token|secret)$|password$", re.I
)
_KEY_SETTING = re.compile(
    r"(?:^|[_-])(?:key|token)$|secret(?!ar)|password|credential|authorization"
    r"|connection|authentication|endpoint|headers|base_?url|api_?base|proxy",
    re.I,
)
_HARMLESS_SETTING = re.compile(r"prompt_cache_key|(?:bos|eos|pad|unk|stop)_token")
# As OpenAI, Anthropic and Google write theirs, and a URL with a password.
_KEY_VALUE = re.compile(r"(?:sk-|AIza)[\w-]{20,}\Z|\w++://[^/\s:@]*+:[^/\s@]++@")
# The keys within these are the names of a schema's fields, such as a tool's argument `password`.
_FIELD_LISTS = ("properties", "$defs", "definitions")


def remove(content: ContentJson, remarks: Remarks) -> ContentJson:
    """A copy without such settings, and without such defaults of its inputs."""
    content = dict(content)
    if config := content.get("config"):
        unsafe = [name for name, value in config.items() if _reaches_out({name: value})]
        remarks.name(LEFT_OUT, *unsafe)
        content["config"] = without(config, *unsafe)
    if declared := content.get("inputs"):
        keyed = [name for name, each in declared.items() if is_key(name, each.get("default"))]
        remarks.name(LEFT_OUT, *(f"the value of {name}" for name in keyed))
        rest = {name: without(declared[name], "default") for name in keyed}
        content["inputs"] = without(declared, *keyed) | {name: each for name, each in rest.items() if each}
    return content


def safe_examples(examples: Sequence[Example], remarks: Remarks) -> list[Example]:
    keys = [[name for name, value in each.inputs.items() if is_key(name, value)] for each in examples]
    remarks.name(LEFT_OUT, *(f"examples with {name}" for names in keys for name in names))
    return [example for example, names in zip(examples, keys, strict=True) if not names]


def is_key(name: str, value: Any) -> bool:
    """Whether this value of an input is one."""
    return isinstance(value, str) and bool(value and (_KEY_INPUT.search(name) or _KEY_VALUE.match(value)))


def _reaches_out(value: Any) -> bool:
    if isinstance(value, dict):
        return any(_is_named(key) or _reaches_out(value[key]) for key in value if key not in _FIELD_LISTS)
    if isinstance(value, list):
        return any(map(_reaches_out, value))
    return isinstance(value, str) and bool(_KEY_VALUE.match(value))


def _is_named(setting: str) -> bool:
    is_suspect = _KEY_INPUT.search(setting) or _KEY_SETTING.search(setting)
    return bool(is_suspect) and not _HARMLESS_SETTING.fullmatch(setting)
