"""An entry's examples: listed, typed in, uploaded, mended and downloaded, with their checks."""

import json
from collections.abc import Callable
from functools import partial
from typing import Any

from django.contrib import messages
from django.db.models import Count, Max
from django.http import HttpRequest, HttpResponseBase
from django.shortcuts import redirect
from django.template.defaultfilters import pluralize

from imprint_client import templates
from imprint_client.errors import ErrorCode, Invalid, TooLarge
from imprint_core.files import ENCODINGS, UTF8
from registry.catalog.access import Access, RegistryPermission
from registry.database.transactions import writing
from registry.evaluations import repairs
from registry.evaluations.checks import change_checks, entry_checks
from registry.evaluations.example_downloads import examples_csv
from registry.evaluations.example_files import read_examples
from registry.evaluations.examples import Added, Examples, NewExample, examples_for, examples_of
from registry.evaluations.expectations import each_check
from registry.evaluations.joined_inputs import only_input, required_inputs
from registry.evaluations.models import Example
from registry.responses import download
from registry.web.entries import drafts_of
from registry.web.evaluations.checks import ChecksSection
from registry.web.evaluations.inputs import FIELD_PREFIX, input_fields, posted_inputs
from registry.web.forms import EditForm, ProseField
from registry.web.shortcuts import in_registry, paginate, read_number, render_page

NAMED_CHANGES = 5
Actions = dict[str, Callable[[HttpRequest, Examples], str]]


class ExpectedForm(EditForm):
    expected = ProseField(required=False)


@in_registry(RegistryPermission.EDIT)
def overview(request: HttpRequest, access: Access, name: str) -> HttpResponseBase:
    examples = examples_of(access, name, request.GET.get("draft"))
    if request.GET.get("format") == "csv":
        return download(examples_csv(examples), f"{examples.entry.name}-examples", "csv")
    section = ChecksSection(
        request, examples, entry_checks(examples.entry), partial(change_checks, access, name)
    )
    done, refused = _submit(request, examples, section, _ACTIONS)
    if done:
        return redirect(request.get_full_path())
    gaps, strays = repairs.gaps(examples), repairs.strays(examples)
    rows, query = examples.rows, request.GET.get("q", "").strip()
    # A filter ends once its examples are mended.
    lacking = next((gap for gap in gaps if gap.name == request.GET.get("lacking")), None)
    stray = request.GET.get("stray", "")
    if flagged := lacking.ids if lacking else strays.get(stray):
        rows = rows.filter(pk__in=flagged)
    if query:
        # Inputs are stored as JSON, where a quotation mark has a backslash.
        rows = rows.filter(inputs_text__icontains=json.dumps(query, ensure_ascii=False)[1:-1])
    page, drafts = paginate(request, rows), drafts_of(access, examples.entry)
    declared = templates.declared_inputs(examples.content)
    context = {
        **_shared(request, examples, section, refused),
        **examples.rows.aggregate(total=Count("pk"), newest=Max("pk")),
        "page": page,
        "rows": [_row(examples, each, declared) for each in page],
        "query": query,
        "found": rows.count() if query or flagged else None,
        "lacking": lacking,
        "stray": stray if flagged and not lacking else "",
        "gaps": gaps,
        "strays": strays,
        "drafted_options": {
            name for each in drafts if strays for name in examples_for(access, each).allowed or ()
        },
        "inputs": input_fields(examples.inputs_content, request.POST),
        "drafts": drafts,
        "encodings": ENCODINGS,
    }
    return render_page(request, "evaluations/examples.html", **context)


@in_registry(RegistryPermission.EDIT)
def detail(request: HttpRequest, access: Access, name: str, id: int) -> HttpResponseBase:
    examples = examples_of(access, name, request.GET.get("draft"))
    example = examples.find(id)
    section = ChecksSection(request, examples, example.checks, partial(examples.change_checks, id))
    done, refused = _submit(request, examples, section, {"expect": _expect})
    if done:
        return redirect(request.get_full_path())
    row = _row(examples, example, templates.declared_inputs(examples.content))
    context = {
        **_shared(request, examples, section, refused),
        "row": row,
        "strays": [row["expected"]] if row["stray"] else [],
        "general": list(each_check(entry_checks(examples.entry))),
        "tab": "entry_examples",
    }
    return render_page(request, "evaluations/example.html", **context)


def _submit(
    request: HttpRequest, examples: Examples, section: ChecksSection, actions: Actions
) -> tuple[bool, dict[str, Any]]:
    """Whether a form was sent and carried out, and else its refusal under the form's name."""
    if request.method != "POST":
        return False, {}
    action = request.POST.get("do", "")
    if action not in (*actions, *section.ACTIONS):
        raise Invalid(ErrorCode.INVALID_REQUEST, "This page has no such form.")
    try:
        done = section.submit() if action in section.ACTIONS else actions[action](request, examples)
    except (Invalid, TooLarge) as error:
        return False, {action: error}
    if done:
        messages.success(request, done)
    return bool(done), {}


def _shared(
    request: HttpRequest, examples: Examples, section: ChecksSection, refused: dict[str, Any]
) -> dict[str, Any]:
    detail = refused["expect"].detail if "expect" in refused else {}
    return {
        "entry": examples.entry,
        "examples": examples,
        "kind": examples.content.get("kind", ""),
        "answer": "reply" if examples.allowed is None else "decision",
        "section": section,
        "refused": refused,
        "seen": detail.get("seen", request.POST.get("initial-expected", "")),
    }


def _row(examples: Examples, example: Example, declared: dict[str, Any]) -> dict[str, Any]:
    expected, inputs = examples.expected(example), example.inputs
    return {
        "id": example.pk,
        "inputs": [(name, value, name in declared) for name, value in inputs.items()],
        "named": len(inputs) > 1 or inputs.keys() != declared.keys(),
        "lacks": [name for name in required_inputs(examples.content) if name not in inputs],
        "expected": expected,
        "stray": bool(expected) and examples.allowed is not None and expected not in examples.allowed,
        "checks": list(each_check(example.checks)),
    }


def add_file(request: HttpRequest, examples: Examples) -> str:
    file = request.FILES.get("file")
    if file is None:
        raise Invalid(ErrorCode.INVALID_FILE, "Choose a file.")
    encoding = request.POST.get("encoding", UTF8)
    if encoding not in ENCODINGS:
        raise Invalid(ErrorCode.INVALID_FILE, "Choose one of the encodings in the list.")
    upload = read_examples(examples, file.read(), file.name or "The file", encoding)
    added = examples.add(upload.cases, overwrite="keep" not in request.POST)
    return "\n".join([added_text(added), *upload.remarks])


def _add(request: HttpRequest, examples: Examples) -> str:
    new = NewExample(posted_inputs(examples.inputs_content, request.POST), _expected(request))
    kept = examples.keep(new, request.POST.get("replacing", ""))
    for change in kept.held_back:
        raise Invalid(ErrorCode.INVALID_EXPECTED, change.question, {"replacing": change.revision})
    return added_text(kept)


def _expect(request: HttpRequest, examples: Examples) -> str:
    with writing():
        now = examples.expected(examples.find(_id(request)))
        form = ExpectedForm(request.POST, initial={"expected": now})
        if not form.is_valid():
            raise Invalid(ErrorCode.STALE_FORM, str(form.errors["expected"][0]), {"seen": now})
        if not form.edited:
            return "The example stays as it is."
        examples.change(_id(request), _expected(request))
    return "The example is changed."


def _relabel(request: HttpRequest, examples: Examples) -> str:
    if not _expected(request):
        raise Invalid(ErrorCode.INVALID_EXPECTED, "Choose what they should expect.")
    count = repairs.relabel(examples, request.POST.get("stray", ""), _expected(request))
    return f"Changed {count:,} example{pluralize(count)}."


def _fill(request: HttpRequest, examples: Examples) -> str:
    name, source = request.POST.get("name", ""), request.POST.get("source", "")
    if not source:
        raise Invalid(ErrorCode.INVALID_INPUTS, "Choose what to fill it from.")
    if source.startswith(FIELD_PREFIX):
        result = repairs.fill_input(examples, name, source.removeprefix(FIELD_PREFIX))
    else:
        typed = {FIELD_PREFIX + name: request.POST.get("value", "")}
        value = posted_inputs(only_input(examples.inputs_content, name), typed).get(name)
        result = repairs.fill_input(examples, name, None, value)
    said = [f"Filled {name} in {result.filled:,} example{pluralize(result.filled)}."]
    if count := result.colliding:
        said.append(f"{count:,} would be the same as another example, and {pluralize(count, 'is,are')} left.")
    if count := result.unfit:
        said.append(f"{count:,} {pluralize(count, 'has,have')} no value that fits it.")
    return " ".join(said)


def _remove(request: HttpRequest, examples: Examples) -> str:
    examples.remove(_id(request))
    return "The example is removed."


def _clear(request: HttpRequest, examples: Examples) -> str:
    if kept := examples.clear(_id(request)):
        return f"The examples that you saw are removed. {kept:,} added since {pluralize(kept, 'stays,stay')}."
    return "All examples are removed."


def added_text(result: Added) -> str:
    """Names the first few examples that were changed, each on a line of its own."""
    added, known, changed, held = result.added, result.known, len(result.changes), len(result.held_back)
    said = [f"Added {added:,} example{pluralize(added)}."]
    if same := known - changed - held:
        said.append(f"{same:,} {pluralize(same, 'was,were')} there already.")
    if held:
        said.append(f"{held:,} expect{pluralize(held, 's,')} something else here, which stays.")
    if changed:
        said.append(f"Changed what {changed:,} example{pluralize(changed, ' expects,s expect')}:")
    # What was overwritten matters more than what was only filled in.
    named = sorted(result.changes, key=lambda change: not change.overwrites)[:NAMED_CHANGES]
    more = [f"And {changed - len(named):,} more."] if changed > len(named) else []
    return "\n".join([" ".join(said), *map(str, named), *more])


def _expected(request: HttpRequest) -> str:
    return request.POST.get("expected", "").replace("\r\n", "\n")


def _id(request: HttpRequest) -> int:
    return read_number(request.POST, "id", digits=17)


_ACTIONS: Actions = {
    "add": _add,
    "upload": add_file,
    "expect": _expect,
    "relabel": _relabel,
    "fill": _fill,
    "remove": _remove,
    "clear": _clear,
}
