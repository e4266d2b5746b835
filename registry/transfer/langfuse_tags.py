"""The tags by which one Langfuse prompt, a composed prompt, includes another."""

from collections.abc import Callable

from imprint_client import templates
from imprint_client.templates import ContentJson
from imprint_core.content import langfuse

# A name, "label" or "version", and that label or integer.
Tag = tuple[str, str, str]


def rewrite_texts(content: ContentJson, rewrite: Callable[[str], str]) -> ContentJson:
    texts = (field for field in ("template", "messages") if field in content)
    return content | {field: langfuse.rewritten(content[field], rewrite) for field in texts}


def rewrite_tags(content: ContentJson, reference_for: Callable[[str, str, str], str]) -> ContentJson:
    return rewrite_texts(content, lambda text: langfuse.with_includes(text, reference_for))


def find(content: ContentJson) -> list[Tag]:
    found: dict[Tag, str] = {}
    rewrite_tags(content, lambda name, by, value: found.setdefault((name, by, value), ""))
    return list(found)


def is_written_out_as(composed: ContentJson, content: ContentJson) -> bool:
    """Whether `content` is the composed prompt with some text in the place of each tag."""
    marked = dict(templates.texts(rewrite_tags(composed, lambda *_: "\0")))
    written = dict(templates.texts(content))
    fits = (_holds_in_order(written[path], text.split("{{> \0}}")) for path, text in marked.items())
    return marked.keys() == written.keys() and all(fits)


def _holds_in_order(text: str, parts: list[str]) -> bool:
    at = 0
    for part in parts:
        if (at := text.find(part, at)) < 0:
            return False
        at += len(part)
    return text.startswith(parts[0]) and text.endswith(parts[-1])
