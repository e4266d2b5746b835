"""A case as a suite holds it: an input, where the model's answers come from, and what is expected."""

from collections.abc import Iterator
from typing import Annotated, Any, Literal

from msgspec import UNSET, Meta, UnsetType, field

from imprint_core.models import Fault, Model, Must, Rule
from releases.documents import Amount, Count, JsonObject
from releases.evaluation.exchange import ErrorKind, Name, ScriptedResponse
from releases.evaluation.report import Layer, Score

Texts = Annotated[
    Name | Annotated[list[Name], Meta(min_length=1)], Must("be one text or a list of them, not empty")
]


def _shares_above_one(scores: JsonObject) -> Iterator[Fault]:
    shares = ("success", "evidence")
    return (Fault((name,), "must be at most 1") for name in shares if scores.get(name, 0) > 1)


class Expectation(Model, omit_defaults=True):
    output: Any = UNSET
    error: ErrorKind | UnsetType = UNSET
    contains: Texts = []
    matches: Texts = []
    calls: list[Name] | UnsetType = UNSET
    # The threshold of each score.
    scores: Annotated[dict[Score, Amount], Meta(min_length=1), Rule(_shares_above_one)] = {}
    claims: Name = ""
    rubric: Name = ""
    judge: Name = ""

    def __post_init__(self) -> None:
        self.contains, self.matches = listed(self.contains), listed(self.matches)


class ToolAnswer(Model):
    result: Any = UNSET
    error: str | UnsetType = UNSET

    def __post_init__(self) -> None:
        if (self.result is UNSET) == (self.error is UNSET):
            raise ValueError


_ToolAnswer = Annotated[ToolAnswer, Must("have either result or error")]


class CaseDefaults(Model):
    description: str = ""
    input: Any = UNSET
    # A case has one of these three: the responses, the recording's path or the provider's name.
    script: list[ScriptedResponse] | UnsetType = UNSET
    recording: Name = ""
    live: Name = ""
    tools: dict[str, _ToolAnswer | list[_ToolAnswer]] = {}
    deny: list[Name] = []
    forbid: list[Name] = []
    limits: dict[Literal["steps", "retries", "repairs", "tokens"], Count] = {}
    tags: list[Name] = []
    expect: Expectation = field(default_factory=Expectation)


class Case(CaseDefaults):
    id: Name
    input: Any

    @property
    def layer(self) -> Layer:
        return "live" if self.live else "regression" if self.recording else "contract"

    @property
    def tool_answers(self) -> dict[str, list[ToolAnswer]]:
        return {name: listed(answers) for name, answers in self.tools.items()}


def listed(value: Any) -> list[Any]:
    return value if isinstance(value, list) else [value]
