"""Reads a suite and its cases, and refuses one that could not show a fault."""

import re
from math import inf
from pathlib import Path
from typing import Annotated, Any

from msgspec import UNSET, Struct, UnsetType, field
from msgspec.structs import replace

from imprint_client.errors import ErrorCode, Invalid
from imprint_core.evaluation.cases import Case, CaseDefaults, Checks, Expectation, Layer, listed
from imprint_core.evaluation.exchange import Name
from imprint_core.models import Amount, Count, Model, ModelError, Must, parse, to_json
from releases import documents
from releases.documents import FORMAT, Format, JsonObject
from releases.evaluation.agent import Agent
from releases.project import Node, Project
from releases.project.folder import Folder, portable

FOLDER = "suites"
_SOURCES = {"script", "recording", "live"}
_CHECKS = (*Checks.__struct_fields__, "error", "scores")
_RESPONSE_FORMS = ({"output"}, {"text"}, {"tool_calls"}, {"text", "tool_calls"}, {"error"})


def _one_to(most: float) -> Must:
    words = "that is at least 1" if most == inf else f"from 1 to {most}"
    return Must(f"be a whole number {words}", lambda number: 1 <= number <= most)


class SuiteLimits(Model):
    seconds: Amount | UnsetType = UNSET
    tokens: Count | UnsetType = UNSET
    cost: Amount | UnsetType = UNSET


class WrittenSuite(Model):
    format: Format = FORMAT
    node: Name
    description: str = ""
    # Cases, and the names of files of them. Each case is parsed once it has its defaults.
    cases: str | list[JsonObject | str]
    encoding: Name = "utf-8"
    defaults: CaseDefaults | UnsetType = UNSET
    sample: Annotated[Count, _one_to(inf)] = 0
    repeats: Annotated[Count, _one_to(1000)] = 0
    concurrency: Annotated[Count, _one_to(200)] = 8
    limits: SuiteLimits = field(default_factory=SuiteLimits)


class Suite(Struct):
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
        document = documents.read_json(path, label)
        try:
            self._suite = parse(WrittenSuite, document)
        except ModelError as error:
            raise _invalid(label, str(error)) from None
        self._defaults = document.get("defaults", {})
        self.node: Node = project.node(self._suite.node)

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
        suite, agent = self._suite, Agent(self.node, self._project.lock.installed)
        tools = {tool for node in agent.family() for tool in node.tools}
        cases: dict[str, Case] = {}
        recorded: dict[str, Case] = {}
        for file, place, written in self._written_cases(agent):
            try:
                case = _case(_with_defaults(written, self._defaults), tools)
                if cases.setdefault(case.id, case) is not case:
                    raise ValueError("an earlier case has the same id")
                if case.recording:
                    _check_sharing(case, recorded.setdefault(case.recording, case))
            except ValueError as error:
                named = f" ({written['id']})" if isinstance(written, dict) and "id" in written else ""
                raise _invalid(file, f"{place}{named}: {error}") from None
        if not cases:
            raise _invalid(self._label, "it has no case")
        limits = to_json(suite.limits)
        missing = [key for key in ("sample", "repeats") if not getattr(suite, key)]
        missing += [f"limits.{key}" for key in SuiteLimits.__struct_fields__ if key not in limits]
        if missing and any(case.live for case in cases.values()):
            raise _invalid(self._label, f"a suite with live cases must declare {', '.join(missing)}")
        sizes = int(suite.sample), int(suite.repeats), int(suite.concurrency)
        return Suite(Path(self._label).stem, agent, list(cases.values()), *sizes, limits)

    def _written_cases(self, agent: Agent) -> list[tuple[str, str, Any]]:
        cases, from_files = [], list[Any]()
        for number, entry in enumerate(listed(self._suite.cases), 1):
            if isinstance(entry, dict):
                cases.append((self._label, f"case {number}", entry))
                continue
            from releases.evaluation.casefiles import give_ids, read_cases

            path = self._project.path(entry)
            if not path.exists():
                path = Folder(self.path.parent).path(entry)
            found = list(read_cases(path, entry, agent, self._suite.encoding))
            if not found:
                raise _invalid(entry, "it has no case")
            cases += [(entry, place, written) for place, written in found]
            from_files += [written for _, written in found]
        if from_files:
            give_ids(from_files)
        return cases


def _suite_paths(project: Project) -> list[Path]:
    paths = project.path(FOLDER).glob("*.[jJ][sS][oO][nN]")
    return sorted(path for path in paths if not path.name.startswith("."))


def _invalid(file: str, problem: str) -> Invalid:
    return documents.unreadable(file, problem, ErrorCode.SUITE_INVALID)


def _with_defaults(written: Any, defaults: JsonObject) -> Any:
    if not defaults or not isinstance(written, dict):
        return written
    if _SOURCES & written.keys():
        defaults = {key: value for key, value in defaults.items() if key not in _SOURCES}
    return _merged(defaults, written)


def _merged(defaults: JsonObject, given: JsonObject) -> JsonObject:
    merged = defaults | given
    for key in defaults.keys() & given.keys() & {"input", "expect", "scores", "limits", "tools"}:
        if isinstance(given[key], dict) and isinstance(defaults[key], dict):
            pair = defaults[key], given[key]
            merged[key] = _merged(*pair) if key == "expect" else pair[0] | pair[1]
    return merged


def _case(written: Any, tools: set[str]) -> Case:
    """Raises ValueError."""
    case = parse(Case, written)
    sources = len(_SOURCES & written.keys())
    # An input that is refused never reaches the model.
    if sources != 1 and (sources or case.expect.error != "invalid_input"):
        raise ValueError("it needs exactly one of script, recording and live")
    for number, response in enumerate(written.get("script", ()), 1):
        if response.keys() - {"tokens"} not in _RESPONSE_FORMS:
            raise ValueError(f"response {number} needs exactly one of output, text, tool_calls and error")
    if case.recording:
        path = case.recording.replace("{id}", re.sub(r"[^\w.-]", "-", case.id))
        case.recording = portable(path) if "\\" in path or "./" in path else path
        if not case.recording.endswith(".json"):
            raise ValueError("the name of its recording must end in .json")
    _check_forbidden(case.forbid, tools)
    if written.get("expect", {}).keys().isdisjoint(_CHECKS):
        raise ValueError(f"it expects nothing. Give expect one of {', '.join(_CHECKS)}")
    _check_expectation(case.expect, case.layer)
    return case


def _check_expectation(expect: Expectation, layer: Layer) -> None:
    if expect.error and not replace(expect, calls=UNSET).blank:
        raise ValueError("a run that ends in an error has no output to check")
    if expect.error == "model_failed" and layer != "contract":
        message = "only a scripted case can expect model_failed: a provider that fails, fails the case"
        raise ValueError(message)
    if "seconds" in expect.scores and layer != "live":
        raise ValueError("only a live case has a time to score")
    if (expect.rubric or expect.claims) and "evidence" not in expect.scores:
        raise ValueError("rubric and claims need a threshold in expect.scores.evidence")
    if expect.rubric and expect.claims:
        raise ValueError("evidence is scored by rubric or by claims, not both")
    if expect.judge and not (expect.rubric or expect.rubrics):
        raise ValueError("a judge needs a rubric")


def _check_forbidden(names: list[str], tools: set[str]) -> None:
    """A tool that the node lacks may be forbidden, but a misspelt one would be a check that cannot fail."""
    for name in names:
        if name not in tools:
            from difflib import get_close_matches

            if meant := get_close_matches(name.lower(), sorted(tools), 1, 0.88):
                raise ValueError(f"it forbids {name}, which is no tool. Did you mean {meant[0]}?")


def _check_sharing(case: Case, first: Case) -> None:
    if (case.input, case.tool_answers) != (first.input, first.tool_answers):
        raise ValueError(f"{case.recording} is the recording of {first.id}, whose requests differ")
