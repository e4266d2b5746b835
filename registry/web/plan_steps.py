"""What a plan's page shows of one agent, as far as the viewer may read it."""

from collections.abc import Iterator
from typing import Any

from imprint_core.compare.contents import compare, text_section
from registry.rollouts.authors import names_of, pin_authors
from registry.rollouts.reviews import Step
from registry.rollouts.store import DatabaseStore
from releases import differences, rollouts
from releases.documents import Document
from releases.evaluation.report import changed_answers
from releases.packages import running_nodes
from releases.summaries import as_text, brief, transition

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


def step_context(store: DatabaseStore, step: Step) -> Document:
    plan, candidate = step.plan, store.pins.completed(step.candidate)
    baseline = step.baseline and store.pins.completed(step.baseline)
    nodes = running_nodes(candidate).values()
    pinned, unreadable = _pin_sections(plan, baseline, candidate)
    details = plan["details"]
    large = [each for each in details if any(len(brief(each[side])) > 60 for side in ("before", "after"))]
    return {
        "agent": step.agent,
        "plan": plan,
        "share": share_words(plan["rollout"]),
        "under_way": step.state.head.rollout and share_words(step.state.head.rollout["rollout"]),
        "kinds": [kind.replace("_", " ") for kind in plan["changes"]],
        "nodes": [node | {"unread_pins": _unread_pins(node, candidate)} for node in nodes],
        "from_environment": sorted(
            {prompt["source"] for node in nodes for prompt in node["prompts"] if prompt["origin"] == "env"}
        ),
        "was_rolled_back": plan["candidate_digest"] in rollouts.rolled_back(step.state),
        "text": {"text": [*map(_prompt_section, plan["text_differences"]), *pinned]},
        "unreadable_pins": unreadable,
        "details": [
            detail | {side: brief(detail[side]) for side in ("before", "after")} | {"field": _field(detail)}
            for detail in details
            if detail not in large
        ],
        "large_details": {
            "text": [
                _section(f"{item['node']}: {_field(item)}", item["before"], item["after"]) for item in large
            ]
        },
        "passed": step.report["counts"]["passed"],
        **({} if store.pins.hides_any(baseline, candidate) else _evidence(store, step)),
        "pins": list(_pins(store, step)),
        "dropped": [move for move in plan["dependencies"]["moved"] if move["change"] == "dropped"],
    }


def _evidence(store: DatabaseStore, step: Step) -> Document:
    earlier = step.baseline and store.release(step.agent, step.baseline["package_digest"])["report"]
    # Where the store has the baseline's report, answers are compared here, not taken from the submitter.
    answers = changed_answers(earlier, step.report) if earlier else step.plan["evidence"]["changed_answers"]
    shown = [
        _section(f"Answer to {each['case']}", each["before"], each["after"])
        for each in answers[:MOST_ANSWERS]
    ]
    return {"report": step.report, "answers": {"text": shown}, "more_answers": len(answers[MOST_ANSWERS:])}


def _pins(store: DatabaseStore, step: Step) -> Iterator[Document]:
    access = store.pins
    moves = {
        f"{move['name']}@{move['to']['version']}": move
        for move in step.plan["dependencies"]["moved"]
        if move["to"]
    }
    authors = pin_authors(step.baseline, step.candidate)
    for pin in step.plan["dependencies"]["pins"]:
        named = access.may_read(pin) or store.may_release
        yield pin | {
            "move": moves.get(pin["id"]),
            "published": access.version(pin),
            "authors": names_of(authors.get(pin["id"], [])) if named else [],
        }


def _unread_pins(node: Document, candidate: Document) -> list[str]:
    absent = candidate["dependency_graph"]["not_installed"]
    return [
        each["source"] for each in node["prompts"] if each["origin"] == "package" and each["source"] in absent
    ]


def _pin_sections(
    plan: Document, baseline: Document | None, candidate: Document
) -> tuple[list[Document], list[str]]:
    """The text of the moved pins, part by part, and the ids of those whose text is not at hand."""
    sections: list[Document] = []
    unreadable: list[str] = []
    for move in plan["dependencies"]["moved"]:
        contents, absent = differences.moved_contents(move, baseline, candidate)
        unreadable += absent
        if absent:
            continue
        versions = " → ".join(side["version"] for side in (move["from"], move["to"]) if side)
        title = f"Dependency {move['name']} {versions}"
        title += "" if move["change"] == "changed" else f" ({move['change']})"
        parts = compare(*(content or {} for content in contents))["text"]
        sections += (
            part | {"title": title if part["field"] == "template" else f"{title} · {part['title']}"}
            for part in parts
        )
    return sections, unreadable


def _field(detail: Document) -> str:
    return FIELD_WORDS.get(detail["field"]) or detail["field"]


def _prompt_section(prompt: Document) -> Document:
    about = [transition(prompt["role"]), transition(prompt["origin"])]
    about += [prompt["change"]] if prompt["change"] != "changed" else []
    title = f"{prompt['node']}: prompt {prompt['prompt']} ({', '.join(about)})"
    # A prompt from the environment, the configuration or a pin has no text here: its origin stands for it.
    sides = (prompt["origin"][side] if prompt[side] is None else prompt[side] for side in ("before", "after"))
    return _section(title.replace("->", "→"), *sides)


def _section(title: str, before: Any, after: Any) -> Document:
    old, new = ("" if side is None else as_text(side) for side in (before, after))
    return text_section("", title, old, new)
