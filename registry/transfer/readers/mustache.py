"""Templates that were written for Mustache. Values are never escaped for HTML."""

import re
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace
from typing import NamedTuple, Never

from imprint_client import templates
from imprint_client.templates import ContentJson
from registry.transfer.readers.handlebars import tags, tree
from registry.transfer.readers.handlebars.helpers import Handlebars
from registry.transfer.readers.handlebars.inputs import Declarations
from registry.transfer.readers.handlebars.scopes import Scope
from registry.transfer.readers.handlebars.tags import Call, Path, Tag
from registry.transfer.readers.handlebars.translation import Translation
from registry.transfer.readers.handlebars.tree import Block, Node
from registry.transfer.readers.handlebars.values import ROOT, Value, is_variable, subschema
from registry.transfer.readers.handlebars.writing import Piece, Statement

_KINDS = {
    "#": "open",
    "^": "inverse",
    "/": "close",
    "!": "comment",
    "=": "comment",
    "&": "print",
    "{": "print",
}
_CLOSING_SIGNS = {"{": "}", "=": "="}
_HANDLEBARS = re.compile(r"\{\{~?#(?:if|unless|each|with)\s+[^\s}]")


class Converted(NamedTuple):
    content: ContentJson
    remarks: list[str]


class Translated(NamedTuple):
    text: str
    remarks: list[str]


def to_content(content: ContentJson, first_lines: Mapping[str, int] | None = None) -> Converted:
    """Converts each text of a prompt. `first_lines` says, by a text's path, where it starts in its file."""
    return _convert(content, first_lines or {}, plain=True)


def to_jinja(text: str, first_line: int = 1, inputs: Declarations | None = None) -> Translated:
    """Jinja even for a text that has no logic."""
    content, remarks = _convert({"template": text, "inputs": inputs}, {"template": first_line}, plain=False)
    return Translated(content["template"], remarks)


def _convert(content: ContentJson, first_lines: Mapping[str, int], plain: bool) -> Converted:
    texts = dict(templates.texts(content))
    # People call Handlebars Mustache too, and `{{#if a}}` means nothing in Mustache itself.
    is_handlebars = any(map(_HANDLEBARS.search, texts.values()))
    declared = content.get("inputs") or {}
    translation: Translation[Never] = Handlebars(declared) if is_handlebars else _Mustache(declared)
    scan = tags.scan if is_handlebars else _scan
    trees = [tree.nest(scan(text, first_lines.get(path, 1))) for path, text in texts.items()]
    converted = translation.fill(content, translation.translate(trees), plain)
    # Empty fields would keep a text file from being known for one.
    kept = {key: value for key, value in converted.items() if value or key not in ("inputs", "literal")}
    return Converted(kept, translation.remarks)


def _scan(text: str, first_line: int) -> Iterator[str | Tag]:
    opening, closing = "{{", "}}"
    line, position = first_line, 0
    while (start := text.find(opening, position)) >= 0:
        yield text[position:start]
        line += text.count("\n", position, start)
        inside = start + len(opening)
        ending = _CLOSING_SIGNS.get(text[inside : inside + 1], "") + closing
        end = text.find(ending, inside)
        if end < 0:
            raise Tag("print", text[start : start + 40], f"Line {line}").refusal("is never closed.")
        position = end + len(ending)
        held = text[inside:end].strip()
        sign = held[:1] if held[:1] in _KINDS else ""
        name = held.removeprefix(sign).strip()
        path = Path((), explicit=True) if name == "." else Path(tuple(name.split(".")))
        tag = Tag(_KINDS.get(sign, "print"), text[start:position], f"Line {line}", Call(path))
        if sign == "=" and len(name.split()) == 2:
            opening, closing = name.split()
        elif held.startswith((">", "<", "$")):
            raise tag.refusal("needs another template. Write its text in its place.")
        elif sign == "=" or (sign != "!" and not all(path.names)):
            raise tag.refusal("is not valid Mustache.")
        yield tag
        line += tag.source.count("\n")
    yield text[position:]


class _Mustache(Translation[Never]):
    def tag(self, tag: Tag, scope: Scope) -> Iterable[Piece]:
        if not tag.source.startswith(("{{{", "{{&")):
            self.remark(tag, "is not escaped for HTML here, as it is in Mustache.")
        return [self.printed(self._resolve(tag.call.head, scope), scope, tag)]

    def block(self, block: Block, scope: Scope) -> Iterator[Piece]:
        [branch] = block.branches
        tag, value = branch.tag, self.tested(self._resolve(branch.tag.call.head, scope))
        if tag.kind == "inverse":
            opening, inside = f"if not {value.operand}", replace(scope, in_block=True)
        elif value.kind not in ("", "array"):
            opening, inside = f"if {value.operand}", scope.given(value).within(value)
        elif not value.kind and not _reads_context(branch.nodes, tag.call.head):
            self.remark(tag, "is read as a condition, because no schema says that it is a list.")
            opening, inside = f"if {value.operand}", scope.given(value)
        else:
            inside = scope.looping(value)
            # A section goes through a list, and once into any other value that is true.
            name = value.operand
            items = name if value.kind else f"({name} if {name} is sequence else [{name}]|select)"
            opening = f"for {inside.loops[-1].item} in {items}"
        yield Statement(opening, tag.indent)
        yield from self.nodes(branch.nodes, inside)
        yield Statement("end" + opening.partition(" ")[0], block.closing.indent)

    def _resolve(self, path: Path, scope: Scope) -> Value:
        """A name is looked for in each section around it, from the innermost, and then among the inputs."""
        if not path.names:
            return scope.follow(scope.contexts[-1])
        first, *rest = path.names
        places: list[Value] = []
        for context in reversed(scope.contexts):
            if context is ROOT:
                places += [scope.follow(ROOT, first)] if not places or is_variable(first) else []
            elif context.kind in ("", "object"):
                places.append(scope.follow(context).member(first))
                if first in subschema(context.schema, "properties"):
                    break
        value = places[0]
        if len(places) > 1:
            # An input that is left out is null, which a `default` further on would not replace.
            others = (each.or_else('""') if each.is_input else each.code for each in places[1:])
            defaults = "".join(f"|default({code})" for code in others)
            value = Value(value.code + defaults, sure=places[-1].is_input)
        return scope.follow(value, *rest)


def _reads_context(nodes: list[Node], section: Path) -> bool:
    """Whether a tag in a section reads anything but the section's own value."""
    inner = (node.branches[0].tag if isinstance(node, Block) else node for node in nodes)
    return (
        any(
            isinstance(tag, Tag)
            and tag.kind != "comment"
            and (tag.kind != "print" or tag.call.head != section)
            for tag in inner
        )
        or not section.names
    )
