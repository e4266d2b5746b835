"""The totals of a comparison, and its verdicts. The first of two or more sides is the baseline."""

from collections.abc import Iterator
from typing import Literal, NamedTuple

from imprint_core.evaluation.paired import ALPHA, paired_test
from imprint_core.evaluation.sides import Cell, Status
from imprint_core.models import Model

Change = Literal["worse", "better", "changed", "same"]
Verdict = Literal["better", "worse", "unclear"]
MOST_MODELS = 5
_POINTS = {"passed": 1, "failed": 0}


class Difference(NamedTuple):
    """How a side's share of passes differs from the baseline's, over the cases that count on both."""

    cases: int
    better: int
    worse: int
    # None without a case, and the interval is None while they are too few.
    change: float | None
    interval: tuple[float, float] | None
    verdict: Verdict


class SideTotals(Model):
    replies: int = 0
    reused: int = 0
    tokens: int = 0
    cost: float | None = None
    milliseconds: int = 0
    models: list[str] = []
    # The sum of each rubric's grades, and how many they are.
    grades: dict[str, tuple[float, int]] = {}
    # For decisions: how often each was given, under the one that was expected.
    matrix: dict[str, dict[str, int]] = {}

    def add(self, cell: Cell, expected: str) -> None:
        if cell.tokens is None:
            return
        self.replies += 1
        self.reused += cell.reused
        self.tokens += cell.tokens
        self.milliseconds += cell.milliseconds or 0
        self.cost = self.cost if cell.cost is None else (self.cost or 0) + cell.cost
        if cell.model and cell.model not in self.models and len(self.models) < MOST_MODELS:
            self.models.append(cell.model)
        for grade in cell.grades:
            total, count = self.grades.get(grade.name, (0, 0))
            self.grades[grade.name] = total + grade.score, count + 1
        if expected and cell.reply:
            row = self.matrix.setdefault(expected, {})
            row[cell.reply] = row.get(cell.reply, 0) + 1


class Tally(Model):
    sides: list[SideTotals]
    # How many cases had each row of statuses, such as "passed failed".
    rows: dict[str, int] = {}

    def add(self, cells: list[Cell], decision: str = "") -> None:
        """`decision` is the one that the case expects, if its sides are decision schemas."""
        row = " ".join(cell.status for cell in cells)
        self.rows[row] = self.rows.get(row, 0) + 1
        for totals, cell in zip(self.sides, cells, strict=True):
            totals.add(cell, decision)

    @property
    def finished(self) -> int:
        return sum(self.rows.values())

    def count(self, side: int, *statuses: Status) -> int:
        return sum(count for row, count in self.rows.items() if row.split()[side] in statuses)

    def difference(self, side: int) -> Difference:
        steps = [step for row, count in self.rows.items() for step in [*_steps(row.split(), side)] * count]
        test = paired_test(steps, tests := len(self.sides) - 1)
        if test and len(set(steps)) == 1:
            # Cases that all agree have no spread, yet this share of others could have gone unseen by chance.
            test = test._replace(half_width=1 - (ALPHA / tests / 2) ** (1 / len(steps)))
        low, high = test.interval if test else (0, 0)
        verdict: Verdict = "better" if low > 0 else "worse" if high < 0 else "unclear"
        change = round(sum(steps) / len(steps), 4) if steps else None
        interval = (max(low, -1), min(high, 1)) if test else None
        return Difference(len(steps), steps.count(1), steps.count(-1), change, interval, verdict)


def change_of(cells: list[Cell]) -> Change:
    """How a case went on the other sides, beside the baseline. One that got worse anywhere is `worse`."""
    statuses: list[str] = [cell.status for cell in cells]
    steps = {step for side in range(1, len(cells)) for step in _steps(statuses, side)}
    if steps - {0}:
        return "worse" if -1 in steps else "better"
    return "changed" if len({cell.reply for cell in cells} - {None}) > 1 else "same"


def _steps(statuses: list[str], side: int) -> Iterator[int]:
    """1, 0 or -1, if the case counts on both the side and the baseline."""
    if statuses[0] in _POINTS and statuses[side] in _POINTS:
        yield _POINTS[statuses[side]] - _POINTS[statuses[0]]
