"""An entry's examples: listed, typed in, uploaded and downloaded."""

from django.contrib import messages
from django.db.models import Count, Max
from django.http import HttpRequest, HttpResponseBase
from django.shortcuts import redirect
from django.template.defaultfilters import pluralize

from imprint_client.errors import ErrorCode, Invalid, TooLarge
from imprint_core.files import ENCODINGS, UTF8
from registry.catalog.access import Access, RegistryPermission
from registry.database.transactions import writing
from registry.evaluations.example_downloads import examples_csv
from registry.evaluations.example_files import read_examples
from registry.evaluations.examples import Added, Examples, NewExample, examples_of
from registry.responses import download
from registry.web.entries import drafts_of
from registry.web.evaluations.inputs import input_fields, posted_inputs
from registry.web.forms import EditForm, ProseField
from registry.web.shortcuts import in_registry, paginate, read_number, render_page

NAMED_CHANGES = 5


class ExpectedForm(EditForm):
    expected = ProseField(required=False)


@in_registry(RegistryPermission.EDIT)
def overview(request: HttpRequest, access: Access, name: str) -> HttpResponseBase:
    examples = examples_of(access, name, request.GET.get("draft"))
    if request.GET.get("format") == "csv":
        return download(examples_csv(examples), f"{examples.entry.name}-examples", "csv")
    action, refused, seen = request.POST.get("do", ""), {}, request.POST.get("initial-expected", "")
    if request.method == "POST":
        if action not in _ACTIONS:
            raise Invalid(ErrorCode.INVALID_REQUEST, "This page has no such form.")
        try:
            messages.success(request, _ACTIONS[action](request, examples))
            return redirect(request.get_full_path())
        except (Invalid, TooLarge) as error:
            refused[action], seen = error.message, error.detail.get("seen", seen)
    page = paginate(request, examples.rows)
    context = {
        "entry": examples.entry,
        "examples": examples,
        "kind": examples.content.get("kind", ""),
        **examples.rows.aggregate(total=Count("pk"), newest=Max("pk")),
        "page": page,
        "rows": [(each, examples.expected(each)) for each in page],
        "inputs": input_fields(examples.content, request.POST),
        "drafts": drafts_of(access, examples.entry),
        "refused": refused,
        "seen": seen,
        "encodings": ENCODINGS,
    }
    return render_page(request, "evaluations/examples.html", **context)


def add_file(request: HttpRequest, examples: Examples) -> str:
    file = request.FILES.get("file")
    if file is None:
        raise Invalid(ErrorCode.INVALID_FILE, "Choose a file.")
    encoding = request.POST.get("encoding", UTF8)
    if encoding not in ENCODINGS:
        raise Invalid(ErrorCode.INVALID_FILE, "Choose one of the encodings in the list.")
    upload = read_examples(examples, file.read(), file.name or "The file", encoding)
    return " ".join([added_text(examples.add(upload.cases)), *upload.remarks])


def _add(request: HttpRequest, examples: Examples) -> str:
    case = NewExample(posted_inputs(examples.content, request.POST), _expected(request))
    return added_text(examples.add([case]))


def _expect(request: HttpRequest, examples: Examples) -> str:
    with writing():
        now = examples.expected(examples.find(_id(request)))
        form = ExpectedForm(request.POST, initial={"expected": now})
        if not form.is_valid():
            raise Invalid(ErrorCode.STALE_FORM, str(form.errors["expected"][0]), {"seen": now})
        if form.edited:
            examples.change(_id(request), _expected(request))
    return "The example is changed."


def _remove(request: HttpRequest, examples: Examples) -> str:
    examples.remove(_id(request))
    return "The example is removed."


def _clear(request: HttpRequest, examples: Examples) -> str:
    if kept := examples.clear(_id(request)):
        return f"The examples that you saw are removed. {kept:,} added since {pluralize(kept, 'stays,stay')}."
    return "All examples are removed."


def added_text(result: Added) -> str:
    """Names the first few examples that were changed."""
    added, known, changed = result.added, result.known, len(result.changes)
    said = [f"Added {added:,} example{pluralize(added)}."]
    if known:
        said.append(f"{known:,} {pluralize(known, 'was,were')} there already.")
    if changed:
        said.append(f"{changed:,} of them now expect{pluralize(changed, 's,')} something else.")
        said += map(str, result.changes[:NAMED_CHANGES])
    if changed > NAMED_CHANGES:
        said.append(f"And {changed - NAMED_CHANGES:,} more.")
    return " ".join(said)


def _expected(request: HttpRequest) -> str:
    return request.POST.get("expected", "").replace("\r\n", "\n")


def _id(request: HttpRequest) -> int:
    return read_number(request.POST, "id", digits=17)


_ACTIONS = {"add": _add, "upload": add_file, "expect": _expect, "remove": _remove, "clear": _clear}
