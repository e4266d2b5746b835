"""Finding the rows."""

import importlib
import pkgutil
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Any

from benchmarks.harness.figures import Figure

Measure = Callable[[Any], Iterable[Figure]]


@dataclass(frozen=True)
class Row:
    name: str
    measure: Measure
    needs: tuple[str, ...]
    each_database: bool
    order: int
    extra: bool

    @property
    def summary(self) -> str:
        return (self.measure.__doc__ or "").strip().partition("\n")[0]


_rows: dict[str, Row] = {}


def row(
    name: str,
    *,
    needs: tuple[str, ...] = (),
    each_database: bool = True,
    order: int = 50,
    extra: bool = False,
) -> Callable[[Measure], Measure]:
    """Mark a function that takes a `Bench` and yields figures.

    `needs` names the environments to install first, because rows run with no network.
    An `extra` row is slow, and runs only by name or with `--extras`.
    """

    def register(measure: Measure) -> Measure:
        if name in _rows:
            raise ValueError(f"Two rows are named {name}.")
        _rows[name] = Row(name, measure, needs, each_database, order, extra)
        return measure

    return register


def all_rows() -> list[Row]:
    package = importlib.import_module("benchmarks.rows")
    for module in pkgutil.iter_modules(package.__path__):
        importlib.import_module(f"{package.__name__}.{module.name}")
    return sorted(_rows.values(), key=lambda found: found.order)
