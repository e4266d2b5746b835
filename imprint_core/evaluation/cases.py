"""A case: an input, where the model's answers come from, and what is expected."""

import re
from collections.abc import Iterator
from typing import Annotated, Any, Literal

from msgspec import UNSET, Meta, Struct, UnsetType, field

from imprint_client import schemas
from imprint_client.errors import ImprintError
from imprint_core.evaluation.exchange import ErrorKind, Failure, Name, ScriptedResponse, Source
from imprint_core.models import Amount, Count, Fault, Model, Must, Rule, Unique

Layer = Literal["contract", "regression", "live"]
Score = Literal["success", "evidence", "unnecessary_tool_calls", "seconds"]
Texts = Annotated[
    Name | Annotated[list[Name], Meta(min_length=1)], Must("be one text or a list of them, not empty")
]
TEXT_CHECKS = ("contains", "not_contains", "icontains", "not_icontains", "matches")
MOST_RUBRICS = 10


def _bad_patterns(patterns: Any) -> Iterator[Fault]:
    for pattern in listed(patterns):
        try:
            schemas.validator({"pattern": pattern})
        except ImprintError as error:
            yield Fault((), f"has a pattern that cannot be used. {error.message.rstrip('.')}")


def _shares_above_one(scores: dict[str, Any]) -> Iterator[Fault]:
    shares = ("success", "evidence")
    return (Fault((name,), "must be at most 1") for name in shares if scores.get(name, 0) > 1)


class Rubric(Model):
    """What a judge grades a reply by. The grade runs from 0 to 1, and must reach the threshold."""

    name: Annotated[str, Meta(max_length=60), Must("be a name of at most 60 characters", str.strip)]
    rubric: Annotated[str, Must("say what the judge should look for", str.strip)]
    # A threshold of 0 would be a check that cannot fail.
    threshold: Annotated[float, Meta(gt=0, le=1), Must("be above 0 and at most 1, such as 0.7")] = 0.7
    judge: str = ""


class Checks(Model, omit_defaults=True):
    """What a reply must satisfy, in a suite and in an entry's examples alike."""

    output: Any = UNSET
    contains: Texts = []
    not_contains: Texts = []
    icontains: Texts = []
    not_icontains: Texts = []
    matches: Annotated[Texts, Rule(_bad_patterns)] = []
    calls: list[Name] | UnsetType = UNSET
    rubrics: Annotated[list[Rubric], Meta(min_length=1, max_length=MOST_RUBRICS), Unique("name")] = []

    def __post_init__(self) -> None:
        for name in TEXT_CHECKS:
            if isinstance(text := getattr(self, name), str):
                setattr(self, name, [text])

    @property
    def blank(self) -> bool:
        lists = (getattr(self, name) for name in (*TEXT_CHECKS, "rubrics"))
        return self.output is UNSET and self.calls is UNSET and not any(lists)


class Expectation(Checks, omit_defaults=True):
    """The checks, and what only a node's run can be asked."""

    error: ErrorKind | UnsetType = UNSET
    # The threshold of each score.
    scores: Annotated[dict[Score, Amount], Meta(min_length=1), Rule(_shares_above_one)] = {}
    claims: Name = ""
    rubric: Name = ""
    judge: Name = ""

    @property
    def judges(self) -> set[str]:
        """The providers that it names."""
        return {self.judge, *(rubric.judge for rubric in self.rubrics)} - {""}


def combined(general: Checks, own: Checks) -> Expectation:
    """Both sets of checks. Where only one can hold, as for two rubrics of one name, `own` does."""
    rubrics = {each.name: each for each in (*general.rubrics, *own.rubrics)}
    return Expectation(
        output=general.output if own.output is UNSET else own.output,
        calls=general.calls if own.calls is UNSET else own.calls,
        rubrics=list(rubrics.values()),
        **{name: getattr(general, name) + getattr(own, name) for name in TEXT_CHECKS},
    )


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


class Run(Struct):
    """One run of one case, and what happened in it."""

    case: Case
    source: Source
    # The tools that were called, with their arguments, and what they returned.
    calls: list[tuple[str, Any]] = []
    results: list[Any] = []
    models: set[str] = set()
    output: Any = None
    failure: Failure | None = None
    # Whether any reply stopped at a limit on its length.
    cut_short: bool = False


def listed(value: Any) -> list[Any]:
    return value if isinstance(value, list) else [value]


def literal_pattern(text: str) -> str:
    """Unlike `re.escape`, it escapes only what every dialect of patterns lets be escaped."""
    return re.sub(r"[\\^$.|?*+()\[\]{}]", r"\\\g<0>", text)
