"""Writing `{{> registry/name@selector}}` out, so that a fingerprint covers what a model will see."""

import re
from collections.abc import Callable
from typing import Any

from imprint_client import templates
from imprint_client.canonical import canonical_bytes
from imprint_client.errors import ImprintError, Invalid, Unavailable
from imprint_client.templates import ContentJson, Include, Text, Variable
from imprint_core.jsontext import problem

from . import validation

MAX_DEPTH = 8
MAX_INCLUDES = 100

_SETS_NAMES = re.compile(r"\{%[-+]?\s*(?:set|macro)\b")
_TRIMS = re.compile(r"\{[{%#]-|-[}%#]\}")

# From a reference to the version that it stands for: its exact reference, its fingerprint and its content.
Fetch = Callable[[str], tuple[str, str, ContentJson]]


def references(content: Any) -> list[str]:
    """What the text includes, as typed, each once."""
    return list(dict.fromkeys(reference for _, reference in _tags(content)))


def expand(content: Any, fetch: Fetch) -> Any:
    """`content` with its includes written out and pinned. The same object when it has none."""
    tags = _tags(content)
    if not tags and not (isinstance(content, dict) and content.get("includes")):
        return content
    if found := validation.problems(content):
        raise validation.invalid_content(found)
    expansion = _Expansion(validation.without_empty_fields(content), fetch)
    expansion.check_pins()
    for path, reference in tags:
        expansion.include(path, reference)
    return expansion.result()


def _tags(content: Any) -> list[tuple[str, str]]:
    return [(path, tag.reference) for path, tag in templates.include_tags(content)]


class _Expansion:
    """Works on JSON: a model would reorder an input named `properties`, and so change the fingerprint."""

    def __init__(self, content: ContentJson, fetch: Fetch) -> None:
        self.content = content
        self.fetch = fetch
        self.included: dict[str, ContentJson] = {}
        self.pins: dict[str, str] = {}
        self.inputs: dict[str, dict[str, Any]] = dict(content.get("inputs", {}))
        self.own_literal = templates.literals(content)
        self.literal = set(self.own_literal)
        self.size = 0
        self.fetches = 0

    def check_pins(self) -> None:
        """Published content may be sent again with its `includes`, which are kept if the text holds them."""
        for index, claim in enumerate(self.content.get("includes", ())):
            path = f"includes[{index}]"
            pinned, content_hash, included = self._fetch(path, claim["ref"])
            theirs = _as_jinja(included) if templates.is_jinja(self.content) else included["template"]
            present = any(theirs in text for _, text in templates.texts(self.content))
            if (pinned, content_hash) != (claim["ref"], claim["contentHash"]) or not present:
                message = "is not what the text holds: leave includes out, and write {{> reference}}"
                raise _refuse(path, message)
            self.pins[pinned] = content_hash

    def include(self, path: str, reference: str) -> None:
        if reference not in self.included:
            pinned, content_hash, included = self._fetch(path, reference)
            self.pins[pinned] = content_hash
            self.included[reference] = included
            self.literal |= templates.literals(included)
            for name, theirs in included.get("inputs", {}).items():
                ours = self.inputs.get(name, theirs)
                if _behaviour(ours) != _behaviour(theirs):
                    cause = f"whose input {name} has another type or default than it has here"
                    raise _refuse(path, f"includes {reference}, {cause}: make them agree, or declare it once")
                self.inputs[name] = {**theirs, **ours}
        # Counted before any text is joined, so a few tags cannot ask for gigabytes.
        self.size += len(self.included[reference]["template"])
        validation.check_size(self.size)

    def result(self) -> ContentJson:
        if any(map(templates.is_jinja, [self.content, *self.included.values()])):
            content = templates.rewrite_texts(self.content, self._write_jinja) | {
                "syntax": "jinja",
                "literal": [],
            }
            # A loop around an include may give it what it would otherwise ask callers for.
            bound = {name for each in self.included.values() for name in templates.variables(each)}
            bound -= {*templates.variables(content), *self.content.get("inputs", ())}
            content["inputs"] = {name: spec for name, spec in self.inputs.items() if name not in bound}
        else:
            content = templates.rewrite_texts(self.content, self._write) | {"inputs": self.inputs}
            content["literal"] = [*self.content.get("literal", ()), *sorted(self.literal - self.own_literal)]
        content["includes"] = [{"ref": ref, "contentHash": pin} for ref, pin in self.pins.items()]
        return validation.without_empty_fields(content)

    def _fetch(self, path: str, reference: str) -> tuple[str, str, ContentJson]:
        self.fetches += 1
        if self.fetches > MAX_INCLUDES:
            raise _refuse(path, f"is past the limit of {MAX_INCLUDES} different includes")
        try:
            pinned, content_hash, included = self.fetch(reference)
        except Unavailable:
            raise
        except ImprintError as error:
            raise _refuse(path, f"cannot include {reference}: {error.message.rstrip('.')}") from None
        if "template" not in included:
            raise _refuse(path, f"cannot include {reference}: only a text prompt can be included")
        return pinned, content_hash, included

    def _write(self, path: str, text: str) -> str:
        """Join the texts, and make sure that each still has just the variables that it has alone."""
        pieces: list[str] = []
        expected: set[tuple[int, str]] = set()
        offset = 0
        for part in templates.parse(text, self.own_literal):
            piece = text[part.start : part.end]
            if isinstance(part, Variable):
                expected.add((offset, part.name))
            elif isinstance(part, Include):
                included = self.included[part.reference]
                piece = included["template"]
                expected |= {(offset + at, tag) for at, tag in _marks(piece, templates.literals(included))}
            pieces.append(piece)
            offset += len(piece)
        joined = "".join(pieces)
        if differing := expected ^ _marks(joined, self.literal):
            tag = "{{" + min(differing)[1] + "}}"
            message = f"would read {tag} as text in one prompt and not in another, once they are joined"
            raise _refuse(path, message)
        return joined

    def _write_jinja(self, path: str, text: str) -> str:
        if not templates.is_jinja(self.content):
            text = templates.to_jinja(text, self.own_literal)
        pieces, position, trims = [], 0, _TRIMS.search(text)
        for tag in templates.includes_in(text, in_jinja=True):
            before, piece = text[position : tag.start], _as_jinja(self.included[tag.reference])
            # Neither text may trim the other's white space or set its names.
            if trims or _SETS_NAMES.search(piece) or _TRIMS.search(piece):
                piece = "{% with %}" + piece + "{% endwith %}"
            pieces += [before, piece]
            position = tag.end
        return "".join([*pieces, text[position:]])


def _as_jinja(included: ContentJson) -> str:
    from imprint_client.jinja import escape_last_brace

    if templates.is_jinja(included):
        return escape_last_brace(included["template"])
    return templates.to_jinja(included["template"], templates.literals(included))


def _marks(text: str, literal: set[str]) -> set[tuple[int, str]]:
    tags = (part for part in templates.parse(text, literal) if not isinstance(part, Text))
    return {(tag.start, tag.name if isinstance(tag, Variable) else f"> {tag.reference}") for tag in tags}


def _behaviour(declaration: dict[str, Any]) -> bytes:
    return canonical_bytes({key: held for key, held in declaration.items() if key != "description"})


def _refuse(path: str, message: str) -> Invalid:
    return validation.invalid_content([problem(path, message)])
