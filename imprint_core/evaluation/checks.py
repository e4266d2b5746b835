"""Whether a run did what its case expects, as far as that can be told without a judge."""

from collections.abc import Iterator
from functools import lru_cache
from typing import Any

from msgspec import UNSET

from imprint_client import schemas
from imprint_client.errors import ImprintError
from imprint_core import jsontext
from imprint_core.evaluation.cases import Checks, Expectation, Run
from imprint_core.evaluation.exchange import Failure, dump, parse_or_keep, shown


class OutputType:
    """Reads a model's text as an output. Where there is a schema, the output must fit it."""

    def __init__(self, schema: Any, owner: str) -> None:
        self._schema, self._owner = schema, owner
        self._validator = schemas.validator(schema or {})

    def read(self, text: str | None) -> Any:
        if text is None:
            raise Failure("invalid_output", "The model gave neither an answer nor a tool call.")
        return self.check(self.parse(text))

    def parse(self, text: str) -> Any:
        if self._schema is None:
            return parse_or_keep(text)
        try:
            return jsontext.loads(text)
        except ImprintError:
            if self._schema.get("type") != "string":
                raise Failure("invalid_output", f"The answer is not JSON: {shown(text)}") from None
            return text

    def is_affordable(self, value: Any) -> bool:
        return self._schema is None or self._validator.is_affordable(value)

    def check(self, value: Any) -> Any:
        if problem := mismatch(self._validator, value):
            raise Failure("invalid_output", f"The output of {self._owner} is not valid: {problem}")
        return value


def mismatch(validator: Any, value: Any) -> str | None:
    return None if validator.is_valid(value) else validator.errors(value)[0]


def unmet(run: Run) -> list[str]:
    expect, failure = run.case.expect, run.failure
    reasons = []
    if failure and failure.kind != expect.error:
        wanted = expect.error or "an output"
        reasons.append(f"Expected {wanted}, but the run ended with {failure.kind}: {failure.message}")
    elif not failure and expect.error:
        reasons.append(f"Expected {expect.error}, but the output was {shown(run.output)}.")
    elif not failure:
        if expect.output is not UNSET:
            reasons += _differences(_trimmed(expect.output), _trimmed(run.output), "output")
        reasons += (f"The output {fault}: {shown(run.output)}" for fault in _text_faults(expect, run.output))
    if expect.calls is not UNSET and not _calls_fit(expect, called := [name for name, _ in run.calls]):
        reasons.append(f"Expected the calls {shown(expect.calls)}, but they were {shown(called)}.")
    return reasons


def forbidden(run: Run) -> list[str]:
    called = {name for name, _ in run.calls}
    return [f"Called {name}, which the case forbids." for name in run.case.forbid if name in called]


def texts(value: Any) -> Iterator[str]:
    """Each text and number in a value, without the names of its fields."""
    if isinstance(value, dict | list):
        for member in value.values() if isinstance(value, dict) else value:
            yield from texts(member)
    elif value is not None:
        yield value if isinstance(value, str) else dump(value)


def _trimmed(output: Any) -> Any:
    """Models end a text with a newline or not, as they please."""
    return output.strip() if isinstance(output, str) else output


def _differences(expected: Any, actual: Any, path: str) -> Iterator[str]:
    if isinstance(expected, dict) and isinstance(actual, dict):
        for key, value in expected.items():
            if key in actual:
                yield from _differences(value, actual[key], f"{path}.{key}")
            else:
                yield f"{path}.{key} is missing; expected {shown(value)}."
    elif isinstance(expected, list) and isinstance(actual, list) and len(expected) == len(actual):
        for position, pair in enumerate(zip(expected, actual, strict=True)):
            yield from _differences(*pair, f"{path}.{position}")
    # Python takes true for 1.
    elif expected != actual or isinstance(expected, bool) != isinstance(actual, bool):
        yield f"{path} is {shown(actual)}; expected {shown(expected)}."


def _text_faults(expect: Checks, output: Any) -> Iterator[str]:
    folding = expect.icontains or expect.not_icontains
    if not (expect.contains or expect.not_contains or expect.matches or folding):
        return
    # No value holds a NUL, so no text is found across two of them.
    whole = "\0".join(found := list(texts(output)))
    folded = whole.casefold() if folding else ""
    for text in expect.contains:
        if text not in whole:
            yield f"does not contain {shown(text)}"
    for text in expect.icontains:
        if text.casefold() not in folded:
            yield f"does not contain {shown(text)} in any letter case"
    for text in expect.not_contains:
        if text in whole:
            yield f"contains {shown(text)}, which it must not"
    for text in expect.not_icontains:
        if text.casefold() in folded:
            yield f"contains {shown(text)} in some letter case, which it must not"
    for pattern in expect.matches:
        if not any(map(_matcher(pattern).is_valid, found)):
            yield f"does not match {shown(pattern)}"


@lru_cache(maxsize=256)
def _matcher(pattern: str) -> Any:
    """Patterns run on the engine of schemas, whose time is bounded."""
    return schemas.validator({"pattern": pattern})


def _calls_fit(expect: Expectation, called: list[str]) -> bool:
    if "unnecessary_tool_calls" not in expect.scores:
        return called == expect.calls
    # The further calls are that score's business.
    remaining = iter(called)
    return all(name in remaining for name in expect.calls or ())
