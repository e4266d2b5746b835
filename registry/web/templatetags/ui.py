"""The components of the design system. Small ones are written here, because lists draw hundreds."""

from copy import copy as shallow_copy
from datetime import datetime
from functools import partial
from typing import Any

from django import forms, template
from django.core.paginator import Page
from django.http import HttpRequest
from django.middleware.csrf import get_token
from django.template.defaulttags import querystring
from django.template.loader import render_to_string
from django.urls import reverse
from django.utils import timezone
from django.utils.html import format_html
from django.utils.safestring import SafeString

from imprint_client.input_types import constraints
from imprint_client.references import split_reference
from imprint_client.templates import ContentJson
from imprint_core.compare.changes import describe
from imprint_core.compare.contents import text_section
from registry.accounts.actors import Actor, OrgPermission, visitor
from registry.catalog.access import Access, RegistryPermission
from registry.web import form_state, highlighting, icons, snippets
from registry.web.places import by_line, fault, place
from registry.web.turns import turn

register = template.Library()

_UNITS = (("day", 86400), ("hour", 3600), ("minute", 60))


@register.simple_tag(takes_context=True)
def page_visitor(context: template.Context) -> Actor:
    """The visitor, in the organization that the page is about, even if another tab has switched to another.

    Also sets the CSRF cookie that scripts read. An error page may have no request, or no session.
    """
    request = context.get("request")
    if not isinstance(request, HttpRequest) or not hasattr(request, "user"):
        return Actor()
    actor = visitor(request)
    if actor.user and "CSRF_COOKIE" not in request.META:
        get_token(request)
    access, organization = context.get("access"), context.get("organization")
    owner = access.registry.organization_id if access else organization and organization.pk
    if membership := actor.memberships.get(owner or 0):
        actor = shallow_copy(actor)
        actor.chosen_organization = membership.organization.slug
    return actor


@register.filter
def allows(access: Access, permission: str) -> bool:
    return access.allows(RegistryPermission[permission])


@register.filter
def may(actor: Actor, permission: str) -> bool:
    return actor.organization is not None and actor.may(OrgPermission[permission], actor.organization.pk)


@register.simple_tag
def avatar(name: str) -> SafeString:
    initials = "".join(word[0] for word in name.split() if word[0].isalnum())[:2].upper()
    return format_html('<span class="avatar" aria-hidden="true">{}</span>', initials)


@register.simple_tag
def when(time: datetime | None) -> str:
    if not time:
        return ""
    seconds = int((timezone.now() - time).total_seconds())
    words = f"{time.day} {time:%b %Y}" if abs(seconds) >= 30 * 86400 else _roughly(seconds)
    stamp = time.isoformat(timespec="seconds")
    # Only digits and our own words, so nothing needs escaping.
    return SafeString(f'<time datetime="{stamp}" title="{stamp[:10]} {stamp[11:16]} UTC">{words}</time>')


def _roughly(seconds: int) -> str:
    for unit, length in _UNITS:
        # Rounded, so that what was set to last seven days is not said to end in six.
        if abs(seconds) >= 0.98 * length:
            count = round(abs(seconds) / length)
            span = f"{count} {unit}{'s' * (count > 1)}"
            return f"{span} ago" if seconds > 0 else f"in {span}"
    return "in under a minute" if seconds < -5 else "just now"


@register.simple_tag
def copy(text: str, label: str = "Copy") -> SafeString:
    return format_html(
        '<button type="button" class="btn quiet icon small copy" data-copy="{0}" '
        'aria-label="{1}" title="{1}">{2}{3}</button>',
        *(text, label, icons.icon("copy"), icons.icon("check")),
    )


@register.simple_tag
def snippet(text: str, label: str = "Copy") -> SafeString:
    return format_html('<div class="snippet"><pre>{}</pre>{}</div>', text, copy(text, label))


@register.simple_tag
def digest(value: str) -> SafeString:
    short = value.removeprefix("sha256:")[:12]
    button = copy(value, f"Copy the fingerprint {short}")
    return format_html('<span class="digest"><code title="{}">{}</code>{}</span>', value, short, button)


@register.simple_tag(takes_context=True)
def tab(context: template.RequestContext, label: str, route: str, *args: str, icon: str = "") -> SafeString:
    """A tab is current on its own route, and on any page whose context names that route as `tab`."""
    current = route == (context.get("tab") or context["request"].resolver_match.url_name)
    url, mark = reverse(route, args=args), SafeString(' aria-current="page"' if current else "")
    return format_html('<a href="{}"{}>{}{}</a>', url, mark, icon and icons.icon(icon), label)


@register.filter
def version_url(reference: str) -> str:
    return reverse("version", args=split_reference(reference)[1:])


@register.inclusion_tag("ui/field.html")
def field(bound: forms.BoundField, label: str = "", help: str = "") -> dict[str, Any]:
    if help:
        # Set on the field, so that Django points the widget's aria-describedby at it.
        bound.help_text = bound.field.help_text = help
    return {"field": bound, "label": label or bound.label}


@register.inclusion_tag("ui/fields.html")
def fields(form: forms.BaseForm) -> dict[str, Any]:
    return {"form": form, "fields": list(form)}


@register.inclusion_tag("ui/fields.html")
def form_errors(form: forms.BaseForm) -> dict[str, Any]:
    return {"form": form}


@register.inclusion_tag("ui/pager.html", takes_context=True)
def pager(context: template.RequestContext, page: Page, **query: Any) -> dict[str, Any]:
    return {
        "previous": page.has_previous() and querystring(context, page=page.number - 1, **query),
        "next": page.has_next() and querystring(context, page=page.number + 1, **query),
    }


@register.inclusion_tag("ui/diff.html")
def diff(
    comparison: Any, old: str = "Before", new: str = "After", split: bool = True, summary: bool = True
) -> dict[str, Any]:
    if not summary:
        comparison = {"text": [*_logic_sections(comparison), *comparison["text"]]}
    return {"comparison": comparison, "old": old, "new": new, "split": split, "summary": summary}


def _logic_sections(comparison: Any) -> list[dict[str, Any]]:
    """No line of the text shows that logic was switched, and here no summary says it."""
    words = {"plain": "Off", "jinja": "On"}
    switches = [each for each in comparison.get("changes", ()) if each["field"] == "syntax"]
    return [text_section("syntax", "Logic", words[each["from"]], words[each["to"]]) for each in switches]


@register.inclusion_tag("catalog/parts/turns.html")
def turns(messages: list[Any], content: ContentJson | None = None) -> dict[str, Any]:
    """Rendered messages, or with `content` its own, whose tags are marked."""
    show = partial(highlighting.prompt_text, content=content) if content else str
    return {"turns": [turn(message, show) for message in messages]}


@register.filter
def type_text(kind: str | list[str]) -> str:
    return " or ".join(kind) if isinstance(kind, list) else kind or "any value"


register.simple_tag(icons.icon, name="icon")
register.filter("constraints", constraints)
register.filter("caret", snippets.caret)
register.filter("describe", describe)
register.filter("by_line", by_line)
register.filter("fault", fault)
register.filter("place", place)
register.filter("prompt_text", highlighting.prompt_text)
register.filter("diff_lines", highlighting.diff)
register.filter("count_lines", highlighting.count_lines)
register.filter("revealed", highlighting.revealed)
register.filter("json_text", form_state.json_text)


@register.simple_block_tag
def notice(content: str, tone: str = "info", title: str = "") -> str:
    tone = "danger" if tone == "error" else tone
    return render_to_string("ui/notice.html", {"content": content, "tone": tone, "title": title})


@register.simple_block_tag
def empty(content: str, title: str, icon: str = "info") -> str:
    return render_to_string("ui/empty.html", {"content": content, "title": title, "name": icon})


@register.simple_block_tag
def dialog(content: str, id: str, title: str, open: Any = False, wide: bool = False) -> str:
    context = {"content": content, "id": id, "title": title, "open": open, "wide": wide}
    return render_to_string("ui/dialog.html", context)


@register.simple_block_tag
def menu(content: str, label: str, icon: str = "", style: str = "") -> SafeString:
    """`style` holds the button's classes. With an icon, the label is for screen readers alone."""
    if icon:
        summary = '<summary class="btn icon {}" aria-label="{}">{}</summary>'
        button = format_html(summary, style or "quiet small", label, icons.icon(icon))
    else:
        summary = '<summary class="btn {}">{}{}</summary>'
        button = format_html(summary, style, label, icons.icon("chevron-down"))
    return format_html('<details class="menu">{}<div class="menu-items">{}</div></details>', button, content)
