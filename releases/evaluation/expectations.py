"""Compares what a run did with what its case expects."""

from collections.abc import Iterator
from functools import cache
from typing import Any

from msgspec import UNSET

from imprint_core.content import schemas
from releases.evaluation.cases import Expectation
from releases.evaluation.exchange import shown
from releases.evaluation.report import Score
from releases.evaluation.scores import texts
from releases.evaluation.session import Run

CEILINGS = ("unnecessary_tool_calls", "seconds")


def unmet(run: Run) -> list[str]:
    expect, failure = run.case.expect, run.failure
    reasons = []
    if failure and failure.kind != expect.error:
        wanted = expect.error or "an output"
        reasons.append(f"Expected {wanted}, but the run ended with {failure.kind}: {failure.message}")
    elif not failure and expect.error:
        reasons.append(f"Expected {expect.error}, but the output was {shown(run.output)}.")
    elif not failure:
        if expect.output is not UNSET:
            reasons += _differences(expect.output, run.output, "output")
        if expect.contains or expect.matches:
            reasons += _text_faults(expect, run.output)
    if expect.calls is not UNSET and not _calls_fit(expect, called := [name for name, _ in run.calls]):
        reasons.append(f"Expected the calls {shown(expect.calls)}, but they were {shown(called)}.")
    return reasons


def forbidden(run: Run) -> list[str]:
    called = {name for name, _ in run.calls}
    return [f"Called {name}, which the case forbids." for name in run.case.forbid if name in called]


def missed_thresholds(thresholds: dict[Score, float], scores: dict[Score, float]) -> list[str]:
    reasons = []
    for name, threshold in thresholds.items():
        score = scores[name]
        if score > threshold if name in CEILINGS else score < threshold:
            side = "above" if name in CEILINGS else "below"
            reasons.append(f"The score {name} is {score:g}, {side} its threshold of {threshold:g}.")
    return reasons


def _differences(expected: Any, actual: Any, path: str) -> Iterator[str]:
    if isinstance(expected, dict) and isinstance(actual, dict):
        for key, value in expected.items():
            if key in actual:
                yield from _differences(value, actual[key], f"{path}.{key}")
            else:
                yield f"{path}.{key} is missing; expected {shown(value)}."
    elif isinstance(expected, list) and isinstance(actual, list) and len(expected) == len(actual):
        for position, pair in enumerate(zip(expected, actual, strict=True)):
            yield from _differences(*pair, f"{path}.{position}")
    # Python takes true for 1.
    elif expected != actual or isinstance(expected, bool) != isinstance(actual, bool):
        yield f"{path} is {shown(actual)}; expected {shown(expected)}."


def _text_faults(expect: Expectation, output: Any) -> Iterator[str]:
    found = list(texts(output))
    for needle in expect.contains:
        if not any(needle in text for text in found):
            yield f"The output does not contain {shown(needle)}: {shown(output)}"
    for pattern in expect.matches:
        if not any(map(_matcher(pattern).is_valid, found)):
            yield f"The output does not match {shown(pattern)}: {shown(output)}"


@cache
def _matcher(pattern: str) -> Any:
    """Patterns run on the engine of schemas, whose time is bounded."""
    return schemas.validator({"pattern": pattern})


def _calls_fit(expect: Expectation, called: list[str]) -> bool:
    if "unnecessary_tool_calls" not in expect.scores:
        return called == expect.calls
    # The further calls are that score's business.
    remaining = iter(called)
    return all(name in remaining for name in expect.calls or ())
