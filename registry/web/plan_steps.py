"""What a plan's page shows of one agent, as far as the viewer may read it."""

from collections.abc import Iterator
from typing import Any

from msgspec.structs import asdict, replace

from imprint_core.compare.contents import compare, text_section
from registry.rollouts.approvers import names_of, pin_authors
from registry.rollouts.reviews import Step
from registry.rollouts.store import DatabaseStore
from releases import differences, rollouts
from releases.differences import Detail, PromptDifference
from releases.evaluation.report import changed_answers
from releases.packages import PackageFile
from releases.plans import Plan
from releases.summaries import as_text, brief

Context = dict[str, Any]
MOST_ANSWERS = 20
FIELD_WORDS = {
    "builders_sha256": "builders",
    "configuration_sha256": "configuration",
    "context_policy": "context policy",
    "source_revision": "source revision",
}


def share_words(rollout: str) -> str:
    kind, _, rest = rollout.partition(":")
    if kind == "tenants":
        return f"tenant{'s' * (',' in rest)} {rest.replace(',', ', ')}"
    return f"{rest}% of subjects" if rest else "all new runs"


def step_context(store: DatabaseStore, step: Step) -> Context:
    plan, candidate, under_way = step.plan, store.pins.completed(step.candidate), step.state.head.rollout
    baseline = store.pins.completed(step.baseline) if step.baseline else None
    nodes, at_hand = candidate.running_nodes().values(), candidate.installed
    pinned, unreadable = _pin_sections(plan, baseline, candidate)
    large = [each for each in plan.details if max(len(brief(each.before)), len(brief(each.after))) > 60]
    return {
        "agent": step.agent,
        "plan": plan,
        "share": share_words(plan.rollout),
        "under_way": under_way and share_words(under_way.rollout),
        "kinds": [kind.replace("_", " ") for kind in plan.changes],
        "nodes": [(node, [pin for pin in node.sources("package") if pin not in at_hand]) for node in nodes],
        "from_environment": sorted({name for node in nodes for name in node.sources("env")}),
        "was_rolled_back": plan.candidate_digest in rollouts.rolled_back(step.state),
        "text": {"text": [*_prompt_sections(plan.text_differences), *pinned]},
        "unreadable_pins": unreadable,
        "details": [
            replace(each, field=_field(each), before=brief(each.before), after=brief(each.after))
            for each in plan.details
            if each not in large
        ],
        "large_details": {
            "text": [_section(f"{each.node}: {_field(each)}", each.before, each.after) for each in large]
        },
        "passed": step.report.counts.passed,
        **({} if store.pins.hides_any(baseline, candidate) else _evidence(store, step)),
        "pins": list(_pins(store, step)),
        "dropped": [move for move in plan.dependencies.moved if move.change == "dropped"],
    }


def _evidence(store: DatabaseStore, step: Step) -> Context:
    earlier = store.release(step.agent, step.baseline.package_digest).report if step.baseline else None
    # Where the store has the baseline's report, answers are compared here, not taken from the submitter.
    answers = changed_answers(earlier, step.report.cases) if earlier else step.plan.evidence.changed_answers
    shown = [_section(f"Answer to {each.case}", each.before, each.after) for each in answers[:MOST_ANSWERS]]
    return {"report": step.report, "answers": {"text": shown}, "more_answers": len(answers[MOST_ANSWERS:])}


def _pins(store: DatabaseStore, step: Step) -> Iterator[Context]:
    access = store.pins
    moves = {f"{move.name}@{move.new.version}": move for move in step.plan.dependencies.moved if move.new}
    authors = pin_authors(step.baseline, step.candidate)
    for pin in step.plan.dependencies.pins:
        named = access.may_read(pin) or store.may_release
        yield asdict(pin) | {
            "move": moves.get(pin.id),
            "published": access.version(pin),
            "authors": names_of(authors.get(pin.id, [])) if named else [],
        }


def _pin_sections(
    plan: Plan, baseline: PackageFile | None, candidate: PackageFile
) -> tuple[list[Context], list[str]]:
    """The text of the moved pins, part by part, and the ids of those whose text is not at hand."""
    sections: list[Context] = []
    unreadable: list[str] = []
    for move in plan.dependencies.moved:
        contents, absent = differences.moved_contents(move, baseline, candidate)
        unreadable += absent
        if absent:
            continue
        versions = move.versions.replace("->", "→")
        title = f"Dependency {move.name} {versions}"
        title += "" if move.change == "changed" else f" ({move.change})"
        sections += _syntax_sections(
            title, *(content and content.get("syntax", "plain") for content in contents)
        )
        for part in compare(*(content or {} for content in contents))["text"]:
            suffix = "" if part["field"] == "template" else f" · {part['title']}"
            sections.append(part | {"title": title + suffix})
    return sections, unreadable


def _field(detail: Detail) -> str:
    return FIELD_WORDS.get(detail.field) or detail.field


def _prompt_sections(prompts: list[PromptDifference]) -> Iterator[Context]:
    for prompt in prompts:
        if syntax := prompt.syntax:
            yield from _syntax_sections(f"{prompt.node}: prompt {prompt.prompt}", syntax.before, syntax.after)
        yield _prompt_section(prompt)


def _syntax_sections(title: str, before: Any, after: Any) -> list[Context]:
    """The same text means something else in another syntax, and no line of it would show that."""
    return [_section(f"{title} · Syntax", before, after)] if before and after and before != after else []


def _prompt_section(prompt: PromptDifference) -> Context:
    change = "" if prompt.change == "changed" else f", {prompt.change}"
    title = f"{prompt.node}: prompt {prompt.prompt} ({prompt.facts}{change})"
    # A prompt from the environment, the configuration or a pin has no text here: its origin stands for it.
    before = prompt.origin.before if prompt.before is None else prompt.before
    after = prompt.origin.after if prompt.after is None else prompt.after
    return _section(title.replace("->", "→"), before, after)


def _section(title: str, before: Any, after: Any) -> Context:
    old, new = ("" if side is None else as_text(side) for side in (before, after))
    return text_section("", title, old, new)
