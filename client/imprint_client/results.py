"""What the client's calls return."""

import json
from collections.abc import Mapping
from typing import Any, NamedTuple

from .canonical import canonical_bytes, fingerprint
from .errors import ErrorCode, Unavailable
from .references import parse_selector, split_reference
from .templates import Message, Template, declared_inputs


class Version:
    """A published prompt or decision schema, verified against its fingerprint."""

    __slots__ = ("_data", "_template", "content_hash", "ref", "stale", "version", "withdrawn")

    def __init__(
        self, ref: str, content_hash: str, data: bytes, withdrawn: bool = False, stale: bool = False
    ):
        if fingerprint(data) != content_hash:
            message = f"The content of {ref} does not match its fingerprint."
            raise Unavailable(ErrorCode.FINGERPRINT_MISMATCH, message)
        self.ref = ref
        self.version = ref.partition("@")[2]
        self.content_hash = content_hash
        self.withdrawn = withdrawn
        # True when the server cannot be reached, so the reference may have moved since.
        self.stale = stale
        self._data = data
        self._template: Template | None = None

    @classmethod
    def from_answer(cls, reference: str, answer: Any) -> "Version":
        """The version in a server's answer, provided that it is one that `reference` can stand for."""
        try:
            data = canonical_bytes(answer["content"])
            version = cls(answer["ref"], answer["contentHash"], data, answer["withdrawn"])
            asked, given = split_reference(reference), version.ref.partition("@")[0]
        except (AttributeError, LookupError, TypeError, ValueError):
            message = f"The answer for {reference} is not a version."
            raise Unavailable(ErrorCode.UNEXPECTED_ANSWER, message) from None
        selector = parse_selector(asked.selector)
        pins = {"exact": version.version, "fingerprint": version.content_hash}
        is_pinned_elsewhere = pins.get(selector.kind, selector.text) != selector.text
        if given != f"{asked.registry}/{asked.name}" or is_pinned_elsewhere:
            message = f"The answer for {reference} is another version."
            raise Unavailable(ErrorCode.FINGERPRINT_MISMATCH, message)
        return version

    def as_answer(self) -> dict[str, Any]:
        facts = {"ref": self.ref, "contentHash": self.content_hash, "withdrawn": self.withdrawn}
        return {**facts, "content": self.content}

    def as_stale(self) -> "Version":
        if self.stale:
            return self
        return Version(self.ref, self.content_hash, self._data, self.withdrawn, stale=True)

    @property
    def content(self) -> dict[str, Any]:
        """A new copy each time, so that changing it cannot change what other callers get."""
        return json.loads(self._data)

    @property
    def config(self) -> dict[str, Any]:
        return self.content.get("config", {})

    @property
    def inputs(self) -> dict[str, dict[str, Any]]:
        return declared_inputs(self.content)

    def render(self, inputs: Mapping[str, Any] | None = None, /, **named: Any) -> str | list[Message]:
        """A text prompt's text, or a chat prompt's messages."""
        if self._template is None:
            self._template = Template(self.content, typed=True)
        return self._template.render(named if inputs is None else {**inputs, **named})

    def __repr__(self) -> str:
        return f"<Version {self.ref}{', stale' if self.stale else ''}>"


class Decision(NamedTuple):
    id: str
    kind: str
    decision: bool | str
    probabilities: dict[str, float] | None
    confidence: float | None
    score: float | None
    ref: str
    version: str
    content_hash: str
    provider: str
    model: str

    @classmethod
    def from_answer(cls, answer: dict[str, Any]) -> "Decision":
        schema = answer["schema"]
        given = {name: answer[name] for name in ("id", "kind", "decision", "provider", "model")}
        given |= {name: answer.get(name) for name in ("probabilities", "confidence", "score")}
        return cls(**given, ref=schema["ref"], version=schema["version"], content_hash=schema["contentHash"])

    def __bool__(self) -> bool:
        # Otherwise `if imprint.decide(...)` would be true for a "no".
        return self.decision is not False


class Run(NamedTuple):
    """A run, pinned for good to one package."""

    agent: str
    id: str
    package_digest: str
    package: dict[str, Any]
    # The content of the package's pins, by `registry/name@version`.
    installed: dict[str, dict[str, Any]]
