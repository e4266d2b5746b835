from typing import Any

from django import template
from django.utils.html import format_html_join
from django.utils.safestring import SafeString

from imprint_core.content.inputs import value_text
from registry.decisions import log
from registry.decisions.outcomes import outcome_label

register = template.Library()

register.filter("observes", log.may_observe)
register.filter("guest_organization", log.guest_organization)
register.filter("outcome", outcome_label)
register.filter("value_text", value_text)


@register.filter
def percent(share: float) -> str:
    return f"{share:.1%}".replace(".0%", "%")


@register.filter
def pairs(mapping: dict[str, Any] | None) -> list[tuple[str, Any]]:
    """A template would take a key named `items` for the method."""
    return list((mapping or {}).items())


@register.filter
def columns(chart: dict[str, Any]) -> SafeString:
    """Written here, as are their rows in the table, because a chart has hundreds of bars."""
    return format_html_join(
        "",
        '<a tabindex="-1" href="{url}"><title>{time}, {label}: {count}</title>'
        '<rect class="{colour}" x="{x}" y="{y}" width="{width}" height="{height}"/></a>',
        (
            bar | {"time": column["label"], "x": column["x"], "width": chart["width"]}
            for column in chart["columns"]
            for bar in column["bars"]
            if bar["count"]
        ),
    )


@register.filter
def column_rows(chart: dict[str, Any]) -> SafeString:
    def cells(column: dict[str, Any]) -> SafeString:
        return format_html_join("", '<td class="num"><a href="{url}">{count}</a></td>', column["bars"])

    rows = ((column["label"], cells(column)) for column in reversed(chart["columns"]))
    return format_html_join("", '<tr><th scope="row" class="nowrap">{}</th>{}</tr>', rows)
