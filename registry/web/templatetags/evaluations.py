from typing import Any

from django import template
from django.utils import timezone
from django.utils.html import escape, format_html
from django.utils.safestring import SafeString

from registry.evaluations.reports import SideReport
from registry.web.evaluations.excerpts import Excerpt
from registry.web.evaluations.figures import interval_drawing

register = template.Library()


@register.simple_tag
def shown_at() -> str:
    return timezone.now().isoformat()


@register.inclusion_tag("evaluations/parts/interval.html")
def interval(side: SideReport) -> dict[str, Any]:
    if not (side.has_verdict and side.difference):
        return {}
    return interval_drawing(
        side.difference, [each.difference for each in side.report.sides if each.difference]
    )


@register.filter
def marked(excerpt: Excerpt) -> SafeString:
    pieces = (_mark(text) if differs else escape(text) for text, differs in excerpt.pieces)
    return SafeString("…" * excerpt.cut_before + "".join(pieces) + "…" * excerpt.cut_after)


def _mark(text: str) -> str:
    words = text.strip(" ") or text
    before, _, after = text.partition(words)
    return format_html("{}<mark>{}</mark>{}", before, words, after)


@register.filter
def tenths(share: float) -> str:
    return f"{round(share * 10, 1):g}"


@register.filter
def grades(side: SideReport) -> list[float | None]:
    return [side.mean_grades.get(name) for name in side.report.rubrics]


@register.filter
def cost(amount: float) -> str:
    """One reply may cost a thousandth of a cent, so small amounts keep two digits that count."""
    return f"{amount:,.2f}" if amount >= 0.1 else f"{float(f'{amount:.2g}'):.10f}".rstrip("0").rstrip(".")


@register.filter
def duration(milliseconds: int) -> str:
    return f"{milliseconds} ms" if milliseconds < 1000 else f"{milliseconds / 1000:,.1f} s"
