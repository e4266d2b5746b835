"""The texts and tags of a Handlebars template, in order."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import NamedTuple, TypeAlias

from imprint_client.errors import Invalid
from imprint_core.jsontext import shortened
from registry.transfer.items import unreadable

MAX_BRACKETS = 8

_OPENING = re.compile(r"(?P<escape>\\{0,2})\{\{(?P<trim>~?)(?P<sign>!--|#[>*]|[!>#/^{&*]|\s*else\b|)")
_KINDS = {"#": "open", "^": "inverse", "else": "else", "/": "close", ">": "partial"}
_CONSTANTS = {"true": True, "false": False, "null": None, "undefined": None}
_COMMENT_END = {"!--": re.compile(r"--~?\}\}"), "!": re.compile(r"\}\}")}
_NAME = r"""[^\s!"#%-,./;->@\[-^`{-~]+"""
_STEP = rf"\[(?:\\\]|[^\]])*+\]|\.\.|\.(?=[=~}}\s/.)|])|{_NAME}"
_WORD = re.compile(
    rf"""\s*+(?:
        (?P<end>\}}?~?\}}\}})
      | (?P<bracket>[()])
      | (?P<string>"(?:\\"|[^"])*+"|'(?:\\'|[^'])*+')
      | (?:(?P<constant>true|false|null|undefined)|(?P<number>-?[0-9]{{1,15}}(?:\.[0-9]+)?))(?=[~}}\s)])
      | as\s+\|(?P<aliases>[^|{{}}]+)\|
      | (?P<option>{_NAME})\s*=
      | (?P<path>@?(?:{_STEP})(?:[./](?:{_STEP}))*+)
    )""",
    re.VERBOSE,
)
_STEPS = re.compile(rf"({_STEP})[./]?")


class Path(NamedTuple):
    names: tuple[str, ...]
    # How many `../` it starts with.
    up: int = 0
    # It starts with `this` or a dot, so it names no helper and no alias.
    explicit: bool = False
    # It starts with `@`.
    special: bool = False


class Constant(NamedTuple):
    value: str | float | bool | None


@dataclass
class Call:
    """What a tag or a pair of brackets holds. With no arguments, it may be just a path."""

    head: Path
    arguments: list["Expression"] = field(default_factory=list)
    options: dict[str, "Expression"] = field(default_factory=dict)
    # The names in `as |item index|`.
    aliases: list[str] = field(default_factory=list)

    @property
    def name(self) -> str:
        return "/".join(self.head.names)


Expression: TypeAlias = Path | Constant | Call


@dataclass
class Tag:
    kind: str  # print, open, inverse, else, close, partial or comment
    source: str
    # Such as "Line 4".
    place: str
    call: Call = field(default_factory=lambda: Call(Path(())))
    # The white space before the tag, if nothing else is on its line.
    indent: str | None = None

    @property
    def trims_before(self) -> bool:
        return self.source.startswith("{{~")

    @property
    def trims_after(self) -> bool:
        return self.source.endswith("~}}")

    def about(self, predicate: str) -> str:
        shown = " ".join(self.source[:200].split())
        return f"{self.place}: {shortened(shown)} {predicate}"

    def refusal(self, predicate: str) -> Invalid:
        return unreadable(self.about(predicate))


def scan(text: str, first_line: int = 1, where: str = "Line") -> Iterator[str | Tag]:
    """Texts and tags take turns, and a text comes first and last, even if it is empty."""
    line, counted, position = first_line, 0, 0
    before: list[str] = []
    while opening := _OPENING.search(text, position):
        start = opening.end("escape")
        before.append(text[position : start - bool(opening["escape"])])
        if opening["escape"] == "\\":
            before.append("{{")
            position = start + 2
            continue
        line += text.count("\n", counted, start)
        tag = _TagReader(text, opening, f"{where} {line}").read()
        yield from ("".join(before), tag)
        before, counted, position = [], start, start + len(tag.source)
    yield "".join(before) + text[position:]


class _TagReader:
    def __init__(self, text: str, opening: re.Match[str], place: str) -> None:
        self.text, self.place = text, place
        self.sign = opening["sign"].strip()
        self.start, self.position = opening.end("escape"), opening.end()

    def read(self) -> Tag:
        if self.sign in _COMMENT_END:
            end = _COMMENT_END[self.sign].search(self.text, self.position - len(self.sign))
            if not end:
                raise self._refusal("is never closed.")
            return Tag("comment", self.text[self.start : end.end()], self.place)
        if self.sign in ("#>", "#*", "*") or self.text.startswith("{{{{", self.start):
            raise self._refusal("cannot be converted. Write its text in its place.")
        call = self._call(0)
        kind = "else" if self.sign == "^" and not call else _KINDS.get(self.sign, "print")
        if not call and kind != "else":
            raise self._refusal("is empty.")
        return Tag(kind, self.text[self.start : self.position], self.place, call or Call(Path(())))

    def _call(self, depth: int) -> Call | None:
        """Reads to the end of the tag, or to the closing bracket."""
        call = None
        while (word := self._word())["bracket"] != ")" and not word["end"]:
            if not call:
                call = Call(self._head(word))
            elif word["aliases"]:
                call.aliases = word["aliases"].split()
            elif word["option"]:
                call.options[word["option"]] = self._expression(self._word(), depth)
            else:
                call.arguments.append(self._expression(word, depth))
        if bool(word["end"]) == bool(depth):
            raise self._malformed()
        if word["end"] and self.sign != "{" and word["end"].startswith("}}"):
            # A third brace is text, as in `{"a": {{a}}}`.
            self.position = word.start("end") + 2
        elif word["end"] and (self.sign == "{") != (word["end"].replace("~", "") == "}}}"):
            raise self._malformed()
        return call

    def _word(self) -> re.Match[str]:
        word = _WORD.match(self.text, self.position)
        if not word:
            raise self._malformed()
        self.position = word.end()
        return word

    def _head(self, word: re.Match[str]) -> Path:
        if word["bracket"]:
            raise self._refusal("takes its name from a value, which cannot be converted.")
        head = self._expression(word, 0)
        return head if isinstance(head, Path) else Path((word[0].strip().strip("\"'"),))

    def _expression(self, word: re.Match[str], depth: int) -> Expression:
        if word["path"]:
            return self._path(word["path"])
        if quoted := word["string"]:
            return Constant(quoted[1:-1].replace("\\" + quoted[0], quoted[0]))
        if word["constant"]:
            return Constant(_CONSTANTS[word["constant"]])
        if word["number"]:
            number = float(word["number"])
            return Constant(int(number) if number.is_integer() else number)
        if word["bracket"] == "(" and depth < MAX_BRACKETS and (call := self._call(depth + 1)):
            return call
        raise self._malformed()

    def _path(self, written: str) -> Path:
        # The space ends a last step that is a dot.
        steps = _STEPS.findall(written.removeprefix("@") + " ")
        names = [step for step in steps if step not in ("this", ".", "..")]
        if steps[len(steps) - len(names) :] != names:
            raise self._malformed()
        names = [name[1:-1].replace("\\]", "]") if name[0] == "[" else name for name in names]
        return Path(tuple(names), steps.count(".."), len(names) < len(steps), written[0] == "@")

    def _malformed(self) -> Invalid:
        if "}}" not in self.text[self.start :]:
            return self._refusal("is never closed.")
        return self._refusal("is not valid Handlebars. If it is meant as text, write \\{{ for its {{.")

    def _refusal(self, predicate: str) -> Invalid:
        source, closing, _ = self.text[self.start : self.start + 200].partition("}}")
        return Tag("print", source + closing, self.place).refusal(predicate)
