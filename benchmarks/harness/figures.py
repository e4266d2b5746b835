"""A measured figure, its target, and the table that shows them."""

from collections.abc import Iterable
from dataclasses import dataclass, field

HEADER = ("Work", "Database", "Imprint", "Beside", "Ratio", "Target", "Result")


@dataclass
class Figure:
    """With `against`, the target is a ratio to the best of those. Without, it is in `unit`."""

    work: str
    value: float
    unit: str
    against: dict[str, float] = field(default_factory=dict)
    at_least: float | None = None
    at_most: float | None = None
    note: str = ""
    database: str = ""

    @property
    def higher_is_better(self) -> bool:
        return self.at_least is not None or (self.at_most is None and self.unit.endswith("/s"))

    @property
    def ranked(self) -> list[tuple[str, float]]:
        return sorted(self.against.items(), key=lambda other: other[1], reverse=self.higher_is_better)

    @property
    def ratio(self) -> float | None:
        return self.value / self.ranked[0][1] if self.against else None

    @property
    def met(self) -> bool | None:
        judged = self.value if self.ratio is None else self.ratio
        if self.at_least is not None:
            return judged >= self.at_least
        return None if self.at_most is None else judged <= self.at_most

    def cells(self) -> tuple[str, ...]:
        return (
            f"{self.work} ({self.note})" if self.note else self.work,
            self.database,
            self._amount(self.value),
            "; ".join(f"{name} {self._amount(value)}" for name, value in self.ranked),
            "" if self.ratio is None else _ratio(self.ratio),
            self._target(),
            {True: "met", False: "**missed**", None: ""}[self.met],
        )

    def _amount(self, value: float) -> str:
        return _number(value) + ("" if self.unit.startswith("/") else " ") + self.unit

    def _target(self) -> str:
        show = _ratio if self.against else self._amount
        if self.at_least is not None:
            return f"≥ {show(self.at_least)}"
        return "" if self.at_most is None else f"≤ {show(self.at_most)}"


def _number(value: float) -> str:
    return f"{value:,.0f}" if abs(value) >= 100 else f"{value:.3g}"


def _ratio(value: float) -> str:
    return f"1/{_number(1 / value)}" if 0 < value <= 0.5 else f"{_number(value)}x"


def markdown(header: tuple[str, ...], lines: Iterable[tuple[str, ...]]) -> str:
    return "\n".join(f"| {' | '.join(cells)} |" for cells in (header, ("---",) * len(header), *lines))


def table(figures: Iterable[Figure]) -> str:
    return markdown(HEADER, (figure.cells() for figure in figures))
