"""Tags in a plain prompt that another engine would run, and that would reach the model as text."""

import re
from collections.abc import Iterator
from typing import Any, TypedDict

from imprint_client import templates
from imprint_client.errors import Conflict, ErrorCode
from imprint_core.models import MAX_FAULTS

_PATH = r"[$@]?[^\W\d]\w*+(?:\.\w++|\[[^\[\]{}]{1,80}\])"
_REST = r"[^{}]{0,500}+"
_LOGIC = re.compile(
    rf"""
    \{{%[-+]?\s*+[a-z](?:[^%{{]|%(?!\}})|\{{(?!%)){{0,500}}+%\}}    # {{% if x %}}
    | \{{\#\s(?:[^\#{{]){{0,500}}+\#\}}                             # {{# a comment #}}
    | \{{\{{(?:
        ~?\s*+(?:[\#/^&>]\s*+[\w.@*]|!|\.\w*+\s*+(?=\}})){_REST}    # sections, partials and comments
        | [-~]\s*+\w{_REST} | \s*+\w++\s*+[-~]                      # white space control
        | \s*+{_PATH}++\s*+                                         # a.b, a[0]
        | \s*+(?:role|media|section)\s++(?:["']|url=){_REST}        # Dotprompt's helpers
        | \s*+{_PATH}*+(?:                                          # a|upper, f(a), a + b, a if b else c
            \( | \s*+(?:\|\s*+[a-z]|[=!]=|~) | \s++(?:[-+*]\s|or\s++["']|if\s(?=[^{{}}]{{1,200}}\selse\s))
        ){_REST}
        | \s*+{_PATH}++\s++(?:or|and|if|is)\s{_REST}
    )\}}\}}
    """,
    re.VERBOSE,
)


class Tag(TypedDict):
    path: str
    line: int
    tag: str


def unrendered_tags(content: Any) -> list[Tag]:
    """The content may be an incomplete draft."""
    if templates.is_jinja(content):
        return []
    found = ((path, logic_tags(text)) for path, text in templates.texts(content))
    return [Tag(path=path, line=line, tag=tag) for path, tags in found for line, tag in tags]


def logic_tags(text: str) -> Iterator[tuple[int, str]]:
    """Each with its line. JSON, `{{code here}}` and includes are not among them."""
    line, position = 1, 0
    for found in _LOGIC.finditer(text):
        if not isinstance(templates.parse(found[0])[0], templates.Include):
            line, position = line + text.count("\n", position, found.start()), found.start()
            yield line, found[0]


def refusal(tags: list[Tag]) -> Conflict:
    shown = ", ".join(f"{tag['tag'][:80]} on line {tag['line']} of {tag['path']}" for tag in tags[:3])
    more = f" and {len(tags) - 3} more" if len(tags) > 3 else ""
    message = (
        f"This plain prompt has tags that would reach the model as text: {shown}{more}. "
        'To run them, write them in Jinja and set "syntax": "jinja". To keep them as text, set acceptLiteral.'
    )
    return Conflict(ErrorCode.UNRENDERED_TAGS, message, {"tags": tags[:MAX_FAULTS]})
