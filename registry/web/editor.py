"""The editor's page, and the calls that its script makes."""

import hashlib
from collections.abc import Callable
from functools import wraps
from typing import Any

from django.http import HttpRequest, HttpResponse
from django.shortcuts import render
from django.template.loader import render_to_string
from django.views.decorators.http import require_POST

from imprint_client import templates
from imprint_client.canonical import canonical_bytes
from imprint_client.errors import Conflict, ErrorCode, ImprintError, Invalid, NotFound
from imprint_core import jsontext
from imprint_core.compare.contents import compare
from imprint_core.content import schemas, validation
from imprint_core.content.inputs import type_fault
from registry.catalog import drafts, recovery, revisions
from registry.catalog.access import Access, RegistryPermission
from registry.catalog.includes import Pinned, pin_includes
from registry.catalog.models import ClosedDraft, Draft
from registry.responses import error_response, json_response
from registry.web import form_state
from registry.web.entries import drafts_of
from registry.web.shortcuts import View, in_registry, show, url_of

_CALL = {
    "type": "object",
    "required": ["sheet"],
    "properties": {
        "revision": {"type": "integer"},
        "digest": {"type": "string"},
        "tab": {"type": "string", "maxLength": 40},
        "samples": {"type": "object", "additionalProperties": {"type": "string"}},
    },
}


@in_registry(RegistryPermission.EDIT)
def editor(request: HttpRequest, access: Access, name: str, id: str) -> HttpResponse:
    here = {"id": id, "url": request.path, "person": access.actor.user and access.actor.user.pk}
    draft = _any_draft(access, name, id)
    if not isinstance(draft, Draft):
        context = {"access": access, "name": name, "closed": draft, "start": here}
        return render(request, "catalog/editor/gone.html", context, status=404)
    content, entry = draft.content, draft.entry
    start = {
        **here,
        "url": url_of(draft),
        "entry": entry.ref,
        "number": draft.number,
        "sheet": form_state.to_sheet(content, entry.type),
        "revision": draft.revision,
        "digest": _digest(content),
        "fresh": draft.revision == 1 and draft.base_id is None,
    }
    response = show(
        request,
        "editor/page",
        access=access,
        entry=entry,
        draft=draft,
        others=[each for each in drafts_of(access, entry) if each != draft],
        base=entry.versions.filter(pk=draft.base_id or 0).values_list("number", flat=True).first(),
        roles=validation.ROLES,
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
        return json_response(_closing(draft))
    found = {"state": "open", "revision": draft.revision}
    if request.GET.get("revision") != str(draft.revision):
        message = f"{draft.saved_by} has saved a newer text."
        found |= {"digest": _digest(draft.content), "version": draft.number, "message": message}
    return json_response(found)


def _any_draft(access: Access, name: str, id: str) -> Draft | ClosedDraft | None:
    try:
        return drafts.get_any_draft(access, name, id)
    except NotFound:
        return None


def _closing(closed: ClosedDraft | None) -> dict[str, str]:
    if closed is None:
        return {
            "state": "erased",
            "message": "This draft was deleted for good, or has moved to another name.",
        }
    ending = f" as {closed.published_as.number}" if closed.published_as else ""
    return {"state": closed.state, "message": f"{closed.closed_by} {closed.state} this draft{ending}."}


def _call(handle: Callable[..., Any]) -> View:
    """A POST of the sheet as JSON. The handler gets what was sent and the content that the sheet holds."""

    @in_registry(RegistryPermission.EDIT)
    @require_POST
    @wraps(handle)
    def view(request: HttpRequest, access: Access, name: str, id: str) -> HttpResponse:
        try:
            sent = jsontext.loads(request.body)
            if faults := schemas.validator(_CALL).errors(sent):
                raise Invalid(ErrorCode.INVALID_REQUEST, faults[0])
            return json_response(handle(access, name, id, sent, form_state.from_sheet(sent["sheet"])))
        except ImprintError as error:
            return error_response(error)

    return view


@_call
def save(access: Access, name: str, id: str, sent: dict[str, Any], content: dict[str, Any]) -> Any:
    draft = _any_draft(access, name, id)
    if not isinstance(draft, Draft):
        closing = _closing(draft)
        raise NotFound(ErrorCode.DRAFT_NOT_FOUND, closing["message"], closing)
    # A newer revision is no collision if it holds what this edit started from, or this very edit:
    # someone changed only the number, or the answer to an earlier try was lost.
    harmless = draft.revision != sent.get("revision") and _digest(draft.content) in (
        sent.get("digest"),
        _digest(content),
    )
    revision = draft.revision if harmless else sent.get("revision", 0)
    try:
        saved = drafts.save_draft(access, draft, revision, content, tab=sent.get("tab", ""))
    except Conflict as error:
        raise _collision(error.detail["draft"], content) from None
    return {"revision": saved.revision, "digest": _digest(content), "version": saved.number}


def _collision(theirs: dict[str, Any], mine: dict[str, Any]) -> Conflict:
    context = {"comparison": compare(theirs["content"], mine), "theirs": f"Saved by {theirs['savedBy']}"}
    detail = {
        "revision": theirs["revision"],
        "digest": _digest(theirs["content"]),
        "html": render_to_string("catalog/editor/collision.html", context),
    }
    return Conflict(
        ErrorCode.STALE_DRAFT, f"{theirs['savedBy']} saved this draft while you were editing it.", detail
    )


@_call
def arrived(access: Access, name: str, id: str, sent: dict[str, Any], content: dict[str, Any]) -> Any:
    """Whether the sheet was saved after `revision`. A tab that closes never hears the answer to its save."""
    draft = drafts.get_any_draft(access, name, id)
    later = revisions.list_revisions(access, draft).filter(revision__gt=sent.get("revision", 0))
    return {"arrived": later.filter(text=drafts.as_text(content)).exists()}


@_call
def fork(access: Access, name: str, id: str, sent: dict[str, Any], content: dict[str, Any]) -> Any:
    """Keeps the sheet as a draft of its own, after a collision or when its draft is gone."""
    return {"url": url_of(recovery.fork_draft(access, name, id, content))}


@_call
def inspect(access: Access, name: str, id: str, sent: dict[str, Any], content: dict[str, Any]) -> Any:
    """Problems, variables, includes and a preview, from the code that publishes and renders."""
    entry = drafts.get_draft(access, name, id).entry
    problems = form_state.typing_problems(sent["sheet"])
    explained = {problem["path"].partition("[")[0] for problem in problems}
    found = drafts.draft_findings(access, entry, content)
    problems += [each for each in found["problems"] if each["path"] not in explained]
    try:
        pinned = pin_includes(access, content)
    except ImprintError:
        pinned = Pinned(content, {})
    literal = templates.literals(content)
    own = templates.variables(content)
    origins = dict.fromkeys(own, "text") | dict.fromkeys(templates.placeholders(content), "placeholder")
    origins |= {name: "include" for name in templates.variables(pinned.content) if name not in origins}
    declared = templates.declared_inputs(pinned.content)
    return {
        "problems": problems,
        "warnings": form_state.typing_warnings(sent["sheet"]) + found["warnings"],
        "marks": {path: _marks(text, literal) for path, text in templates.texts(content)},
        "variables": [
            {"name": name, "origin": origin, "optional": "default" in declared[name]}
            for name, origin in origins.items()
        ],
        "includes": [
            {"reference": reference, "version": version.number, "url": url_of(version)}
            for reference, version in pinned.versions.items()
        ],
        "preview": _preview(pinned.content, sent["samples"]) if "samples" in sent else None,
    }


def _marks(text: str, literal: set[str]) -> list[tuple[int, int, str]]:
    """Where the variables and includes are, counted in UTF-16 units as browsers count."""
    marks, at = [], 0
    for part in templates.parse(text, literal):
        end = at + len(text[part.start : part.end].encode("utf-16-le")) // 2
        if not isinstance(part, templates.Text):
            marks.append((at, end, type(part).__name__.lower()))
        at = end
    return marks


def _preview(content: dict[str, Any], samples: dict[str, str]) -> str:
    """A variable with no sample and no default stays in the text as it was written."""
    body: dict[str, Any] = {
        key: content[key] for key in ("type", "template", "messages", "inputs", "literal") if key in content
    }
    if validation.problems(body):
        return render_to_string(
            "catalog/editor/preview.html", {"fault": "Fix the problems to see a preview."}
        )
    declared = templates.declared_inputs(body)
    given = {
        name: form_state.read_value(samples[name], declaration)
        for name, declaration in declared.items()
        if samples.get(name)
    }
    blanks: dict[str, Any] = {name: f"{{{{{name}}}}}" for name in declared if "default" not in declared[name]}
    for name in blanks.keys() & set(templates.placeholders(body)):
        blanks[name] = [{"placeholder": name}]
    try:
        if wrong := {name: fault for name in given if (fault := type_fault(declared[name], given[name]))}:
            raise templates.invalid_inputs(wrong)
        rendered = templates.render(body, blanks | given)
    except Invalid as error:
        return render_to_string("catalog/editor/preview.html", {"fault": error.message})
    context = {"text" if isinstance(rendered, str) else "turns": rendered}
    return render_to_string("catalog/editor/preview.html", context)


def _digest(content: dict[str, Any]) -> str:
    return hashlib.sha256(canonical_bytes(content)).hexdigest()
