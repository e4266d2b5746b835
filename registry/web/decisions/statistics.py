"""A schema's statistics: its versions side by side, and over time."""

from django.http import HttpRequest, HttpResponse
from django.shortcuts import render
from django.urls import reverse

from registry.catalog.access import Access
from registry.decisions import clock, log, statistics
from registry.web.decisions.charts import Charts
from registry.web.shortcuts import in_registry, paginate

# Each period's name, the span of its columns and their number.
PERIODS = {
    "day": ("24 hours", "hour", 24),
    "week": ("7 days", "day", 7),
    "month": ("30 days", "day", 30),
    "quarter": ("90 days", "day", 90),
    "all": ("All time", "day", 0),
}
VERSIONS_SIDE_BY_SIDE = 5


@in_registry()
def overview(request: HttpRequest, access: Access, name: str) -> HttpResponse:
    period = request.GET.get("period", "")
    period = period if period in PERIODS else "month"
    _, interval, columns = PERIODS[period]
    span = statistics.INTERVALS[interval]
    # Whole spans, so that the log behind a bar holds exactly the records that the bar counts.
    end = clock.floor(clock.now(), span) + span
    start = end - columns * span if columns else None
    counted = statistics.count_decisions(access, name, clock.moment(start) if start else None, None, interval)
    entry = counted[0].version.entry
    used = [each for each in counted if each.total]
    chosen = request.GET.get("version")
    followed = [each for each in used if each.version.number == chosen] or used
    charts = Charts(reverse("entry_decisions", args=[access.registry.slug, entry.name]), used, start)
    page = paginate(request, used, VERSIONS_SIDE_BY_SIDE)
    pruned = log.pruned_before(access, entry)
    context = {
        "access": access,
        "entry": entry,
        "periods": [(key, label) for key, (label, _, _) in PERIODS.items()],
        "period": period,
        "totals": charts.totals(),
        "page": page,
        "side_by_side": charts.side_by_side(list(page)),
        "used": used,
        "pruned_before": pruned if pruned and clock.milliseconds(pruned) > (start or 0) else None,
        "followed": followed[0].version.number if len(followed) == 1 else "",
        "over_time": charts.over_time(followed, span, end) if used else None,
    }
    return render(request, "decisions/statistics.html", context)
