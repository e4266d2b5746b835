"""A trial runs a draft over the examples or the latest logged decisions, in short steps.

Whoever watches asks for each step. So any worker can take the next one, the progress is real, and
closing the page stops the spending. Several may watch: one step runs at a time, and the others wait for it.
"""

import asyncio
import time
from collections.abc import Iterable
from datetime import datetime, timedelta
from typing import Any, NamedTuple

from django.db import transaction
from django.utils import timezone

from imprint_client.canonical import canonical_bytes
from imprint_client.errors import Conflict, ErrorCode, NotFound
from imprint_core.providers import ProviderFailure
from registry.catalog.access import Access, RegistryPermission
from registry.catalog.models import Draft
from registry.database.threads import in_thread
from registry.decisions import log
from registry.decisions.deciding import require_schema
from registry.decisions.models import FAILED, Record
from registry.decisions.providers import choose_provider
from registry.evaluations import side_by_side
from registry.evaluations.examples import Examples, examples_for
from registry.evaluations.models import Source, Trial, TrialCase
from registry.evaluations.renames import renames_between

KEPT_FOR = timedelta(days=1)
REPLAYED = 500
AT_ONCE = 6
STEP_SECONDS = 0.5
STEP_CASES = 200
# What a step may take beyond its provider's time-out, before another takes its cases.
STEP_MARGIN = timedelta(seconds=10)
# A trial that nobody has advanced for this long is no longer under way.
ABANDONED_AFTER = timedelta(minutes=10)
_RESULTS = ("before", "after", "before_error", "after_error")
# These say nothing of a case. When a whole step meets them, the trial pauses and can be taken up again.
_OUTAGES = {
    ErrorCode.PROVIDER_UNREACHABLE,
    ErrorCode.PROVIDER_TIMEOUT,
    ErrorCode.PROVIDER_RATE_LIMITED,
    ErrorCode.PROVIDER_DENIED,
    ErrorCode.PROVIDER_KEY_MISSING,
    ErrorCode.PROVIDER_NOT_INSTALLED,
}


class Step(NamedTuple):
    trial: Trial
    runner: side_by_side.SideBySide
    cases: list[tuple[TrialCase, dict[str, Any] | None]]
    # The trial's `busy_until`, if this step has claimed the trial.
    claim: datetime | None


def start(access: Access, draft: Draft, source: str, provider: str | None = None) -> tuple[Trial, bool]:
    """The trial, and whether it is new: one that is under way on the same terms is joined."""
    runner = side_by_side.set_up(access, draft, provider)
    cases = _cases(examples_for(access, draft), draft, source)
    terms = {
        "source": source,
        "canonical": canonical_bytes(runner.content).decode(),
        "published": runner.published,
        "provider": runner.provider.name,
    }
    with transaction.atomic():
        # Locks the draft, so that two starts at once see each other.
        Draft.objects.select_for_update(no_key=True).filter(pk=draft.pk).values("pk").first()
        recent = draft.trials.filter(**terms, busy_until__gt=timezone.now() - ABANDONED_AFTER)
        last = recent.order_by("pk").last()
        if last and _under_way(last, cases):
            return last, False
        trial = draft.trials.create(revision=draft.revision, **terms)
        for case in cases:
            case.trial = trial
        TrialCase.objects.bulk_create(cases, batch_size=500)
    return trial, True


def _under_way(trial: Trial, cases: list[TrialCase]) -> bool:
    if not trial.cases.filter(done=False).exists():
        return False
    # The log grows all the time, so only a change of examples makes another trial.
    lined_up = trial.cases.order_by("pk").values_list("source_id", "expected")
    return trial.source == Source.LOG or list(lined_up) == [(case.source_id, case.expected) for case in cases]


def replayable(access: Access, draft: Draft) -> list[tuple[int, str, str]]:
    """The latest decisions whose inputs are kept: each one's id, outcome and version's position."""
    access.require(RegistryPermission.EDIT)
    since = log.kept_since(access.registry)
    if since is None:
        return []
    # Only the registry's own organization ever has inputs stored.
    records = Record.objects.filter(entry=draft.entry, inputs__gt="", time__gte=since).exclude(outcome=FAILED)
    return list(records.order_by("-time", "-pk").values_list("pk", "outcome", "version__position")[:REPLAYED])


def _cases(examples: Examples, draft: Draft, source: str) -> list[TrialCase]:
    if source == Source.EXAMPLES:
        if kept := examples.rows.defer("inputs_text"):
            return [TrialCase(source_id=each.pk, expected=examples.expected(each)) for each in kept]
        raise Conflict(ErrorCode.NO_EXAMPLES, "This entry has no examples yet. Add some first.")
    require_schema(draft.entry)
    if logged := replayable(examples.access, draft):
        return [TrialCase(source_id=pk, before=examples.naming.follow(*decided)) for pk, *decided in logged]
    message = "No logged decision has its inputs stored. The registry's admin turns that on in its settings."
    raise Conflict(ErrorCode.INPUTS_NOT_KEPT, message)


def find_trial(access: Access, draft: Draft, trial_id: int) -> Trial:
    access.require(RegistryPermission.EDIT)
    if trial := draft.trials.select_related("published").filter(pk=trial_id).first():
        return trial
    raise NotFound(ErrorCode.TRIAL_NOT_FOUND, "There is no such trial. Trials are kept for a day.")


def prune() -> None:
    Trial.objects.filter(created_at__lt=timezone.now() - KEPT_FOR).delete()


def next_step(access: Access, trial: Trial) -> Step:
    provider = choose_provider(access.registry, access.registry.organization_id, trial.provider)
    now = timezone.now()
    until = now + timedelta(seconds=provider.timeout) + STEP_MARGIN
    claimed = Trial.objects.filter(pk=trial.pk, busy_until__lte=now).update(busy_until=until)
    cases = list(trial.cases.filter(done=False).order_by("pk")[:STEP_CASES]) if claimed else []
    inputs = inputs_of(access, trial, cases)
    runner = side_by_side.SideBySide(trial.content, trial.published, provider)
    with_inputs = [(case, inputs.get(case.source_id)) for case in cases]
    return Step(trial, runner, with_inputs, until if claimed else None)


def inputs_of(access: Access, trial: Trial, cases: Iterable[TrialCase]) -> dict[int, dict[str, Any] | None]:
    ids = [case.source_id for case in cases]
    if trial.source == Source.EXAMPLES:
        return {each.pk: each.inputs for each in trial.draft.entry.examples.filter(pk__in=ids)}
    return {each.pk: log.kept_inputs(each, access.registry) for each in Record.objects.filter(pk__in=ids)}


async def advance(step: Step) -> None:
    """Runs cases for about half a second and saves their results, or waits while another step does."""
    # Shielded, so that what a model was paid for is saved for the other watchers when this one leaves.
    await (asyncio.shield(_run_claimed(step, step.claim)) if step.claim else asyncio.sleep(STEP_SECONDS))


async def _run_claimed(step: Step, claim: datetime) -> None:
    try:
        await in_thread(_save, await _run_cases(step))
    finally:
        claimed = Trial.objects.filter(pk=step.trial.pk, busy_until=claim)
        await in_thread(lambda: claimed.update(busy_until=timezone.now()))


async def _run_cases(step: Step) -> list[TrialCase]:
    runner, waiting = step.runner, iter(step.cases)
    # A logged decision says already what a published version answered.
    published = runner.published.content if runner.published and step.trial.source != Source.LOG else None
    renames = renames_between(published, runner.content) if published else {}
    unchanged = runner.published is not None and runner.published.canonical == step.trial.canonical
    sides = [runner.content, *([published] if published and not unchanged else [])]
    deadline = time.monotonic() + STEP_SECONDS
    finished: list[TrialCase] = []
    outages: list[dict[str, Any]] = []

    async def run_case(case: TrialCase, inputs: dict[str, Any]) -> None:
        results = await asyncio.gather(*(side_by_side.run(runner.provider, each, inputs) for each in sides))
        errors = [result.get("error", {}) for result in results]
        outages.extend(error for error in errors if _is_outage(error))
        case.after, case.after_error = side_by_side.result_text(results[0]), errors[0].get("message", "")
        if published:
            before = side_by_side.result_text(results[-1])
            case.before, case.before_error = renames.get(before, before), errors[-1].get("message", "")

    async def work() -> None:
        for case, inputs in waiting:
            if inputs is None:
                case.after_error = "Its inputs were removed, or have expired."
            else:
                await run_case(case, inputs)
            finished.append(case)
            if time.monotonic() > deadline:
                break

    await asyncio.gather(*(work() for _ in range(AT_ONCE)))
    # A lone case that always times out must not hold the trial up for good.
    if len(outages) >= len(finished) >= AT_ONCE and all(case.after_error for case in finished):
        raise ProviderFailure(**outages[0])
    return finished


def _is_outage(error: dict[str, Any]) -> bool:
    return error.get("code") in _OUTAGES or error.get("detail", {}).get("status") in (502, 503, 504, 529)


@transaction.atomic
def _save(cases: list[TrialCase]) -> None:
    for case in cases:
        # PostgreSQL stores no NUL, which a reply or a template's error may hold.
        results = {name: getattr(case, name).replace("\0", "\ufffd") for name in _RESULTS}
        TrialCase.objects.filter(pk=case.pk, done=False).update(done=True, **results)
