"""Tags nested into blocks, less the white space that Handlebars and Mustache drop around them."""

import re
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import TypeAlias

from imprint_client.jinja.compiler import MAX_BLOCKS
from registry.transfer.readers.handlebars.tags import Tag

MAX_TAGS = 50_000

_LINE_END = re.compile(r"[^\S\n]*\n")
_REST_OF_LINE = re.compile(r"[ \t]*\r?\n?")


class Text:
    """Tags are judged by the text as it was written, so trimming only moves its two ends."""

    def __init__(self, written: str, first: bool) -> None:
        self.written, self.first, self.last = written, first, False
        self.start, self.end = 0, len(written)

    @property
    def kept(self) -> str:
        return self.written[self.start : self.end]

    @property
    def opens_line(self) -> bool:
        """Whether a tag after it is the first thing on its line."""
        _, newline, indent = self.written.rpartition("\n")
        return bool(newline or self.first) and not indent.strip()

    @property
    def closes_line(self) -> bool:
        return bool(_LINE_END.match(self.written)) or (self.last and not self.written.strip())

    def trim_start(self) -> None:
        self.start = len(self.written) - len(self.written.lstrip())

    def trim_end(self) -> None:
        self.end = len(self.written.rstrip())

    def drop_line_end(self) -> None:
        if rest := _REST_OF_LINE.match(self.written):
            self.start = max(self.start, rest.end())

    def drop_indent(self) -> str:
        end, self.end = self.end, min(self.end, len(self.written.rstrip(" \t")))
        return self.written[max(self.start, self.end) : end]


@dataclass
class Branch:
    """The tag that opens a block, or an `else` in it, with what follows."""

    tag: Tag
    nodes: list["Node"] = field(default_factory=list)


@dataclass
class Block:
    branches: list[Branch]
    closing: Tag


Node: TypeAlias = Text | Tag | Block


def nest(scanned: Iterable[str | Tag]) -> list[Node]:
    """Takes what `tags.scan` gives."""
    tags, texts = _separate(scanned)
    top: list[Node] = [texts[0]]
    unclosed: list[list[Branch]] = []
    for tag, before, after in zip(tags, texts, texts[1:], strict=False):
        node: Node | None = None
        if tag.kind in ("open", "inverse"):
            if len(unclosed) == MAX_BLOCKS:
                raise tag.refusal(f"is inside more than the limit of {MAX_BLOCKS} blocks.")
            unclosed.append([Branch(tag)])
        elif tag.kind == "else":
            if not unclosed or not unclosed[-1][-1].tag.call.name:
                raise tag.refusal("belongs to no block, or follows its block's last {{else}}.")
            unclosed[-1].append(Branch(tag))
        elif tag.kind == "close":
            node = _closed(unclosed, tag)
        else:
            node = tag
        if isinstance(node, Block) and len(node.branches) > 1 and node.branches[1].tag.call.name:
            _trim_chain(node, after)
        else:
            _trim(tag, before, after)
        (unclosed[-1][-1].nodes if unclosed else top).extend([node, after] if node else [after])
    if unclosed:
        raise unclosed[-1][0].tag.refusal("has no closing tag.")
    return top


def _separate(scanned: Iterable[str | Tag]) -> tuple[list[Tag], list[Text]]:
    tags: list[Tag] = []
    texts: list[Text] = []
    for each in scanned:
        if isinstance(each, str):
            texts.append(Text(each, first=not texts))
        elif len(tags) < MAX_TAGS:
            tags.append(each)
        else:
            raise each.refusal(f"is past the limit of {MAX_TAGS:,} tags.")
    texts[-1].last = True
    return tags, texts


def _closed(unclosed: list[list[Branch]], closing: Tag) -> Block:
    if not unclosed:
        raise closing.refusal("closes no block.")
    opening = unclosed[-1][0].tag
    if opening.call.name != closing.call.name:
        raise opening.refusal(f"is closed by {closing.source[:60]}.")
    return Block(unclosed.pop(), closing)


def _trim(tag: Tag, before: Text, after: Text) -> None:
    if tag.trims_before:
        before.trim_end()
    if tag.trims_after:
        after.trim_start()
    if tag.kind != "print" and before.opens_line and after.closes_line:
        tag.indent = before.drop_indent()
        after.drop_line_end()


def _trim_chain(block: Block, after: Text) -> None:
    """After `{{else if}}`, Handlebars takes the end of that branch for the text before the closing tag."""
    ends = [end for branch in block.branches if isinstance(end := branch.nodes[-1], Text)]
    for index, branch in enumerate(block.branches):
        if branch.tag.call.name and (block.closing if index < 2 else branch.tag).trims_before:
            ends[min(index + 1, len(ends) - 1)].trim_end()
    if block.closing.trims_after:
        after.trim_start()
    if ends[1].opens_line and after.closes_line:
        block.closing.indent = ""
        after.drop_line_end()
