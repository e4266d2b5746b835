"""Writes the files that a Jinja2 template includes, extends or imports into its text."""

import posixpath
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from itertools import groupby, takewhile
from pathlib import PurePosixPath
from typing import NamedTuple

from imprint_client import jinja
from imprint_client.errors import Invalid
from imprint_core.content.validation import check_size
from imprint_core.tables import shorten
from registry.transfer.items import unreadable
from registry.transfer.readers.base import Folder
from registry.transfer.readers.remarks import Remarks

MAX_DEPTH = 30
# How often a file or a block may be written into one template.
MAX_USES = 2000

_REPLACED = ("include", "extends", "import", "from", "block", "endblock", "super")
_DEFINITIONS = ("macro", "set", "import", "from")
_STRING_OR_NAME = re.compile(r""""(?:[^"\\]|\\.)*+"|'(?:[^'\\]|\\.)*+'|(?<![\w.|])\w+(?:\.\w+)?""")


class Piece(NamedTuple):
    """A tag, or the text between two, with the place that it comes from."""

    text: str
    kind: str = "text"
    tokens: tuple[str, ...] = ()
    # Blank for the file that is being imported.
    path: str = ""
    line: int = 1

    @property
    def tag(self) -> str:
        if self.tokens == ("super", "(", ")"):
            return "super"
        return self.tokens[0] if self.kind == "statement" and self.tokens else ""

    @property
    def has_body(self) -> bool:
        return self.tag in ("block", "macro") or (self.tag == "set" and "=" not in self.tokens)

    def place(self, lines_on: int = 0) -> str:
        return f"Line {self.line + lines_on}" + (f" of {self.path}" if self.path else "")

    def refusal(self, cause: str) -> Invalid:
        return unreadable(f"{self.place()}: {shorten(self.text)} {cause}.")


# Stands between pieces that were not next to each other.
_SEAM = Piece("", "seam")
# By name, what each template has in a block, from the child to the base.
_Blocks = dict[str, list[list[Piece]]]


class Assembly:
    """A template with all that it draws on. As in Jinja2, other files lose their last newline."""

    def __init__(self, folder: Folder, path: str, text: str, first_line: int, remarks: Remarks) -> None:
        self.folder, self.path, self.remarks = folder, path, remarks
        self._size = self._uses = 0
        self._macros: set[str] = set()
        self._files = {"": _split(text, "", first_line)}
        # For each name that an imported file defines: the tag that imports it, and the files that mean it.
        self._imported: dict[str, Piece] = {}
        self._sharing: dict[str, set[str]] = defaultdict(set)
        # From `forms.field`, or an alias, to the macro's own name.
        self._spellings: dict[str, str] = {}
        written = self._template(self._files[""], 0)
        self._check_names()
        self.pieces = [*map(self._respelled, written), Piece("\n" * text.endswith("\n"))]
        self.text = _joined(self.pieces)

    @property
    def has_only_macros(self) -> bool:
        found = {group[0].tag for group in _groups(self.pieces) if _is_code_or_text(group[0])}
        return "macro" in found and found <= {*_DEFINITIONS}

    def _template(self, pieces: list[Piece], depth: int) -> list[Piece]:
        """What a child has above `extends` is kept, and of the rest only its blocks and definitions."""
        blocks: _Blocks = defaultdict(list)
        above: list[Piece] = []
        while True:
            _collect_blocks(pieces, blocks, depth)
            at = next((index for index, piece in enumerate(pieces) if piece.tag == "extends"), None)
            if at is None:
                return self._write(above + pieces, blocks, None, depth)
            if any(group[0].tag not in ("", *_DEFINITIONS) for group in _groups(pieces[:at])):
                raise pieces[at].refusal("must come before all conditions, loops and blocks")
            above += [*pieces[:at], _SEAM, *_definitions(pieces[at + 1 :]), _SEAM]
            pieces = self._files[self._load(pieces[at], pieces[at].tokens[1:], depth := depth + 1)]

    def _write(
        self, pieces: list[Piece], blocks: _Blocks, inherited: list[list[Piece]] | None, depth: int
    ) -> list[Piece]:
        """`inherited` is what `super()` stands for, or None outside all blocks."""
        written: list[Piece] = []
        # A block sees the template's own names, but not those of the loops and blocks around it.
        unseen: list[set[str]] = [set()]
        for piece, *body in _groups(pieces, only="block"):
            self._size += len(piece.text)
            check_size(self._size)
            self._uses += piece.tag in _REPLACED
            if self._uses > MAX_USES:
                raise piece.refusal(f"takes the template past the limit of {MAX_USES:,} files and blocks")
            if piece.tag == "macro":
                self._macros.update(piece.tokens[1:2])
            _follow_names(piece, unseen, inherited is not None)
            if piece.tag in ("block", "super"):
                bodies = blocks[piece.tokens[1]] if body else inherited
                if not bodies or depth > MAX_DEPTH:
                    raise piece.refusal("has no block of a base template to stand for")
                inner = self._write(bodies[0], blocks, bodies[1:], depth + 1)
                hidden = set[str]().union(*unseen) if "scoped" not in piece.tokens else set()
                if hidden and (read := hidden.intersection(self._inputs(inner))):
                    raise piece.refusal(f"reads {min(read)}, and does not see the one around it: rename one")
                written += _scoped(inner)
            elif piece.tag == "include":
                written += _scoped(self._include(piece, depth + 1))
            elif piece.tag in ("import", "from"):
                written += [_SEAM, *self._import(piece, depth + 1), _SEAM]
            else:
                written.append(piece)
        return written

    def _include(self, tag: Piece, depth: int) -> list[Piece]:
        named = _without(tag.tokens[1:], "with", "context")
        needed = _without(named, "ignore", "missing")
        if needed != named and not self._find(tag, needed):
            self.remarks.add(f"{tag.place()}: {needed[0]} is not among the files, so nothing is included.")
            return []
        return self._template(self._files[self._load(tag, needed, depth)], depth)

    def _import(self, tag: Piece, depth: int) -> list[Piece]:
        """Writes in the file's macros and variables, under their own names."""
        path = self._load(tag, tag.tokens[1:2], depth)
        own = _definitions(self._files[path])
        written = self._write(own, {}, None, depth)
        asked = _without(tag.tokens[3:], "with", "context")
        seen = self._inputs(written)
        if seen and asked == tag.tokens[3:]:
            raise tag.refusal(f"brings macros that read {seen[0]}, which they see only `with context`")
        defined = [group[0].tokens[1] for group in _groups(own) if group[0].tag in ("macro", "set")]
        for name in defined:
            self._imported.setdefault(name, tag)
            self._sharing[name] = self._sharing[name] or {path}
        words = " ".join(_without(asked, "without", "context"))
        for name, spelling in _imported_as(tag, words, defined):
            if self._spellings.setdefault(spelling, name) != name:
                raise tag.refusal(f"gives the name {spelling} a second meaning")
            if spelling == name:
                self._sharing[name].add(tag.path)
        return written

    def _inputs(self, pieces: list[Piece]) -> list[str]:
        """What they read from outside. The macros that they may call are declared for this."""
        macros = "".join(f"{{% macro {name}() %}}{{% endmacro %}}" for name in self._macros)
        return jinja.analyze(macros + _joined(map(self._respelled, pieces))).variables

    def _check_names(self) -> None:
        """Once they are one text, an imported name would hide the same name in another file."""
        for piece in (piece for pieces in self._files.values() for piece in pieces if self._imported):
            if piece.tag in ("import", "from"):
                continue
            for before, name in zip(("", *piece.tokens), piece.tokens, strict=False):
                if (
                    name in self._imported
                    and before not in (".", "|")
                    and piece.path not in self._sharing[name]
                ):
                    source = self._imported[name].tokens[1]
                    raise piece.refusal(f"has the name {name}, which {source} defines too: rename one")

    def _respelled(self, piece: Piece) -> Piece:
        if not (self._spellings and piece.tokens):
            return piece
        return piece._replace(
            text=_STRING_OR_NAME.sub(lambda it: self._spellings.get(it[0], it[0]), piece.text)
        )

    def _load(self, tag: Piece, named: tuple[str, ...], depth: int) -> str:
        if depth > MAX_DEPTH:
            raise tag.refusal(f"leads back to itself, or through more than {MAX_DEPTH} files")
        if not (path := self._find(tag, named)):
            raise tag.refusal("names a file that is not in this import: import a folder that holds both")
        if path not in self._files:
            self._files[path] = _split(self.folder.read_text(path), path)
        return path

    def _find(self, tag: Piece, named: tuple[str, ...]) -> str:
        """Jinja2 looks in one folder, which the application sets. It may be above or below the import's."""
        if len(named) != 1 or named[0][0] not in "\"'":
            raise tag.refusal("cannot be written in: it must name one file in quotes, and share its inputs")
        name = posixpath.normpath(named[0][1:-1]).lstrip("/")
        roots = [*reversed(PurePosixPath(self.path).parents), PurePosixPath(tag.path).parent]
        found = [
            path for path in dict.fromkeys(str(root / name) for root in roots) if path in self.folder.files
        ]
        if len(found) > 1:
            self.remarks.add(f"{name} is in several folders, and {found[0]} is written in.")
        if not found:
            alike = map(str, self.folder.by_stem.get(PurePosixPath(name).stem, ()))
            found = [path for path in alike if path.endswith(f"/{name}") or name.endswith(f"/{path}")]
            if len(found) > 1:
                raise tag.refusal(f"may be {found[0]} or {found[1]}: import the folder that Jinja2 looks in")
        return found[0] if found else ""


def _split(text: str, path: str, line: int = 1) -> list[Piece]:
    text, pieces = text.removesuffix("\n"), []
    for each in jinja.segments(text):
        pieces.append(Piece(text[each.start : each.end], each.kind, each.tokens, path, line))
        line += pieces[-1].text.count("\n")
    # A tag that will be replaced strips the white space beside it while it is still there.
    for index, piece in enumerate(pieces):
        if piece.tag in _REPLACED:
            for other, mark, strip in ((index - 1, 2, str.rstrip), (index + 1, -3, str.lstrip)):
                if piece.text[mark] == "-" and 0 <= other < len(pieces) and pieces[other].kind == "text":
                    pieces[other] = pieces[other]._replace(text=strip(pieces[other].text))
    return pieces


def _groups(pieces: list[Piece], only: str = "") -> Iterator[list[Piece]]:
    """Each piece alone, but a block, a macro or a `set` together with its body and its closing tag."""
    remaining = iter(pieces)
    for first in remaining:
        group, unclosed = [first], int(first.has_body and only in ("", first.tag))
        if unclosed and len(first.tokens) < 2:
            raise first.refusal("has no name")
        while unclosed:
            if not (piece := next(remaining, None)):
                raise first.refusal(f"is never closed: add {{% end{first.tag} %}}")
            group.append(piece)
            unclosed += (piece.has_body and piece.tag == first.tag) - (piece.tag == f"end{first.tag}")
        yield group


def _collect_blocks(pieces: list[Piece], blocks: _Blocks, depth: int) -> None:
    for first, *rest in _groups(pieces, only="block"):
        if rest:
            if depth > MAX_DEPTH:
                raise first.refusal(f"is nested more than {MAX_DEPTH} deep")
            blocks[first.tokens[1]].append(rest[:-1])
            _collect_blocks(rest[:-1], blocks, depth + 1)


def _follow_names(piece: Piece, scopes: list[set[str]], in_block: bool) -> None:
    """Keeps in `scopes` the names that each open loop or `with` has given, after those of the block."""
    if piece.tag in ("for", "with"):
        scopes.append(set())
    if piece.tag in ("for", "with", "set") and (in_block or scopes[1:]):
        scopes[-1].update(takewhile(lambda token: token not in ("in", "="), piece.tokens[1:]))
    elif piece.tag in ("endfor", "endwith") and scopes[1:]:
        scopes.pop()


def _definitions(pieces: list[Piece]) -> list[Piece]:
    """What counts of a text whose own output Jinja2 drops."""
    kept: list[Piece] = []
    for group in _groups(pieces):
        if group[0].tag in _DEFINITIONS:
            kept += group
        elif group[0].tag not in ("", "block"):
            raise group[0].refusal("cannot be written in, because it is outside all blocks and macros")
    return kept


def _imported_as(tag: Piece, words: str, defined: list[str]) -> Iterator[tuple[str, str]]:
    """Each name that the tag imports, and how its file spells it. `words` follow `as` or `import`."""
    if tag.tag == "import":
        yield from ((name, f"{words}.{name}") for name in defined)
        return
    for name, _, alias in (each.strip().partition(" as ") for each in words.strip(" ,").split(",")):
        if name not in defined:
            raise tag.refusal(f"asks for {name}, which that file does not define")
        yield name, alias or name


def _scoped(pieces: list[Piece]) -> list[Piece]:
    """What an included file or a block sets is not seen after it."""
    if any(piece.tag in ("set", "macro") for piece in pieces):
        pieces = [Piece("{% with %}", "statement"), *pieces, _SEAM, Piece("{% endwith %}", "statement")]
    return [_SEAM, *pieces, _SEAM]


def _joined(pieces: Iterable[Piece]) -> str:
    """Texts that meet at a seam must not make a tag together, nor strip each other's white space."""
    runs = groupby(pieces, lambda piece: piece is _SEAM)
    written: list[str] = []
    for text in filter(None, ("".join(piece.text for piece in run) for _, run in runs)):
        before = written[-1] if written else ""
        if before.endswith("{") and text[0] in "{%#":
            written[-1] = jinja.escape_last_brace(before)
        elif _strips_across(before, text):
            written.append("{##}")
        written.append(text)
    return "".join(written)


def _strips_across(before: str, after: str) -> bool:
    if before[-1:].isspace() and after.lstrip().startswith(("{%-", "{{-", "{#-")):
        return True
    return after[0].isspace() and before.rstrip().endswith(("-%}", "-}}", "-#}"))


def _without(tokens: tuple[str, ...], *ending: str) -> tuple[str, ...]:
    return tokens[: -len(ending)] if tokens[-len(ending) :] == ending else tokens


def _is_code_or_text(piece: Piece) -> bool:
    return piece.kind != "comment" and bool(piece.text.strip())
