"""A project's TOML files as models, with errors that name the file and the key."""

import json
import tomllib
from collections.abc import Callable
from typing import Annotated, Any, TypeVar

from imprint_client.errors import ErrorCode, ImprintError, Invalid
from imprint_core import jsontext
from imprint_core.models import WORDING, Fault, ModelError, Rule, parse

T = TypeVar("T")
_WORDING = {**WORDING, dict: "a table", "unknown": "is an unknown key. The keys here are {fields}"}


def require(test: Callable[[Any], Any], message: str) -> Rule:
    return Rule(lambda value: [] if test(value) else [Fault((), message)])


Name = Annotated[str, require(str.strip, "is required")]


def read_toml(text: str, file: str) -> dict[str, Any]:
    try:
        # The trip through JSON refuses what no digest could cover, such as a date or nan.
        return jsontext.loads(json.dumps(tomllib.loads(text), default=_refuse))
    except RecursionError:
        raise Invalid(ErrorCode.PROJECT_INVALID, f"{file} is nested too deeply.", {"file": file}) from None
    except (ValueError, ImprintError) as error:
        raise Invalid(ErrorCode.PROJECT_INVALID, f"{file}: {error}", {"file": file}) from None


def parse_table(model: type[T], values: dict[str, Any], file: str) -> T:
    try:
        return parse(model, values, _WORDING)
    except ModelError as error:
        # A misspelt key also leaves the right one missing, and the misspelling is what to report.
        fault = min(error.faults, key=lambda fault: (len(fault.steps), fault.kind != "unknown"))
    if isinstance(fault.steps[-1], int):
        fault = Fault(fault.steps[:-1], f"must be written as [[{fault.steps[-2]}]] tables")
    # TOML has no null: None only stands for a key that is left out.
    raise bad_key(file, fault.path, fault.message.removesuffix(" or null"))


def bad_key(file: str, key: str, problem: str) -> Invalid:
    return Invalid(ErrorCode.PROJECT_INVALID, f"{file}: {key} {problem}.", {"file": file, "key": key})


def _refuse(value: Any) -> None:
    raise ValueError(f"{value} is a date or a time. Put it in quotes.")
