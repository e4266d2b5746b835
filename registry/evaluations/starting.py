"""Starting an evaluation, which lines up its cases for a background job, and stopping one."""

from datetime import datetime
from typing import Any, NamedTuple

from django.db import IntegrityError, transaction
from django.db.models import Q
from django.utils import timezone

from imprint_client.errors import Conflict, ErrorCode, Invalid
from imprint_core import providers
from imprint_core.evaluation.cases import Checks
from imprint_core.evaluation.tally import SideTotals, Tally
from imprint_core.providers import Provider
from registry.catalog.access import Access, RegistryPermission
from registry.catalog.models import Draft, Entry
from registry.decisions import log
from registry.decisions.deciding import require_schema
from registry.decisions.models import FAILED, Record
from registry.decisions.providers import choose_provider
from registry.evaluations.candidates import Candidate, find_candidate, provider_for
from registry.evaluations.checks import entry_checks
from registry.evaluations.examples import Examples
from registry.evaluations.models import (
    Evaluation,
    EvaluationSide,
    Example,
    Result,
    Source,
    Status,
    as_text,
    digest_of,
)
from registry.events import jobs

JOB = "evaluation"
MOST_SIDES = 4
REPLAYED = 500
DEFAULT_TOKENS = 2_000_000
MOST_TOKENS = 10**12


class Choice(NamedTuple):
    """A selector or `draft:ID`, on a provider or else on the registry's."""

    selector: str
    provider: str | None = None


class Options(NamedTuple):
    source: str = Source.EXAMPLES
    # For the rubrics that name none. By default, the provider of the first side.
    judge: str | None = None
    tokens: int = DEFAULT_TOKENS
    cost: float | None = None
    fresh: bool = False


def start(
    access: Access, name: str, choices: list[Choice], options: Options, since: datetime | None = None
) -> tuple[Evaluation, bool]:
    """The first of two or more choices is the baseline.

    Gives the evaluation, and whether it is new: the same one that is under way is joined. So is one that
    has finished `since` the asker last looked, which makes a second click or an old tab harmless.
    """
    access.require(RegistryPermission.EDIT)
    replay = options.source == Source.LOG
    if not 1 <= len(choices) <= (most := MOST_SIDES - replay):
        raise Invalid(ErrorCode.INVALID_REQUEST, f"An evaluation runs from 1 to {most} versions or drafts.")
    found = [find_candidate(access, name, choice.selector) for choice in choices]
    candidate = found[0 if replay or len(found) == 1 else 1]
    examples, entry = candidate.examples(access), candidate.source.entry
    used: dict[str, Provider] = {}
    sides = [EvaluationSide()] if replay else []
    for choice, each in zip(choices, found, strict=True):
        provider = provider_for(access, each.content, choice.provider)
        used[provider.name] = provider
        sides.append(_side(choice, each, provider, examples))
    cases = [] if replay else example_cases(examples)
    results = _logged_cases(examples) if replay else [_result(*case) for case in cases]
    if not results:
        raise Conflict(ErrorCode.NO_EXAMPLES, "This entry has no examples yet. Add some first.")
    evaluation = Evaluation(
        entry=entry,
        source=options.source,
        kind=candidate.content.get("kind", ""),
        examples_digest="" if replay else examples_digest(cases),
        started_by=access.actor.name,
        fresh=options.fresh,
        token_limit=options.tokens,
        cost_limit=options.cost,
        total=len(results),
        tally_text=as_text(Tally(sides=[SideTotals() for _ in sides])),
    )
    evaluation.checks = Checks() if replay else entry_checks(entry)
    used |= _judges(access, evaluation, results, options.judge or next(iter(used)))
    for provider in used.values() if options.cost is not None else ():
        provider.require_prices()
    evaluation.provider_models = {name: provider.model for name, provider in used.items()}
    asked = [(side.selector, side.content_hash, side.provider) for side in sides]
    terms = [evaluation.checks_text, evaluation.examples_digest, evaluation.provider_models, evaluation.judge]
    evaluation.request_digest = digest_of([asked, terms, replay, options.tokens, options.cost, options.fresh])
    return _join_or_save(evaluation, sides, results, since)


def stop(access: Access, evaluation: Evaluation) -> Evaluation:
    """What has run is kept. Stopping one that has ended changes nothing."""
    access.require(RegistryPermission.EDIT)
    with transaction.atomic():
        end(evaluation, Status.STOPPED, f"{access.actor.name} stopped it.")
    evaluation.refresh_from_db()
    vars(evaluation).pop("tally", None)
    return evaluation


def end(evaluation: Evaluation, status: Status, reason: str = "", **more: Any) -> None:
    """Call in a transaction."""
    jobs.cancel(JOB, str(evaluation.pk))
    running = Evaluation.objects.filter(pk=evaluation.pk, status=Status.RUNNING)
    if running.update(status=status, reason=reason, ended_at=timezone.now(), **more):
        evaluation.sides.update(canonical="")


def example_cases(examples: Examples) -> list[tuple[Example, str]]:
    """Each example, with what it expects in the view's names."""
    return [(example, examples.expected(example)) for example in examples.rows.defer("inputs_text")]


def examples_digest(cases: list[tuple[Example, str]]) -> str:
    return digest_of(sorted((each.inputs_digest, expected, each.checks_text) for each, expected in cases))


def replayable(access: Access, entry: Entry) -> list[tuple[int, str, int]]:
    """The latest decisions whose inputs are kept: each one's id, outcome and version's id."""
    access.require(RegistryPermission.EDIT)
    since = log.kept_since(access.registry)
    if since is None:
        return []
    # Only the registry's own organization ever has inputs stored.
    records = Record.objects.filter(entry=entry, inputs__gt="", time__gte=since).exclude(outcome=FAILED)
    return list(records.order_by("-time", "-pk").values_list("pk", "outcome", "version")[:REPLAYED])


def _result(example: Example, expected: str) -> Result:
    return Result(example=example, expected=expected, checks_text=example.checks_text)


def _logged_cases(examples: Examples) -> list[Result]:
    require_schema(examples.entry)
    if not (logged := replayable(examples.access, examples.entry)):
        message = (
            "No logged decision has its inputs stored. The registry's admin turns that on in its settings."
        )
        raise Conflict(ErrorCode.INPUTS_NOT_KEPT, message)
    versions = examples.entry.versions.in_bulk({version for *_, version in logged})
    names = {pk: examples.naming.names_of(version) for pk, version in versions.items()}
    return [Result(record_id=pk, expected=names[version].get(said, said)) for pk, said, version in logged]


def _side(choice: Choice, candidate: Candidate, provider: Provider, examples: Examples) -> EvaluationSide:
    return EvaluationSide(
        selector=choice.selector,
        draft_id=candidate.source.pk if isinstance(candidate.source, Draft) else None,
        number=candidate.source.number,
        content_hash=candidate.content_hash,
        provider=provider.name,
        canonical=candidate.canonical,
        names=examples.naming.names_of(candidate.source),
    )


def _judges(
    access: Access, evaluation: Evaluation, results: list[Result], default: str
) -> dict[str, Provider]:
    """One judge grades every side, or the sides could not be compared."""
    checked = [evaluation, *{each.checks_text: each for each in results}.values()]
    named = {rubric.judge for each in checked for rubric in each.checks.rubrics}
    evaluation.judge = default if "" in named else ""
    registry = access.registry
    judges = [choose_provider(registry, registry.organization_id, name or default) for name in sorted(named)]
    for judge in judges:
        try:
            providers.check_chats(judge)
        except Conflict as error:
            message = f"Provider '{judge.name}' only makes decisions, so it cannot judge a rubric."
            raise error.reworded(f"{message} Choose a judge that speaks openai-chat.") from None
    return {judge.name: judge for judge in judges}


def _join_or_save(
    evaluation: Evaluation, sides: list[EvaluationSide], results: list[Result], since: datetime | None
) -> tuple[Evaluation, bool]:
    same = evaluation.entry.evaluations.filter(request_digest=evaluation.request_digest)
    unseen = Q(status=Status.DONE, ended_at__gte=since) if since else Q()
    if joined := same.filter(Q(status=Status.RUNNING) | unseen).order_by("created_at").last():
        return joined, False
    for position, side in enumerate(sides):
        side.evaluation, side.is_baseline = evaluation, position == 0 and len(sides) > 1
    for result in results:
        result.evaluation = evaluation
    try:
        with transaction.atomic():
            evaluation.save(force_insert=True)
            EvaluationSide.objects.bulk_create(sides)
            Result.objects.bulk_create(results, batch_size=500)
            jobs.enqueue(JOB, str(evaluation.pk), evaluation.entry.registry.organization_id)
    except IntegrityError:
        # Someone else started it at the same moment, or discarded the entry.
        if other := same.order_by("created_at").last():
            return other, False
        raise Conflict(ErrorCode.ENTRY_NOT_FOUND, "The entry was discarded just now.") from None
    return evaluation, True
