"""Examples that a change to the content has left behind, and mending all of them in one step."""

from collections import Counter, defaultdict
from typing import Any, NamedTuple

from imprint_client import input_types, templates
from imprint_client.errors import ErrorCode, Invalid
from registry.database.batches import in_batches
from registry.database.transactions import writing
from registry.evaluations.examples import Examples
from registry.evaluations.joined_inputs import required_inputs
from registry.evaluations.limits import refuse_too_large
from registry.evaluations.models import Example, save_columns
from registry.evaluations.renames import Naming
from registry.events.audit import Action


class Gap(NamedTuple):
    """An input that some side needs, and the examples that lack it."""

    name: str
    ids: list[int]
    # Whether the view itself needs it, and not only a version that it is compared with.
    in_view: bool
    # The inputs that those examples have.
    sources: Counter[str]


class Filled(NamedTuple):
    filled: int
    # Those that would have become the same as another example.
    colliding: int
    # Those that have no value to give, or one of the wrong type.
    unfit: int


def gaps(examples: Examples) -> list[Gap]:
    needed = dict.fromkeys(name for content in examples.contents for name in required_inputs(content))
    in_view = required_inputs(examples.content)
    found = [Gap(name, [], name in in_view, Counter()) for name in needed]
    for example in in_batches(examples.rows.only("entry", "inputs_text")):
        inputs = example.inputs
        for gap in found:
            if gap.name not in inputs:
                gap.ids.append(example.pk)
                gap.sources.update(inputs.keys())
    return [gap for gap in found if gap.ids]


def strays(examples: Examples) -> dict[str, list[int]]:
    """Each expected name that is no option of the view, with the ids of the examples that expect it."""
    found = defaultdict(list)
    if examples.allowed is not None:
        options = {"", *examples.allowed}
        for example in examples.rows.only("entry", *Naming.COLUMNS):
            if (expected := examples.expected(example)) not in options:
                found[expected].append(example.pk)
    return dict(found)


def relabel(examples: Examples, stray: str, expected: Any) -> int:
    """Gives the examples that still expect a name that is no option another thing to expect."""
    columns = examples.naming.to_store(examples.outcome(expected))
    with writing():
        changed = examples.rows.filter(pk__in=strays(examples).get(stray, [])).update(**columns)
        examples.record(Action.EXAMPLES_CHANGED, changed)
    return changed


def fill_input(examples: Examples, name: str, source: str | None, value: Any = None) -> Filled:
    """Gives each example that lacks an input a copy of its input `source`, or with no source `value`.

    The source stays, so that a side which still reads it runs as before.
    """
    declared = templates.declared_inputs(examples.inputs_content)
    if name not in declared:
        raise Invalid(ErrorCode.INVALID_INPUTS, f"There is no input '{name[:60]}' to fill.")
    filled: list[Example] = []
    colliding = unfit = 0
    with writing():
        taken = set(examples.rows.values_list("inputs_digest", flat=True))
        for example in in_batches(examples.rows):
            if name in (inputs := example.inputs):
                continue
            given = inputs.get(source) if source else value
            if (source and source not in inputs) or not _fits(name, declared[name], given):
                unfit += 1
                continue
            example.inputs = inputs | {name: given}
            if example.inputs_digest in taken:
                colliding += 1
                continue
            refuse_too_large(example)
            taken.add(example.inputs_digest)
            filled.append(example)
        save_columns(filled, Example.INPUT_COLUMNS)
        examples.record(Action.EXAMPLES_CHANGED, len(filled))
    return Filled(len(filled), colliding, unfit)


def _fits(name: str, declaration: dict[str, Any], value: Any) -> bool:
    try:
        input_types.check_types({name: declaration}, {name: value})
    except Invalid:
        return False
    return True
