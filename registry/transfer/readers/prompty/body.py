"""Turns a Prompty body, which is one template, into messages that are each a template of their own."""

import json
import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

from imprint_client import jinja
from imprint_core.content.validation import MAX_CONTENT_BYTES
from imprint_core.tables import shorten
from registry.transfer.readers import plain_or_jinja
from registry.transfer.readers.plain_or_jinja import Jinja
from registry.transfer.readers.prompty import history, pieces
from registry.transfer.readers.prompty.definitions import Definitions, writes
from registry.transfer.readers.prompty.pieces import Piece
from registry.transfer.readers.remarks import Remarks

# Of the definitions and conditions that several messages need.
MAX_REPEATED = 100_000
_ATTRIBUTE = re.compile(r'[\[,]\s*+(\w++)\s*+=\s*+"?([^",\]]*+)')


@dataclass
class _Turn:
    """What stands under one role line."""

    # Empty where a condition decides who speaks.
    speaker: dict[str, str]
    role_line: Piece | None = None
    # Whether a history or an input's part stands in it.
    is_divided: bool = False
    follows_loop: bool = False


class Body:
    """`kinds` has the kind of each declared input. `read_image` gives the data URL of a file."""

    def __init__(
        self, is_first: bool, kinds: Mapping[str, str], read_image: Callable[[Piece], str], remarks: Remarks
    ) -> None:
        self.is_first, self.read_image, self.remarks = is_first, read_image, remarks
        self.threads = [name for name, kind in kinds.items() if kind == "thread"]
        self.media = {name: kind for name, kind in kinds.items() if kind in ("image", "file", "audio")}
        self.messages: list[dict[str, Any]] = []
        # Histories whose items were not messages, so that the file's own values for them do not fit.
        self.reshaped: set[str] = set()
        self.turn = _Turn({"role": "system"})
        # For each `if` around the current message: its tags up to the branch that the message is in.
        self.conditions: list[str] = []
        # The message under way: its finished parts, and the blocks since.
        self.parts: list[dict[str, Any]] = []
        self.held: list[list[Piece]] = []
        self.definitions = Definitions()
        self.repeated = self.image_characters = 0

    def read(self, text: str, first_line: int) -> list[dict[str, Any]]:
        pattern = pieces.FIRST_GENERATION if self.is_first else pieces.SECOND_GENERATION
        for block in pieces.blocks(pieces.cut(text, first_line, pattern)):
            self._take(block)
        self._end_message()
        placed = {message.get("placeholder") for message in self.messages}
        return self.messages + [{"placeholder": name} for name in self.threads if name not in placed]

    def _take(self, block: list[Piece]) -> None:
        first = block[0]
        if first.kind == "role":
            self._end_message()
            self.turn = _Turn(self._speaker(first), first)
        elif not self.conditions and (found := history.recognize(block, self.threads)):
            self._divide()
            self._place(found, first)
        elif first.tag == "if" and any(piece.kind == "role" for piece in block):
            self._take_conditional(block)
        elif not self.turn.speaker and writes(block):
            raise first.fault("a condition decides whose message this is part of. Put a role line above it.")
        elif first.kind == "image":
            self._end_text()
            url = self._conditional(Jinja(self._url(first)), first)
            self.parts.append({"type": "image_url", "image_url": {"url": url}})
        elif not self.conditions and (name := self._media_input(first)):
            self._divide()
            self._attach(self._media_part(name))
        else:
            self._hold(block)

    def _take_conditional(self, block: list[Piece]) -> None:
        """Each message gets the whole condition. Where that does not hold, it is left with no parts."""
        self._end_message()
        self.turn = _Turn({})
        self.conditions.append(block[0].text)
        for inner in pieces.blocks(block[1:-1]):
            if inner[0].tag in ("elif", "else"):
                self._end_message()
                self.turn = _Turn({})
                self.conditions[-1] += inner[0].text
            else:
                self._take(inner)
        self._end_message()
        self.turn = _Turn({})
        self.conditions.pop()

    def _hold(self, block: list[Piece]) -> None:
        if self.turn.follows_loop and writes(block):
            self.turn.follows_loop = False
            self.remarks.add(
                f"Line {block[0].line}: the text after the history is a message of its own, "
                "and not the end of the history's last message."
            )
        self.held.append([self._inside_message(piece) for piece in block])

    def _speaker(self, line: Piece) -> dict[str, str]:
        if "{" in line.text:
            raise line.fault("a value chooses the role or its name. Write it out, or use a thread.")
        attributes = {key: value.strip() for key, value in _ATTRIBUTE.findall(line.text)}
        self.remarks.name("These attributes of roles are left out", *attributes.keys() - {"name"})
        name = {"name": attributes["name"]} if attributes.get("name") else {}
        return {"role": line.text.partition("[")[0].lower(), **name}

    def _place(self, found: history.History, start: Piece) -> None:
        self.messages.append({"placeholder": found.name})
        self.turn.follows_loop = found.name not in self.threads
        if not found.holds_messages:
            self.reshaped.add(found.name)
            self.remarks.add(
                f"Line {start.line}: the loop is a placeholder, so callers must give {shorten(found.name)} "
                'as a list of messages, each with a "role" and a "content".'
            )

    def _inside_message(self, piece: Piece) -> Piece:
        if piece.kind == "role" or (piece.kind == "print" and " ".join(piece.tokens) in self.threads):
            raise piece.fault(
                "a block decides how many messages there are. Only a loop over a whole list, with nothing "
                "in it but roles and contents, can become a placeholder."
            )
        if piece.kind == "image":
            return piece._replace(text="{{- " + _expression(self._url(piece)) + "|image -}}")
        if name := self._media_input(piece):
            if self.turn.speaker.get("role") != "user":
                raise piece.fault(f"{shorten(name)} is in a condition or a loop, so move it under `user:`.")
            call = 'file(format="audio/wav")' if self.media[name] == "audio" else self.media[name]
            return piece._replace(text="{{- " + f"{name}|{call}" + " -}}")
        return piece

    def _media_input(self, piece: Piece) -> str:
        name = " ".join(piece.tokens)
        if piece.kind != "print" or name not in self.media:
            return ""
        if self.media[name] == "audio":
            self.remarks.name("Imprint has no input_audio part, so these are file parts of audio/wav", name)
        return name

    def _media_part(self, name: str) -> dict[str, Any]:
        value = f"{{{name}}}"
        if self.media[name] == "image":
            return {"type": "image_url", "image_url": {"url": value}}
        audio = {"format": "audio/wav"} if self.media[name] == "audio" else {}
        return {"type": "file", "file": {"file_data": value, **audio}}

    def _attach(self, part: dict[str, Any]) -> None:
        """Prompty adds the part to the message before it if that is the user's, or else starts one."""
        if not self.messages or self.messages[-1].get("role") != "user":
            self.messages.append({"role": "user", "content": []})
        message = self.messages[-1]
        if isinstance(message["content"], str):
            message["content"] = [{"type": "text", "text": message["content"]}]
        message["content"].append(part)

    def _url(self, image: Piece) -> str:
        if image.text.startswith(("http", "data:", "{{")):
            return image.text
        url = self.read_image(image)
        self.image_characters += len(url)
        if self.image_characters > MAX_CONTENT_BYTES:
            raise image.fault(f"the images take the prompt past {MAX_CONTENT_BYTES:,} bytes. Give them URLs.")
        return url

    def _divide(self) -> None:
        self.turn.is_divided = True
        self._end_message()

    def _end_message(self) -> None:
        self._end_text()
        match self.parts:
            case [{"text": text}] if not self.conditions:
                self.messages.append({**self.turn.speaker, "content": text})
            case [_, *_]:
                self.messages.append({**self.turn.speaker, "content": self.parts})
            case [] if self.turn.role_line and not self.turn.is_divided:
                self.remarks.add(f"Line {self.turn.role_line.line}: the empty message is left out.")
        self.parts = []

    def _end_text(self) -> None:
        held, self.held = self.held, []
        if any(map(writes, held)):
            start, text = held[0][0], "".join(piece.text for block in held for piece in block)
            defined = self._repeat(self.definitions.needed_by("".join([*self.conditions, text])), start)
            spaces_too = self.is_first or self.turn.is_divided
            if self.conditions:
                text = Jinja(defined + self._conditional(_trimmed(text, spaces_too), start))
            else:
                text = _trimmed(defined + text, spaces_too)
            self.parts.append({"type": "text", "text": text})
        for block in held:
            self.definitions.note(block, bool(self.conditions))

    def _conditional(self, text: str, where: Piece) -> Jinja:
        opening = self._repeat("".join(self.conditions), where)
        source = jinja.escape_last_brace(plain_or_jinja.as_jinja(text))
        return Jinja(opening + source + "{% endif %}" * len(self.conditions))

    def _repeat(self, text: str, where: Piece) -> str:
        self.repeated += len(text)
        if self.repeated > MAX_REPEATED:
            raise where.fault(f"the logic that messages must repeat is past {MAX_REPEATED:,} characters.")
        return text


def _trimmed(text: str, spaces_too: bool) -> str:
    """Prompty trims a message once it is rendered, so logic at either end leaves that to a filter."""
    characters = None if spaces_too else "\n"
    text = Jinja(text.strip(characters))
    first, *others = jinja.segments(text)
    if all(each.kind in ("text", "print") for each in (first, *others[-1:])):
        return text
    if (simple := plain_or_jinja.without_logic(text)) is not None:
        return simple.strip(characters)
    trim = "trim" if spaces_too else r'trim("\n")'
    return Jinja(f"{{% filter {trim} %}}\n{text}\n{{% endfilter %}}")


def _expression(template: str) -> str:
    """The Jinja expression that gives the same text as a template with no statements."""
    terms = [
        " ".join(each.tokens) if each.kind == "print" else json.dumps(template[each.start : each.end])
        for each in jinja.segments(template)
    ]
    if len(terms) > 1:
        return "(" + " ~ ".join(f"({term})" for term in terms) + ")"
    return terms[0] if terms[0].isidentifier() else f"({terms[0]})"
