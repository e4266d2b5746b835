"""A prompt's syntax: which one its table means, and the faults in its text, by file and line."""

import re
import tomllib
from bisect import bisect_left
from contextlib import suppress
from typing import NamedTuple

from imprint_client import templates
from imprint_client.errors import ErrorCode, Invalid
from imprint_client.node_prompts import without_secrets
from imprint_core.content.logic import logic_tags

JINJA_SUFFIXES = (".j2", ".jinja", ".jinja2")
STATE_IT = 'In its [[prompts]] table, write syntax = "jinja" to run it, or syntax = "plain" to keep it.'
_STRING = r"""(?s:"{3}(?:[^\\]|\\.)*?"{3,5}|'{3}.*?'{3,5})|"(?:[^"\\\n]|\\.)*"|'[^'\n]*'"""
_INLINE = re.compile(rf"""\binline["']?[ \t]*=[ \t]*(?=({_STRING}))""")


class PromptText(NamedTuple):
    """A prompt's text, and where it is written."""

    text: str
    file: str
    # All of the node's file, if the text is inline there.
    toml: str | None = None

    def check_jinja(self) -> None:
        if fault := jinja_fault(self.text):
            raise self._refusal(ErrorCode.PROJECT_INVALID, fault[0], f"{fault[1]}.")

    def check_no_logic(self) -> None:
        if found := logic_tag(self.text):
            cause = f"has {found[1]}, which a model would get as text. {STATE_IT}"
            raise self._refusal(ErrorCode.UNRENDERED_TAGS, found[0], cause)

    def _refusal(self, code: ErrorCode, line: int, cause: str) -> Invalid:
        line = line if self.toml is None else _line_in_toml(self.toml, self.text, line)
        return Invalid(code, f"{self.file}, line {line} {cause}", {"file": self.file, "line": line})


def jinja_fault(text: str) -> tuple[int, str] | None:
    """The first fault's line and message."""
    from imprint_client import jinja

    text = without_secrets(text)
    for _, include in templates.include_tags({"syntax": "jinja", "template": text}):
        cause = "has an include, which only a registry writes out: add a [[prompts]] table with a package"
        return text.count("\n", 0, include.start) + 1, cause
    return next(iter(jinja.faults(text)), None)


def logic_tag(text: str) -> tuple[int, str] | None:
    """The first tag of a plain text that another engine would run, after its line."""
    return next(logic_tags(text), None)


def _line_in_toml(toml: str, text: str, line: int) -> int:
    """tomllib tells no positions, so this looks for the string that spells the text."""
    for found in _INLINE.finditer(toml):
        with suppress(tomllib.TOMLDecodeError):
            if _value(found[1]) == text:
                return toml.count("\n", 0, found.start()) + 1 + _lines_before(found[1], line)
    return line


def _lines_before(string: str, line: int) -> int:
    """How many of a TOML string's own lines precede the end of this line of its value."""
    ends = [end.end() for end in re.finditer("\n", string)]
    return bisect_left(ends, line, key=lambda end: _value(string[:end] + string[:3]).count("\n"))


def _value(string: str) -> str:
    return str(tomllib.loads(f"value = {string}")["value"])
