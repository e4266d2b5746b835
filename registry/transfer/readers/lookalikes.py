"""Remarks on what looks like a variable, a tag or a role in a text, and stays text here."""

import re

from imprint_client import templates
from registry.transfer.items import CHOOSE_SYNTAX
from registry.transfer.naming import abridged
from registry.transfer.readers.front_matter import line_at

_CODE = re.compile(r"^[ \t]*```.*?(?:^[ \t]*```|\Z)|`[^`\n]+`", re.MULTILINE | re.DOTALL)
# Not `\frac{a}{b}`, `x^{n}`, `/users/{id}` or `{{name}}`.
_BRACES = re.compile(r"(?<![\w{}$\\^/#@%])\{[^\W\d]\w+\}(?!\})")
_DOLLAR = re.compile(r"\$\{[^\W\d][\w ]{0,60}+(?::[^{}\n]{0,200}+)?\}")
_ROLE = re.compile(
    r"^#{0,3} ?(?:system|developer|user|assistant):[ \t]*$|\A\s*+system:", re.MULTILINE | re.IGNORECASE
)
# For a syntax that was chosen, the tags of another that it takes as text.
_FOREIGN = {
    "mustache": re.compile(r"\{%[-+]?\s*+(?:if|for|set|include|extends|macro)\b[^{}\n]{0,60}%\}"),
    "f-string": re.compile(r"(?<!\{)\{\{ ?[^\W\d]\w{0,60} ?\}\}(?!\})"),
}


def on_other_syntax(text: str, syntax: str) -> str:
    """One choice holds for a whole folder, in which some files may be written otherwise."""
    found = _FOREIGN[syntax].search(_without_code(text)) if syntax in _FOREIGN else None
    return f"In the syntax {syntax}, {found[0]} is only text." if found else ""


def on_variables(text: str) -> str:
    """Code has such braces for its own reasons, and so has a text that uses `{{name}}` beside them."""
    if "{" not in text or templates.variables({"template": text}):
        return ""
    prose = _without_code(text)
    if found := _DOLLAR.findall(prose):
        name = "_".join(found[0][2:-1].partition(":")[0].split())
        return f"{_stay(found)} as text: a variable is written {{{{{name}}}}}."
    if found := _BRACES.findall(prose):
        return f"{_stay(found)} as text. {CHOOSE_SYNTAX}, f-string, if callers fill in such names."
    return ""


def on_roles(text: str, first_line: int) -> str:
    prose = _without_code(text)
    if not (found := _ROLE.search(prose)):
        return ""
    line = first_line + line_at(prose, found.end()) - 1
    return (
        f'Line {line}: "{found[0].strip()}" stays text and starts no message. '
        "For a chat, save it as a .prompty file, or split it in the editor."
    )


def _without_code(text: str) -> str:
    return _CODE.sub(lambda found: "`" + "\n" * found[0].count("\n"), text)


def _stay(found: list[str]) -> str:
    names = list(dict.fromkeys(each if len(each) < 40 else each[:36] + "…}" for each in found))
    return f"{abridged(names, 2)} {'stay' if names[1:] else 'stays'}"
