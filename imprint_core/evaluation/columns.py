"""What the headings of a table of cases mean."""

import re
from collections.abc import Callable, Iterator, Mapping
from functools import partial
from typing import Any, NamedTuple

from imprint_core.evaluation.cases import TEXT_CHECKS
from imprint_core.evaluation.cells import CellType, read_names, read_texts, read_threshold
from imprint_core.tables import SEPARATORS, fold

_CHECK_HEADINGS = {
    "contains": "contains, must contain, should contain, must include, should include",
    "not_contains": "must not contain, not contains, should not contain, does not contain, "
    "must not include, should not include",
    "icontains": "contains (any case), icontains, must contain (any case), should contain (any case)",
    "not_icontains": "must not contain (any case), not icontains, should not contain (any case), "
    "not contains (any case), does not contain (any case)",
    "matches": "matches, must match, should match, regex",
    "calls": "calls, expected calls",
    "rubrics": "rubrics",
    "output": "expected, expected output, expected decision, expected answer, expected reply, "
    "expected response, expected result, equals",
}
# The headings of each check. A download has the first.
CHECK_HEADINGS = {check: headings.split(", ") for check, headings in _CHECK_HEADINGS.items()}
CHECKS_AS_JSON = "expect (JSON)"
# These two have always held one text, of any number of lines.
_NOT_BY_LINE = ("contains", "matches")
_RUBRIC = re.compile(r"(?:expect\.)?rubrics?(?:\s*[:.]|[\s_-]+(?=[\d(])|(?=[\d(])|$)(.*)", re.I | re.S)
_LONGEST_HEADING = 500


class Column(NamedTuple):
    """Where in a case the cells of a column go, and how they are read."""

    path: tuple[str, ...]
    read: Callable[[str], Any] = CellType().read
    # Otherwise a blank cell gives nothing.
    reads_blank: bool = False

    @property
    def is_check(self) -> bool:
        return self.path[0] in ("expect", "expected", "forbid", "deny")


class Columns:
    """The columns that one source of cases knows. Those of the checks are the same for all."""

    def __init__(
        self,
        inputs: Mapping[str, Column],
        output_schema: Any,
        expected: Column,
        own: Mapping[str, Column],
        stand_ins: tuple[str, ...] = (),
    ) -> None:
        """`expected` takes the whole output. The source's `own` headings come before an input's name,
        which comes before a check's. `stand_ins` mean `expected` in a table that has no check.
        """
        self.expected, self.stand_ins = expected, stand_ins
        self._roots = {"input", "expect", *(heading.partition(".")[0] for heading in own)}
        self.known: dict[str, Column] = {}
        prefixed = ((f"input.{name}", column) for name, column in inputs.items())
        for heading, column in (*own.items(), *inputs.items(), *prefixed, *self._checks(output_schema)):
            self.known.setdefault(heading, column)
        self._folded = {fold(heading): column for heading, column in reversed(self.known.items())}

    def find(self, heading: str) -> Column | None:
        """Raises ValueError for a rubric's heading that cannot be read."""
        if column := self.known.get(heading):
            return column
        if len(heading) > _LONGEST_HEADING:
            return None
        folded = fold(heading)
        return self._folded.get(folded) or self._numbered(folded) or _rubric(heading) or self._path(heading)

    def _checks(self, output_schema: Any) -> Iterator[tuple[str, Column]]:
        checks = {check: Column(("expect", check), read_texts) for check in TEXT_CHECKS}
        checks["calls"] = Column(("expect", "calls"), read_names)
        checks["rubrics"] = Column(("expect", "rubrics"), _read_rubrics)
        checks["output"] = self.expected
        as_json = Column(("expect",), CellType({"type": "object"}).read)
        yield from (("expect", as_json), (CHECKS_AS_JSON, as_json))
        for check in _NOT_BY_LINE:
            yield f"expect.{check}", Column(("expect", check), partial(read_texts, by_line=False))
        fields = {
            ".".join(path): Column(("expect", "output", *path), CellType(schema).read)
            for path, schema in fields_of(output_schema)
        }
        for field, column in fields.items():
            yield from ((f"{prefix}{field}", column) for prefix in ("expected ", "expect.output."))
        for check, column in checks.items():
            yield from ((heading, column) for heading in (*CHECK_HEADINGS[check], f"expect.{check}"))

    def _numbered(self, folded: str) -> Column | None:
        """`contains 2` is one more column of texts."""
        column = self._folded.get(folded.rstrip("0123456789"))
        return column if column and column.path in [("expect", check) for check in TEXT_CHECKS] else None

    def _path(self, heading: str) -> Column | None:
        """A field that no schema lists, as in `input.NAME` or `expect.output.NAME`."""
        root, *steps = heading.split(".")
        root = root.lower()
        # A header that is split at the wrong separator must not pass for one heading.
        if root not in self._roots or not steps or not all(steps) or set(heading) & set(SEPARATORS):
            return None
        if root == "expect":
            return Column((root, "output", *steps[1:])) if steps[0].lower() == "output" else None
        return Column((root, *steps)) if root in ("input", "tools") else None


def fields_of(schema: Any, at: tuple[str, ...] = ()) -> Iterator[tuple[tuple[str, ...], Any]]:
    """The path and the schema of each of an object's fields, at any depth."""
    properties = schema.get("properties") if isinstance(schema, dict) else None
    for key, member in properties.items() if isinstance(properties, dict) else ():
        yield (*at, key), member
        yield from fields_of(member, (*at, key))


def _rubric(heading: str) -> Column | None:
    """`rubric`, `rubric 2`, `rubric: tone` or `rubric: tone (8 of 10)`."""
    if not (found := _RUBRIC.fullmatch(heading)):
        return None
    name, rubric = found[1].strip(), dict[str, Any]()
    if stated := re.search(r"\((\d[^()]*)\)$", name):
        name, rubric["threshold"] = name[: stated.start()].strip(), read_threshold(stated[1])
    rubric["name"] = f"rubric {name}".strip() if not name or name.isdigit() else name
    return Column(("expect", "rubrics"), lambda cell: [rubric | {"rubric": cell.strip()}])


def _read_rubrics(cell: str) -> Any:
    if cell.lstrip().startswith("["):
        return CellType({"type": "array", "items": {"type": "object"}}).read(cell)
    return [{"name": "rubric", "rubric": cell.strip()}]
