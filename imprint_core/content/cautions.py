"""Mistakes in content that is valid.

These rules judge what is about to be published. They stay out of `validation`, which stored versions
must pass for good. Each message reads on from its path, and the content may be an incomplete draft.
"""

import re
import unicodedata
from collections.abc import Iterator
from itertools import islice
from typing import Any

from imprint_client import templates
from imprint_client.templates import ContentJson
from imprint_core.jsontext import Problem, join, problem
from imprint_core.models import MAX_FAULTS

from .logic import logic_tags

_HYPHENATED = re.compile(r"\{\{\s*\w+(?:[-.]\w+)+\s*\}\}")
_INCLUDE_RULE = "an include names a registry, as in shared/tone@^1"
_VARIABLE_RULE = "a variable is a name of letters, digits and underscores"
_ANSWERS = {"choice": ("options", "value"), "score": ("scale", "label")}


def cautions(content: Any) -> list[Problem]:
    """What may be published, but is probably not meant. Includes must be written out already."""
    if not isinstance(content, dict):
        return []
    check = _decision if content.get("type") == "decision" else _prompt
    return list(islice(check(content), MAX_FAULTS))


def unusable(content: Any) -> list[Problem]:
    """What can never work, and so is refused in a new version."""
    messages = [message for _, message in _items(content, "messages")]
    if messages and all(_is_blank(it.get("content")) and "tool_calls" not in it for it in messages):
        return [problem("messages", "must hold some text, or a placeholder")]
    return []


def _prompt(content: ContentJson) -> Iterator[Problem]:
    spellings: dict[str, str] = {}
    used = set(templates.placeholders(content))
    refused = bool(unusable(content))
    alone = {field: content[field] for field in ("syntax", "literal") if field in content}
    for path, text in templates.texts(content):
        if _is_blank(text) and path.endswith((".content", ".text")) and not refused:
            yield problem(path, "is empty, and some models refuse an empty message")
        if not templates.is_jinja(content):
            yield from _foreign_tags(path, text)
        for name in templates.variables({**alone, "template": text}):
            first = spellings.setdefault(_likeness(name), name)
            if name not in used and first != name:
                yield problem(path, f"has both {first} and {name}, which are two different inputs")
            used.add(name)
    yield from _tool_results(content)
    for name, declared in templates.declared_inputs(content).items():
        path = join("inputs", name)
        if name not in used:
            required = "" if "default" in declared else ", but callers must still send it"
            yield problem(path, f"is not used in the text{required}")
        yield from _unfilled(join(path, "default"), declared.get("default"))
    for path, tool in _items(content, "tools"):
        yield from _unfilled(join(path, "description"), tool.get("description"))


def _foreign_tags(path: str, text: str) -> Iterator[Problem]:
    for part in templates.parse(text):
        if not isinstance(part, templates.Text):
            continue
        tags = (*_HYPHENATED.findall(part.text)[:1], *(tag for _, tag in islice(logic_tags(part.text), 1)))
        if tag := min(tags, key=part.text.find, default=None):
            rule = _INCLUDE_RULE if tag.lstrip("{ ").startswith(">") else _VARIABLE_RULE
            yield problem(path, f"has {tag}, which stays as it is written: {rule}")


def _tool_results(content: ContentJson) -> Iterator[Problem]:
    """Providers refuse a result with no call before it, and a call with no result after it."""
    waiting: dict[str, str] = {}
    for path, message in _items(content, "messages"):
        waiting |= {str(call.get("id")): f"{path}.{at}" for at, call in _items(message, "tool_calls")}
        if message.get("tool_call_id") and not waiting.pop(str(message["tool_call_id"]), None):
            yield problem(join(path, "tool_call_id"), "is not the id of a call that waits for its result")
    yield from (problem(path, "has no message with its result") for path in waiting.values())


def _decision(content: ContentJson) -> Iterator[Problem]:
    if not content.get("inputs"):
        yield problem("inputs", "is empty, so nothing that a caller sends reaches the model")
    advice = ": the model gets the inputs separately"
    yield from _unfilled("instructions", content.get("instructions"), advice)
    if answers := _ANSWERS.get(str(content.get("kind"))):
        yield from _answers(content, *answers)


def _answers(content: ContentJson, field: str, key: str) -> Iterator[Problem]:
    names: dict[str, str] = {}
    descriptions: dict[str, str] = {}
    for path, answer in _items(content, field):
        name, description = answer.get(key), answer.get("description")
        if not isinstance(name, str) or _is_blank(name):
            continue
        first = names.setdefault(_likeness(name), name)
        if first != name:
            message = f"differs from {first[:60]!r} only in spaces, case or unseen characters"
            yield problem(join(path, key), message)
        elif name != name.strip():
            yield problem(join(path, key), "starts or ends with white space, which callers get too")
        yield from _unfilled(join(path, key), name)
        if isinstance(description, str) and not _is_blank(description):
            first = descriptions.setdefault(_likeness(description), name)
            if first != name:
                yield problem(join(path, "description"), f"is the same as that of {first[:60]!r}")
            yield from _unfilled(join(path, "description"), description)


def _unfilled(path: str, text: Any, advice: str = "") -> Iterator[Problem]:
    """Warns of a tag in a text that is not a template."""
    for part in templates.parse(text) if isinstance(text, str) else ():
        if not isinstance(part, templates.Text):
            yield problem(path, f"has {text[part.start : part.end]}, which is never filled in here{advice}")
            return


def _likeness(text: str) -> str:
    """The same for two texts that a reader would take for one."""
    visible = "".join(character for character in text if unicodedata.category(character) != "Cf")
    return " ".join(unicodedata.normalize("NFKC", visible).casefold().split())


def _is_blank(text: Any) -> bool:
    return isinstance(text, str) and not text.strip()


def _items(content: Any, field: str) -> list[tuple[str, dict[str, Any]]]:
    listed = enumerate(templates.listed(content, field))
    return [(join(field, index), item) for index, item in listed if isinstance(item, dict)]
