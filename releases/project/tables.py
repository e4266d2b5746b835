"""TOML tables, read key by key, with diagnostics that name the file and the key."""

import json
import tomllib
from collections.abc import Collection
from typing import Any

from imprint_client.errors import ErrorCode, ImprintError, Invalid
from imprint_core import jsontext

_KINDS = {str: "text", int: "a whole number", dict: "a table", list: "a list"}


class Table:
    def __init__(self, values: dict[str, Any], file: str, path: str, keys: Collection[str] | None) -> None:
        self.values, self.file, self.path = values, file, path
        for key in values:
            if keys is not None and key not in keys:
                raise self.error(key, f"is an unknown key. The keys here are {', '.join(keys)}")

    @classmethod
    def parse(cls, text: str, file: str, keys: Collection[str]) -> "Table":
        try:
            # The trip through JSON refuses what no digest could cover, such as a date or nan.
            values = jsontext.loads(json.dumps(tomllib.loads(text), default=_refuse))
        except RecursionError:
            raise Invalid(
                ErrorCode.PROJECT_INVALID, f"{file} is nested too deeply.", {"file": file}
            ) from None
        except (ValueError, ImprintError) as error:
            raise Invalid(ErrorCode.PROJECT_INVALID, f"{file}: {error}", {"file": file}) from None
        return cls(values, file, "", keys)

    def error(self, key: str, problem: str) -> Invalid:
        key = f"{self.path}{key}"
        return Invalid(
            ErrorCode.PROJECT_INVALID, f"{self.file}: {key} {problem}.", {"file": self.file, "key": key}
        )

    def get(self, key: str, kind: type, default: Any = None) -> Any:
        if key not in self.values:
            return default
        if type(self.values[key]) is not kind:
            raise self.error(key, f"must be {_KINDS[kind]}")
        return self.values[key]

    def name(self, key: str) -> str:
        if not self.get(key, str, "").strip():
            raise self.error(key, "is required")
        return self.values[key].strip()

    def names(self, key: str) -> list[str]:
        names = self.get(key, list, [])
        if not all(isinstance(name, str) and name.strip() for name in names):
            raise self.error(key, "must be a list of names")
        return sorted({name.strip() for name in names})

    def table(self, key: str, keys: Collection[str] | None) -> "Table":
        return Table(self.get(key, dict, {}), self.file, f"{self.path}{key}.", keys)

    def named_tables(self, key: str, keys: Collection[str]) -> list["Table"]:
        """The tables written as [[key]], each with a name of its own."""
        rows = self.values.get(key, [])
        if not isinstance(rows, list) or not all(isinstance(row, dict) for row in rows):
            raise self.error(key, f"must be written as [[{key}]] tables")
        tables: dict[str, Table] = {}
        for index, row in enumerate(rows):
            table = Table(row, self.file, f"{self.path}{key}[{index}].", keys)
            if tables.setdefault(table.name("name"), table) is not table:
                raise table.error("name", f"repeats the name {table.name('name')}")
        return list(tables.values())


def _refuse(value: Any) -> None:
    raise ValueError(f"{value} is a date or a time. Put it in quotes.")
