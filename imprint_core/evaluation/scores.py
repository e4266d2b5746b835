"""The scores of a run, and their thresholds."""

import re
from collections import Counter
from typing import Any

from msgspec import UNSET

from imprint_core.evaluation import judges
from imprint_core.evaluation.cases import Run, Score
from imprint_core.evaluation.checks import forbidden, texts
from imprint_core.evaluation.exchange import dump

CEILINGS = ("unnecessary_tool_calls", "seconds")
_WORD = re.compile(r"\w+(?:(?:[./:-]|(?<=\d),(?=\d{3}(?!\d)))\w+)*")
_NUMBER = re.compile(r"\d+(?:,\d{3})*(?:\.\d+)?")


async def measure(run: Run, met_checks: bool, seconds: float) -> dict[Score, float]:
    measured: dict[Score, float] = {
        "success": 1 if met_checks and not forbidden(run) else 0,
        "unnecessary_tool_calls": _unnecessary_calls(run),
    }
    if "evidence" in run.case.expect.scores:
        measured["evidence"] = await _evidence(run)
    # Only live cases are timed: an offline report must be the same on every machine.
    if run.case.live:
        measured["seconds"] = max(seconds, 0)
    return measured


def missed_thresholds(thresholds: dict[Score, float], scores: dict[Score, float]) -> list[str]:
    reasons = []
    for name, threshold in thresholds.items():
        score = scores[name]
        if score > threshold if name in CEILINGS else score < threshold:
            side = "above" if name in CEILINGS else "below"
            reasons.append(f"The score {name} is {score:g}, {side} its threshold of {threshold:g}.")
    return reasons


def _unnecessary_calls(run: Run) -> int:
    """Calls beyond those that the case expects or, where it names none, exact repeats."""
    needed = run.case.expect.calls
    if needed is UNSET:
        return len(run.calls) - len({dump(call) for call in run.calls})
    return (Counter(name for name, _ in run.calls) - Counter(needed)).total()


async def _evidence(run: Run) -> float:
    expect = run.case.expect
    if run.failure:
        return 0.0
    if expect.rubric:
        score, _ = await judges.judge(run, expect.rubric, expect.judge)
        return score
    if expect.claims:
        return _quoted_share(run, expect.claims)
    claims = _facts(run.output)
    supported = claims & _facts(run.results)
    # To repeat what the input said is neither a finding nor an invention.
    invented = claims - supported - _facts(run.case.input)
    return len(supported) / (len(supported) + len(invented)) if invented else 1.0


def _facts(value: Any) -> set[str | float]:
    """Amounts, dates and identifiers: the words with a digit, which can be checked without a model."""
    words = {word.casefold() for text in texts(value) for word in _WORD.findall(text)}
    return {
        float(word.replace(",", "")) if _NUMBER.fullmatch(word) else word
        for word in words
        if any(map(str.isdigit, word))
    }


def _quoted_share(run: Run, field: str) -> float:
    stated = run.output.get(field) if isinstance(run.output, dict) else None
    claims = [plain for text in texts(stated) if (plain := _plain(text))]
    returned = [_plain(text) for text in texts(run.results)]
    found = [any(f" {claim} " in f" {text} " for text in returned) for claim in claims]
    return sum(found) / len(found) if found else 0.0


def _plain(text: str) -> str:
    return " ".join(_WORD.findall(text.casefold()))
