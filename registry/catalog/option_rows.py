"""The options or levels of a draft, as rows that stay the same row while their names are edited."""

import re
import secrets
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

from imprint_client import templates
from imprint_client.errors import ErrorCode, Invalid
from imprint_core.jsontext import shortened

KEY_LENGTH = 32
# A removed row comes back with a restored revision, or from a tab that still shows it.
REMOVED_KEPT = 500
_KEY = re.compile(rf"[a-z0-9]{{1,{KEY_LENGTH}}}")
_LISTS = {"choice": ("options", "value"), "score": ("scale", "label")}


def option_names(content: Mapping[str, Any]) -> list[str]:
    """The name in each row of options or levels. A draft's may be blank, or the same as another."""
    field, key = _LISTS.get(str(content.get("kind")), ("", ""))
    items = [item for item in templates.listed(content, field) if isinstance(item, dict)] if field else []
    return [item[key] if isinstance(item.get(key), str) else "" for item in items]


@dataclass(frozen=True)
class Row:
    key: str
    # Blank while its name is blank or another row's. A removed row keeps the name that it had last.
    name: str = ""
    # Its name in the draft's base, or the one that it came with. None for a row that was added in the form.
    was: str | None = None
    removed: bool = False


class OptionRows:
    """The rows of a content in their order, and then those that were removed, last removed first."""

    def __init__(self, rows: Sequence[Row] = ()) -> None:
        self.present = [row for row in rows if not row.removed]
        self.removed = [row for row in rows if row.removed][:REMOVED_KEPT]
        self.all = self.present + self.removed
        self.named = {row.name: row for row in self.present if row.name}

    @classmethod
    def load(cls, stored: list[dict[str, Any]]) -> Self:
        return cls([Row(**each) for each in stored])

    def dump(self) -> list[dict[str, Any]]:
        return [vars(row).copy() for row in self.all]

    @property
    def keys(self) -> list[str]:
        return [row.key for row in self.present]

    def saved(self, content: Mapping[str, Any], keys: Sequence[str] = ()) -> "OptionRows":
        """The rows of the next content. `keys` says which row each is. One with no key goes by its name."""
        names = option_names(content)
        free = {row.key: row for row in self.all}
        found = _take_by_key(free, keys) if len(keys) == len(names) else {}
        # A row that has the name now comes before one that had it in the base.
        for field in ("name", "was"):
            by_name = {getattr(row, field): row for row in reversed(free.values())}
            for at, name in enumerate(names):
                if name and at not in found and name in by_name:
                    found[at] = free.pop(by_name.pop(name).key)
        origins = {row.was for row in self.all}
        for at, name in enumerate(names):
            if at not in found:
                found[at] = Row(secrets.token_hex(8), was=name if name and name not in origins else None)
                origins.add(name)
        present = _named([found[at] for at in range(len(names))], names)
        return OptionRows(present + [replace(row, removed=True) for row in free.values()])

    def renamed(
        self, content: Mapping[str, Any], renames: Mapping[str, str], base: Mapping[str, Any]
    ) -> "OptionRows":
        """The rows of the next content, for a program that says which names it has changed."""
        _check_names(renames, option_names(content))
        keys = {new: self.named[old].key for old, new in renames.items() if old in self.named}
        rows = self.saved(content, [keys.get(name, "") for name in option_names(content)])
        return rows.with_origins({old: new for old, new in renames.items() if old not in self.named}, base)

    def with_origins(self, renames: Mapping[str, str], base: Mapping[str, Any]) -> "OptionRows":
        """For renames that are stated when the content has the new names already."""
        origins = {row.name: row.was for row in self.removed if row.name and row.was}
        given_up = [row.was for row in self.all if row.was != row.name]
        origins |= {name: name for name in [*option_names(base), *given_up] if name}
        _check_names(renames, list(self.named))
        if unknown := renames.keys() - origins.keys():
            raise _refusal(f"there was no option or level “{shortened(min(unknown))}”")
        stated = {self.named[new].key: origins[old] for old, new in renames.items()}
        taken = set(stated.values())
        rows = [row for row in self.all if not (row.removed and row.was in taken)]
        unstated = {row.key: None if row.was in taken else row.was for row in rows}
        return OptionRows([replace(row, was=stated.get(row.key, unstated[row.key])) for row in rows])

    def restored(self, earlier: "OptionRows", content: Mapping[str, Any]) -> "OptionRows":
        """The rows of an earlier revision's content. Those that were added since count as removed."""
        if not earlier.all:
            return self.saved(content)
        keys, origins = {row.key for row in earlier.all}, {row.was for row in earlier.all} - {None}
        since = [replace(row, removed=True) for row in self.all if row.key not in keys]
        return OptionRows([*(row for row in since if row.was not in origins), *earlier.all])

    def renames_since(self, earlier: "OptionRows") -> dict[str, str]:
        """From the names in another revision of the same draft to those in this one."""
        names = {row.key: name for name, row in self.named.items()}
        return {old: names[row.key] for old, row in earlier.named.items() if names.get(row.key, old) != old}


def _take_by_key(free: dict[str, Row], keys: Sequence[str]) -> dict[int, Row]:
    """By their places. A key that is not known is that of a row which was added in the form."""
    places = {key: at for at, key in reversed(list(enumerate(keys))) if _KEY.fullmatch(key)}
    return {at: free.pop(key, Row(key)) for key, at in places.items()}


def _named(rows: list[Row], names: list[str]) -> list[Row]:
    """A name that two rows hold stays with the one that had it, because the other is passing through."""
    pairs = list(zip(rows, names, strict=True))
    holders = {name: row for row, name in reversed(pairs)}
    holders |= {name: row for row, name in pairs if row.name == name and not row.removed}
    return [replace(row, name=name if holders[name] is row else "", removed=False) for row, name in pairs]


def _check_names(renames: Mapping[str, str], names: list[str]) -> None:
    if missing := set(renames.values()) - set(filter(None, names)):
        raise _refusal(f"the content has no option or level “{shortened(min(missing))}”")
    if len(set(renames.values())) < len(renames):
        raise _refusal("two options or levels cannot get the same name")


def _refusal(cause: str) -> Invalid:
    return Invalid(ErrorCode.INVALID_REQUEST, f"renames: {cause}.")
