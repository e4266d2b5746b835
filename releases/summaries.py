"""Comparisons and deployments, in words for people."""

import json
import re
from collections.abc import Iterable, Iterator
from typing import Any

from releases.comparisons import AgentComparison, Comparison
from releases.deployments import AgentFiles, Deployment, Step
from releases.differences import PinDifference
from releases.plans import Plan
from releases.worddiff import word_diff


def comparison_text(comparison: Comparison) -> str:
    lines: list[str] = []
    for agent in comparison.agents:
        changes = _changes(agent, agent.pin_differences)
        lines += [f"Agent {agent.agent}: {', '.join(agent.changes)}", *_indent(changes), ""]
    return _printable(lines or ["No differences."])


def deployment_text(deployment: Deployment, pin_differences: dict[str, list[PinDifference]]) -> str:
    lines: list[str] = []
    for step in deployment.agents:
        plan = step.plan
        baseline = plan.baseline_digest[:12] if plan.baseline_digest else "first release"
        lines.append(f"Agent {step.agent}: {baseline} -> {plan.candidate_digest[:12]}, {plan.rollout}")
        body = [*_changes(plan, pin_differences[step.agent]), *_review(step, deployment.files[step.agent])]
        lines += [*_indent(body), ""]
    lines += (f"Agent {agent}: unchanged" for agent in deployment.unchanged)
    return _printable(lines)


def brief(value: Any, limit: int = 160) -> str:
    if isinstance(value, str):
        return value[:12] if re.fullmatch("[0-9a-f]{64}", value) else value
    text = "none" if value is None else json.dumps(value, ensure_ascii=False)
    return text if len(text) <= limit else f"{text[: limit - 1]}…"


def _changes(compared: AgentComparison | Plan, pins: list[PinDifference]) -> Iterator[str]:
    for prompt in compared.text_differences:
        yield f"Node {prompt.node}, prompt {prompt.prompt} ({prompt.facts}): {prompt.change}"
        yield from _indent(word_diff(prompt.before, prompt.after))
    for pin in pins:
        yield f"Dependency {pin.name} {pin.versions}: {pin.change}"
        yield from _indent(pin.diff + [f"({name} is not installed)" for name in pin.not_installed])
    if compared.details:
        yield "Beyond prompt text:"
    for detail in compared.details:
        title = f"  {detail.node}: {detail.field} ({detail.kind})"
        before, after = detail.before, detail.after
        if isinstance(before, dict) and isinstance(after, dict):
            yield title
            yield from _indent(_indent(word_diff(as_text(before), as_text(after))))
        else:
            yield f"{title}: {brief(after) if before is None else f'{brief(before)} -> {brief(after)}'}"


def as_text(value: Any) -> str:
    return value if isinstance(value, str) else json.dumps(value, indent=2, ensure_ascii=False)


def _review(step: Step, files: AgentFiles) -> Iterator[str]:
    for name, node in files.candidate.running_nodes().items():
        yield f"Node {name}: model {brief(node.model)}, provider {brief(node.provider)}"
        for tool in node.contract.tools:
            yield f"  tool {tool.name}: {', '.join(tool.permissions) or 'no permissions'}"
    counts = files.report.counts
    yield f"Evaluation: {counts.passed} passed ({counts.scripted} scripted, {counts.recorded} recorded)"
    for answer in step.plan.evidence.changed_answers:
        yield f"  {answer.case}: {brief(answer.before)} -> {brief(answer.after)}"
    yield "Compatible: yes" if step.compatible else "Compatible: no, it needs authorization"
    yield from _indent(step.needs_authorization)


def _indent(lines: Iterable[str]) -> list[str]:
    return [f"  {line}" for line in lines]


def _printable(lines: list[str]) -> str:
    """A prompt's control characters must not redraw the terminal of whoever reviews it."""
    text = "\n".join(lines).rstrip("\n")
    return re.sub(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]", lambda found: repr(found[0])[1:-1], text)
