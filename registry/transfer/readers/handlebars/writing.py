"""Lays out the pieces of a translated template, as plain text or as Jinja."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import groupby
from typing import NamedTuple, TypeAlias

from imprint_client import jinja, templates
from imprint_core.content.logic import unrendered_tags


class Print(NamedTuple):
    code: str
    # The input, if `{{name}}` says the same in a plain prompt.
    name: str = ""
    optional: bool = False
    is_media: bool = False


class Statement(NamedTuple):
    code: str
    # The white space before it, if it stood on a line of its own.
    indent: str | None = None

    @property
    def nesting(self) -> int:
        """1 if it opens a block, and -1 if it closes one."""
        return self.code.startswith(("if ", "for ")) - self.code.startswith("end")


Piece: TypeAlias = str | Print | Statement


def as_plain(pieces: Iterable[Piece]) -> str:
    return "".join(piece if isinstance(piece, str) else "{{" + piece.name + "}}" for piece in _simple(pieces))


def plain_literals(texts: Sequence[Sequence[Piece]]) -> list[str] | None:
    """The `literal` with which a plain prompt says the same as these texts, or None if only Jinja can."""
    pieces = [piece for text in texts for piece in text]
    if len(_simple(pieces)) < len(pieces):
        return None
    names = [piece.name for piece in pieces if isinstance(piece, Print)]
    content = {"type": "prompt", "messages": [{"role": "user", "content": as_plain(text)} for text in texts]}
    literal = set(templates.variables(content)) - set(names)
    parts = [part for _, text in templates.texts(content) for part in templates.parse(text, literal)]
    found = [part[0] for part in parts if not isinstance(part, templates.Text)]
    return sorted(literal) if found == names and not unrendered_tags(content) else None


def _simple(pieces: Iterable[Piece]) -> list[str | Print]:
    return [each for each in pieces if isinstance(each, str) or (isinstance(each, Print) and each.name)]


def as_jinja(pieces: Iterable[Piece]) -> str:
    """Jinja keeps the line of a statement that stands alone, so a `-` drops it, where that drops no more."""
    chunks = _with_elifs(list(_chunks(pieces)))
    written = [chunk if isinstance(chunk, str) else f"{{% {chunk.code} %}}" for chunk in chunks]
    for start, end in _outer_blocks(chunks):
        is_indented = any(isinstance(chunk, str) and chunk[0] in " \t" for chunk in chunks[start:end])
        follows_text = start > 0 and isinstance(chunks[start - 1], str)
        trims_before = is_indented and follows_text and all(map(_is_whole_lines, chunks[start - 1 : end]))
        for index in range(start, end):
            chunk, following = chunks[index], chunks[index + 1] if index + 1 < len(chunks) else None
            if isinstance(chunk, str) or chunk.indent is None:
                continue
            if trims_before:
                written[index] = f"{chunk.indent}{{%- {chunk.code} %}}\n"
            elif isinstance(following, Statement) or (following and not following[0].isspace()):
                written[index] = f"{{% {chunk.code} -%}}\n"
    return "".join(written)


def _chunks(pieces: Iterable[Piece]) -> Iterator[str | Statement]:
    """The statements, and the Jinja between them."""
    for are_statements, run in groupby(filter(None, pieces), key=lambda piece: isinstance(piece, Statement)):
        if are_statements:
            yield from (piece for piece in run if isinstance(piece, Statement))
        else:
            yield "".join(_without_statements(run))


def _without_statements(pieces: Iterable[Piece]) -> Iterator[str]:
    # Texts are escaped together, because two of them can make a tag.
    for are_texts, run in groupby(pieces, key=lambda piece: isinstance(piece, str)):
        if are_texts:
            yield jinja.escape("".join(map(str, run)))
        else:
            yield from (f"{{{{ {piece.code} }}}}" for piece in run if isinstance(piece, Print))


def _with_elifs(chunks: list[str | Statement]) -> list[str | Statement]:
    """An `else` that holds only an `if` is an `elif`."""
    statements = {index: chunk for index, chunk in enumerate(chunks) if isinstance(chunk, Statement)}
    merged, unclosed = list(chunks), []
    for index, statement in statements.items():
        if statement.nesting > 0:
            unclosed.append(index)
        elif statement.nesting < 0:
            start = unclosed.pop()
            around = [statements[each].code for each in (start - 1, index, index + 1) if each in statements]
            if around == ["else", "endif", "endif"]:
                merged[start] = Statement("el" + statements[start].code, statements[start - 1].indent)
                merged[start - 1] = merged[index] = ""
    return [chunk for chunk in merged if chunk]


def _outer_blocks(chunks: list[str | Statement]) -> Iterator[tuple[int, int]]:
    start = depth = 0
    for index, chunk in enumerate(chunks):
        if isinstance(chunk, Statement):
            start = start if depth else index
            depth += chunk.nesting
            if not depth:
                yield start, index + 1


def _is_whole_lines(chunk: str | Statement) -> bool:
    """If a whole block is, each `{%-` drops one line break, and the next one makes up for it."""
    if isinstance(chunk, Statement):
        return chunk.indent is not None
    return chunk != "\n" and chunk == chunk.rstrip() + "\n"
