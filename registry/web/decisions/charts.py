"""Counts laid out as bars, each with the address of the log records that it counts."""

from collections import Counter, defaultdict
from dataclasses import dataclass
from itertools import count
from typing import Any
from urllib.parse import urlencode

from registry.decisions import clock
from registry.decisions.models import FAILED
from registry.decisions.outcomes import outcome_label
from registry.decisions.statistics import Counts

COLOURS = 8
MAX_COLUMNS = 90


@dataclass(frozen=True)
class Series:
    """`outcome` is None for the rarer outcomes together."""

    outcome: str | None
    label: str
    colour: str


class Charts:
    def __init__(self, log_path: str, used: list[Counts], start: int | None) -> None:
        self._log_path, self._used, self._start = log_path, used, start
        self._totals: Counter[str] = Counter()
        labels: dict[str, str] = {}
        for each in used:
            self._totals.update(each.outcomes)
            kind = each.version.content["kind"]
            labels |= {name: outcome_label(name, kind) for name in each.outcomes if name != FAILED}
        # The last colour is for all the rest, unless that is only one.
        named = COLOURS if len(labels) == COLOURS else COLOURS - 1
        frequent = sorted(labels, key=self._totals.__getitem__, reverse=True)[:named]
        colours = dict(zip((each for each in labels if each in frequent), count(1)))
        self._series = {
            outcome: Series(outcome, label, f"c{colours.get(outcome, COLOURS)}")
            for outcome, label in labels.items()
        }
        self._coloured = {*colours, FAILED}
        if self._totals[FAILED]:
            self._series[FAILED] = Series(FAILED, "Failed", "failed")

    def totals(self) -> dict[str, Any]:
        timed = sum(each.timed for each in self._used)
        return {
            "decided": self._totals.total() - self._totals[FAILED],
            "failed": self._totals[FAILED],
            "latency": sum(each.latency_sum for each in self._used) / timed if timed else None,
            "versions": len(self._used),
        }

    def side_by_side(self, versions: list[Counts]) -> list[dict[str, Any]]:
        """A row for each outcome, and in it a cell for each version: None where it has no such outcome."""
        top = max((max(each.outcomes.values()) / each.total for each in versions), default=1)

        def cell(each: Counts, outcome: str) -> dict[str, Any]:
            share = each.outcomes[outcome] / each.total
            return {
                "version": each.version.number,
                "count": each.outcomes[outcome],
                "share": f"{share:.1%}",
                "width": f"{share / top:.2%}",
                "url": self._link(outcome, each.version.number, self._start),
            }

        return [
            {
                "series": series,
                "cells": [cell(each, outcome) if outcome in each.outcomes else None for each in versions],
            }
            for outcome, series in self._series.items()
            if any(outcome in each.outcomes for each in versions)
        ]

    def over_time(self, versions: list[Counts], span: int, end: int) -> dict[str, Any]:
        starts = [start for each in versions for start in each.series]
        first, end = self._start or min(starts), max(end, max(starts) + span)
        width = clock.ceiling(end - first, span * MAX_COLUMNS) // MAX_COLUMNS
        columns: dict[int, Counter[str | None]] = defaultdict(Counter)
        for each in versions:
            for start, counts in each.series.items():
                for outcome, number in counts.items():
                    shown_as = outcome if outcome in self._coloured else None
                    columns[(start - first) // width][shown_as] += number
        every = [each for each in self._series.values() if each.outcome in self._coloured]
        every.append(Series(None, "Others", f"c{COLOURS}"))
        legend = [each for each in every if any(counts[each.outcome] for counts in columns.values())]
        slots = -((first - end) // width)
        top = _round_up(max(counts.total() for counts in columns.values()))
        version = versions[0].version.number if len(versions) == 1 else None

        def column(place: int) -> dict[str, Any]:
            start, height, bars = first + place * width, 0.0, []
            for series in legend:
                number = columns[place][series.outcome]
                height += number / top
                url = self._link(series.outcome, version, start, start + width)
                bars.append(
                    {"label": series.label, "colour": series.colour, "count": number, "url": url}
                    | {"y": f"{1 - height:.2%}", "height": f"{number / top:.2%}"}
                )
            return {"label": _time_words(start, span), "x": f"{(place + 0.12) / slots:.3%}", "bars": bars}

        return {
            "legend": legend,
            "columns": [column(place) for place in sorted(columns)],
            "width": f"{0.76 / slots:.3%}",
            "ticks": [top, top // 2, 0],
            "times": [_time_words(first + place * width, span) for place in sorted({0, slots - 1})],
            "step": "hour" if span == clock.HOUR else "day" if width == span else f"{width // span} days",
        }

    def _link(
        self, outcome: str | None, version: str | None, since: int | None, until: int | None = None
    ) -> str:
        query = {
            "version": version,
            "decision": outcome,
            "without": sorted(self._coloured - {FAILED}) if outcome is None else None,
            "failed": {FAILED: "true", None: "false"}.get(outcome),
            "since": since and clock.iso(since)[:16],
            "until": until and clock.iso(until)[:16],
        }
        given = {name: value for name, value in query.items() if value}
        return f"{self._log_path}?{urlencode(given, doseq=True)}"


def _round_up(number: int) -> int:
    """The top of an axis: a round number whose half is whole."""
    tops = (step * 10**power for power in count() for step in (2, 4, 6, 8, 10))
    return next(top for top in tops if top >= number)


def _time_words(at: int, span: int) -> str:
    moment = clock.moment(at)
    return f"{moment.day} {moment:%b, %H:%M}" if span == clock.HOUR else f"{moment.day} {moment:%b %Y}"
