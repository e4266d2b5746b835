"""The cases that an entry keeps, to try drafts on."""

import json
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any, NamedTuple

from django.db.models import QuerySet
from django.utils.functional import cached_property

from imprint_client import templates
from imprint_client.canonical import canonical_bytes, fingerprint
from imprint_client.errors import Conflict, ErrorCode, ImprintError, Invalid, NotFound, TooLarge
from imprint_client.references import parse_number
from imprint_client.templates import ContentJson
from imprint_core import jsontext
from imprint_core.compare.outline import Outline
from imprint_core.content.inputs import check_inputs
from imprint_core.providers.answers import typed_outcome
from registry.catalog.access import Access, RegistryPermission
from registry.catalog.drafts import get_draft
from registry.catalog.entries import get_entry
from registry.catalog.includes import pin_includes
from registry.catalog.models import Draft, Entry, EntryType, Version
from registry.database.transactions import writing
from registry.decisions import log
from registry.evaluations.models import Example
from registry.evaluations.parsing import parse_expected
from registry.evaluations.renames import Naming
from registry.events.audit import Action

MAX_EXAMPLES = 5000
MAX_EXAMPLE_BYTES = 256 * 1024


class Case(NamedTuple):
    inputs: Any
    expected: Any
    # Names the case in a message: "cases.csv, row 7".
    place: str = ""


@dataclass
class Examples:
    """An entry's examples. What they expect is named as in the draft, or else as in the latest version."""

    access: Access
    entry: Entry
    published: Version | None
    draft: Draft | None

    @cached_property
    def content(self) -> dict[str, Any]:
        if self.draft:
            return written_out(self.access, self.draft)
        assert self.published
        return self.published.content

    @cached_property
    def allowed(self) -> list[str] | None:
        """What may be expected, or None for a prompt. A draft may be incomplete."""
        if self.entry.type == EntryType.PROMPT:
            return None
        if self.content.get("kind") == "yes_no":
            return ["true", "false"]
        outline = Outline(self.content)
        names = outline.scale if self.content.get("kind") == "score" else outline.options
        return [name for name in names if name]

    @cached_property
    def naming(self) -> Naming:
        return Naming(self.entry, self.published, self.draft)

    @property
    def rows(self) -> QuerySet[Example]:
        return self.entry.examples.order_by("pk")

    def expected(self, example: Example) -> str:
        return self.naming.expected(example)

    def as_json(self, example: Example) -> dict[str, Any]:
        expected = self.expected(example)
        kind = self.content.get("kind", "") if expected in ("true", "false") else ""
        typed = typed_outcome(kind, expected) if expected else None
        return {"id": example.pk, "inputs": example.inputs, "expected": typed}

    def add(self, cases: Sequence[Case], overrule: bool = True) -> dict[str, int]:
        """Adds all or none. With `overrule`, a case with known inputs changes what they expect."""
        refuse_too_many(len(cases))
        new: dict[str, Example] = {}
        places: dict[str, str] = {}
        for case in cases:
            with errors_at(case.place):
                example = self._example(case)
                kept = new.setdefault(example.inputs_digest, example)
                first = places.setdefault(example.inputs_digest, case.place)
                if example.expected and self.expected(kept) not in ("", self.expected(example)):
                    message = f"These inputs expect something else in {first}."
                    raise Invalid(ErrorCode.INVALID_EXPECTED, message)
                if not kept.expected:
                    new[example.inputs_digest] = example
        with writing():
            known = {each.inputs_digest: each for each in self.rows.defer("inputs_text")}
            refuse_too_many(len(known.keys() | new.keys()))
            added, changed = [], []
            for digest, example in new.items():
                if digest not in known:
                    added.append(example)
                elif overrule and example.expected and self.expected(example) != self.expected(known[digest]):
                    changed.append(example)
            Example.objects.bulk_create(
                added + changed,
                batch_size=500,
                update_conflicts=True,
                unique_fields=["entry", "inputs_digest"],
                update_fields=Naming.COLUMNS,
            )
            self._record(Action.EXAMPLES_ADDED, len(added))
            self._record(Action.EXAMPLES_CHANGED, len(changed))
        return {"added": len(added), "known": len(cases) - len(added), "changed": len(changed)}

    def add_from_log(self, public_id: str) -> dict[str, int]:
        """Keeps a logged decision as a case that expects what was decided, unless there is one already."""
        record = log.find_record(self.access, self.entry, public_id)
        inputs = log.kept_inputs(record, self.access.registry)
        if inputs is None:
            message = "This decision's inputs were not stored, or have expired."
            raise Conflict(ErrorCode.INPUTS_NOT_KEPT, message)
        expected = self.naming.names_of(record.version).get(record.outcome, record.outcome)
        case = Case(inputs, expected if expected in (self.allowed or ()) else None)
        return self.add([case], overrule=False)

    def expect(self, example_id: int, expected: Any) -> Example:
        with writing():
            example = self.find(example_id)
            before = self.expected(example)
            for column, value in self.naming.to_store(self._outcome(expected)).items():
                setattr(example, column, value)
            example.save(update_fields=Naming.COLUMNS)
            self._record(Action.EXAMPLES_CHANGED, int(self.expected(example) != before))
        return example

    def remove(self, example_id: int) -> None:
        with writing():
            self._record(Action.EXAMPLES_REMOVED, self.find(example_id).delete()[0])

    def clear(self, newest_seen: int) -> int:
        """Removes the examples up to that id. Returns how many newer ones stay."""
        with writing():
            self._record(Action.EXAMPLES_REMOVED, self.rows.filter(pk__lte=newest_seen).delete()[0])
            return self.rows.count()

    def _record(self, action: Action, count: int) -> None:
        """Audits only a count: an organization's admins read the trail, and may not see the examples."""
        if count:
            self.access.record(action, self.entry.ref, {"count": count})

    def find(self, example_id: int) -> Example:
        if example := self.rows.filter(pk=example_id).first():
            return example
        raise NotFound(ErrorCode.EXAMPLE_NOT_FOUND, "There is no such example. It may have been removed.")

    def _example(self, case: Case) -> Example:
        check_inputs(self.content, case.inputs)
        if faults := jsontext.faults([case.inputs, case.expected]):
            raise Invalid(ErrorCode.INVALID_INPUTS, f"The example {faults[0]['message']}.")
        if not templates.declared_inputs(self.content):
            message = "There are no inputs yet, so an example would have nothing to hold."
            raise Invalid(ErrorCode.INVALID_INPUTS, message)
        # Extra inputs are kept: a draft may be about to declare them.
        data, expected = canonical_bytes(case.inputs), self._outcome(case.expected)
        if len(data) + len(expected) > MAX_EXAMPLE_BYTES:
            raise TooLarge(ErrorCode.TOO_LARGE, f"An example is at most {MAX_EXAMPLE_BYTES // 1024} KiB.")
        return Example(
            entry=self.entry,
            inputs_text=json.dumps(case.inputs, ensure_ascii=False),
            inputs_digest=fingerprint(data),
            **self.naming.to_store(expected),
        )

    def _outcome(self, expected: Any) -> str:
        """In the view's names. An option that the draft renames may be given by its published name."""
        former = self.naming.former_names
        outcome = parse_expected(expected, None if self.allowed is None else [*self.allowed, *former])
        return former.get(outcome, outcome)


def examples_of(access: Access, name: str, draft_id: str | None = None) -> Examples:
    access.require(RegistryPermission.EDIT)
    entry = get_entry(access, name, drafts=True)
    if draft_id:
        return examples_for(access, get_draft(access, name, draft_id))
    published = entry.latest or entry.versions.order_by("-position").first()
    return Examples(access, entry, published, None if published else entry.drafts.latest("saved_at"))


def examples_for(access: Access, draft: Draft) -> Examples:
    access.require(RegistryPermission.EDIT)
    return Examples(access, draft.entry, published_beside(draft), draft)


def written_out(access: Access, draft: Draft) -> ContentJson:
    """The draft with its includes expanded, since they bring inputs. Unexpanded while one is broken."""
    try:
        return pin_includes(access, draft.content).content
    except ImprintError:
        return draft.content


def published_beside(draft: Draft) -> Version | None:
    """The version that a draft is compared with: the latest, or its own base if it fixes an older line."""
    latest = draft.entry.latest
    if latest and parse_number(draft.number) > parse_number(latest.number):
        return latest
    return draft.base or latest


def refuse_too_many(count: int) -> None:
    if count > MAX_EXAMPLES:
        message = f"An entry keeps at most {MAX_EXAMPLES:,} examples; this would make {count:,}."
        raise TooLarge(ErrorCode.TOO_LARGE, message)


@contextmanager
def errors_at(place: str) -> Iterator[None]:
    """Adds the case's place to the message of a refusal."""
    try:
        yield
    except (Invalid, TooLarge) as error:
        if not place:
            raise
        raise error.reworded(f"{place}: {error.message}", place=place) from None
