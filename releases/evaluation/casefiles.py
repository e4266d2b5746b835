"""Cases from JSON Lines, or from a table whose headings are paths such as `expect.output.action`."""

import re
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from msgspec import inspect

from imprint_client.errors import ErrorCode, ImprintError
from imprint_core import files, jsontext, tables
from imprint_core.evaluation.cases import Case
from releases import documents
from releases.evaluation.agent import Agent

_NAME_LISTS = ("tags", "deny", "forbid", "expect.calls")
_BOOLEANS = {"true": True, "yes": True, "false": False, "no": False}
_JSON_TYPES = {
    inspect.StrType: "string",
    inspect.IntType: "number",
    inspect.FloatType: "number",
    inspect.ListType: "array",
    inspect.DictType: "object",
}
_DECIMAL_COMMA = re.compile(r"-?(0,\d+|\d+,\d{1,2})")


def read_cases(path: Path, name: str, agent: Agent, encoding: str) -> Iterator[tuple[str, Any]]:
    """Each case as a suite would hold it, with its place in the file."""
    suffix = path.suffix.lower()
    try:
        if suffix in (".jsonl", ".ndjson"):
            yield from _json_lines(files.decode(files.read_bytes(path, name), name, encoding))
        elif suffix in tables.SUFFIXES:
            yield from _rows(files.read_bytes(path, name), name, agent, encoding)
        else:
            raise ValueError(f"a file of cases must end in .jsonl, {', '.join(tables.SUFFIXES)}")
    except (ValueError, ImprintError) as error:
        raise documents.unreadable(name, str(error), ErrorCode.SUITE_INVALID) from None


def _json_lines(text: str) -> Iterator[tuple[str, Any]]:
    for number, line in enumerate(text.split("\n"), 1):
        if line.strip():
            try:
                yield f"line {number}", jsontext.loads(line)
            except ImprintError as error:
                raise ValueError(f"line {number}: {error}") from None


def _rows(data: bytes, name: str, agent: Agent, encoding: str) -> Iterator[tuple[str, Any]]:
    known = _columns(agent)
    aliases = {column: _other_headings(column, known) for column in known if column != "id"}
    table = tables.read_table(data, name, ["id"], aliases, encoding)
    for unread in table.unread:
        if unread.suspect:
            raise ValueError(f"the sheet {unread.sheet} cannot be read: {unread.cause}")
    for remark in table.remarks():
        print(f"{name}: {remark}", file=sys.stderr)
    for row in table.rows:
        case: dict[str, Any] = {}
        for column, cell in row.cells.items():
            if cell := cell.strip():
                try:
                    _put(case, column, _value(column, cell, known.get(column)))
                except (ValueError, ImprintError) as error:
                    raise ValueError(f"{row.place}, column {column}: {error}") from None
        if case:
            yield row.place, case


def _columns(agent: Agent) -> dict[str, Any]:
    """The schema of each column that is known by name."""
    columns = dict(_paths(_schema(inspect.type_info(Case)), ""))
    columns |= _paths({"properties": agent.input_fields()}, "input.")
    columns |= _paths(agent.output_schema or {}, "expect.output.")
    return columns | {"input": agent.input_schema, "expect.output": agent.output_schema}


def _schema(kind: inspect.Type) -> dict[str, Any]:
    """As much of a JSON Schema for a part of a case as it takes to name columns and read cells."""
    match kind:
        case inspect.StructType(fields=fields):
            return {"type": "object", "properties": {field.name: _schema(field.type) for field in fields}}
        case inspect.DictType(key_type=inspect.LiteralType(values=keys), value_type=member):
            return {"type": "object", "properties": dict.fromkeys(keys, _schema(member))}
        case inspect.UnionType(types=members):
            return {"type": [_JSON_TYPES[type(member)] for member in members]}
        case inspect.LiteralType(values=values):
            return {"enum": values}
    return {"type": _JSON_TYPES.get(type(kind), [])}


def _paths(schema: dict[str, Any], prefix: str) -> Iterator[tuple[str, Any]]:
    for key, member in schema.get("properties", {}).items():
        yield prefix + key, member
        if isinstance(member, dict):
            yield from _paths(member, f"{prefix}{key}.")


def _other_headings(column: str, known: dict[str, Any]) -> list[str]:
    if column == "description":
        return ["note", "notes", "comment", "comments", "remark", "remarks"]
    field = column.removeprefix("input.")
    if field != column:
        return [] if field in known else [field]
    field = column.removeprefix("expect.output.")
    return [] if field == column else [f"expected {field}"]


def _put(case: dict[str, Any], column: str, value: Any) -> None:
    *parents, last = keys = column.split(".")
    # Skipping a column could drop a check without a word.
    if keys[0] not in Case.__struct_fields__:
        raise ValueError("no such column. Use headings such as input.NAME, expect.output.NAME and notes")
    for key in parents:
        case = case.setdefault(key, {})
        if not isinstance(case, dict):
            raise ValueError(f"another column already gives {key}")
    if last in case:
        raise ValueError(f"another column already gives {last}")
    case[last] = value


def _value(column: str, cell: str, schema: Any) -> Any:
    """A cell has no type of its own: the contract says whether `17` is text or a number."""
    schema = schema if isinstance(schema, dict) else {}
    if column in _NAME_LISTS and not cell.startswith("["):
        return [name for name in re.split(r"[\s,;|]+", cell.lower() if column == "tags" else cell) if name]
    choices = [choice for choice in schema.get("enum", ()) if isinstance(choice, str)]
    if choices:
        spelt = [choice for choice in choices if choice.casefold() == cell.casefold()]
        return spelt[0] if len(spelt) == 1 else cell
    stated = schema.get("type", [])
    kinds = {stated} if isinstance(stated, str) else set(stated)
    if "string" in kinds:
        return cell
    if "boolean" in kinds and cell.lower() in _BOOLEANS:
        return _BOOLEANS[cell.lower()]
    if kinds & {"number", "integer"}:
        return _number(cell)
    try:
        return jsontext.loads(cell)
    except ImprintError:
        if kinds:
            raise
        return cell


def _number(cell: str) -> int | float:
    text = cell.removesuffix("%").strip()
    try:
        number = jsontext.loads(text.replace(",", ".") if _DECIMAL_COMMA.fullmatch(text) else text)
    except ImprintError:
        number = None
    if isinstance(number, bool) or not isinstance(number, int | float):
        raise ValueError(f"{cell} is not a plain number. Write it like 1234.5")
    return round(number / 100, 12) if cell.endswith("%") else number
