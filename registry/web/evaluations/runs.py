"""An entry's Evaluations tab, and the page of one evaluation."""

from typing import Any

from django.contrib import messages
from django.http import HttpRequest, HttpResponse, HttpResponseBase
from django.shortcuts import redirect
from django.views.decorators.cache import never_cache
from django.views.decorators.http import require_POST

from imprint_client.errors import Conflict, Invalid, NotFound
from registry.catalog.access import Access, RegistryPermission
from registry.catalog.diffs import selector_of
from registry.catalog.models import Draft, Entry
from registry.evaluations import results, starting
from registry.evaluations.candidates import default_baseline
from registry.evaluations.examples import examples_of
from registry.evaluations.models import Evaluation, Status
from registry.evaluations.quick_start import can_start_again, selector_today, start_again
from registry.evaluations.readiness import provider_choice, readiness
from registry.evaluations.reports import Report, get_evaluation, list_evaluations
from registry.evaluations.staleness import Today, out_of_date
from registry.responses import download
from registry.web.entries import drafts_of, version_numbers
from registry.web.evaluations import grid
from registry.web.evaluations.figures import matrices
from registry.web.evaluations.forms import EvaluationForm, shown_at
from registry.web.shortcuts import in_registry, paginate, read_number, render_page, submitted

_with_evaluation = in_registry(RegistryPermission.EDIT, find=get_evaluation)


# These two say what is out of date, so Back must not show them as they were.
@never_cache
@in_registry(RegistryPermission.EDIT)
def overview(request: HttpRequest, access: Access, name: str) -> HttpResponse:
    examples = examples_of(access, name)
    entry, providers = examples.entry, provider_choice(access)
    drafts = drafts_of(access, entry)
    initial = _first_choices(entry, drafts, request.GET.get("candidate"))
    form = EvaluationForm(submitted(request), _selectors(entry, drafts), providers, initial=initial)
    if form.is_valid():
        with form.catch_errors():
            return redirect(
                starting.start(access, name, form.choices, form.options, shown_at(request.POST))[0]
            )
    page = paginate(request, list_evaluations(access, name), 20)
    today = Today(access, entry)
    return render_page(
        request,
        "evaluations/overview.html",
        entry=entry,
        form=form,
        providers=providers,
        ready=readiness(access, entry, examples.content),
        page=page,
        reports=[(Report(each), _first_change(today, each)) for each in page],
    )


def _first_change(today: Today, evaluation: Evaluation) -> str:
    return "" if evaluation.status == Status.RUNNING else next(today.changes_since(evaluation), "")


def _selectors(entry: Entry, drafts: list[Draft]) -> list[tuple[str, list[tuple[str, str]]]]:
    labels = entry.labels.order_by("name").values_list("name", "version__number")
    groups = {
        "Drafts": [(selector_of(draft), f"Draft {draft.number}") for draft in drafts],
        "Labels": [(name, f"{name} ({number})") for name, number in labels],
        "Versions": [(number, number) for number in version_numbers(entry)],
    }
    return [(title, choices) for title, choices in groups.items() if choices]


def _first_choices(entry: Entry, drafts: list[Draft], wanted: str | None) -> dict[str, Any]:
    """The newest draft or version, beside what callers get or else the version before it."""
    subject = next((draft for draft in drafts if selector_of(draft) == wanted), None)
    if not (first := subject or next(iter(drafts), entry.latest)):
        return {}
    earlier = (number for number in version_numbers(entry, standing=True) if number != first.number)
    return {"candidate": selector_of(first), "baseline": default_baseline(first) or next(earlier, "")}


@never_cache
@_with_evaluation
def detail(request: HttpRequest, access: Access, evaluation: Evaluation) -> HttpResponseBase:
    report, counts = Report(evaluation), results.count_results(access, evaluation)
    filters = grid.filters(report, counts, request.GET.get("show", ""))
    show = next(each.name for each in filters if each.current)
    found = results.list_results(access, evaluation, show)
    if (form := request.GET.get("format")) in ("csv", "jsonl"):
        return download(results.export(evaluation, found, form), f"{evaluation.entry.name}-{show}", form)
    if case := read_number(request.GET, "case", digits=17):
        found = results.list_results(access, evaluation).filter(pk=case)
    page, running = paginate(request, found, grid.PAGE_SIZE), evaluation.status == Status.RUNNING
    draft = _open_draft(report)
    return render_page(
        request,
        "evaluations/evaluation.html",
        entry=evaluation.entry,
        tab="entry_evaluations",
        evaluation=evaluation,
        report=report,
        running=running,
        outdated=[] if running else out_of_date(access, evaluation),
        repeatable=not running and can_start_again(evaluation),
        compared=[] if running else _compared(report),
        causes=None if running else grid.causes(access, report, counts),
        matrices=[] if running else matrices(report, draft or evaluation.entry.latest),
        draft=draft,
        filters=filters,
        has_cases=counts["all"] > 0,
        show=show,
        page=page,
        rows=grid.rows(report, list(page), whole=bool(case)),
    )


def _open_draft(report: Report) -> Draft | None:
    """The first side that is a draft, and is still open."""
    ids = [each.side.draft_id for each in report.sides if each.side.draft_id]
    found = report.evaluation.entry.drafts.defer("text").in_bulk(ids)
    return next((found[each] for each in ids if each in found), None)


def _compared(report: Report) -> list[str]:
    """The selectors under which Compare shows the very texts of two sides, if it still can."""
    entry, sides = report.evaluation.entry, [each.side for each in report.sides]
    if len(sides) != 2 or len({side.content_hash for side in sides} - {""}) != 2:
        return []
    return [selector_today(entry, side) if side.draft_id else side.number for side in sides]


@_with_evaluation
@require_POST
def stop(request: HttpRequest, access: Access, evaluation: Evaluation) -> HttpResponse:
    return redirect(starting.stop(access, evaluation))


@_with_evaluation
@require_POST
def again(request: HttpRequest, access: Access, evaluation: Evaluation) -> HttpResponse:
    try:
        return redirect(start_again(access, evaluation, shown_at(request.POST)))
    except (Conflict, Invalid, NotFound) as error:
        messages.error(request, f"It cannot be run again. {error.message}")
        return redirect(evaluation)
