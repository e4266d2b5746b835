"""What differs between two contents, and the bump that each difference needs."""

import json
from collections.abc import Iterable, Iterator
from typing import Any

from imprint_client.canonical import canonical_bytes
from imprint_client.input_types import allowed_types, constraints, named_types
from imprint_client.templates import path_root
from imprint_core.jsontext import shortened

from . import subschema
from .outline import Outline, Part

BUMPS = ("patch", "minor", "major")

Change = dict[str, Any]
Parts = dict[str, Part]
# The options or levels that a person has renamed, from the old name to the new. They are never guessed.
Renames = dict[str, str]

_PROMPTS = ("text", "chat")
_NOUNS = {"options": "Option", "scale": "Level", "inputs": "Input", "tools": "Tool", "config": "Setting"}


def changes(old: Any, new: Any, renames: Renames | None = None) -> list[Change]:
    """Either side may be an incomplete draft."""
    return list(between(Outline(old), Outline(new), renames or {}))


def between(old: Outline, new: Outline, renames: Renames) -> Iterator[Change]:
    if old.form and new.form and old.form != new.form:
        yield _change("kind", "changed", "major", old.form, new.form)
    if old.form in _PROMPTS and new.form in _PROMPTS and old.syntax != new.syntax:
        yield _change("syntax", "changed", "major", old.syntax, new.syntax)
    for field in ("template", "instructions", "messages"):
        before, after = old.fields.get(field), new.fields.get(field)
        if before != after:
            change = "added" if before is None else "removed" if after is None else "changed"
            yield _change(field, change, "patch")
    if not _same(old.literal, new.literal):
        yield _change("literal", "changed", "patch", old.literal, new.literal)
    yield from _outcomes("options", old.options, new.options, renames)
    yield from _outcomes("scale", old.scale, new.scale, renames)
    yield from _inputs(old.inputs, new.inputs)
    yield from _attributes(old, new)
    yield from _tools(old.tools, new.tools)
    yield from _output(old.output_schema, new.output_schema)
    for name, change, was, now in _by_name(old.config, new.config):
        yield _change("config", change, "minor", was, now, name=name)
    if old.includes != new.includes:
        yield _change("includes", "changed", "patch", old.includes, new.includes)


def needed_bump(found: Iterable[Change]) -> str:
    return max((change["bump"] for change in found), key=BUMPS.index, default="patch")


def majors(found: Iterable[Change]) -> list[Change]:
    return [change for change in found if change["bump"] == "major"]


def _change(field: str, change: str, bump: str, old: Any = None, new: Any = None, **more: Any) -> Change:
    return {"field": field, "change": change, "from": old, "to": new, "bump": bump, **more}


def _same(old: Any, new: Any) -> bool:
    # Python holds True equal to 1 and ignores the order of properties; a fingerprint does neither.
    return old == new and (
        not isinstance(old, dict | list | int) or canonical_bytes(old) == canonical_bytes(new)
    )


def _outcomes(field: str, before: Parts, after: Parts, stated: Renames) -> Iterator[Change]:
    renames = {old: new for old, new in stated.items() if old in before and new in after}
    targets = set(renames.values())
    # The content alone sets the bump: options that only trade names leave callers the values that they know.
    bump = "patch" if before.keys() == after.keys() else "major"
    for name, outcome in before.items():
        if name in renames:
            yield _change(field, "renamed", bump, name, renames[name])
        elif name not in after or name in targets:
            yield _change(field, "removed", bump, old=name)
        elif outcome != after[name]:
            yield _change(field, "changed", "patch", name, name)
    for name in after:
        if name not in targets and (name not in before or name in renames):
            yield _change(field, "added", bump, new=name)
    if _reordered(before, after):
        # A score counts levels from the lowest, so their order is their meaning.
        yield _change(field, "reordered", "major" if field == "scale" else "minor", list(before), list(after))


def _reordered(before: dict[str, Any], after: dict[str, Any]) -> bool:
    return [key for key in before if key in after] != [key for key in after if key in before]


def _by_name(before: dict[str, Any], after: dict[str, Any]) -> Iterator[tuple[str, str, Any, Any]]:
    for name in {**before, **after}:
        if name not in before:
            yield name, "added", None, after[name]
        elif name not in after:
            yield name, "removed", before[name], None
        elif not _same({name: before[name]}, {name: after[name]}):
            yield name, "changed", before[name], after[name]


def _inputs(old: Parts, new: Parts) -> Iterator[Change]:
    for name, change, before, after in _by_name(old, new):
        if change == "changed":
            bump = needed_bump({"bump": bump} for bump, _ in _input_differences(before, after))
        else:
            bump = "major" if change == "added" and "default" not in after else "minor"
        yield _change("inputs", change, bump, before, after, name=name)


def _input_differences(before: Part, after: Part) -> Iterator[tuple[str, str]]:
    was_placeholder, is_placeholder = before.get("placeholder"), after.get("placeholder")
    old_types, new_types = _taken_types(before), _taken_types(after)
    if is_placeholder and not was_placeholder:
        yield "major", "now takes a list of messages"
    elif old_types != new_types or was_placeholder != is_placeholder:
        bump = "minor" if old_types <= new_types else "major"
        yield bump, f"takes {_types(after)} instead of {_types(before)}"
    if not _same(constraints(before), constraints(after)):
        yield _schema_difference(before, after)
    if "default" in before and "default" not in after:
        yield "major", "lost its default, so it is required"
    elif "default" in after and "default" not in before:
        yield "minor", "has a default, so it is optional"
    elif not _same([before.get("default")], [after.get("default")]):
        yield "minor", "has another default"
    if before.get("description") != after.get("description"):
        yield "patch", "has another description"


def _taken_types(declaration: Part) -> set[str]:
    return allowed_types(declaration) | ({"null"} if declaration.get("default", ...) is None else set())


def _schema_difference(before: Part, after: Part) -> tuple[str, str]:
    old, new = ({"type": named_types(side), **constraints(side)} for side in (before, after))
    if _same(subschema.without_wording(constraints(before)), subschema.without_wording(constraints(after))):
        return "patch", "has a reworded schema"
    if subschema.allows(new, old):
        return "minor", "has a wider schema"
    return "major", "has a schema that may refuse values that it took"


def _attributes(old: Outline, new: Outline) -> Iterator[Change]:
    """Callers may not be sending an attribute that was never read."""
    known = set(old.attributes)
    if read := [path for path in new.attributes if path not in known]:
        # A new input is a change of its own.
        added = new.inputs.keys() - old.inputs.keys()
        for path in (path for path in read if path_root(path) not in added):
            yield _change("attributes", "added", "minor", new=path, name=path)


def _types(declaration: Part) -> str:
    if declaration.get("placeholder"):
        return "a list of messages"
    names = dict.fromkeys([*named_types(declaration), *_taken_types(declaration) & {"null"}])
    return " or ".join(names) if "type" in declaration else "any value"


def _tools(before: Parts, after: Parts) -> Iterator[Change]:
    for name, change, was, now in _by_name(before, after):
        reworded = change == "changed" and _same({**was, "description": ""}, {**now, "description": ""})
        bump = "major" if change == "added" else "patch" if reworded else "minor"
        yield _change("tools", change, bump, was, now, name=name)
    if _reordered(before, after):
        yield _change("tools", "reordered", "patch", list(before), list(after))


def _output(before: Any, after: Any) -> Iterator[Change]:
    if _same(before, after):
        return
    if before and after and _same(subschema.without_wording(before), subschema.without_wording(after)):
        bump = "patch"
    else:
        bump = "minor" if not before or subschema.allows(before, after) else "major"
    change = "added" if not before else "removed" if not after else "changed"
    yield _change("outputSchema", change, bump, before or None, after or None)


def describe(change: Change) -> str:
    """A change as a sentence."""
    if higher := change.get("towards"):
        return f"Its callers’ range would give them {higher}, where this differs: {_describe(change)}"
    return _describe(change)


def _describe(change: Change) -> str:
    field, what, old, new = change["field"], change["change"], change["from"], change["to"]
    if field == "kind":
        return f"The kind changed from {old} to {new}."
    if field == "syntax":
        return f"The syntax changed from {old.replace('jinja', 'Jinja')} to {new.replace('jinja', 'Jinja')}."
    if field == "protocol":
        return f"{new}{_fetching(change)}"
    if field == "attributes":
        return f"It reads the new attribute “{new}”, which callers may not be sending."
    if field == "outputSchema":
        if change["bump"] == "major":
            return f"The output schema was {what}, and may allow output that the old one did not."
        return f"The output schema was {'reworded' if change['bump'] == 'patch' else what}."
    if field == "includes":
        return f"It includes {', '.join(new) or 'nothing'} instead of {', '.join(old) or 'nothing'}."
    if field == "literal":
        return "The names kept as literal text changed."
    if field not in _NOUNS:
        subject = "text was" if field == "template" else f"{field} were"
        return f"The {subject} {'reworded' if what == 'changed' else what}."
    if what == "reordered":
        return f"The {_NOUNS[field].lower()}s were reordered."
    subject = f"{_NOUNS[field]} “{change.get('name', new if old is None else old)}”"
    if what == "renamed":
        return f"{subject} was renamed to “{new}”."
    if "client" in change:
        return f"{subject} was added, and {change['client']} has no default for it.{_fetching(change)}"
    if field == "inputs" and what == "added":
        return f"{subject} was added, and is {'optional' if 'default' in new else 'required'}."
    if what != "changed":
        return f"{subject} was {what}."
    if field == "inputs":
        differences = " and ".join(text for _, text in _input_differences(old, new))
        return f"{subject} {differences or 'was restated'}."
    if field == "config":
        return f"{subject} changed from {_brief(old)} to {_brief(new)}."
    return f"{subject} has {'another description' if change['bump'] == 'patch' else 'other parameters'}."


def _fetching(change: Change) -> str:
    return f" These keys fetch through it: {', '.join(change['callers'])}." if change["callers"] else ""


def _brief(value: Any) -> str:
    return shortened(json.dumps(value, ensure_ascii=False))
