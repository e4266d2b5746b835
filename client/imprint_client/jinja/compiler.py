"""Goes through a text's tags: finds its faults and its inputs, and writes the source that minijinja runs."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field, replace
from functools import lru_cache
from itertools import islice, takewhile
from typing import Any

from .guards import Guards
from .language import JSON_FILTERS, MEDIA
from .lexer import MAX_FAULTS, Fault, Segment, escape_last_brace, segments
from .nulls import given_if
from .parser import ABSENT, Node, Parser, TagError
from .scopes import Scopes

# A text counts as 40, a tag as four, and each name or sign as one. It bounds the cost of compiling a prompt.
MAX_TOKENS = 50_000
TOKENS_PER_TEXT = 40
TOO_MANY_TAGS = "is past the limit of about 10,000 short tags, or 1,000 texts"
MAX_BLOCKS = 20
# minijinja nests each `elif` in the one before.
MAX_BRANCHES = 200
_LARGEST_CACHED = 65_536

_FILE_TAGS = ("include", "import", "from", "extends", "block")
_CAPTURING = ("macro", "call", "set")
_CLOSINGS = {"print": "}}", "statement": "%}", "comment": "#}", "raw": "{% endraw %}"}


@dataclass(frozen=True, eq=False)
class Program:
    source: str
    # Its inputs, in order of first use.
    variables: list[str]
    # What it reads, such as `docs[].title`. A path starts with a local name if its input is not known.
    paths: list[str]
    # The inputs that it uses where no test has found them given. It can do without the others.
    printed: set[str]
    faults: list[Fault]
    tokens: int
    # The line of its first image or file, or 0.
    media_line: int
    # Whether it calls a method such as `append`.
    changes_values: bool
    # Whether it does more than print and test its inputs.
    computes: bool
    # The engine keeps its own form of the source here, by fuel.
    compiled: dict[int, Any] = field(default_factory=dict)


def analyze(text: str, quoted: bool = False) -> Program:
    """With `quoted`, the text is JSON, and each string that it prints is escaped for that."""
    return (_small if len(text) <= _LARGEST_CACHED else _large)(text, quoted)


def analyze_all(texts: Iterable[tuple[str, bool]]) -> Iterator[Program]:
    """The texts of one prompt. The first that passes the limit stands for the rest, which are not read."""
    tokens = 0
    for text, quoted in texts:
        if tokens <= MAX_TOKENS:
            program = analyze(text, quoted)
            tokens += program.tokens
            if tokens > MAX_TOKENS >= program.tokens:
                program = replace(program, tokens=tokens, faults=[Fault(1, TOO_MANY_TAGS)])
        yield program


def _compile(text: str, quoted: bool) -> Program:
    return _Compiler(quoted).compile(text)


_small, _large = lru_cache(maxsize=512)(_compile), lru_cache(maxsize=8)(_compile)


@dataclass
class _Block:
    name: str
    line: int
    tested_outside: tuple[set[str], ...]
    # For an `if`: the names that each finished branch has set.
    branches: list[dict[str, str]] = field(default_factory=list)
    # For an `if`: the names that are not null once its conditions so far have failed.
    given_otherwise: set[str] = field(default_factory=set)
    has_else: bool = False
    # For a `set`: the names that get its text.
    targets: list[str] = field(default_factory=list)
    # For a `filter`: whether it does more than trim, and so could spoil the mark of an image.
    changes_text: bool = False


class _Compiler:
    def __init__(self, quoted: bool) -> None:
        self.quoted = quoted
        # For JSON: whether the text so far has left a string open.
        self.in_string = False
        self.scopes = Scopes()
        self.guards = Guards(self.scopes)
        self.blocks: list[_Block] = []
        self.media_line = 0

    def compile(self, text: str) -> Program:
        pieces, faults, tokens = [], [], TOKENS_PER_TEXT
        found = list(islice(segments(text), MAX_TOKENS))
        self._look_ahead([each.tokens for each in found if each.kind == "statement" and each.tokens])
        for segment in found:
            piece = text[segment.start : segment.end]
            try:
                tokens += len(segment.tokens) + 4 * (segment.kind != "text")
                if tokens > MAX_TOKENS:
                    raise TagError(TOO_MANY_TAGS)
                pieces.append(self._segment(segment, piece))
            except TagError as error:
                faults.append(Fault(self.guards.line, str(error)))
                if len(faults) == MAX_FAULTS or tokens > MAX_TOKENS:
                    break
            self.guards.line += piece.count("\n")
        for block in self.blocks[-1:] if not faults else ():
            message = f"has {{% {block.name} %}}, which is never closed: add {{% end{block.name} %}}"
            faults.append(Fault(block.line, message))
        scopes, guards = self.scopes, self.guards
        variables, paths = scopes.inputs(), list(scopes.paths)
        source = _wrapped("".join(pieces), variables)
        facts = (guards.printed, faults, tokens, self.media_line, guards.changes_values, guards.computes)
        return Program(source, variables, paths, *facts)

    def _look_ahead(self, statements: list[tuple[str, ...]]) -> None:
        """A macro may use a macro or a name from below it."""
        for tag, *rest in statements:
            if tag == "macro":
                self.guards.macros.update(rest[:1])
            elif tag == "set":
                self.guards.made.update(takewhile("=".__ne__, rest))

    def _segment(self, segment: Segment, piece: str) -> str:
        if not segment.closed:
            opening = "{% raw %}" if segment.kind == "raw" else piece[:2]
            raise TagError(f"has {opening}, which is not closed with {_CLOSINGS[segment.kind]}")
        if segment.kind == "include":
            # As in a plain prompt, one that is not written out yet stays as it is.
            return "{% raw %}" + piece + "{% endraw %}"
        if segment.kind not in ("print", "statement"):
            if self.quoted and segment.kind != "comment":
                self.in_string ^= re.findall(r'\\.|"', piece).count('"') % 2 == 1
            return piece
        parser = Parser(segment.tokens)
        if segment.kind == "print" and parser.next in ("#", "/", "^"):
            raise TagError(
                "has a tag of Handlebars or Mustache: write {% if x %} ... {% endif %}, or {% for %}"
            )
        before, after = ("-" if mark == "-" else "" for mark in (piece[2], piece[-3]))
        if segment.kind == "print":
            first, last = self._print(parser)
            written = f"{{%{before} {first} %}}{{{{ {last} " if first else f"{{{{{before} {last} "
        else:
            written = f"{{%{before} {self._statement(parser)} "
        parser.expect("")
        # minijinja names lines too, so each tag keeps its own.
        return written + "\n" * (piece.count("\n") - written.count("\n")) + after + piece[-2:]

    def _print(self, parser: Parser) -> tuple[str, str]:
        """A statement, and an expression to print. A string is printed with no call into Python."""
        node, guards = parser.expression(), self.guards
        is_captured = any(block.name in _CAPTURING for block in self.blocks)
        if node.kind == "filter" and node.text in MEDIA:
            if is_captured or any(block.changes_text for block in self.blocks):
                raise TagError(f"has the filter {node.text} in a macro or a block whose text may be changed")
            self.media_line = self.media_line or guards.line
            return "", f"__budget|__{node.text}({guards.arguments(node.children, shown=True)})"
        value = guards.whole(node)
        name, first = (value, "") if node.kind == "name" else ("__value", f"set __value = {value}")
        is_json = node.kind == "filter" and node.text in JSON_FILTERS and not self.in_string
        string = f"{name}|__quote(__budget)" if self.quoted and not (is_captured or is_json) else name
        as_json = f"{name}|{guards.viewer(node)}(__budget)|__show(__budget, {name} is float())"
        other = f"{as_json} if {name} is defined() else {guards.missing(node)}"
        return first, f"{string} if {name} is string() else {name} if {name} is integer() else {other}"

    def _statement(self, parser: Parser) -> str:
        name = parser.name()
        match name:
            case "if" | "for" | "with" | "macro" | "call" | "filter":
                return f"{name} {getattr(self, f'_{name}')(parser, self._open(name))}"
            case "elif" | "else":
                return self._branch(name, parser)
            case "set":
                return f"set {self._set(parser)}"
            case "do":
                return f"set __value = {self.guards.write(parser.expression())}"
            case "break" | "continue":
                return self._jump(name)
            case _ if name.startswith("end"):
                return self._close(name)
            case _ if name in _FILE_TAGS:
                raise TagError(
                    f"has {{% {name} %}}, but a prompt has no files: write {{{{> registry/name}}}}"
                )
        raise TagError(f"has the unknown tag {{% {name} %}}")

    def _open(self, name: str) -> _Block:
        if len(self.blocks) == MAX_BLOCKS:
            raise TagError(f"nests blocks deeper than the limit of {MAX_BLOCKS}")
        self.guards.computes |= name != "if"
        self.blocks.append(_Block(name, self.guards.line, self.guards.tested))
        self.scopes.frames.append({})
        return self.blocks[-1]

    def _close(self, name: str) -> str:
        if not self.blocks:
            raise TagError(f"has {{% {name} %}} with nothing open to close")
        block, frame = self.blocks.pop(), self.scopes.frames.pop()
        if name != f"end{block.name}":
            raise TagError(f"has {{% {name} %}}, but the {{% {block.name} %}} of line {block.line} is open")
        self.guards.tested = block.tested_outside
        if block.name == "if" and block.has_else:
            # A name that only some branches set is an input where the others were taken.
            always = {
                local: path for local, path in frame.items() if all(local in it for it in block.branches)
            }
            self.scopes.frames[-1] |= always
        elif block.name in ("filter", "set"):
            self.scopes.frames[-1] |= frame
        for target in block.targets:
            self.scopes.bind(target)
        return name

    def _branch(self, name: str, parser: Parser) -> str:
        block = self.blocks[-1] if self.blocks else None
        if (
            not block
            or block.has_else
            or (block.name, name) == ("for", "elif")
            or block.name not in ("if", "for")
        ):
            raise TagError(f"has {{% {name} %}} with no {{% if %}} that it could belong to")
        block.branches.append(self.scopes.frames.pop())
        self.scopes.frames.append({})
        if sum(len(each.branches) for each in self.blocks) > MAX_BRANCHES:
            raise TagError(f"is past the limit of {MAX_BRANCHES} branches")
        block.has_else = name == "else"
        self.guards.tested = (*block.tested_outside, set(block.given_otherwise))
        return name if block.has_else else f"elif {self._if(parser, block)}"

    def _jump(self, name: str) -> str:
        """Out of any block but an `if`, minijinja would lose the text or panic."""
        around = (it for it in reversed(self.blocks) if it.name != "if" and not it.has_else)
        if next((block.name for block in around), "") != "for":
            raise TagError(f"has {{% {name} %}}, which must be inside a loop, and in no block but an if")
        return name

    def _if(self, parser: Parser, block: _Block) -> str:
        node = parser.expression()
        self.guards.tested = (*self.guards.tested, given_if(node, True))
        block.given_otherwise |= given_if(node, False)
        return f"({self.guards.condition(node)})"

    def _for(self, parser: Parser, block: _Block) -> str:
        targets, names = self._targets(parser)
        try:
            parser.expect("in")
            node = parser.condition()
            # To unpack an item copies what it holds, which only a view counts.
            is_callers = self.guards.is_callers(node) and targets.isidentifier()
            runs_once = all(each.name in ("if", "with") for each in self.blocks[:-1])
            iterable = self.guards.iterable(node, runs_once) if is_callers else self.guards.write(node)
            written = f"{targets} in ({iterable})"
            self.scopes.note(items := self.scopes.items(node))
        finally:
            # Also for a tag that is still being typed, or its names would show as inputs.
            for name in names:
                self.scopes.bind(name)
        if len(names) == 1:
            self.scopes.bind(names[0], items)
        if not is_callers or parser.ends_with("recursive"):
            self.guards.made.update(names)
        if parser.skip("if"):
            written += f" if ({self.guards.condition(parser.expression())})"
        self.scopes.frames[-1]["loop"] = ""
        return f"{written} recursive" if parser.skip("recursive") else written

    def _with(self, parser: Parser, block: _Block) -> str:
        assignments: list[str] = []
        while parser.next and (not assignments or parser.skip(",")):
            name = parser.name()
            parser.expect("=")
            assignments.append(f"{name} = {self._assign([name], parser.expression())}")
        return ", ".join(assignments)

    def _set(self, parser: Parser) -> str:
        targets, names = self._targets(parser)
        if parser.skip("."):
            targets, names = f"{targets}.{parser.name()}", []
        if not parser.skip("="):
            block = self._open("set")
            block.targets = names
            return f"{targets} | {self._filter(parser, block)}" if parser.skip("|") else targets
        values = [parser.expression()]
        while parser.skip(","):
            values.append(parser.expression())
        node = values[0] if len(values) == 1 else Node("tuple", "", tuple(values))
        return f"{targets} = {self._assign(names, node)}"

    def _assign(self, names: list[str], node: Node) -> str:
        written = self.guards.assigned(node)
        path = self.scopes.path(node) if len(names) == 1 else None
        for name in names:
            self.scopes.bind(name, path)
            self.guards.made.add(name)
        return written

    def _macro(self, parser: Parser, block: _Block) -> str:
        name = parser.name()
        block.targets = [name]
        parser.expect("(")
        self.scopes.bind("caller")
        return f"{name}({self._parameters(parser)})"

    def _call(self, parser: Parser, block: _Block) -> str:
        parameters = self._parameters(parser) if parser.skip("(") else ""
        return f"({parameters}) {self.guards.write(parser.expression())}"

    def _parameters(self, parser: Parser) -> str:
        written = []
        for node in parser.arguments():
            if node.kind not in ("name", "keyword"):
                raise TagError("has a parameter that is not a name")
            written.append(self.guards.write(node) if node.kind == "keyword" else node.text)
            self.scopes.bind(node.text)
            self.guards.made.add(node.text)
        return ", ".join(written)

    def _filter(self, parser: Parser, block: _Block) -> str:
        written = ""
        while not written or parser.skip("|"):
            node = parser.filter(ABSENT)
            block.changes_text |= (node.text, node.children) != ("trim", (ABSENT,))
            written = self.guards.filter(node, written or "string")
        return written

    def _targets(self, parser: Parser) -> tuple[str, list[str]]:
        """What stands before `in` or `=`, and the names in it."""
        written: list[str] = []
        names: list[str] = []
        while parser.next in ("(", ")", ",") or not written or written[-1] in ("(", ","):
            sign = next((sign for sign in "()," if parser.skip(sign)), "")
            written.append(sign or parser.name())
            names += [] if sign else written[-1:]
            if written.count("(") > MAX_BLOCKS or len(names) > MAX_BLOCKS:
                raise TagError(f"sets more than the limit of {MAX_BLOCKS} names at once")
        return " ".join(written), names


def _wrapped(source: str, variables: list[str]) -> str:
    """Reads each input once, because minijinja copies a string from Python each time.

    The text is captured before it is printed, so that it costs fuel twice and can take only half of it.
    """
    inputs = f"{{% set {', '.join(variables)}, __budget = __given %}}" if variables else ""
    body = escape_last_brace(source)
    return (
        f"{inputs or '{% set __budget = __given[0] %}'}{{% set __text %}}{body}{{% endset %}}{{{{ __text }}}}"
    )
