"""Reads a suite and its cases, and refuses one that could not show a fault."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from imprint_client.errors import ErrorCode, ImprintError, Invalid
from imprint_core.content import schemas
from releases import documents
from releases.evaluation.agent import Agent
from releases.evaluation.shapes import misfit
from releases.project import Node, Project
from releases.project.folder import Folder, portable

FOLDER = "suites"
DEFAULT_CONCURRENCY = 8
LAYERS = {"script": "contract", "recording": "regression", "live": "live"}
_CHECKS = ("output", "error", "contains", "matches", "calls", "scores")
_RESPONSE_FORMS = ({"output"}, {"text"}, {"tool_calls"}, {"text", "tool_calls"}, {"error"})


@dataclass(slots=True)
class Case:
    suite: str
    id: str
    layer: str
    input: Any
    responses: Any
    """The script, the recording's path, or the provider's name."""
    expect: dict[str, Any]
    thresholds: dict[str, float]
    tools: dict[str, list[dict[str, Any]]]
    deny: list[str]
    forbid: list[str]
    limits: dict[str, int]
    tags: list[str]


@dataclass(frozen=True)
class Suite:
    name: str
    agent: Agent
    cases: list[Case]
    sample: int
    repeats: int
    concurrency: int
    limits: dict[str, float]


class SuiteFile:
    def __init__(self, project: Project, path: Path, label: str) -> None:
        """`label` is what messages call the file."""
        self.path = path
        self._project = project
        self._label = label
        self._document = documents.read_json(path, label)
        if problem := misfit("suite", self._document):
            raise _invalid(label, problem)
        self.node: Node = project.node(self._document["node"])

    @classmethod
    def find(cls, project: Project, file_or_name: str) -> "SuiteFile":
        if file_or_name.lower().endswith(".json") or "/" in file_or_name:
            beside_project = project.root / file_or_name
            path = beside_project if beside_project.exists() and not Path(file_or_name).exists() else None
            return cls(project, path or Path(file_or_name), file_or_name)
        label = f"{FOLDER}/{file_or_name}.json"
        if not project.path(label).exists():
            names = ", ".join(path.stem for path in _suite_paths(project)) or "none"
            raise documents.unreadable(label, f"no such suite. The project has: {names}")
        return cls(project, project.path(label), label)

    @classmethod
    def all_of(cls, project: Project) -> list["SuiteFile"]:
        labels = [f"{FOLDER}/{path.name}" for path in _suite_paths(project)]
        return [cls(project, project.path(label), label) for label in labels]

    def load(self) -> Suite:
        document, agent = self._document, Agent(self.node)
        name = Path(self._label).stem
        tools = {tool for node in agent.family() for tool in node.tools}
        cases: dict[str, Case] = {}
        recorded: dict[str, Case] = {}
        for file, place, written in self._written_cases(agent):
            try:
                case = _case(name, _with_defaults(written, document.get("defaults", {})), tools)
                if cases.setdefault(case.id, case) is not case:
                    raise ValueError("an earlier case has the same id")
                if case.layer == "regression":
                    _check_sharing(case, recorded.setdefault(case.responses, case))
            except ValueError as error:
                named = f" ({written['id']})" if isinstance(written, dict) and "id" in written else ""
                raise _invalid(file, f"{place}{named}: {error}") from None
        if not cases:
            raise _invalid(self._label, "it has no case")
        limits = document.get("limits", {})
        missing = [key for key in ("sample", "repeats") if key not in document]
        missing += [f"limits.{key}" for key in ("seconds", "tokens", "cost") if key not in limits]
        if missing and any(case.layer == "live" for case in cases.values()):
            raise _invalid(self._label, f"a suite with live cases must declare {', '.join(missing)}")
        return Suite(
            name,
            agent,
            list(cases.values()),
            int(document.get("sample", len(cases))),
            int(document.get("repeats", 1)),
            int(document.get("concurrency", DEFAULT_CONCURRENCY)),
            limits,
        )

    def _written_cases(self, agent: Agent) -> Iterator[tuple[str, str, Any]]:
        listed = self._document["cases"]
        for number, entry in enumerate([listed] if isinstance(listed, str) else listed, 1):
            if isinstance(entry, dict):
                yield self._label, f"case {number}", entry
                continue
            from releases.evaluation.casefiles import read_cases

            path = self._project.path(entry)
            if not path.exists():
                path = Folder(self.path.parent).path(entry)
            found = list(read_cases(path, entry, agent, self._document.get("encoding", "utf-8")))
            if not found:
                raise _invalid(entry, "it has no case")
            yield from ((entry, place, written) for place, written in found)


def _suite_paths(project: Project) -> list[Path]:
    paths = project.path(FOLDER).glob("*.[jJ][sS][oO][nN]")
    return sorted(path for path in paths if not path.name.startswith("."))


def _invalid(file: str, problem: str) -> Invalid:
    return documents.unreadable(file, problem, ErrorCode.SUITE_INVALID)


def _with_defaults(written: Any, defaults: dict[str, Any]) -> Any:
    if not defaults or not isinstance(written, dict):
        return written
    if LAYERS.keys() & written.keys():
        defaults = {key: value for key, value in defaults.items() if key not in LAYERS}
    return _merged(defaults, written)


def _merged(defaults: dict[str, Any], given: dict[str, Any]) -> dict[str, Any]:
    merged = defaults | given
    for key in defaults.keys() & given.keys() & {"input", "expect", "scores", "limits", "tools"}:
        if isinstance(given[key], dict) and isinstance(defaults[key], dict):
            merged[key] = (
                _merged(defaults[key], given[key]) if key == "expect" else defaults[key] | given[key]
            )
    return merged


def _case(suite: str, written: Any, tools: set[str]) -> Case:
    if problem := misfit("case", written):
        raise ValueError(problem)
    expect = written.get("expect", {})
    if expect.get("error") == "invalid_input" and not LAYERS.keys() & written.keys():
        written = written | {"script": []}
    kinds = [kind for kind in LAYERS if kind in written]
    if len(kinds) != 1:
        raise ValueError("it needs exactly one of script, recording and live")
    kind, responses = kinds[0], written[kinds[0]]
    if kind == "script":
        for number, response in enumerate(responses, 1):
            if response.keys() - {"tokens"} not in _RESPONSE_FORMS:
                raise ValueError(f"response {number} needs exactly one of output, text, tool_calls and error")
    elif kind == "recording":
        responses = responses.replace("{id}", re.sub(r"[^\w.-]", "-", written["id"]))
        responses = portable(responses) if "\\" in responses or "./" in responses else responses
        if not responses.endswith(".json"):
            raise ValueError("the name of its recording must end in .json")
    _check_forbidden(written.get("forbid", []), tools)
    return Case(
        suite,
        written["id"],
        LAYERS[kind],
        written["input"],
        responses,
        _expectation(expect, kind),
        expect.get("scores", {}),
        {name: _listed(answers) for name, answers in written.get("tools", {}).items()},
        written.get("deny", []),
        written.get("forbid", []),
        written.get("limits", {}),
        written.get("tags", []),
    )


def _expectation(expect: dict[str, Any], kind: str) -> dict[str, Any]:
    scores = expect.get("scores", {})
    if expect.keys().isdisjoint(_CHECKS):
        raise ValueError(f"it expects nothing. Give expect one of {', '.join(_CHECKS)}")
    if "error" in expect and not expect.keys().isdisjoint(("output", "contains", "matches")):
        raise ValueError("a run that ends in an error has no output to check")
    if expect.get("error") == "model_failed" and kind != "script":
        raise ValueError(
            "only a scripted case can expect model_failed: a provider that fails, fails the case"
        )
    if "seconds" in scores and kind != "live":
        raise ValueError("only a live case has a time to score")
    if ("rubric" in expect or "claims" in expect) and "evidence" not in scores:
        raise ValueError("rubric and claims need a threshold in expect.scores.evidence")
    if "rubric" in expect and "claims" in expect:
        raise ValueError("evidence is scored by rubric or by claims, not both")
    if "judge" in expect and "rubric" not in expect:
        raise ValueError("a judge needs a rubric")
    expect = expect | {key: _listed(expect[key]) for key in ("contains", "matches") if key in expect}
    for pattern in expect.get("matches", ()):
        try:
            schemas.validator({"pattern": pattern})
        except ImprintError as error:
            raise ValueError(f"expect.matches: {error.message}") from None
    return expect


def _check_forbidden(names: list[str], tools: set[str]) -> None:
    """A tool that the node lacks may be forbidden, but a misspelt one would be a check that cannot fail."""
    for name in names:
        if name not in tools:
            from difflib import get_close_matches

            if meant := get_close_matches(name.lower(), sorted(tools), 1, 0.88):
                raise ValueError(f"it forbids {name}, which is no tool. Did you mean {meant[0]}?")


def _check_sharing(case: Case, first: Case) -> None:
    if (case.input, case.tools) != (first.input, first.tools):
        raise ValueError(f"{case.responses} is the recording of {first.id}, whose requests differ")


def _listed(value: Any) -> list[Any]:
    return value if isinstance(value, list) else [value]
