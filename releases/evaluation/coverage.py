"""What a node can do that no case checks."""

from collections.abc import Iterator
from typing import Any

from imprint_client.schemas import follow
from imprint_core.evaluation.cases import Case
from imprint_core.evaluation.exchange import dump
from releases.documents import given
from releases.evaluation.agent import Agent
from releases.evaluation.report import CaseResult, CoverageGap

HARD_CASES = (
    "missing-information",
    "contradictory-input",
    "invalid-output",
    "tool-error",
    "injected-instructions",
    "budget",
    "delegate-failure",
)


def missing_coverage(agent: Agent, cases: list[Case], results: list[CaseResult]) -> list[CoverageGap]:
    tools = [tool for node in agent.family() for tool in node.tools.values()]
    called = {name for result in results for name in result.calls}
    called.update(name for case in cases for name in case.expect.calls or ())
    expected = {value for case in cases for value in _expected_values(given(case.expect.output), "")}
    denied = {permission for case in cases for permission in case.deny}
    schema = agent.output_schema
    wanted = {
        "tool": ([tool.name for tool in tools], called),
        "denied_permission": ([permission for tool in tools for permission in tool.permissions], denied),
        "output_value": (list(_allowed_values(schema, schema, "", set())), expected),
        "hard_case": (list(HARD_CASES), {tag for case in cases for tag in case.tags}),
    }
    return [
        CoverageGap(kind=kind, name=name)
        for kind, (names, covered) in wanted.items()
        for name in dict.fromkeys(names)
        if name not in covered
    ]


def _label(path: str, value: Any) -> str:
    return f"{path.lstrip('.') or 'output'}={value if isinstance(value, str) else dump(value)}"


def _expected_values(value: Any, path: str) -> Iterator[str]:
    if isinstance(value, dict):
        for key, member in value.items():
            yield from _expected_values(member, f"{path}.{key}")
    elif isinstance(value, list):
        for member in value:
            yield from _expected_values(member, f"{path}[]")
    elif path or value is not None:
        yield _label(path, value)


def _allowed_values(schema: Any, root: Any, path: str, followed: set[str]) -> Iterator[str]:
    """The values of each enum and boolean. A `$ref` is followed once, so that the walk ends soon."""
    if not isinstance(schema, dict):
        return
    values = schema.get("enum") or ([True, False] if schema.get("type") == "boolean" else [])
    yield from (_label(path, value) for value in values if not isinstance(value, dict | list))
    for key, member in schema.get("properties", {}).items():
        yield from _allowed_values(member, root, f"{path}.{key}", followed)
    yield from _allowed_values(schema.get("items"), root, f"{path}[]", followed)
    for member in (*schema.get("anyOf", ()), *schema.get("oneOf", ()), *schema.get("allOf", ())):
        if isinstance(member, dict) and "const" in member:
            yield _label(path, member["const"])
        yield from _allowed_values(member, root, path, followed)
    reference = schema.get("$ref")
    if reference and reference not in followed:
        target = follow(root, reference)
        if not (isinstance(target, dict) and target.keys() & {"enum", "const"}):
            followed.add(reference)
        yield from _allowed_values(target, root, path, followed)
