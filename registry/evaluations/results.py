"""An evaluation's cases: picked by how they went, joined with their inputs, and written to files."""

from collections.abc import Iterable, Iterator
from typing import Any

from django.db.models import Count, Q, QuerySet

from imprint_core.csv_export import csv_lines
from imprint_core.evaluation.exchange import dump
from imprint_core.evaluation.sides import Cell
from imprint_core.models import to_json
from registry.catalog.access import Access, RegistryPermission
from registry.database.batches import in_batches
from registry.decisions import log
from registry.decisions.models import Record
from registry.evaluations.models import Evaluation, Result, Source
from registry.evaluations.reports import Report

FILTERS = {
    "worse": Q(change="worse"),
    "better": Q(change="better"),
    "failing": Q(failing=True),
    "changed": Q(change__in=["worse", "better", "changed"]),
    "incomplete": Q(incomplete=True) | Q(change=""),
    "all": Q(pk__isnull=False),
}
_CELL_COLUMNS = ("status", "reply", "reasons", "grades", "tokens", "cost", "milliseconds")


def list_results(access: Access, evaluation: Evaluation, show: str = "all") -> QuerySet[Result]:
    access.require(RegistryPermission.EDIT)
    return evaluation.results.filter(FILTERS[show]).select_related("example").order_by("pk")


def count_results(access: Access, evaluation: Evaluation) -> dict[str, int]:
    """How many cases each filter shows."""
    counts = {f"{name}_count": Count("pk", filter=condition) for name, condition in FILTERS.items()}
    return dict(zip(FILTERS, list_results(access, evaluation).aggregate(**counts).values(), strict=True))


def inputs_of(evaluation: Evaluation, results: Iterable[Result]) -> dict[int, dict[str, Any] | None]:
    """By the result's id. None for inputs that were removed, or have expired."""
    if evaluation.source == Source.EXAMPLES:
        return {each.pk: each.example.inputs if each.example else None for each in results}
    ids = {each.pk: each.record_id for each in results}
    records, registry = Record.objects.in_bulk(ids.values()), evaluation.entry.registry
    return {pk: log.kept_inputs(records[id], registry) if id in records else None for pk, id in ids.items()}


def result_json(evaluation: Evaluation, result: Result) -> dict[str, Any]:
    return {
        "id": result.pk,
        "example": result.example_id,
        "inputs": inputs_of(evaluation, [result])[result.pk],
        "expected": result.expected if result.expected and result.example_id else None,
        "expect": to_json(result.checks),
        "change": result.change or None,
        "sides": [_cell_json(cell) for cell in result.cells],
    }


def export(evaluation: Evaluation, results: QuerySet[Result], form: str) -> Iterator[str]:
    """As `csv` or `jsonl`."""
    cases = (result_json(evaluation, result) for result in in_batches(results, size=50))
    if form == "jsonl":
        return (dump(case) + "\n" for case in cases)
    names = [side.label for side in Report(evaluation).sides]
    header = [
        "inputs",
        "expected",
        "change",
        *(f"{name}: {part}" for name in names for part in _CELL_COLUMNS),
    ]
    return csv_lines(header, map(_row, cases))


def _cell_json(cell: Cell) -> dict[str, Any]:
    fields = to_json(cell)
    fields["latencyMs"], fields["cutShort"] = fields.pop("milliseconds"), fields.pop("cut_short")
    fields["leftOut"] = fields.pop("left_out")
    return fields | {"grades": [to_json(grade) | {"passed": grade.passed} for grade in cell.grades]}


def _row(case: dict[str, Any]) -> Iterator[Any]:
    yield from (case["inputs"], case["expected"], case["change"])
    for side in case["sides"]:
        grades = (f"{grade['name']} {grade['score']:g}: {grade['reason']}" for grade in side["grades"])
        yield from (side["status"], side["reply"], "\n".join(side["reasons"]), "\n".join(grades))
        yield from (side["tokens"], side["cost"], side["latencyMs"])
