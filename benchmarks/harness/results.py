"""Figures on disk, saved after each row so that one can be repeated alone."""

import json
from dataclasses import asdict
from pathlib import Path

from benchmarks.harness.figures import Figure
from benchmarks.harness.rows import Row


class Results:
    def __init__(self, path: Path) -> None:
        self.path = path
        self._saved: dict[str, dict[str, list[dict]]] = json.loads(path.read_text()) if path.exists() else {}

    def replace(self, row: Row, database: str, figures: list[Figure]) -> None:
        self._saved.setdefault(row.name, {})[database] = [asdict(figure) for figure in figures]
        self.path.parent.mkdir(parents=True, exist_ok=True)
        self.path.write_text(json.dumps(self._saved, indent=1))

    def figures(self, rows: list[Row]) -> list[Figure]:
        return [
            Figure(**figure)
            for row in rows
            for _, figures in sorted(self._saved.get(row.name, {}).items())
            for figure in figures
        ]
