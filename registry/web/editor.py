"""The editor's page, and the calls that its script makes."""

from collections.abc import Callable
from functools import wraps
from typing import Annotated, Any, Literal

import msgspec
from django.http import HttpRequest, HttpResponse
from django.shortcuts import render
from django.template.loader import render_to_string
from django.urls import reverse
from django.views.decorators.http import require_POST

from imprint_client import templates
from imprint_client.errors import Conflict, ErrorCode, ImprintError, Invalid, NotFound
from imprint_client.templates import ContentJson
from imprint_core import jsontext
from imprint_core.compare.contents import compare
from imprint_core.content.logic import Tag, unrendered_tags
from imprint_core.content.models import ROLES
from registry.catalog import drafts, recovery, revisions
from registry.catalog.access import Access, RegistryPermission
from registry.catalog.editing import autosave, content_digest
from registry.catalog.include_search import find_includable
from registry.catalog.includes import Pinned, pin_includes
from registry.catalog.models import ClosedDraft, Draft
from registry.catalog.option_rows import OptionRows
from registry.responses import error_response, json_response
from registry.web import form_state, highlighting, syntax
from registry.web.entries import drafts_of
from registry.web.places import fault
from registry.web.preview import preview
from registry.web.samples import input_shapes
from registry.web.shortcuts import View, in_registry, render_page

INCLUDABLE_SHOWN = 8
_REWRITTEN = ("syntax", "template", "messages", "literal", form_state.OTHER_FIELDS)


class Posted(msgspec.Struct):
    """The JSON that the script posts. Tabs that are open across an upgrade send the form state as `sheet`."""

    state: Any = msgspec.field(name="sheet")
    revision: int = 0
    digest: str = ""
    tab: Annotated[str, msgspec.Meta(max_length=40)] = ""
    samples: dict[str, str] | None = None
    # The names whose samples were typed as JSON, and not into fields.
    exact: list[str] = []
    # The syntax to switch to, and what becomes of tags whose meaning that would change.
    to: Literal["jinja", "plain"] = "jinja"
    tags: Literal["", "run", "text"] = ""


@in_registry(RegistryPermission.EDIT)
def editor(request: HttpRequest, access: Access, name: str, id: str) -> HttpResponse:
    calls = ("save", "status", "arrived", "inspect", "syntax", "fork")
    urls = {call: reverse(f"draft_{call}", args=[access.registry.slug, name, id]) for call in calls}
    here = {"id": id, "urls": urls, "person": access.actor.user and access.actor.user.pk}
    draft = _any_draft(access, name, id)
    if not isinstance(draft, Draft):
        context = {"access": access, "name": name, "closed": draft, "start": here}
        return render(request, "catalog/editor/gone.html", context, status=404)
    content, entry = draft.content, draft.entry
    start = {
        **here,
        "url": draft.get_absolute_url(),
        "entry": entry.ref,
        "number": draft.number,
        "formState": form_state.from_content(content, entry.type, OptionRows.load(draft.rows).keys),
        "revision": draft.revision,
        "digest": content_digest(content),
        "fresh": draft.revision == 1 and draft.base_id is None,
    }
    response = render_page(
        request,
        "catalog/editor/page.html",
        entry=entry,
        draft=draft,
        others=[each for each in drafts_of(access, entry) if each != draft],
        base=entry.versions.filter(pk=draft.base_id or 0).values_list("number", flat=True).first(),
        roles=ROLES,
        start=start,
    )
    # Going back to this page must not bring up an older text.
    response["Cache-Control"] = "no-store"
    return response


@in_registry(RegistryPermission.EDIT)
def status(request: HttpRequest, access: Access, name: str, id: str) -> HttpResponse:
    """What has become of the draft since `?revision=`. An open tab asks every few seconds."""
    draft = _any_draft(access, name, id)
    if not isinstance(draft, Draft):
        return json_response(_closed_status(draft))
    found = {"state": "open", "revision": draft.revision}
    if request.GET.get("revision") != str(draft.revision):
        message = f"{draft.saved_by} has saved a newer text."
        found |= {"digest": content_digest(draft.content), "version": draft.number, "message": message}
    return json_response(found)


@in_registry(RegistryPermission.EDIT)
def includable(request: HttpRequest, access: Access, name: str) -> HttpResponse:
    found = find_includable(access, name, request.GET.get("q", ""), INCLUDABLE_SHOWN + 1)
    context = {"prompts": found[:INCLUDABLE_SHOWN], "more": len(found) > INCLUDABLE_SHOWN}
    return render_page(request, "catalog/editor/includable.html", **context)


def _any_draft(access: Access, name: str, id: str) -> Draft | ClosedDraft | None:
    try:
        return drafts.get_any_draft(access, name, id)
    except NotFound:
        return None


def _closed_status(closed: ClosedDraft | None) -> dict[str, str]:
    if closed is None:
        message = "This draft was deleted for good, or has moved to another name."
        return {"state": "erased", "message": message}
    ending = f" as {closed.published_as.number}" if closed.published_as else ""
    return {"state": closed.state, "message": f"{closed.closed_by} {closed.state} this draft{ending}."}


def _json_call(handle: Callable[..., Any]) -> View:
    """Makes a view of a function that takes what was posted and the content in it, and returns JSON."""

    @in_registry(RegistryPermission.EDIT)
    @require_POST
    @wraps(handle)
    def view(request: HttpRequest, access: Access, name: str, id: str) -> HttpResponse:
        try:
            posted = msgspec.convert(jsontext.loads(request.body), Posted)
            return json_response(handle(access, name, id, posted, form_state.to_content(posted.state)))
        except msgspec.ValidationError as error:
            return error_response(Invalid(ErrorCode.INVALID_REQUEST, str(error)))
        except ImprintError as error:
            return error_response(error)

    return view


@_json_call
def save(access: Access, name: str, id: str, posted: Posted, content: ContentJson) -> Any:
    draft = _any_draft(access, name, id)
    if not isinstance(draft, Draft):
        closing = _closed_status(draft)
        raise NotFound(ErrorCode.DRAFT_NOT_FOUND, closing["message"], closing)
    keys = form_state.row_keys(posted.state)
    try:
        saved = autosave(access, draft, posted.revision, posted.digest, content, posted.tab, keys)
    except Conflict as error:
        raise _collision(error.detail["draft"], content) from None
    return {"revision": saved.revision, "digest": content_digest(content), "version": saved.number}


def _collision(theirs: dict[str, Any], mine: ContentJson) -> Conflict:
    comparison = highlighting.with_logic(compare(theirs["content"], mine), theirs["content"], mine)
    context = {"comparison": comparison, "theirs": f"Saved by {theirs['savedBy']}"}
    detail = {
        "revision": theirs["revision"],
        "digest": content_digest(theirs["content"]),
        "html": render_to_string("catalog/editor/collision.html", context),
    }
    message = f"{theirs['savedBy']} saved this draft while you were editing it."
    return Conflict(ErrorCode.STALE_DRAFT, message, detail)


@_json_call
def arrived(access: Access, name: str, id: str, posted: Posted, content: ContentJson) -> Any:
    """Whether this content was saved after `revision`. A closing tab gets no answer to its save."""
    draft = drafts.get_any_draft(access, name, id)
    later = revisions.list_revisions(access, draft).filter(revision__gt=posted.revision)
    return {"arrived": later.filter(text=drafts.as_text(content)).exists()}


@_json_call
def fork(access: Access, name: str, id: str, posted: Posted, content: ContentJson) -> Any:
    """Keeps the content as a draft of its own, after a collision or when its draft is gone."""
    draft = recovery.fork_draft(access, name, id, content, form_state.row_keys(posted.state))
    return {"url": draft.get_absolute_url()}


@_json_call
def switch_syntax(access: Access, name: str, id: str, posted: Posted, content: ContentJson) -> Any:
    """The fields that differ in the other syntax, or first a question about tags that would change."""
    drafts.get_any_draft(access, name, id)
    to_jinja = posted.to == "jinja"
    if not posted.tags and (tags := unrendered_tags(content) if to_jinja else syntax.needs_logic(content)):
        return {"question": _listed(tags)}
    switched = syntax.turn_on(content, posted.tags == "run") if to_jinja else syntax.turn_off(content)
    before, after = (form_state.from_content(each, "prompt") for each in (content, switched))
    return {"fields": {key: after[key] for key in _REWRITTEN if after[key] != before[key]}}


def _listed(tags: list[Tag]) -> str:
    return render_to_string("catalog/parts/tags.html", {"tags": tags}) if tags else ""


@_json_call
def inspect(access: Access, name: str, id: str, posted: Posted, content: ContentJson) -> Any:
    """Problems, variables, includes and a preview, from the code that publishes and renders."""
    entry = drafts.get_draft(access, name, id).entry
    problems = form_state.typing_problems(posted.state)
    explained = {problem["path"].partition("[")[0] for problem in problems}
    found = drafts.draft_findings(access, entry, content)
    problems += [each for each in found["problems"] if each["path"] not in explained]
    try:
        pinned = pin_includes(access, content)
    except ImprintError:
        pinned = Pinned(content, {})
    warnings = syntax.other_warnings(found["warnings"], found["unrenderedTags"])
    shown = None if posted.samples is None else preview(pinned.content, posted.samples, posted.exact)
    return {
        "problems": [{**each, "message": fault(each)} for each in problems],
        "warnings": form_state.typing_warnings(posted.state) + warnings,
        "unrendered": _listed(found["unrenderedTags"]),
        "marks": {path: _marks(text, content) for path, text in templates.texts(content)},
        "variables": _variables(content, pinned.content),
        "includes": [
            {"reference": reference, "version": version.number, "url": version.get_absolute_url()}
            for reference, version in pinned.versions.items()
        ],
        "preview": shown and render_to_string("catalog/editor/preview.html", shown),
    }


def _variables(typed: ContentJson, pinned: ContentJson) -> list[dict[str, Any]]:
    origins = dict.fromkeys(templates.variables(typed), "text")
    origins |= dict.fromkeys(templates.placeholders(typed), "placeholder")
    origins |= {name: "include" for name in templates.variables(pinned) if name not in origins}
    declared, shapes = templates.declared_inputs(pinned), input_shapes(pinned)
    return [
        {
            "name": name,
            "origin": origin,
            "shape": msgspec.to_builtins(shapes[name]),
            "hasFields": shapes[name].has_fields,
            **{key: value for key, value in declared[name].items() if key == "default"},
        }
        for name, origin in origins.items()
        if name in declared
    ]


def _marks(text: str, content: ContentJson) -> list[highlighting.Mark]:
    """Where the tags are, counted in UTF-16 units as browsers count."""
    marks, at, units = [], 0, 0
    for start, end, kind in highlighting.marks(text, content):
        first = units + _units(text[at:start])
        at, units = end, first + _units(text[start:end])
        marks.append((first, units, kind))
    return marks


def _units(text: str) -> int:
    return len(text.encode("utf-16-le")) // 2
