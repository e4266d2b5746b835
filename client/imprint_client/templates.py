"""A prompt's templates and inputs, and rendering: nothing is escaped, and no value is rescanned."""

import re
from collections import Counter
from collections.abc import Callable, Container, Iterator, Mapping, Sequence
from functools import partial
from typing import TYPE_CHECKING, Any, NamedTuple

from .errors import ErrorCode, ImprintError, Invalid, TooLarge, join
from .input_types import allowed_classes, check_types, constraints, invalid_inputs, missing_inputs, to_json
from .messages import Message as Message
from .messages import Steps, is_json, message_texts, replaced, without_blank_parts
from .messages import listed as listed
from .references import is_reference

if TYPE_CHECKING:
    from .jinja import Budget, Program

# An input used more often than this counts towards the limit, or a small request could fill memory.
FEW_USES = 3
MAX_REPEATED_CHARACTERS = 32_000_000

# Content as JSON: a draft, which may be incomplete or invalid, or a version on its way to a caller.
ContentJson = dict[str, Any]

_TAG = re.compile(r"\{\{([^{}]*)\}\}")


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
    """Split a plain text into parts that cover it exactly. Positions count code points."""
    parts: list[Text | Variable | Include] = []
    position = 0
    for match in _TAG.finditer(text):
        inner = match[1].strip(" \t")
        start, end = match.span()
        tag: Variable | Include
        if inner.isidentifier() and inner not in literal:
            tag = Variable(inner, start, end)
        elif inner.startswith(">") and is_reference(inner[1:].strip()):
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


def is_jinja(content: Any) -> bool:
    return isinstance(content, dict) and content.get("syntax") == "jinja"


def to_jinja(text: str, literal: Container[str] = ()) -> str:
    """A plain text as Jinja that renders the same. Refuses a variable with a name such as `none`."""
    from .jinja import analyze, escape

    parts = parse(text, literal)
    for name in dict.fromkeys(part.name for part in parts if isinstance(part, Variable)):
        if analyze("{{" + name + "}}").variables != [name]:
            message = f"Jinja has a meaning of its own for {name}, so that variable needs another name."
            raise Invalid(ErrorCode.INVALID_CONTENT, message)
    return "".join(escape(it.text) if isinstance(it, Text) else text[it.start : it.end] for it in parts)


def texts(content: Any) -> Iterator[tuple[str, str]]:
    """The path and text of each template in a prompt, which may be an incomplete draft."""
    return ((join("", *steps), text) for steps, text in located_texts(content))


def located_texts(content: Any) -> Iterator[tuple[Steps, str]]:
    if isinstance(content, dict) and isinstance(content.get("template"), str):
        yield ("template",), content["template"]
    for index, message in enumerate(listed(content, "messages")):
        yield from ((("messages", index, *steps), text) for steps, text in message_texts(message))


def rewrite_texts(content: Any, rewrite: Callable[[str, str], str]) -> Any:
    """A copy in which `rewrite(path, text)` stands for each template."""
    changes = [(steps, rewrite(join("", *steps), text)) for steps, text in located_texts(content)]
    return replaced(content, changes)


def include_tags(content: Any) -> Iterator[tuple[str, Include]]:
    for path, text in texts(content):
        if ">" in text:
            yield from ((path, tag) for tag in includes_in(text, is_jinja(content)))


def includes_in(text: str, in_jinja: bool) -> list[Include]:
    if not in_jinja:
        return [part for part in parse(text) if isinstance(part, Include)]
    from .jinja import segments

    return [Include(it.tokens[0], it.start, it.end) for it in segments(text) if it.kind == "include"]


def programs(content: Any) -> Iterator[tuple[Steps, "Program"]]:
    """Each template of a prompt in Jinja, analyzed. A plain prompt has none."""
    if is_jinja(content):
        from .jinja import analyze_all

        found = dict(located_texts(content))
        yield from zip(
            found, analyze_all((text, is_json(steps)) for steps, text in found.items()), strict=True
        )


def literals(content: Any) -> set[str]:
    return {name for name in listed(content, "literal") if isinstance(name, str)}


def placeholders(content: Any) -> list[str]:
    names = (item.get("placeholder") for item in listed(content, "messages") if isinstance(item, dict))
    return list(dict.fromkeys(name for name in names if isinstance(name, str)))


def variables(content: Any) -> list[str]:
    """The names that a prompt's templates read, in order of first use. Placeholders are not among them."""
    if is_jinja(content):
        return list(dict.fromkeys(name for _, program in programs(content) for name in program.variables))
    literal = literals(content)
    parts = (part for _, text in located_texts(content) for part in parse(text, literal))
    return list(dict.fromkeys(part.name for part in parts if isinstance(part, Variable)))


def read_paths(content: Any) -> list[str]:
    """What a prompt in Jinja reads of its inputs, in order: `vip`, `docs`, `docs[]`, `docs[].title`."""
    found: dict[str, None] = {}
    for _, program in programs(content):
        inputs = set(program.variables)
        found |= {path: None for path in program.paths if path_root(path) in inputs}
    return list(found)


def ends_in_attribute(path: str) -> bool:
    """True of `docs[].title`, and not of `docs` or `order.items[]`."""
    return "." in path and not path.endswith("[]")


def path_root(path: str) -> str:
    return path.partition(".")[0].partition("[")[0]


def declared_inputs(content: ContentJson) -> dict[str, dict[str, Any]]:
    """Every input with its declaration: an undeclared variable takes any value, a placeholder a list."""
    inputs: dict[str, dict[str, Any]] = {name: {} for name in variables(content)}
    declared = content.get("inputs")
    if isinstance(declared, dict):
        inputs.update((name, spec if isinstance(spec, dict) else {}) for name, spec in declared.items())
    for name in placeholders(content):
        inputs[name] = {**inputs.get(name, {}), "type": "array"}
    return inputs


class Template:
    """A prompt parsed once, to be rendered many times.

    With `typed`, values must fit their declarations. A preview goes without, to show names in their place.
    """

    __slots__ = (
        "_budget",
        "_classes",
        "_declared",
        "_defaults",
        "_messages",
        "_repeated",
        "_required",
        "_text",
    )

    def __init__(self, content: ContentJson, *, typed: bool = False) -> None:
        if "template" not in content and "messages" not in content:
            message = "Only a prompt, with a template or messages, can be rendered."
            raise Invalid(ErrorCode.NOT_A_PROMPT, message)
        inputs = declared_inputs(content)
        checked = inputs.items() if typed else ()
        self._declared = {name: spec for name, spec in checked if "type" in spec or constraints(spec)}
        self._classes = [(name, allowed_classes(spec)) for name, spec in self._declared.items()]
        self._defaults = {name: spec["default"] for name, spec in inputs.items() if "default" in spec}
        self._required = dict.fromkeys(name for name in inputs if name not in self._defaults).keys()
        self._budget: type[Budget] | None = None
        compiled: dict[Steps, _PlainText | _JinjaText]
        if is_jinja(content):
            from . import jinja

            self._budget, found = jinja.Budget, dict(programs(content))
            fuel = jinja.fuel_for(found.values())
            compiled = {
                steps: _JinjaText(steps, partial(jinja.render, found[steps], fuel)) for steps in found
            }
        else:
            literal = literals(content)
            compiled = {
                steps: _PlainText(text, literal, is_json(steps)) for steps, text in located_texts(content)
            }
        self._text = compiled.get(("template",))
        self._messages = [
            (message, [(steps, compiled["messages", index, *steps]) for steps, _ in message_texts(message)])
            for index, message in enumerate(content.get("messages", ()))
        ]
        uses = Counter(name for each in compiled.values() for name in each.names)
        uses.update(message["placeholder"] for message, _ in self._messages if "placeholder" in message)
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
        budget = self._budget and self._budget()
        if self._text is not None:
            return self._text.fill(inputs, budget)
        rendered: list[Message] = []
        for message, compiled in self._messages:
            if "placeholder" in message:
                rendered += _history(message["placeholder"], inputs)
            elif type(message.get("content")) is str and len(compiled) == 1:
                rendered.append({**message, "content": compiled[0][1].fill(inputs, budget)})
            else:
                filled = replaced(message, [(steps, text.fill(inputs, budget)) for steps, text in compiled])
                rendered += without_blank_parts(filled) if budget else [filled]
        return rendered

    def _check_repeated_size(self, inputs: Mapping[str, Any]) -> None:
        sizes = {name: times * len(_as_text(name, inputs[name])) for name, times in self._repeated}
        if sum(sizes.values()) > MAX_REPEATED_CHARACTERS:
            name, limit = max(sizes, key=sizes.__getitem__), f"{MAX_REPEATED_CHARACTERS:,} characters"
            message = f"The prompt repeats the input {name} so often that it would pass the limit of {limit}."
            raise TooLarge(ErrorCode.TOO_LARGE, message)


def render(content: ContentJson, inputs: Mapping[str, Any]) -> str | list[Message]:
    return Template(content).render(inputs)


def render_text(text: str, inputs: Mapping[str, Any], syntax: str = "") -> str:
    return str(render({"template": text, "syntax": syntax}, inputs))


class _PlainText:
    """A text as pieces, with the places where values go."""

    __slots__ = ("_is_json", "_pieces", "_places", "names")

    def __init__(self, text: str, literal: Container[str], is_json: bool) -> None:
        parts = parse(text, literal)
        self._is_json = is_json
        self._pieces = [text[part.start : part.end] for part in parts]
        self._places = [(index, part.name) for index, part in enumerate(parts) if isinstance(part, Variable)]
        self.names = [name for _, name in self._places]

    def fill(self, inputs: Mapping[str, Any], budget: Any) -> str:
        pieces = self._pieces.copy()
        for index, name in self._places:
            value = inputs[name]
            if not isinstance(value, str):
                value = _as_text(name, value)
            elif self._is_json:
                value = to_json(value)[1:-1]
            pieces[index] = value
        return "".join(pieces)


class _JinjaText(NamedTuple):
    steps: Steps
    run: Callable[..., Any]
    # The budget counts what it repeats.
    names: tuple[str, ...] = ()

    def fill(self, inputs: Mapping[str, Any], budget: Any) -> Any:
        try:
            return self.run(inputs, budget)
        except ImprintError as error:
            where = (
                f" It is in message {int(self.steps[1]) + 1}."
                if "line" in error.detail and self.steps[1:]
                else ""
            )
            raise error.reworded(error.message + where, path=join("", *self.steps)) from None


def _history(name: str, inputs: Mapping[str, Any]) -> Sequence[Message]:
    history = inputs[name]
    if not isinstance(history, list | tuple) or not all(isinstance(item, dict) for item in history):
        raise invalid_inputs({name: "must be a list of messages"})
    return history


def _as_text(name: str, value: Any) -> str:
    try:
        return value if isinstance(value, str) else to_json(value)
    except (TypeError, ValueError, RecursionError) as error:
        raise invalid_inputs({name: f"cannot be written as JSON: {error}"}) from None
