"""The import page: choose a source, see what it would do, and confirm."""

from uuid import UUID

from django import forms
from django.conf import settings
from django.contrib import messages
from django.db.models import Count
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect
from django.views.decorators.http import require_POST, require_safe

from imprint_client.errors import Conflict, ErrorCode, Invalid
from imprint_core.files import ENCODINGS, UTF8
from registry.catalog.access import Access, RegistryPermission
from registry.responses import json_response
from registry.transfer import uploads
from registry.transfer.exporting import require_export
from registry.transfer.items import SYNTAXES
from registry.transfer.models import Upload
from registry.web.forms import PageForm, name_field
from registry.web.shortcuts import in_registry, paginate, render_page, require_form_methods

_OPTIONS = ("overwrite", "accept_breaking")


class FilesForm(PageForm):
    encoding = forms.ChoiceField(choices=list(ENCODINGS.items()), required=False)

    def begin(self, access: Access) -> Upload:
        chosen = self.files.getlist("files")
        if not chosen:
            raise Invalid(ErrorCode.INVALID_IMPORT, "Choose at least one file.")
        # Django keeps only the last part of an upload's name, so the page sends a folder's paths apart.
        paths = self.data.getlist("paths")  # type: ignore[attr-defined]
        paths = paths if len(paths) == len(chosen) else [each.name for each in chosen]
        if len(set(paths)) < len(paths):
            message = "Two files have the same name. Choose their folder instead."
            raise Invalid(ErrorCode.INVALID_IMPORT, message)
        title = self.data.get("folder") or (paths[0] if len(paths) == 1 else f"{len(paths):,} files")
        given = {name: file.read() for name, file in zip(paths, chosen, strict=True)}
        return uploads.begin_with_files(access, title[:200], given, self.cleaned_data["encoding"] or UTF8)


class LangfuseForm(PageForm):
    """It has no field for an address: the server fetches only from the one that its operator set."""

    public_key = forms.CharField(max_length=200, widget=forms.TextInput({"autocomplete": "off"}))
    secret_key = forms.CharField(max_length=200, widget=forms.PasswordInput({"autocomplete": "off"}))
    error_fields = {ErrorCode.LANGFUSE_UNAVAILABLE: ""}

    def begin(self, access: Access) -> Upload:
        from registry.transfer.readers import langfuse

        keys = self.cleaned_data
        found = langfuse.read(settings.LANGFUSE_URL, keys["public_key"], keys["secret_key"])
        return uploads.begin(access, "Langfuse", found)


class ChoicesForm(PageForm):
    syntax = forms.ChoiceField(
        label="Syntax of text files and cells",
        choices=[("", "Not chosen"), *SYNTAXES.items()],
        required=False,
        help_text="Plain fills in {{name}} and keeps all else as text. An f-string has {name}.",
    )
    label = name_field("staging", "Optional. It is put on each prompt’s imported version.", "Label")
    label.required = False
    error_fields = {ErrorCode.INVALID_LABEL: "label"}


@require_form_methods
@in_registry(RegistryPermission.PUBLISH)
def choose(request: HttpRequest, access: Access) -> HttpResponse:
    files_form, langfuse_form = FilesForm(), LangfuseForm()
    if request.method == "POST":
        form: FilesForm | LangfuseForm
        if settings.LANGFUSE_URL and "secret_key" in request.POST:
            form = langfuse_form = LangfuseForm(request.POST)
        else:
            form = files_form = FilesForm(request.POST, request.FILES)
        if form.is_valid():
            with form.catch_errors():
                return redirect("import_review", access.registry.slug, form.begin(access).pk)
    context = {
        "files_form": files_form,
        "langfuse_form": langfuse_form,
        "encodings": ENCODINGS,
        "langfuse_url": settings.LANGFUSE_URL,
        "recent": uploads.own_uploads(access).annotate(unfinished=Count("batches")),
        "most_bytes": settings.DATA_UPLOAD_MAX_MEMORY_SIZE,
        "most_files": settings.DATA_UPLOAD_MAX_NUMBER_FILES,
    }
    return render_page(request, "transfer/choose.html", **context)


@require_form_methods
@in_registry(RegistryPermission.PUBLISH)
def review(request: HttpRequest, access: Access, upload_id: UUID) -> HttpResponse:
    upload = uploads.access_upload(access, upload_id)
    form = ChoicesForm(initial={"syntax": upload.syntax, "label": upload.label})
    if request.method == "POST":
        if "discard" in request.POST:
            upload.delete()
            return redirect("import", access.registry.slug)
        if "label" not in request.POST:
            _confirm_or_set_options(request, access, upload)
        elif not upload.confirmed and (form := ChoicesForm(request.POST)).is_valid():
            with form.catch_errors():
                uploads.choose(upload, **form.cleaned_data)
        if not form.errors:
            return redirect("import_review", access.registry.slug, upload.pk)
    shown = request.GET.get("status", "")
    shown = shown if shown in uploads.KINDS else ""
    outcomes = uploads.outcomes_of(upload)
    page = paginate(request, outcomes.filter(kind=shown) if shown else outcomes)
    context = {"upload": upload, "summary": uploads.summary(upload), "shown": shown, "page": page}
    return render_page(request, "transfer/review.html", tab="import", form=form, **context)


def _confirm_or_set_options(request: HttpRequest, access: Access, upload: Upload) -> None:
    options = {name: request.POST[name] == "on" for name in _OPTIONS if name in request.POST}
    if options and not upload.confirmed:
        upload.overwrite = options.get("overwrite", upload.overwrite)
        upload.accept_breaking = options.get("accept_breaking", upload.accept_breaking)
        uploads.preview_again(upload)
    elif not options:
        try:
            uploads.confirm(access, upload, request.POST.get("preview", ""))
        except Conflict as error:
            messages.warning(request, error.message)


@require_POST
@in_registry(RegistryPermission.PUBLISH)
def step(request: HttpRequest, access: Access, upload_id: UUID) -> HttpResponse:
    upload = uploads.access_upload(access, upload_id)
    stage = upload.preview, upload.confirmed
    advanced = uploads.advance(access, upload)
    upload = uploads.access_upload(access, upload_id)
    summary = uploads.summary(upload)
    # Another tab may have confirmed it or begun it again, and then the page must be drawn anew.
    working = summary.working and (upload.preview, upload.confirmed) == stage
    return json_response({"working": working, "waiting": not advanced, "done": summary.done})


@require_safe
@in_registry()
def export(request: HttpRequest, access: Access) -> HttpResponse:
    require_export(access)
    return render_page(request, "transfer/export.html")
