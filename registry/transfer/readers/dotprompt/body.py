"""A Dotprompt file's body as messages: roles, history and media.

Roles are settled here, before any value is known, so no value can start a message.
"""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field, replace
from itertools import chain, count
from typing import Any, NamedTuple

from imprint_client.templates import ContentJson
from imprint_core.content.models import ROLES
from registry.transfer.items import unreadable
from registry.transfer.readers.handlebars.helpers import Handlebars
from registry.transfer.readers.handlebars.scopes import Scope
from registry.transfer.readers.handlebars.tags import Constant, Tag
from registry.transfer.readers.handlebars.tree import Block, Node
from registry.transfer.readers.handlebars.values import Unconvertible
from registry.transfer.readers.handlebars.writing import Piece, Print, Statement

_HELPERS = ("role", "media", "section", "json")


@dataclass
class Start:
    """The start of a message, or with no role the place of the history."""

    role: str | None
    tag: Tag


class Media(NamedTuple):
    url: Piece
    # The MIME type of a file. An image has none.
    format: Piece | None


@dataclass
class _Message:
    role: str | None
    parts: list[list[Piece] | Media] = field(default_factory=list)

    def add(self, piece: Piece | Media) -> None:
        if isinstance(piece, Media):
            self.parts.append(piece)
        elif self.parts and isinstance(text := self.parts[-1], list):
            text.append(piece)
        else:
            self.parts.append([piece])


class Body(Handlebars[Start | Media]):
    def to_chat(self, nodes: list[Node]) -> ContentJson:
        messages = self._messages(nodes)
        if all(message.role for message in messages):
            is_asked_last = bool(messages) and messages[-1].role == "user"
            messages.insert(len(messages) - is_asked_last, _Message(None))
        elif "history" not in self.inputs.read:
            # Then an input of that name can only be meant for {{history}}.
            self.inputs.declared.pop("history", None)
        return self._content(messages)

    def to_fragment(self, nodes: list[Node]) -> ContentJson:
        """A partial has no history of its own. If it has no roles either, it is a text."""
        match messages := self._messages(nodes):
            case [_Message("user", [list(text)])] if not any(map(_is_media, text)):
                return self.fill({"type": "prompt", "template": ""}, [text])
        return self._content(messages)

    def _messages(self, nodes: list[Node]) -> list[_Message]:
        [pieces] = self.translate([nodes])
        messages, history = [_Message("user")], None
        for piece in pieces:
            if isinstance(piece, Start):
                history = None if piece.role else piece.tag
                messages += [_Message(piece.role)] if piece.role else [_Message(None), _Message("assistant")]
                continue
            if history and not _is_blank([piece]):
                self.remark(history, "makes the text after it the assistant's, as in Dotprompt.")
            messages[-1].add(piece)
        for message in messages:
            message.parts = [part for part in message.parts if isinstance(part, Media) or not _is_blank(part)]
        return [message for message in messages if message.parts or not message.role]

    def _content(self, messages: list[_Message]) -> ContentJson:
        if not any(message.role for message in messages):
            raise unreadable("It has no text.")
        history = self._history_name()
        texts: list[list[Piece]] = []
        listed = [
            {"role": each.role, "content": _outline(each.parts, texts)}
            if each.role
            else {"placeholder": history}
            for each in messages
        ]
        is_conditional = any(len(each.parts) == 1 and _may_be_blank(each.parts[0]) for each in messages)
        content = self.fill({"type": "prompt", "messages": listed}, texts, plain=not is_conditional)
        if {"placeholder": history} in listed:
            content["inputs"][history] = {"type": "array", "default": []}
        return content

    def _history_name(self) -> str:
        """The template may have an input of its own that is called history."""
        names = chain(["history", "chat_history"], (f"chat_history{number}" for number in count(2)))
        return next(name for name in names if name not in self.inputs)

    def tag(self, tag: Tag, scope: Scope) -> Iterable[Piece | Start | Media]:
        call = tag.call
        name = "" if tag.kind == "partial" or call.head.explicit or call.head.special else call.name
        if name in scope.aliases:
            return super().tag(tag, scope)
        if name == "history":
            return [self._start(None, tag, scope)]
        if name in _HELPERS and not call.arguments and not call.options:
            self.remark(
                tag, "is read as a variable, although Dotprompt takes it for its helper of that name."
            )
        elif name == "role":
            return [self._start(self._role(tag, scope), tag, scope)]
        elif name == "media":
            return self._media(tag, scope)
        elif name == "section":
            self.remark(tag, "marks a place for the application's own text, and is left out.")
            return []
        return super().tag(tag, scope)

    def block(self, block: Block, scope: Scope) -> Iterable[Piece | Start | Media]:
        tag = block.branches[0].tag
        if tag.call.name != "role" or not tag.call.arguments or len(block.branches) > 1:
            return super().block(block, scope)
        self.remark(tag, "is read as a message, although Dotprompt drops the text in such a block.")
        start = self._start(self._role(tag, scope), tag, scope)
        return [start, *self.nodes(block.branches[0].nodes, scope), Start("user", block.closing)]

    def _role(self, tag: Tag, scope: Scope) -> str:
        named = self.value(tag.call.arguments[0], scope, tag).constant if tag.call.arguments else None
        if not named:
            raise Unconvertible("takes a role from a value. Pass such messages as the history.")
        if named.value not in ROLES:
            raise Unconvertible('names no role. Write "system", "user" or "model".')
        return "assistant" if named.value == "model" else str(named.value)

    def _start(self, role: str | None, tag: Tag, scope: Scope) -> Start:
        if scope.in_block:
            advice = "Move it out of the block, or pass those messages as the history."
            raise Unconvertible(f"starts a message inside a condition or a loop. {advice}")
        return Start(role, tag)

    def _media(self, tag: Tag, scope: Scope) -> Iterator[Piece | Media]:
        if "url" not in tag.call.options:
            raise Unconvertible("has no url=.")
        url = self.value(tag.call.options["url"], scope, tag)
        kind = self.value(tag.call.options.get("contentType", Constant(None)), scope, tag)
        self.needs(url, scope)
        self.needs(kind, scope)
        is_image = bool(kind.constant and str(kind.constant.value or "image/").startswith("image/"))
        if not scope.in_block and not url.is_optional:
            address = self.shown(replace(url, sure=True), scope, tag)
            yield Media(address, None if is_image else self.shown(kind, scope, tag))
            return
        part = Print(
            f"{url.operand}|image" if is_image else f"{url.operand}|file(format={kind.or_else('none')})",
            is_media=True,
        )
        if url.is_optional:
            self.remark(
                tag, 'adds nothing when its url is left out, where Dotprompt sends the url "undefined".'
            )
            yield from (Statement(f"if {url.operand}"), part, Statement("endif"))
        else:
            yield part


def _is_blank(pieces: Iterable[object]) -> bool:
    return all(isinstance(piece, str) and not piece.strip() for piece in pieces)


def _may_be_blank(part: list[Piece] | Media) -> bool:
    if isinstance(part, Media):
        return False
    depth = 0
    for piece in part:
        if isinstance(piece, Statement):
            depth += piece.nesting
        elif not depth and (piece.strip() if isinstance(piece, str) else not piece.optional):
            return False
    return True


def _is_media(piece: Piece) -> bool:
    return isinstance(piece, Print) and piece.is_media


def _outline(parts: list[list[Piece] | Media], texts: list[list[Piece]]) -> str | list[dict[str, Any]]:
    """A message's content with its texts empty. They are added to `texts`."""
    outline: list[dict[str, Any]] = []
    for part in parts:
        if not isinstance(part, Media):
            outline.append({"type": "text", "text": ""})
            texts.append(part)
        elif part.format is None:
            outline.append({"type": "image_url", "image_url": {"url": ""}})
            texts.append([part.url])
        else:
            outline.append({"type": "file", "file": {"file_data": "", "format": ""}})
            texts += [[part.url], [part.format]]
    # As in Dotprompt, a message of parts is left out when they all come out blank.
    is_text = len(parts) == 1 and isinstance(parts[0], list) and not _may_be_blank(parts[0])
    return "" if is_text else outline
