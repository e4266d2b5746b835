"""How Langfuse's SDKs read `{{tags}}`, and how to make them read a text as Imprint does.

The Python SDK fills in whatever stands between `{{` and the next `}}` if it has a value, and else leaves it.
The JavaScript SDKs run Mustache, which deletes every tag that it has no value for.
"""

import re
from collections.abc import Container, Iterator

from imprint_client import templates

_NAME = re.compile(r"""[\w$][^{}"'\n]{0,199}""")
_PHRASE = re.compile(r"\w+(?: +\w+)+")
_TAG_OR_BRACES = re.compile(r"\{\{([^{}]*)\}\}|\{{2,}")

# Mustache has no escape, but between these two it looks for other delimiters.
_OPEN, _CLOSE = "{{=⟦ ⟧=}}", "⟦={{ }}=⟧"
# Every value has this, even "" and 0, which a section on the name alone would take for no value.
_GIVEN = ".constructor.name"
_ESCAPED = re.compile(re.escape(_OPEN) + r"(\{+)" + re.escape(_CLOSE))
_ESCAPED_NAME = re.compile(re.escape(_OPEN + "{{" + _CLOSE) + r"[ \t]*(\w+)[ \t]*\}\}")
_IF_GIVEN = re.compile(
    r"\{\{([^{}]+)\}\}\{\{\^\1GIVEN\}\}(\{\{[^{}]+\}\})\{\{/\1GIVEN\}\}".replace("GIVEN", re.escape(_GIVEN))
)


def names(text: str) -> set[str]:
    """What either SDK takes a value for, sections too. JSON and comments are no names."""
    found = (inner.strip().lstrip("#^/&{").lstrip() for _, inner in _tags(text))
    return {name for name in found if _NAME.fullmatch(name)}


def section(text: str) -> str | None:
    """The name of a `{{#section}}…{{/section}}`, if the text has one."""
    tags = [inner.strip() for _, inner in _tags(text)]
    closed = {tag[1:].strip() for tag in tags if tag.startswith("/")}
    opened = (tag[1:].strip() for tag in tags if tag.startswith(("#", "^")))
    return next((name for name in opened if name in closed), None)


def hidden_variable(text: str, literal: Container[str]) -> str | None:
    """A variable that the Python SDK would miss, because an earlier `{{` is still open there."""
    seen = {start for start, _ in _tags(text)}
    variables = (part for part in templates.parse(text, literal) if isinstance(part, templates.Variable))
    return next((part.name for part in variables if part.start not in seen), None)


def escape(text: str, literal: Container[str]) -> str:
    """Mustache for a text in Imprint's syntax: all but its variables comes out as it stands."""
    pieces = []
    for part in templates.parse(text, literal):
        piece = text[part.start : part.end]
        if not isinstance(part, templates.Variable):
            piece = _TAG_OR_BRACES.sub(lambda found: _kept(found, literal), piece)
            # With the variable after it, this brace would open a tag of three.
            if piece.endswith("{") and part.end < len(text):
                piece = piece[:-1] + _OPEN + "{" + _CLOSE
        pieces.append(piece)
    return "".join(pieces)


def escape_prose(text: str, literal: Container[str]) -> str:
    """For a text that is Mustache already: keeps only its literal names, and phrases like `{{code here}}`."""

    def replace(found: re.Match[str]) -> str:
        name = (found[1] or "").strip()
        return _kept(found, literal) if name in literal or _PHRASE.fullmatch(name) else found[0]

    return _TAG_OR_BRACES.sub(replace, text)


def unescape(text: str) -> str:
    return _IF_GIVEN.sub(r"\2", _ESCAPED.sub(r"\1", text)) if _OPEN in text else text


def is_meant_to_run(sent: list[str], literal: Container[str]) -> bool:
    """Whether texts from an SDK are Mustache. They are not if they keep escapes that only `escape` adds."""
    plain = [unescape(text) for text in sent]
    in_prose = sum(escape_prose(text, literal).count(_OPEN) for text in plain)
    return sum(text.count(_OPEN) for text in sent) <= in_prose or any(map(section, plain))


def escaped_names(text: str) -> list[str]:
    """The literal names that `escape` was given, as far as the text shows them."""
    return [name for name in _ESCAPED_NAME.findall(text) if name.isidentifier()]


def _kept(found: re.Match[str], literal: Container[str]) -> str:
    if found[1] is None:
        return _OPEN + found[0] + _CLOSE
    name, tag = found[1].strip(), _OPEN + "{{" + _CLOSE + found[0][2:]
    if name in literal or not _NAME.fullmatch(name):
        return tag
    # As in the Python SDK: a caller may fill in `{{first-name}}`, and otherwise it stays.
    return f"{{{{{name}}}}}{{{{^{name}{_GIVEN}}}}}{tag}{{{{/{name}{_GIVEN}}}}}"


def _tags(text: str) -> Iterator[tuple[int, str]]:
    """Where each tag starts and what it holds, as the Python SDK finds them."""
    end = 0
    while (start := text.find("{{", end)) >= 0 and (end := text.find("}}", start) + 2) > 1:
        yield start, text[start + 2 : end - 2]
