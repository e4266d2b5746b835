"""The cases that an entry keeps, to try drafts on."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

from django.db.models import QuerySet
from django.utils.functional import cached_property
from msgspec import UNSET
from msgspec.structs import replace

from imprint_client import templates
from imprint_client.errors import Conflict, ErrorCode, ImprintError, Invalid, NotFound
from imprint_client.references import parse_number
from imprint_client.templates import ContentJson
from imprint_core import jsontext
from imprint_core.compare.outline import Outline
from imprint_core.content.inputs import value_text
from imprint_core.evaluation.cases import Checks
from registry.catalog.access import Access, RegistryPermission
from registry.catalog.drafts import get_draft
from registry.catalog.entries import get_entry
from registry.catalog.includes import pin_includes
from registry.catalog.models import Draft, Entry, EntryType, Version
from registry.database.batches import in_batches
from registry.database.transactions import writing
from registry.decisions import log
from registry.evaluations.checks import refuse_unfit
from registry.evaluations.expectations import Change, Expects
from registry.evaluations.joined_inputs import check_fit_one, joined_inputs
from registry.evaluations.limits import errors_at, refuse_too_large, refuse_too_many
from registry.evaluations.models import Example, inputs_digest, save_columns
from registry.evaluations.parsing import parse_expected
from registry.evaluations.renames import Naming
from registry.evaluations.twins import find_twins
from registry.events.audit import Action

PRODUCTION = "production"
_EXPECTING = (*Naming.COLUMNS, "checks_text")


class NewExample(NamedTuple):
    """What it leaves blank stays as it is in an example that has these inputs already."""

    inputs: Any
    expected: Any
    # Names it in a message: "cases.csv, row 7".
    place: str = ""
    checks: Checks | None = None
    # It is all that the example expects, so that a blank erases.
    whole: bool = False


class Added(NamedTuple):
    added: int
    # How many had inputs that were there already.
    known: int
    changes: list[Change]
    # Changes that were not made, because they would overwrite something.
    held_back: list[Change]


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
    def contents(self) -> list[ContentJson]:
        """The view's content, and that of each version that it is compared with."""
        versions = dict.fromkeys([self.published, self.entry.latest, in_production(self.entry)])
        others = (version.content for version in versions if version)
        return [self.content, *(content for content in others if content != self.content)]

    @cached_property
    def inputs_content(self) -> ContentJson:
        """What a form or a file is read by. An input that only some sides need is optional in it."""
        return joined_inputs(self.contents)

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

    def expects(self, example: Example) -> Expects:
        return Expects(self.expected(example), example.checks)

    def add(self, given: Sequence[NewExample], overwrite: bool = True) -> Added:
        """Adds all or none. Known inputs take what is given, but lose nothing without `overwrite`."""
        refuse_too_many(len(given))
        wanted = self._distinct(given)
        inputs = {digest: new.inputs for digest, (new, _) in wanted.items()}
        twins = find_twins(self.contents, inputs, in_batches(self.rows))
        with writing():
            known = {each.inputs_digest: each for each in self.rows.defer("inputs_text")}
            created, changed, grown = list[Example](), list[Example](), list[Example]()
            changes, held_back = list[Change](), list[Change]()
            for digest, (new, expects) in wanted.items():
                twin = None if digest in known else twins.get(digest)
                there = known.get(twin.inputs_digest if twin else digest)
                example = Example(pk=there.pk if there else None, entry=self.entry)
                example.inputs = max(new.inputs, twin.inputs, key=len) if there and twin else new.inputs
                with errors_at(new.place):
                    if there is None:
                        created.append(self._expecting(example, expects, None))
                        continue
                    before = self.expects(there)
                    after = expects if new.whole else before.updated(expects)
                    change = Change(
                        there.pk, new.place, new.inputs, before, after, self.content.get("kind", "")
                    )
                    if change.overwrites and not overwrite:
                        held_back.append(change)
                        continue
                    self._expecting(example, after, there)
                if after.parts.keys() != before.parts.keys():
                    changes.append(change)
                    changed.append(example)
                if example.inputs_digest != there.inputs_digest:
                    grown.append(example)
            refuse_too_many(len(known) + (added := len(created)))
            Example.objects.bulk_create(created, batch_size=500)
            save_columns(changed, _EXPECTING)
            save_columns(grown, Example.INPUT_COLUMNS)
            self.record(Action.EXAMPLES_ADDED, added)
            self.record(Action.EXAMPLES_CHANGED, len({*changed, *grown}))
        return Added(added, len(given) - added, changes, held_back)

    def keep(self, new: NewExample, replacing: str = "") -> Added:
        """Adds one. It overwrites only what a person was asked about: `replacing` is its revision."""
        with writing():
            kept = self.add([new], overwrite=False)
            if kept.held_back and kept.held_back[0].revision == replacing:
                return self.add([new])
        return kept

    def keep_from_log(self, public_id: str, replacing: str = "") -> Added:
        """Keeps a logged decision as an example that expects what was decided."""
        record = log.find_record(self.access, self.entry, public_id)
        inputs = log.kept_inputs(record, self.access.registry)
        if inputs is None:
            message = "This decision's inputs were not stored, or have expired."
            raise Conflict(ErrorCode.INPUTS_NOT_KEPT, message)
        expected = self.naming.names_of(record.version).get(record.outcome, record.outcome)
        return self.keep(
            NewExample(inputs, expected if expected in (self.allowed or ()) else None), replacing
        )

    def change(self, example_id: int, expected: Any = UNSET, checks: Checks | None = None) -> Example:
        """Changes only what is given. None for `expected`, or blank checks, erase."""
        with writing():
            example = self.find(example_id)
            before = self.expects(example)
            given = self._read(None if expected is UNSET else expected, checks or Checks())
            kept = Expects(
                before.expected if expected is UNSET else "", before.checks if checks is None else Checks()
            )
            if (after := kept.updated(given)).revision != before.revision:
                self._expecting(example, after, example).save(update_fields=_EXPECTING)
                self.record(Action.EXAMPLES_CHANGED, 1)
        return example

    def change_checks(self, example_id: int, change: Callable[[Checks], Checks]) -> Example:
        with writing():
            return self.change(example_id, checks=change(self.find(example_id).checks))

    def remove(self, example_id: int) -> None:
        with writing():
            self.record(Action.EXAMPLES_REMOVED, self.find(example_id).delete()[0])

    def clear(self, newest_seen: int) -> int:
        """Removes the examples up to that id. Returns how many newer ones stay."""
        with writing():
            self.record(Action.EXAMPLES_REMOVED, self.rows.filter(pk__lte=newest_seen).delete()[0])
            return self.rows.count()

    def record(self, action: Action, count: int) -> None:
        """Audits only a count: an organization's admins read the trail, and may not see the examples."""
        if count:
            self.access.record(action, self.entry.ref, {"count": count})

    def find(self, example_id: int) -> Example:
        if example := self.rows.filter(pk=example_id).first():
            return example
        raise NotFound(ErrorCode.EXAMPLE_NOT_FOUND, "There is no such example. It may have been removed.")

    def _distinct(self, given: Sequence[NewExample]) -> dict[str, tuple[NewExample, Expects]]:
        """Each by the digest of its inputs. The same inputs may come twice, if they do not disagree."""
        found: dict[str, tuple[NewExample, Expects]] = {}
        for new in given:
            with errors_at(new.place):
                digest, expects = self._digest(new.inputs), self._read(new.expected, new.checks or Checks())
                first, earlier = found.get(digest, (new, expects))
                if first is not new and earlier.beyond(expects := earlier.updated(expects)):
                    message = f"These inputs expect something else in {first.place}."
                    raise Invalid(ErrorCode.INVALID_EXPECTED, message)
                found[digest] = first, expects
        return found

    def _digest(self, inputs: Any) -> str:
        """Extra inputs are kept: a draft may be about to declare them."""
        check_fit_one(self.contents, inputs)
        if faults := jsontext.faults(inputs):
            raise Invalid(ErrorCode.INVALID_INPUTS, f"The example {faults[0]['message']}.")
        if not self._takes_inputs:
            message = "There are no inputs yet, so an example would have nothing to hold."
            raise Invalid(ErrorCode.INVALID_INPUTS, message)
        return inputs_digest(inputs)

    @cached_property
    def _takes_inputs(self) -> bool:
        return bool(templates.declared_inputs(self.inputs_content))

    def _read(self, expected: Any, checks: Checks) -> Expects:
        """A decision's `output` becomes what is expected, so that it follows renames."""
        if faults := jsontext.faults(expected):
            raise Invalid(ErrorCode.INVALID_EXPECTED, f"What is expected {faults[0]['message']}.")
        outcome = self.outcome(expected)
        if checks.output is UNSET or (self.allowed is None and not outcome):
            return Expects(outcome, checks)
        output = value_text(checks.output).strip() if self.allowed is None else self.outcome(checks.output)
        if outcome not in ("", output):
            message = "`expected` and the check `output` say different things. Give only one of them."
            raise Invalid(ErrorCode.INVALID_EXPECTED, message)
        return Expects(output, replace(checks, output=UNSET))

    def _expecting(self, example: Example, expects: Expects, stored: Example | None) -> Example:
        refuse_unfit(self.access, self.entry, expects.checks, stored.checks if stored else None)
        if stored and self.expected(stored) == expects.expected:
            columns = {column: getattr(stored, column) for column in Naming.COLUMNS}
        else:
            columns = self.naming.to_store(expects.expected)
        for column, value in columns.items():
            setattr(example, column, value)
        example.checks = expects.checks
        refuse_too_large(example)
        return example

    def outcome(self, expected: Any) -> str:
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


def in_production(entry: Entry) -> Version | None:
    label = entry.labels.filter(name=PRODUCTION, version__withdrawal=None).first()
    return label.version if label else None


def published_beside(draft: Draft) -> Version | None:
    """The version that a draft is compared with: the latest, or its own base if it fixes an older line."""
    latest = draft.entry.latest
    if latest and parse_number(draft.number) > parse_number(latest.number):
        return latest
    return draft.base or latest
