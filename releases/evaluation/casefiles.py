"""A suite's cases from a file: the columns that only suites have, and ids for cases that have none."""

import re
import sys
from collections import Counter
from collections.abc import Iterator
from hashlib import sha256
from pathlib import Path
from typing import Any
from unicodedata import normalize

from msgspec import inspect

from imprint_client.canonical import canonical_bytes
from imprint_client.errors import ErrorCode, ImprintError
from imprint_core import files, jsontext, tables
from imprint_core.evaluation import promptfoo
from imprint_core.evaluation.casefiles import JSON_SUFFIXES, CaseTable, json_cases
from imprint_core.evaluation.cases import Case, Checks
from imprint_core.evaluation.cells import CellType, read_names
from imprint_core.evaluation.checks import texts
from imprint_core.evaluation.columns import Column, Columns, fields_of
from releases import documents
from releases.evaluation.agent import Agent

_NOTES = ("note", "notes", "comment", "comments", "remark", "remarks")
_JSON_TYPES = {
    inspect.StrType: "string",
    inspect.IntType: "number",
    inspect.FloatType: "number",
    inspect.DictType: "object",
}


def read_cases(path: Path, name: str, agent: Agent, encoding: str) -> Iterator[tuple[str, Any]]:
    """Each case as a suite would hold it, with its place in the file."""
    suffix = path.suffix.lower()
    try:
        if suffix in JSON_SUFFIXES:
            yield from json_cases(files.decode(files.read_bytes(path, name), name, encoding), name)
        elif suffix in tables.SUFFIXES:
            yield from _rows(CaseTable(files.read_bytes(path, name), name, _columns(agent), encoding), name)
        else:
            raise ValueError(f"a file of cases must end in .jsonl, {', '.join(tables.SUFFIXES)}")
    except (ValueError, ImprintError) as error:
        raise documents.unreadable(name, str(error), ErrorCode.SUITE_INVALID) from None


def give_ids(cases: list[Any]) -> None:
    """Names each case that has no id after what it sends, so that neither its row nor its checks matter.

    Recordings' names, samples and drift depend on these ids, so the way they are made must not change.
    """
    unnamed = [case for case in cases if isinstance(case, dict) and "id" not in case]
    names = [_name(case) for case in unnamed]
    twins, seen = Counter(names), Counter[str]()
    for case, name in zip(unnamed, names, strict=True):
        if twins[name] > 1:
            name += "-" + _digest(jsontext.without(case, "description"))[:6]
        seen[name] += 1
        case["id"] = f"{name}-{seen[name]}" if seen[name] > 1 else name


def _name(case: dict[str, Any]) -> str:
    given = case.get("input")
    values = [given[key] for key in sorted(given)] if isinstance(given, dict) else given
    start = max(texts(values), key=len, default="")[:32].casefold()
    words = re.findall(r"[a-z0-9]+", normalize("NFKD", start).encode("ascii", "ignore").decode().lower())
    sent = jsontext.without(case, "description", "tags", "expect", "forbid")
    return "-".join([*words[:5], _digest(sent)[:8]])


def _digest(value: Any) -> str:
    return sha256(canonical_bytes(value)).hexdigest()


def _rows(file: CaseTable, name: str) -> Iterator[tuple[str, Any]]:
    for unread in file.table.unread:
        if unread.suspect:
            raise ValueError(f"the sheet {unread.sheet} cannot be read: {unread.cause}")
    columns = {heading: column for each in file.headers.values() for heading, column in each.columns.items()}
    described = (heading for heading, column in columns.items() if column.path == ("description",))
    notes = [heading for heading in described if tables.fold(heading) in _NOTES]
    for remark in file.remarks() + [f"The column {heading} only describes its cases." for heading in notes]:
        print(f"{name}: {remark}", file=sys.stderr)
    return ((row.place, case) for row, case in file.cases() if case.keys() - {"description"})


class _OutputType(CellType):
    def how_to_write(self) -> str:
        field = next((path[0] for path, _ in fields_of(self.schema)), None)
        advice = f". For one field, use a heading such as 'expected {field}'" if field else ""
        return super().how_to_write() + advice


def _columns(agent: Agent) -> Columns:
    inputs = {
        ".".join(path): Column(("input", *path), CellType(schema).read)
        for path, schema in fields_of({"properties": agent.input_fields()})
    }
    own = {
        ".".join(path): Column(path, CellType(schema).read)
        for path, schema in fields_of(_schema(inspect.type_info(Case)))
        if path[0] != "expect" or (path[1:] and path[1] not in Checks.__struct_fields__)
    }
    own |= {name: Column((name,), read_names) for name in ("deny", "forbid")}
    own["tags"] = Column(("tags",), lambda cell: read_names(cell if "[" in cell else cell.lower()))
    own["input"] = Column(("input",), CellType(agent.input_schema).read)
    taken = set(map(tables.fold, inputs))
    own |= {name: own["description"] for name in (*_NOTES, promptfoo.DESCRIPTION) if name not in taken}
    expected = Column(("expect", "output"), _OutputType(agent.output_schema).read)
    return Columns(inputs, agent.output_schema, expected, own)


def _schema(kind: inspect.Type) -> dict[str, Any]:
    """As much of a JSON Schema for a part of a case as it takes to name columns and read cells."""
    match kind:
        case inspect.StructType(fields=fields):
            return {"type": "object", "properties": {field.name: _schema(field.type) for field in fields}}
        case inspect.DictType(key_type=inspect.LiteralType(values=keys), value_type=member):
            return {"type": "object", "properties": dict.fromkeys(keys, _schema(member))}
        case inspect.ListType(item_type=item):
            return {"type": "array", "items": _schema(item)}
        case inspect.UnionType(types=members):
            return {"type": [_schema(member)["type"] for member in members]}
        case inspect.LiteralType(values=values):
            return {"enum": list(values)}
    return {"type": _JSON_TYPES.get(type(kind), [])}
