"""An evaluation's cases as rows of a grid, its filters, and what most often went wrong."""

from collections import Counter
from typing import Any, NamedTuple

from imprint_core.content.inputs import value_text
from imprint_core.evaluation.judges import Grade
from imprint_core.evaluation.sides import Cell
from imprint_core.evaluation.tally import change_of
from registry.catalog.access import Access
from registry.decisions.outcomes import outcome_label
from registry.evaluations.expectations import each_check
from registry.evaluations.models import Result, Source, Status
from registry.evaluations.reports import Report, SideReport
from registry.evaluations.results import inputs_of, list_results
from registry.web.evaluations.excerpts import BRIEF, INPUT, SHORT, WHOLE, Excerpt, compared, excerpt

PAGE_SIZE = 25
# The page opens on the first of these that has cases.
_FILTERS = {
    "worse": "Worse",
    "failing": "Failing",
    "better": "Better",
    "changed": "Changed",
    "incomplete": "Not scored",
    "all": "All",
}
_CASES_READ_FOR_CAUSES = 200
_CAUSES_SHOWN = 3
# These faults quote a part of the reply, and would each be counted alone.
_SHARED_CAUSES = {
    "The output of the prompt is not valid": "The reply does not fit the output schema.",
    "output.": "A field of the reply is not as expected.",
}


class Filter(NamedTuple):
    name: str
    label: str
    cases: int
    current: bool


def filters(report: Report, counts: dict[str, int], wanted: str) -> list[Filter]:
    """Those that can have cases. While it runs, the page opens on all of them, to fill in as they come."""
    names = list(_FILTERS)
    if report.evaluation.source == Source.LOG:
        names = ["changed", "incomplete", "all"]
    elif not report.baseline:
        names = ["failing", "incomplete", "all"]
    if wanted not in names:
        useful = (
            [] if report.evaluation.status == Status.RUNNING else [name for name in names if counts[name]]
        )
        wanted = next(iter(useful), "all")
    return [Filter(name, _FILTERS[name], counts[name], name == wanted) for name in names]


class GridCell(NamedTuple):
    side: SideReport
    cell: Cell
    reply: Excerpt | None
    faults: list[str]
    # Each with the judge's reason.
    grades: list[tuple[Grade, Excerpt]]
    # `worse` or `better` than on the baseline, or blank.
    change: str


class Row(NamedTuple):
    result: Result
    # None when they were removed, or have expired.
    inputs: list[tuple[str, Excerpt]] | None
    expected: Excerpt | None
    checks: list[str]
    cells: list[GridCell]

    @property
    def is_cut(self) -> bool:
        texts = [
            self.expected,
            *(text for _, text in self.inputs or ()),
            *(each.reply for each in self.cells),
        ]
        texts += (reason for each in self.cells for _, reason in each.grades)
        return any(text and text.is_cut for text in texts)


def rows(report: Report, results: list[Result], whole: bool) -> list[Row]:
    inputs = inputs_of(report.evaluation, results)
    return [_row(report, result, inputs[result.pk], whole) for result in results]


def _row(report: Report, result: Result, inputs: dict[str, Any] | None, whole: bool) -> Row:
    kind, cells, size = report.evaluation.kind, result.cells, WHOLE if whole else INPUT
    if kind:
        replies = [excerpt(outcome_label(cell.reply, kind), size) if cell.reply else None for cell in cells]
    else:
        replies = compared([cell.reply for cell in cells], WHOLE if whole else SHORT)
    # In a replay, what was logged has a column of its own.
    expected = result.expected if result.record_id is None else ""
    return Row(
        result,
        None
        if inputs is None
        else [(name, excerpt(value_text(each), size)) for name, each in inputs.items()],
        excerpt(outcome_label(expected, kind), size) if expected else None,
        [str(check) for check in each_check(result.checks)],
        [
            GridCell(
                side, cell, reply, _faults(cell, result, kind), _grades(cell, whole), _change(cells[0], cell)
            )
            for side, cell, reply in zip(report.sides, cells, replies, strict=False)
        ],
    )


def _grades(cell: Cell, whole: bool) -> list[tuple[Grade, Excerpt]]:
    """The reason for a failure gets more room than that for a pass."""
    return [
        (each, excerpt(each.reason, WHOLE if whole else BRIEF if each.passed else INPUT))
        for each in cell.grades
    ]


def _change(baseline: Cell, cell: Cell) -> str:
    change = change_of([baseline, cell])
    return change if change in ("worse", "better") else ""


def _faults(cell: Cell, result: Result, kind: str) -> list[str]:
    """The reply and what is expected are both in the row, so the fault need not quote them."""
    unexpected = "It is not the expected reply."
    if kind:
        unexpected = (
            f"Gave {outcome_label(cell.reply, kind)} in place of {outcome_label(result.expected, kind)}."
        )
    briefly = {"The answer is not JSON: ": "The reply is not JSON."}
    return _reworded(cell.reasons, briefly | ({"output is ": unexpected} if result.expected else {}))


def _reworded(faults: list[str], by_start: dict[str, str]) -> list[str]:
    return [
        next((words for start, words in by_start.items() if each.startswith(start)), each) for each in faults
    ]


class Causes(NamedTuple):
    title: str
    # Each one, with the number of cases that have it.
    common: list[tuple[str, int]]
    others: int


def causes(access: Access, report: Report, counts: dict[str, int]) -> Causes | None:
    """Why cases got worse, or else why they fail."""
    show, evaluation = "worse" if counts["worse"] else "failing", report.evaluation
    found: Counter[str] = Counter()
    for result in list_results(access, evaluation, show).select_related(None)[:_CASES_READ_FOR_CAUSES]:
        said = []
        for cell in result.cells[1:] or result.cells:
            if cell.status == "failed" and (show == "failing" or _change(result.cells[0], cell)):
                said += _reworded(_faults(cell, result, evaluation.kind), _SHARED_CAUSES)
                said += (f"The grade for {each.name} is too low." for each in cell.grades if not each.passed)
                said += ["The reply was cut off."] * cell.cut_short
        found.update(dict.fromkeys(said, 1))
    if not found:
        return None
    title = "Why cases got worse" if show == "worse" else "Why cases fail"
    if counts[show] > _CASES_READ_FOR_CAUSES:
        title += f", in the first {_CASES_READ_FOR_CAUSES}"
    return Causes(title, found.most_common(_CAUSES_SHOWN), max(0, len(found) - _CAUSES_SHOWN))
