"""What providers are asked and what they answer, whatever the protocol."""

import json
import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any

from .signatures import Signature

Outcome = str | bool
Odds = Iterable[tuple[Any, Any]]  # Outcomes and their probabilities, not yet checked.

# Providers round each probability, and there may be 255 of them.
_ROUNDING = 0.05
_MOST_TOKENS = 10**9


class BadAnswer(Exception):
    """Its message follows "Provider 'main'". It never quotes the answer, which may quote an input."""


class ModelRefused(Exception):
    """The model declined to answer, or a content filter stopped it."""


@dataclass(frozen=True)
class Usage:
    input_tokens: int
    output_tokens: int

    @property
    def total_tokens(self) -> int:
        return self.input_tokens + self.output_tokens

    @classmethod
    def read(cls, counts: Any, *names: str) -> "Usage | None":
        found: Any = [counts.get(name) if isinstance(counts, dict) else None for name in names]
        are_counts = all(type(count) is int and 0 <= count <= _MOST_TOKENS for count in found)
        # A gateway that does not count says 0, and no budget would ever be reached.
        return cls(*found) if are_counts and any(found) else None

    @classmethod
    def sum(cls, usages: Iterable["Usage | None"]) -> "Usage | None":
        if not (known := [usage for usage in usages if usage]):
            return None
        return cls(sum(it.input_tokens for it in known), sum(it.output_tokens for it in known))


@dataclass(frozen=True)
class ToolCall:
    id: str
    name: str
    arguments: str  # JSON text exactly as the model wrote it, so it may not parse.


@dataclass(frozen=True)
class Reply:
    text: str | None
    tool_calls: tuple[ToolCall, ...]
    usage: Usage | None
    model: str | None
    finish_reason: str | None
    left_out: tuple[str, ...] = ()  # The optional parameters that the provider refused.
    signature: Signature | None = None  # To attach when the tool calls are sent back. Never to be stored.


@dataclass(frozen=True)
class DecisionResult:
    decision: Outcome
    probabilities: dict[str, float] | None
    confidence: float | None
    score: float | None
    model: str | None
    usage: Usage | None = None  # Of all the calls that the decision took.


def typed_outcome(kind: str, text: str) -> Outcome:
    return text == "true" if kind == "yes_no" else text


def outcome_text(outcome: Outcome) -> str:
    return json.dumps(outcome) if isinstance(outcome, bool) else outcome


def model_identity(body: Mapping[str, Any]) -> str | None:
    """The identity that a provider returned, fit to be stored. None when it gave none."""
    if not isinstance(model := body.get("model"), str):
        return None
    return re.sub(r"[\x00-\x1f\ud800-\udfff]", "", model)[:200] or None


def probability(value: Any) -> float:
    if type(value) not in (int, float) or not 0 <= value <= 1 + 1e-6:
        raise BadAnswer("gave a probability that is not a number from 0 to 1")
    return min(float(value), 1.0)


@dataclass(frozen=True)
class Question:
    kind: str
    instructions: str
    outcomes: dict[str, str]
    inputs: Mapping[str, Any]

    @property
    def subject(self) -> str:
        """The inputs as one text: a lone string as it is, anything else as JSON with the inputs' names."""
        values = list(self.inputs.values())
        if len(values) == 1 and isinstance(values[0], str):
            return values[0]
        return json.dumps(self.inputs, ensure_ascii=False)

    def answer(
        self, model: str | None, choice: Any = None, probabilities: Odds | None = None, confidence: Any = None
    ) -> DecisionResult:
        """Checks what a provider said. With no `choice`, the likeliest outcome is the decision."""
        shares = None if probabilities is None else self._distribution(probabilities)
        if choice is None and shares:
            choice = max(shares, key=shares.__getitem__)
        self._check_outcome(choice)
        score = None
        if shares:
            highest, chance = max(shares.values()), 1 / len(shares)
            if shares[choice] < highest - _ROUNDING:
                raise BadAnswer("chose an answer that its own probabilities contradict")
            if confidence is None:
                confidence = max(0, (highest - chance) / (1 - chance))
            if self.kind == "score":
                weighted = sum(level * share for level, share in enumerate(shares.values()))
                score = round(weighted / sum(shares.values()), 6)
        rounded = shares and {outcome: round(share, 6) for outcome, share in shares.items()}
        confidence = None if confidence is None else round(probability(confidence), 6)
        return DecisionResult(typed_outcome(self.kind, choice), rounded, confidence, score, model)

    def _check_outcome(self, value: Any) -> None:
        if not isinstance(value, str) or value not in self.outcomes:
            raise BadAnswer("gave an answer that the schema does not allow")

    def _distribution(self, pairs: Odds) -> dict[str, float]:
        shares = dict.fromkeys(self.outcomes, 0.0)
        for outcome, share in pairs:
            self._check_outcome(outcome)
            shares[outcome] = probability(share)
        if abs(sum(shares.values()) - 1) > _ROUNDING + 0.002 * len(shares):
            raise BadAnswer("gave probabilities that do not add up to 1")
        return shares
