"""A trial's progress and its result, as the API and the pages show them."""

from collections import Counter
from typing import Any

from django.db.models import Count, Q

from imprint_core.content.models import DecisionSchema, load
from registry.catalog.access import Access
from registry.decisions.models import FAILED
from registry.evaluations.models import Source, Trial, TrialCase
from registry.evaluations.trials import inputs_of


def report(access: Access, trial: Trial) -> dict[str, Any]:
    """`result` is None until every case is done."""
    counts = trial.cases.aggregate(total=Count("pk"), finished=Count("pk", filter=Q(done=True)))
    return {
        "id": trial.pk,
        "source": trial.source,
        "revision": trial.revision,
        "provider": trial.provider,
        "published": trial.published.number if trial.published else None,
        "done": counts["finished"],
        "total": counts["total"],
        "result": _result(access, trial) if counts["finished"] == counts["total"] else None,
    }


def _result(access: Access, trial: Trial) -> dict[str, Any]:
    cases = list(trial.cases.order_by("pk"))
    content, replay = load(trial.content), trial.source == Source.LOG
    allowed = list(content.outcomes) if isinstance(content, DecisionSchema) else None
    two_sided = replay or trial.published is not None
    failed = [case for case in cases if case.after_error or case.before_error]
    answered = [case for case in cases if not case.after_error]
    compared = [case for case in answered if two_sided and not case.before_error]
    flips = [case for case in compared if case.before != case.after]
    judged = [case for case in cases if case.expected]
    missed = [case for case in answered if case.expected not in ("", case.after)]
    inputs = inputs_of(access, trial, {*flips, *failed, *missed})

    def shown(case: TrialCase) -> dict[str, Any]:
        before_error = case.before_error and f"On the published version: {case.before_error}"
        return {
            "inputs": inputs.get(case.source_id),
            "expected": case.expected or None,
            "before": case.before if two_sided and not case.before_error else None,
            "after": None if case.after_error else case.after,
            "error": case.after_error or before_error or None,
        }

    def side(name: str) -> dict[str, Any]:
        # A case that failed has no answer, so it counts against the side that it failed on.
        pairs = Counter((case.expected, getattr(case, name)) for case in judged)
        right = sum(count for (expected, given), count in pairs.items() if expected == given)
        total = len(judged)
        return {"right": right, "of": total, "accuracy": right / total, "matrix": _matrix(pairs, allowed)}

    return {
        "compared": len(compared),
        "flips": [shown(case) for case in flips],
        "misses": [shown(case) for case in missed],
        "failures": [shown(case) for case in failed],
        "draft": side("after") if judged else None,
        "published": side("before") if judged and two_sided else None,
        "moves": _matrix(Counter((case.before, case.after) for case in compared), allowed),
    }


def _matrix(pairs: Counter[tuple[str, str]], allowed: list[str] | None) -> dict[str, dict[str, int]] | None:
    """Counts by row and column, in the schema's order, with no zeros. A prompt's replies make no matrix."""
    if allowed is None:
        return None
    rows: dict[str, dict[str, int]] = {outcome: {} for outcome in allowed}
    for (row, column), count in pairs.items():
        if column != FAILED:
            rows.setdefault(row, {})[column] = count
    return {row: cells for row, cells in rows.items() if cells}
