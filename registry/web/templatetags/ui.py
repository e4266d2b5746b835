"""The components of the design system. Small ones are written here, because lists draw hundreds."""

from datetime import datetime
from typing import Any

from django import forms, template
from django.template.loader import render_to_string
from django.utils import timezone
from django.utils.html import format_html
from django.utils.safestring import SafeString

from imprint_core.compare.changes import describe
from registry.accounts import actors
from registry.catalog.access import Access, RegistryPermission
from registry.web import icons, markup, shortcuts

register = template.Library()

_UNITS = (("day", 86400), ("hour", 3600), ("minute", 60))


@register.filter
def allows(access: Access, permission: str) -> bool:
    return access.allows(RegistryPermission[permission])


@register.filter
def may(actor: actors.Actor, permission: str) -> bool:
    return actor.organization is not None and actor.may(
        actors.OrgPermission[permission], actor.organization.pk
    )


@register.simple_tag
def icon(name: str) -> SafeString:
    return icons.icon(name)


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


@register.simple_tag
def tab(url: str, label: str, current: bool = False, icon: str = "", count: int | None = None) -> SafeString:
    return format_html(
        '<a href="{}"{}>{}{}{}</a>',
        url,
        SafeString(' aria-current="page"' if current else ""),
        icon and icons.icon(icon),
        label,
        format_html(' <span class="count">{}</span>', count) if count else "",
    )


@register.filter
def equals(value: Any, other: Any) -> bool:
    return value == other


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


@register.inclusion_tag("ui/pager.html")
def pager(page: Any) -> dict[str, Any]:
    return {"page": page}


@register.inclusion_tag("ui/progress.html")
def progress(done: int, total: int, label: str) -> dict[str, Any]:
    return {"done": done, "total": total, "label": label}


@register.inclusion_tag("ui/diff.html")
def diff(
    comparison: dict[str, Any],
    old: str = "Before",
    new: str = "After",
    split: bool = True,
    summary: bool = True,
) -> dict[str, Any]:
    sections = [
        {**section, **markup.tally(section["lines"]), "html": markup.diff(section["lines"], split)}
        for section in comparison["text"]
    ]
    return {
        "comparison": comparison,
        "sections": sections,
        "old": old,
        "new": new,
        "split": split,
        "summary": summary,
    }


@register.filter
def type_text(kind: str | list[str]) -> str:
    return " or ".join(kind) if isinstance(kind, list) else kind or "any value"


register.filter("caret", shortcuts.caret)
register.filter("describe", describe)
register.filter("prompt_text", markup.prompt_text)
register.filter("revealed", markup.revealed)
register.filter("json_text", markup.json_text)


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
        button = format_html(
            '<summary class="btn icon {}" aria-label="{}">{}</summary>',
            *(style or "quiet small", label, icons.icon(icon)),
        )
    else:
        button = format_html(
            '<summary class="btn {}">{}{}</summary>', style, label, icons.icon("chevron-down")
        )
    return format_html('<details class="menu">{}<div class="menu-items">{}</div></details>', button, content)
