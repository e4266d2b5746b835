"""Typed documents on msgspec, with errors that name every fault and its path.

    class Step(Model):
        name: Annotated[str, Must("be text that is not blank", str.strip)]
        share: Annotated[int, Meta(ge=0, le=100)] | UnsetType = UNSET

    steps = parse(Annotated[list[Step], Unique("name")], value)

msgspec stops at the first fault, and its messages can repeat a value. So what it refuses is walked here.
"""

import typing
from collections.abc import Callable, Iterable, Iterator, Mapping
from functools import cache, cached_property
from itertools import islice
from types import NoneType, UnionType
from typing import Annotated, Any, Literal, NamedTuple, TypeVar, Union, get_args, get_origin, overload

import msgspec
from msgspec import Meta, UnsetType

from imprint_core.jsontext import Problem, join, problem

T = TypeVar("T")
Steps = tuple[str | int, ...]
Wording = Mapping[type | str, str]

MAX_FAULTS = 100
# What a value of each class is called, and the messages for a field that is missing or unknown.
WORDING: Wording = {
    str: "text",
    int: "a whole number",
    float: "a number",
    bool: "true or false",
    list: "a list",
    dict: "an object",
    NoneType: "null",
    "missing": "is required",
    "unknown": "is not a known field: use {fields}",
}
_BOUNDS = {"ge": "at least", "gt": "above", "le": "at most", "lt": "below"}


class Fault(NamedTuple):
    steps: Steps
    # Reads on from the path, and never repeats the value.
    message: str
    kind: Literal["invalid", "missing", "unknown"] = "invalid"
    # In a text of many lines.
    line: int | None = None

    @property
    def path(self) -> str:
        return join("", *self.steps)

    def problem(self) -> Problem:
        return problem(self.path, self.message) | ({"line": self.line} if self.line else {})


class ModelError(ValueError):
    def __init__(self, faults: list[Fault]) -> None:
        super().__init__("; ".join(f"{fault.path} {fault.message}".lstrip() for fault in faults))
        self.faults = faults


class Must(NamedTuple):
    """An annotation: the words after "must" for a value that does not fit its type, or fails `test`."""

    words: str
    test: Callable[[Any], Any] | None = None


class Rule(NamedTuple):
    """An annotation: finds more faults in a value that fits its type. Their steps start at that value."""

    check: Callable[[Any], Iterable[Fault]]


class Unique(NamedTuple):
    """An annotation for a list of models: no two may have the same text in this field."""

    field: str


# JSON has one type of number, so 1.0 is as whole as 1. Each is written back as it was read.
Count = Annotated[
    Annotated[int, Meta(ge=0)] | Annotated[float, Meta(ge=0, multiple_of=1)],
    Must("be a whole number that is at least 0"),
]
Amount = Annotated[int, Meta(ge=0)] | Annotated[float, Meta(ge=0)]


class _KeywordOnly(msgspec.StructMeta):
    # Unlike msgspec's other options, kw_only is not inherited.
    def __new__(cls, *arguments: Any, **options: Any) -> Any:
        return super().__new__(cls, *arguments, **{"kw_only": True, **options})


@typing.dataclass_transform(kw_only_default=True, field_specifiers=(msgspec.field,))
class Model(msgspec.Struct, metaclass=_KeywordOnly, forbid_unknown_fields=True):
    @classmethod
    def check(cls, fields: dict[str, Any]) -> Iterable[Fault]:
        """Faults that span fields. It gets them as they were written, even if some are faulty."""
        return ()


@overload
def parse(model: type[T], value: Any, wording: Wording = ...) -> T: ...
@overload
def parse(model: Any, value: Any, wording: Wording = ...) -> Any: ...
def parse(model: Any, value: Any, wording: Wording = WORDING) -> Any:
    """A JSON value as a model, or as any type made of models. Raises ModelError."""
    try:
        parsed, fits = msgspec.convert(value, model), True
    except ValueError:
        parsed, fits = None, False
    found = list(islice(_checker(model).faults(value, (), wording, fits), MAX_FAULTS))
    if found or not fits:
        raise ModelError(found or [Fault((), "is not valid")])
    return parsed


def faults(model: Any, value: Any, wording: Wording = WORDING) -> list[Fault]:
    """For each object: its missing fields, the faults of the others in their order, then its `check`."""
    try:
        parse(model, value, wording)
    except ModelError as error:
        return error.faults
    return []


def to_json(value: Any) -> Any:
    """Models as JSON values. A field that is UNSET is left out, and a dict keeps its order."""
    return msgspec.to_builtins(value)


class _Checker:
    """One type, taken apart once, to find the faults of many values."""

    def __init__(self, hint: Any) -> None:
        self.hint = hint
        self.bare, *self.notes = get_args(hint) if get_origin(hint) is Annotated else (hint,)
        self.origin = get_origin(self.bare) or self.bare
        self.is_union = self.origin in (Union, UnionType)
        self.is_model = isinstance(self.origin, msgspec.StructMeta)
        arguments = () if self.origin is Literal else get_args(self.bare)
        self.members = [_checker(each) for each in arguments if each not in (UnsetType, ...)]
        self.must = next(reversed(self._noted(Must)), None)

    @cached_property
    def fields(self) -> dict[str, tuple["_Checker", bool]]:
        """Each field's checker, and whether it is required."""
        if not self.is_model:
            return {}
        config = self.origin.__struct_config__
        tag = {config.tag_field: (_checker(Literal[config.tag]), False)} if config.tag_field else {}
        declared = msgspec.structs.fields(self.origin)
        return tag | {field.encode_name: (_checker(field.type), field.required) for field in declared}

    @cached_property
    def parts(self) -> list["_Checker"]:
        """This type and all that it is made of."""
        found = [self]
        for part in found:
            inner = [*part.members, *(checker for checker, _ in part.fields.values())]
            found += [each for each in dict.fromkeys(inner) if each not in found]
        return found

    @cached_property
    def has_rules(self) -> bool:
        """Whether it asks for anything that msgspec does not check."""
        return any(
            part._noted(Rule | Unique)
            or (part.must and part.must.test)
            or (part.is_model and part.origin.check.__func__ is not vars(Model)["check"].__func__)
            for part in self.parts
        )

    @cached_property
    def classes(self) -> tuple[type, ...]:
        """The classes that a value can have, before it is converted."""
        if self.is_union:
            return tuple(kind for member in self.members for kind in member.classes)
        if self.origin is Literal:
            return tuple(map(type, get_args(self.bare)))
        if self.is_model:
            return (dict,)
        return {tuple: (list,), float: (float, int)}.get(self.origin, (self.origin,))

    def faults(self, value: Any, at: Steps, wording: Wording, fits: bool) -> Iterator[Fault]:
        """`fits` says that msgspec has accepted the value already."""
        fits = fits or self._fits(value)
        if fits and not self.has_rules:
            return
        found = self._faults_inside(value, at, wording, fits)
        first = next(found, None)
        # The words of a Must stand for the whole value, but the fields of a model speak for themselves.
        if first and (not self.must or (first.steps != at and any(part.is_model for part in self.parts))):
            yield first
            yield from found
        elif first or not fits or (self.must and self.must.test and not self.must.test(value)):
            yield Fault(at, f"must {self.must.words}" if self.must else f"must be {self._expected(wording)}")
        else:
            for rule in self._noted(Rule):
                yield from _under(at, rule.check(value))

    def _faults_inside(self, value: Any, at: Steps, wording: Wording, fits: bool) -> Iterator[Fault]:
        if self.is_union:
            yield from self._of_union(value, at, wording, fits)
        elif self.is_model and isinstance(value, dict):
            yield from self._of_model(value, at, wording, fits)
        elif self.members and self.origin in (list, tuple) and isinstance(value, list):
            yield from self._of_list(value, at, wording, fits)
        elif self.members and self.origin is dict and isinstance(value, dict):
            for name, held in value.items():
                yield from self.members[0].faults(name, (*at, name), wording, fits)
                yield from self.members[1].faults(held, (*at, name), wording, fits)

    def _of_union(self, value: Any, at: Steps, wording: Wording, fits: bool) -> Iterator[Fault]:
        members = [each for each in self.members if type(value) in each.classes or len(self.members) == 1]
        if len(members) > 1 and isinstance(value, dict):
            tag = members[0].origin.__struct_config__.tag_field
            tags = [each.origin.__struct_config__.tag for each in members]
            members = [each for each, name in zip(members, tags, strict=True) if name == value.get(tag)]
            if not members:
                yield Fault((*at, tag), f"must be {' or '.join(tags)}")
        if members:
            yield from members[0].faults(value, at, wording, fits)

    def _of_model(self, value: dict[str, Any], at: Steps, wording: Wording, fits: bool) -> Iterator[Fault]:
        for name, (_, required) in self.fields.items():
            if required and name not in value:
                yield Fault((*at, name), wording["missing"], "missing")
        for name, held in value.items():
            if name in self.fields:
                yield from self.fields[name][0].faults(held, (*at, name), wording, fits)
            elif self.origin.__struct_config__.forbid_unknown_fields:
                yield Fault((*at, name), wording["unknown"].format(fields=", ".join(self.fields)), "unknown")
        yield from _under(at, self.origin.check(value))

    def _of_list(self, value: list[Any], at: Steps, wording: Wording, fits: bool) -> Iterator[Fault]:
        fewest, most = self._limit("min_length") or 0, self._limit("max_length")
        if len(value) < fewest or (most is not None and len(value) > most):
            sizes = f"{fewest} or more" if most is None else f"{fewest} to {most}"
            yield Fault(at, f"must have {sizes} items, not {len(value)}")
        seen: dict[str, set[str]] = {unique.field: set() for unique in self._noted(Unique)}
        for index, item in enumerate(value):
            yield from self.members[0].faults(item, (*at, index), wording, fits)
            for field, earlier in seen.items():
                if isinstance(item, dict) and isinstance(key := item.get(field), str) and key:
                    if key in earlier:
                        yield Fault((*at, index, field), "is the same as an earlier one")
                    earlier.add(key)

    def _expected(self, wording: Wording) -> str:
        if self.is_union:
            # Any whole number is a number.
            members = [each for each in self.members if each.origin is not int or float not in self.classes]
            return " or ".join(dict.fromkeys(each._expected(wording) for each in members))
        if self.origin is Literal:
            choices = [str(choice) for choice in get_args(self.bare)]
            return f"one of {', '.join(choices)}" if len(choices) > 1 else choices[0]
        bounds = {words: self._limit(name) for name, words in _BOUNDS.items()}
        limits = [f"{words} {bound}" for words, bound in bounds.items() if bound is not None]
        if self._limit("min_length") == 1:
            limits.append("not empty")
        name = wording.get(self.classes[0], "valid")
        return f"{name} that is {' and '.join(limits)}" if limits else name

    def _fits(self, value: Any) -> bool:
        try:
            msgspec.convert(value, self.hint)
        except ValueError:
            return False
        return True

    def _noted(self, kind: Any) -> list[Any]:
        return [note for note in self.notes if isinstance(note, kind)]

    def _limit(self, name: str) -> Any:
        limits = (getattr(meta, name) for meta in self._noted(Meta))
        return next((limit for limit in limits if limit is not None), None)


_checker = cache(_Checker)


def _under(at: Steps, found: Iterable[Fault]) -> Iterator[Fault]:
    return (fault._replace(steps=at + fault.steps) for fault in found)
