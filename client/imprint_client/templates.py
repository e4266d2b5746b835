"""The one template parser, and rendering: one pass, nothing escaped, values never rescanned."""

import json
import re
from collections import Counter
from collections.abc import Container, Iterator, Mapping
from typing import Any, NamedTuple

from .errors import ErrorCode, Invalid, TooLarge
from .input_types import allowed_classes, type_fault
from .references import parse_reference

# An input used more often than this counts towards the limit, or a small request could fill memory.
FEW_USES = 3
MAX_REPEATED_CHARACTERS = 32_000_000

# Content as JSON: a draft, which may be incomplete or invalid, or a version on its way to a caller.
ContentJson = dict[str, Any]
Message = dict[str, Any]

_TAG = re.compile(r"\{\{([^{}]*)\}\}")
_to_json = json.JSONEncoder(ensure_ascii=False, allow_nan=False).encode


class Text(NamedTuple):
    text: str
    start: int
    end: int


class Variable(NamedTuple):
    name: str
    start: int
    end: int


class Include(NamedTuple):
    reference: str
    start: int
    end: int


def parse(text: str, literal: Container[str] = ()) -> list[Text | Variable | Include]:
    """Split `text` into parts that cover it exactly. Positions count code points."""
    parts: list[Text | Variable | Include] = []
    position = 0
    for match in _TAG.finditer(text):
        inner = match[1].strip(" \t")
        start, end = match.span()
        tag: Variable | Include
        if inner.isidentifier() and inner not in literal:
            tag = Variable(inner, start, end)
        elif inner.startswith(">") and _is_reference(inner[1:]):
            tag = Include(inner[1:].strip(), start, end)
        else:
            continue
        if position < start:
            parts.append(Text(text[position:start], position, start))
        parts.append(tag)
        position = end
    if position < len(text):
        parts.append(Text(text[position:], position, len(text)))
    return parts


def texts(content: Any) -> Iterator[tuple[str, str]]:
    """The path and text of each template in a prompt, which may be an incomplete draft."""
    if isinstance(content, dict) and isinstance(content.get("template"), str):
        yield "template", content["template"]
    for index, message in enumerate(listed(content, "messages")):
        if isinstance(message, dict) and isinstance(message.get("content"), str):
            yield f"messages[{index}].content", message["content"]


def literals(content: Any) -> set[str]:
    return {name for name in listed(content, "literal") if isinstance(name, str)}


def placeholders(content: Any) -> list[str]:
    names = (item.get("placeholder") for item in listed(content, "messages") if isinstance(item, dict))
    return list(dict.fromkeys(name for name in names if isinstance(name, str)))


def variables(content: Any) -> list[str]:
    """The names of a prompt's `{{variables}}`, in order of first use. Placeholders are not among them."""
    literal = literals(content)
    parts = (part for _, text in texts(content) for part in parse(text, literal))
    return list(dict.fromkeys(part.name for part in parts if isinstance(part, Variable)))


def declared_inputs(content: ContentJson) -> dict[str, dict[str, Any]]:
    """Every input with its declaration: an undeclared variable takes any value, a placeholder a list."""
    inputs: dict[str, dict[str, Any]] = {name: {} for name in variables(content)}
    declared = content.get("inputs")
    if isinstance(declared, dict):
        inputs.update((name, spec if isinstance(spec, dict) else {}) for name, spec in declared.items())
    for name in placeholders(content):
        inputs[name] = {**inputs.get(name, {}), "type": "array"}
    return inputs


def missing_inputs(names: list[str]) -> Invalid:
    noun = "input" if len(names) == 1 else "inputs"
    return Invalid(ErrorCode.MISSING_INPUTS, f"Missing {noun}: {', '.join(names)}.", {"missing": names})


def invalid_inputs(problems: Mapping[str, str]) -> Invalid:
    """The error for inputs of the wrong kind, from each one's name and what it must be."""
    message = " ".join(f"The input {name} {fault}." for name, fault in problems.items())
    found = [{"path": f"inputs.{name}", "message": fault} for name, fault in problems.items()]
    return Invalid(ErrorCode.INVALID_INPUTS, message, {"problems": found})


def check_types(declared: Mapping[str, dict[str, Any]], values: Mapping[str, Any]) -> None:
    wrong = {name: fault for name, spec in declared.items() if (fault := type_fault(spec, values[name]))}
    if wrong:
        raise invalid_inputs(wrong)


class Template:
    """A prompt parsed once, to be rendered many times.

    With `typed`, values must have their declared types. A preview goes without, to show names in their place.
    """

    __slots__ = ("_classes", "_declared", "_defaults", "_messages", "_repeated", "_required", "_text")

    def __init__(self, content: ContentJson, *, typed: bool = False) -> None:
        if "template" not in content and "messages" not in content:
            message = "Only a prompt, with a template or messages, can be rendered."
            raise Invalid(ErrorCode.NOT_A_PROMPT, message)
        inputs = declared_inputs(content)
        literal = literals(content)
        self._declared = {name: spec for name, spec in inputs.items() if typed and "type" in spec}
        self._classes = [(name, allowed_classes(spec)) for name, spec in self._declared.items()]
        self._defaults = {name: spec["default"] for name, spec in inputs.items() if "default" in spec}
        self._required = dict.fromkeys(name for name in inputs if name not in self._defaults).keys()
        self._text = _CompiledText(content["template"], literal) if "template" in content else None
        self._messages = [
            (message, None if "placeholder" in message else _CompiledText(message["content"], literal))
            for message in content.get("messages", ())
        ]
        uses = Counter(self._text.names if self._text else ())
        for message, compiled in self._messages:
            uses.update(compiled.names if compiled else [message["placeholder"]])
        self._repeated = [(name, times) for name, times in uses.items() if times > FEW_USES]

    def render(self, inputs: Mapping[str, Any]) -> str | list[Message]:
        if not self._required <= inputs.keys():
            raise missing_inputs([name for name in self._required if name not in inputs])
        if self._defaults:
            inputs = {**self._defaults, **inputs}
        for name, classes in self._classes:
            if type(inputs[name]) not in classes:
                check_types(self._declared, inputs)
                break
        if self._repeated:
            self._check_repeated_size(inputs)
        if self._text is not None:
            return self._text.fill(inputs)
        rendered: list[Message] = []
        for message, compiled in self._messages:
            if compiled is not None:
                rendered.append({**message, "content": compiled.fill(inputs)})
                continue
            history = inputs[message["placeholder"]]
            if not isinstance(history, list | tuple) or not all(isinstance(item, dict) for item in history):
                raise invalid_inputs({message["placeholder"]: "must be a list of messages"})
            rendered += history
        return rendered

    def _check_repeated_size(self, inputs: Mapping[str, Any]) -> None:
        sizes = {name: times * len(_as_text(name, inputs[name])) for name, times in self._repeated}
        if sum(sizes.values()) > MAX_REPEATED_CHARACTERS:
            name, limit = max(sizes, key=sizes.__getitem__), f"{MAX_REPEATED_CHARACTERS:,} characters"
            message = f"The prompt repeats the input {name} so often that it would pass the limit of {limit}."
            raise TooLarge(ErrorCode.TOO_LARGE, message)


def render(content: ContentJson, inputs: Mapping[str, Any]) -> str | list[Message]:
    return Template(content).render(inputs)


def render_text(text: str, inputs: Mapping[str, Any]) -> str:
    return str(render({"template": text}, inputs))


class _CompiledText:
    """A text as pieces, with the places where values go."""

    __slots__ = ("_pieces", "_places", "names")

    def __init__(self, text: str, literal: Container[str]) -> None:
        parts = parse(text, literal)
        self._pieces = [text[part.start : part.end] for part in parts]
        self._places = [(index, part.name) for index, part in enumerate(parts) if isinstance(part, Variable)]
        self.names = [name for _, name in self._places]

    def fill(self, inputs: Mapping[str, Any]) -> str:
        pieces = self._pieces.copy()
        for index, name in self._places:
            value = inputs[name]
            pieces[index] = value if isinstance(value, str) else _as_text(name, value)
        return "".join(pieces)


def _as_text(name: str, value: Any) -> str:
    try:
        return value if isinstance(value, str) else _to_json(value)
    except (TypeError, ValueError, RecursionError) as error:
        raise invalid_inputs({name: f"cannot be written as JSON: {error}"}) from None


def _is_reference(text: str) -> bool:
    try:
        parse_reference(text.strip())
    except Invalid:
        return False
    return True


def listed(content: Any, field: str) -> list[Any]:
    value = content.get(field) if isinstance(content, dict) else None
    return value if isinstance(value, list) else []
