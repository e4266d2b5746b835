"""Turns a template's tree into pieces of Jinja. A subclass says what the tags of its language mean."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator, Sequence
from typing import Generic, TypeVar

from imprint_client import jinja, templates
from imprint_client.templates import ContentJson
from registry.transfer.items import unreadable
from registry.transfer.readers.handlebars import writing
from registry.transfer.readers.handlebars.inputs import Declarations, Inputs
from registry.transfer.readers.handlebars.scopes import Loop, Scope
from registry.transfer.readers.handlebars.tags import Tag
from registry.transfer.readers.handlebars.tree import MAX_TAGS, Block, Node, Text
from registry.transfer.readers.handlebars.values import Unconvertible, Value
from registry.transfer.readers.handlebars.writing import Piece, Print, Statement

MAX_CHARACTERS = 2 * 1024 * 1024
MAX_DEPTH = 64

# What a subclass puts among the pieces, such as the start of a message.
Mark = TypeVar("Mark")


class Translation(ABC, Generic[Mark]):
    def __init__(self, declared: Declarations) -> None:
        self.inputs = Inputs(declared)
        # By kind, so that a habit of the author's is named once.
        self._remarks: dict[str, str] = {}
        self._reserved: Tag | None = None
        self._depth = self._tags = self._characters = 0

    @property
    def remarks(self) -> list[str]:
        return list(self._remarks.values())

    def translate(self, trees: Sequence[list[Node]]) -> list[list[Piece | Mark]]:
        """Goes through twice: what is written for an input depends on all its uses."""
        for tree in trees:
            list(self.nodes(tree, Scope(self.inputs)))
        self.inputs.settle()
        self._remarks, self._tags, self._characters = {}, 0, 0
        return [list(self.nodes(tree, Scope(self.inputs))) for tree in trees]

    def fill(self, content: ContentJson, texts: Sequence[Sequence[Piece]], plain: bool = True) -> ContentJson:
        """Puts these in place of the content's texts, in order. It stays a plain prompt if it can."""
        literal = writing.plain_literals(texts) if plain and self.inputs.can_be_plain else None
        if literal is not None:
            written = map(writing.as_plain, texts)
            fields = {"literal": literal, "inputs": self.inputs.for_plain()}
        elif self._reserved:
            raise self._reserved.refusal("reads an input whose name Jinja keeps for itself. Rename it.")
        else:
            written = map(_checked_jinja, texts)
            fields = {"syntax": "jinja", "inputs": self.inputs.for_jinja()}
        return templates.rewrite_texts(content, lambda _path, _text: next(written)) | fields

    @abstractmethod
    def tag(self, tag: Tag, scope: Scope) -> Iterable[Piece | Mark]: ...

    @abstractmethod
    def block(self, block: Block, scope: Scope) -> Iterable[Piece | Mark]: ...

    def nodes(self, nodes: list[Node], scope: Scope) -> Iterator[Piece | Mark]:
        for node in nodes:
            if isinstance(node, Text):
                yield node.kept
            elif isinstance(node, Block) or node.kind != "comment":
                yield from self.node(node, scope)

    def node(self, node: Tag | Block, scope: Scope) -> list[Piece | Mark]:
        tag = node if isinstance(node, Tag) else node.branches[0].tag
        self._depth += 1
        self._tags += 1
        if self._depth > MAX_DEPTH:
            raise tag.refusal(f"is inside more than the limit of {MAX_DEPTH} blocks and branches.")
        try:
            pieces = list(self.tag(node, scope) if isinstance(node, Tag) else self.block(node, scope))
        except Unconvertible as error:
            raise tag.refusal(str(error)) from None
        self._depth -= 1
        if not self._reserved and self.inputs.has_reserved_name:
            self._reserved = tag
        # What a block or a partial holds is counted tag by tag.
        own = pieces if tag.kind == "print" else []
        texts = (each.code if isinstance(each, Print) else each for each in own)
        self.count(tag, sum(len(text) for text in texts if isinstance(text, str)))
        return pieces

    def count(self, tag: Tag, characters: int) -> None:
        self._characters += characters
        if self._characters > MAX_CHARACTERS or self._tags > MAX_TAGS:
            raise tag.refusal(f"takes the prompt past the limit of 2 MiB or {MAX_TAGS:,} tags.")

    def remark(self, tag: Tag, predicate: str) -> None:
        self._remarks.setdefault(predicate, tag.about(predicate))

    def printed(self, value: Value, scope: Scope, tag: Tag) -> Piece:
        if not value.sure and not value.schema:
            self.remark(tag, "has no schema, so a value that is no text is written as JSON, null too.")
        self.needs(value, scope)
        name = value.code if value.is_input and not value.is_joined else ""
        return Print(value.printed(), name, optional=value.is_optional)

    def needs(self, value: Value, scope: Scope) -> None:
        if not scope.in_block:
            self.inputs.printed |= value.lineage

    def tested(self, value: Value) -> Value:
        self.inputs.tested |= value.lineage
        return value

    def loop_start(self, loop: Loop, items: str, tag: Tag) -> Iterator[Statement]:
        """Call it after the loop's body is translated, which shows what that needs."""
        if loop.uses_key or loop.over.kind == "object":
            yield Statement(f"for {loop.key}, {loop.item} in {loop.over.or_else('{}')}|items", tag.indent)
        else:
            yield Statement(f"for {loop.item} in {items}", tag.indent)
        if loop.uses_alias:
            yield Statement(f"set {loop.alias} = loop", tag.indent)


def _checked_jinja(pieces: Sequence[Piece]) -> str:
    text = writing.as_jinja(pieces)
    for fault in jinja.faults(text):
        raise unreadable(f"Written as Jinja, line {fault.line} of a message {fault.message}.")
    return text
