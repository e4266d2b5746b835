"""The body of a Dotprompt file as messages: variables, roles, history, comments and partials.

Roles are settled here, before any value is known, so no value can start a message.
"""

import re
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

from imprint_client import templates
from imprint_client.errors import Invalid
from registry.transfer.items import unreadable

MAX_PARTIAL_DEPTH = 8
MAX_CHARACTERS = 2 * 1024 * 1024
MAX_TAGS = 50_000

_OPENING = re.compile(r"(?P<escape>\\{0,2})\{\{(?P<trim>~?)(?P<kind>!--|\{|)")
_CLOSING = {"!--": re.compile(r"--(~?)\}\}"), "{": re.compile(r"\}(~?)\}\}"), "": re.compile(r"(~?)\}\}")}
_LINE_END = re.compile(r"[ \t]*(\n|\Z)")
_ROLE = re.compile(r"""#?\s*role\s+(["'])(\w+)\1""")
_ARGUMENT = re.compile(r"""\s+(\w+)=(?:"([^"]*)"|'([^']*)'|([\w.-]+))""")
_PARTIAL = re.compile(r""">\s*["']?([\w./-]+)["']?""")
_CONSTANT = re.compile(r"-?\d+(\.\d+)?|true|false")


class Piece(NamedTuple):
    kind: str  # text, variable, role or history
    value: str = ""


class Body(NamedTuple):
    messages: list[dict[str, Any]]
    literal: list[str]
    remarks: list[str]


def to_messages(text: str, find_partial: Callable[[str], str], first_line: int = 1) -> Body:
    messages: list[dict[str, Any]] = []
    role, parts, remarks = "user", [], []
    variables: list[str] = []
    after_history = False
    for piece in [*_Expansion(find_partial).pieces(text, first_line), Piece("role")]:
        if piece.kind == "variable":
            variables.append(piece.value)
            parts.append("{{" + piece.value + "}}")
        elif piece.kind == "text":
            parts.append(piece.value)
        else:
            if content := "".join(parts).strip():
                messages.append({"role": role, "content": content})
                if after_history:
                    remarks.append("As in Dotprompt, text right after {{history}} is the assistant's.")
            after_history = piece.kind == "history"
            if after_history:
                messages.append({"placeholder": "history"})
            role, parts = "assistant" if after_history or piece.value == "model" else piece.value, []
    return Body(messages, _escaped_names(messages, variables), remarks)


def _escaped_names(messages: list[dict[str, Any]], variables: list[str]) -> list[str]:
    """The names in escaped tags, which Imprint would otherwise take for variables."""
    content = {"messages": messages}
    literal = sorted(set(templates.variables(content)) - set(variables))
    parts = [part for _, text in templates.texts(content) for part in templates.parse(text, set(literal))]
    if [part[0] for part in parts if not isinstance(part, templates.Text)] != variables:
        raise unreadable("An escaped tag, \\{{…}}, would be read as a variable or an include here.")
    return literal


class _Expansion:
    def __init__(self, find_partial: Callable[[str], str]) -> None:
        self.find_partial = find_partial
        self.characters = self.tags = 0

    def pieces(self, text: str, first_line: int = 1, depth: int = 0) -> Iterator[Piece]:
        self.characters += len(text)
        position = 0
        while opening := _OPENING.search(text, position):
            self.tags += 1
            if self.characters > MAX_CHARACTERS or self.tags > MAX_TAGS:
                raise unreadable(f"The prompt is past the limit of 2 MiB or {MAX_TAGS:,} tags.")
            before = text[position : opening.start()]
            if opening["escape"] == "\\":
                yield Piece("text", before + opening[0][1:])
                position = opening.end()
                continue
            try:
                closing = _CLOSING[opening["kind"]].search(text, opening.end())
                if not closing:
                    raise unreadable("a {{ is never closed.")
                tag = "!" if opening["kind"] == "!--" else text[opening.end() : closing.start()].strip()
                before += opening["escape"][1:]
                indent, end = _alone_on_line(text, position, before, closing.end(), tag)
                before = before.removesuffix(indent)
                yield Piece("text", before.rstrip() if opening["trim"] else before)
                yield from self._tag(tag, indent, depth)
            except Invalid as error:
                line = first_line + text.count("\n", 0, opening.start())
                raise unreadable(f"{'line' if depth else 'Line'} {line}: {error}") from None
            position = end
            while closing[1] and text[position : position + 1].isspace():
                position += 1
        yield Piece("text", text[position:])

    def _tag(self, tag: str, indent: str, depth: int) -> Iterator[Piece]:
        if tag.startswith("!"):
            return
        if role := _ROLE.fullmatch(tag):
            yield Piece("role", role[2])
        elif tag == "/role":
            yield Piece("role", "user")
        elif tag == "history":
            yield Piece("history")
        elif _is_variable(name := tag.removeprefix("&").strip()):
            yield Piece("variable", name)
        elif partial := _PARTIAL.match(tag):
            yield from self._partial(partial[1], _arguments(tag, partial.end()), indent, depth + 1)
        else:
            raise _needs_logic(tag)

    def _partial(self, name: str, arguments: dict[str, Piece], indent: str, depth: int) -> Iterator[Piece]:
        if depth > MAX_PARTIAL_DEPTH:
            raise unreadable(f"partials nest past the limit of {MAX_PARTIAL_DEPTH}.")
        lines = self.find_partial(name).splitlines(keepends=True)
        if len(lines) * len(indent) > MAX_CHARACTERS:
            raise unreadable("the partial is past the limit of 2 MiB once indented.")
        try:
            for piece in self.pieces("".join(indent + line for line in lines), depth=depth):
                piece = arguments.get(piece.value, piece) if piece.kind == "variable" else piece
                self.characters += len(piece.value) if arguments else 0
                yield piece
        except Invalid as error:
            raise unreadable(f"in the partial {name}, {error}") from None


def _alone_on_line(text: str, position: int, before: str, end: int, tag: str) -> tuple[str, int]:
    """Handlebars drops the line of a comment, block or partial that stands alone: its indent, and its end."""
    _, newline, indent = before.rpartition("\n")
    starts_line = bool(newline) or position == 0 or text[position - 1] == "\n"
    rest = _LINE_END.match(text, end)
    if tag.startswith(("!", ">", "#", "/")) and starts_line and not indent.strip(" \t") and rest:
        return indent, rest.end()
    return "", end


def _is_variable(name: str) -> bool:
    return name.isidentifier() and name not in ("this", "else")


def _arguments(tag: str, position: int) -> dict[str, Piece]:
    arguments = {}
    while argument := _ARGUMENT.match(tag, position):
        name, word, position = argument[1], argument[4], argument.end()
        if word is None or _CONSTANT.fullmatch(word):
            arguments[name] = Piece("text", word or argument[2] or argument[3] or "")
        elif _is_variable(word):
            arguments[name] = Piece("variable", word)
        else:
            raise _needs_logic(tag)
    if position < len(tag):
        raise _needs_logic(tag)
    return arguments


def _needs_logic(tag: str) -> Invalid:
    shown = "{{" + " ".join(tag.split())[:60] + "}}"
    return unreadable(f"{shown} needs Handlebars logic. Work the text out in code and pass it as a variable.")
