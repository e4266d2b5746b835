"""Runs a program on minijinja, and puts what goes wrong into words."""

import re
from collections.abc import Iterable, Mapping
from typing import Any

import minijinja

from ..errors import ImprintError
from . import filters
from .compiler import Program, analyze
from .lexer import Fault
from .sandbox import Budget, render_failed, too_much

# A unit pays for an instruction or for 64 bytes.
FUEL = 400_000

_NAME = "prompt"
_MARK = re.compile(r"(\0\d+\0)")


def faults(text: str) -> list[Fault]:
    return program_faults(analyze(text))


def program_faults(program: Program) -> list[Fault]:
    """Its own, or else what only minijinja finds, such as a bad escape in a string."""
    try:
        if not program.faults:
            _environment(program, FUEL)
    except minijinja.TemplateError as error:
        return [Fault(error.line or 1, f"has a syntax error: {error.detail}")]
    return program.faults


def fuel_for(programs: Iterable[Program]) -> int:
    """For each text of one prompt. minijinja does not say how much was left, so the shares are fixed."""
    return 2 * FUEL // max(2, sum(program.computes for program in programs))


def render(
    program: Program, fuel: int, inputs: Mapping[str, Any], budget: Budget
) -> str | list[dict[str, Any]]:
    """The text, or its parts if an image or a file stands in it."""
    if program.faults:
        raise render_failed(program.faults[0].message, program.faults[0].line)
    values = [budget.admit(name, inputs[name]) for name in program.variables]
    if program.changes_values:
        values = [*map(budget.view, budget.copy(values))]
    try:
        text = _environment(program, fuel if program.computes else FUEL).render_template(
            _NAME, __given=(*values, budget)
        )
    except BaseException as error:
        # A panic in minijinja is no Exception.
        if not isinstance(error, Exception) and type(error).__name__ != "PanicException":
            raise
        raise budget.failure or _explain(error) from None
    if budget.failure:
        raise budget.failure
    budget.spend(len(text))
    return _parts(text, budget) if program.media_line and _MARK.search(text) else text


def _environment(program: Program, fuel: int) -> minijinja.Environment:
    if fuel not in program.compiled:
        environment = minijinja.Environment(
            filters=filters.FILTERS,
            tests=filters.TESTS,
            fuel=fuel,
            undefined_behavior="chainable",
            keep_trailing_newline=True,
            debug=False,
        )
        # A call of a macro whose definition was not run would otherwise reach `debug` or `lipsum`.
        for name in environment.globals.keys() - {"dict", "namespace"}:
            environment.remove_global(name)
        environment.add_template(_NAME, program.source)
        program.compiled[fuel] = environment
    return program.compiled[fuel]


def _explain(error: BaseException) -> ImprintError:
    if not isinstance(error, minijinja.TemplateError):
        cause = re.sub(r"\b_(\w+)_method", r"\1", str(error)[:200])
        return render_failed(f"gives a filter or a method a value that it cannot take: {cause}")
    if error.kind == "OutOfFuel":
        return too_much()
    cause = error.detail or error.message.partition(f" (in {_NAME}")[0]
    return render_failed(f"cannot be worked out: {cause[:200]}", error.line)


def _parts(text: str, budget: Budget) -> list[dict[str, Any]]:
    parts = []
    for piece in filter(str.strip, _MARK.split(text)):
        parts.append(budget.copy(budget.parts.get(piece) or {"type": "text", "text": piece}))
    return parts
