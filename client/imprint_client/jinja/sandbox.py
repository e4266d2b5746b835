"""What a template gets in place of the caller's objects, and the budget that all its steps draw on.

minijinja calls any method of a Python object, so a template may call methods only on these views.
"""

import json
import marshal
from collections.abc import Iterator, Sequence
from contextlib import suppress
from typing import Any, NoReturn

from ..errors import ErrorCode, ImprintError, Invalid, TooLarge
from ..input_types import invalid_inputs, to_json

# A character costs one unit, and a step costs what 64 characters do, as in minijinja's own fuel.
UNITS = 12_000_000
STEP = 64
MAX_NESTING = 64
# Some of minijinja's filters go on to the end of a list whose items fail.
MAX_ITEMS = 100_000

_SCALARS = (int, float, bool, type(None))


class Budget:
    """One for each rendering of a prompt. It counts work and not time, so every machine gives one verdict."""

    __slots__ = ("failure", "left", "parts")

    def __init__(self) -> None:
        self.left = UNITS
        # Kept, because minijinja drops an error that is raised while it looks up a value.
        self.failure: ImprintError | None = None
        # Images and files, by the marks that stand for them in the text.
        self.parts: dict[str, dict[str, Any]] = {}

    def spend(self, units: int) -> None:
        self.left -= units
        if self.left < 0:
            self.fail(too_much())

    def fail(self, error: ImprintError) -> NoReturn:
        self.failure = self.failure or error
        self.left = -1
        raise error

    def admit(self, name: str, value: Any) -> Any:
        """An input, with no object in it whose attributes a template could read."""
        try:
            # It takes only built-in values, and goes through them seven times as fast as json does.
            self.spend(len(value if type(value) is str else marshal.dumps(value)) // 4)
        except ValueError:
            return json.loads(self.json(value, name))
        return value

    def view(self, value: Any) -> Any:
        """A value of the caller's, or one from `copy`, as a template may have it."""
        kind = type(value)
        self.spend(STEP + len(value) if kind is str else STEP if kind in _SCALARS else 2 * STEP)
        if kind is str or kind in _SCALARS:
            return value
        if kind not in _VIEWS:
            return self.view(json.loads(self.json(value)))
        if len(value) > MAX_ITEMS:
            self.fail(too_much())
        return _VIEWS[kind](value, self)

    def copy(self, value: Any, depth: int = 0) -> Any:
        """Lists and objects of its own, with no view in them."""
        value = value._data if isinstance(value, View) else value
        self.spend(STEP + len(value) if isinstance(value, str) else STEP)
        if isinstance(value, int) and value.bit_length() > 64:
            # Numbers this large can be chosen to have one hash, which makes an object with them as keys slow.
            self.spend(32 * STEP)
        if depth > MAX_NESTING:
            self.fail(render_failed(f"has a value that nests deeper than the limit of {MAX_NESTING} levels"))
        if isinstance(value, dict):
            return {self.copy(key): self.copy(held, depth + 1) for key, held in value.items()}
        return [self.copy(item, depth + 1) for item in value] if isinstance(value, list | tuple) else value

    def json(self, value: Any, input_name: str = "") -> str:
        try:
            text = to_json(value._data if isinstance(value, View) else value)
        except (TypeError, ValueError, RecursionError) as error:
            cause = f"cannot be written as JSON: {error}"
            if input_name:
                self.fail(invalid_inputs({input_name: cause}))
            self.fail(render_failed(f"has a value that {cause}"))
        self.spend(STEP + 2 * len(text))
        return text


class View:
    """A list or an object, whose every use is counted. minijinja reaches no name that starts with `_`."""

    __slots__ = ("_budget", "_data", "_missed")

    def __init__(self, data: Any, budget: Budget) -> None:
        self._data = data
        self._budget = budget
        self._missed = None

    def __getitem__(self, key: Any) -> Any:
        try:
            value = self._data[key]
        except (LookupError, TypeError):
            self._budget.spend(2 * STEP + (len(key) if isinstance(key, str) else 0))
            self._missed = key
            raise KeyError(key) from None
        return self._budget.view(value)

    def __getattr__(self, name: str) -> Any:
        # For a key that it misses, minijinja takes a method: `{% if order.items %}` would always hold.
        missed, self._missed = self._missed, None
        if name == missed or name.startswith("_"):
            raise AttributeError(name)
        return object.__getattribute__(self, f"_{name}_method")

    def __len__(self) -> int:
        return len(self._data)

    def __iter__(self) -> Iterator[Any]:
        return map(self._budget.view, self._data)

    def __str__(self) -> str:
        # An error here would only be printed. The budget keeps it.
        with suppress(ImprintError):
            return "" if self._budget.failure else self._budget.json(self)
        return ""

    __repr__ = __str__

    def __eq__(self, other: Any) -> bool:
        return bool(self._budget.copy(self) == self._budget.copy(other))

    def __lt__(self, other: Any) -> bool:
        return bool(self._budget.copy(self) < self._budget.copy(other))

    def _pop_method(self, *where: Any) -> Any:
        self._budget.spend(len(self._data))
        return self._budget.view(self._data.pop(*where))


class List(View):
    __slots__ = ()

    def _append_method(self, item: Any) -> None:
        self._data.append(self._budget.copy(item))

    def _extend_method(self, items: Any) -> None:
        self._budget.spend(STEP * len(items))
        self._data.extend(self._budget.copy([*items]))

    def _count_method(self, item: Any) -> int:
        return self._budget.copy(self).count(self._budget.copy(item))


# This is how minijinja knows a list.
Sequence.register(List)


class Object(View):
    __slots__ = ()

    def _get_method(self, key: Any, default: Any = None) -> Any:
        return self[key] if key in self._data else default

    def _keys_method(self) -> List:
        return self._listed(self._data)

    def _values_method(self) -> List:
        return self._listed(self._data.values())

    def _items_method(self) -> List:
        return self._listed(self._data.items())

    def _update_method(self, other: Any) -> None:
        self._data.update(self._budget.copy(other))

    def _listed(self, items: Any) -> List:
        self._budget.spend(STEP * len(items))
        return self._budget.view(list(items))


_VIEWS: dict[type, type[View]] = {dict: Object, list: List, tuple: List}


def too_much() -> TooLarge:
    message = "The prompt asks for more work or more text than one rendering may take."
    return TooLarge(ErrorCode.TOO_LARGE, message)


def render_failed(cause: str, line: int | None = None) -> Invalid:
    """`cause` reads on from "Line 3"."""
    subject = f"Line {line} of the prompt" if line else "The prompt"
    return Invalid(ErrorCode.RENDER_FAILED, f"{subject} {cause}.", {"line": line} if line else {})
