"""Updates an entry's examples and checks from the source, unless they changed here."""

from msgspec import UNSET

from imprint_core.evaluation.cases import Checks
from registry.catalog.models import Entry
from registry.evaluations.checks import change_checks, entry_checks, read_checks, revision_of
from registry.evaluations.examples import NewExample, examples_of
from registry.evaluations.expectations import Expects
from registry.evaluations.limits import errors_at
from registry.evaluations.models import inputs_digest
from registry.transfer.importing.baselines import Baseline
from registry.transfer.importing.jobs import Job
from registry.transfer.importing.metadata import or_warn
from registry.transfer.items import OVERWRITE


def add_examples(job: Job, entry: Entry) -> None:
    """Takes those that are new or changed since the last import, so one that was removed here stays away."""
    if not job.item.examples:
        return
    baseline = Baseline(entry, job.item)
    before, now = baseline.value("examples") or {}, {}
    with or_warn(job, "Its examples were not added"):
        wanted = []
        for number, example in enumerate(job.item.examples, 1):
            with errors_at(place := f"Example {number}"):
                checks = Checks() if example.expect is UNSET else read_checks(example.expect)
            key = inputs_digest(example.inputs)
            now[key] = Expects(example.expected.strip(), checks).revision
            if before.get(key) != now[key]:
                wanted.append((key, NewExample(example.inputs, example.expected, place, checks)))
        if wanted:
            for key in _add(job, entry, wanted, before):
                # It stays unsettled, so that a later import can still overwrite it.
                now[key] = before.get(key, "")
        baseline.put("examples", now)


def _add(job: Job, entry: Entry, wanted: list[tuple[str, NewExample]], before: dict[str, str]) -> list[str]:
    """Gives the keys of those that stay as they were changed here."""
    examples = examples_of(job.access, entry.name)
    here = {
        each.inputs_digest: examples.expects(each).revision for each in examples.rows.defer("inputs_text")
    }
    as_left = {key for key, _ in wanted if key in here and here[key] == before.get(key)}
    others = examples.add([new for key, new in wanted if key not in as_left], job.options.overwrite)
    followed = examples.add([new._replace(whole=True) for key, new in wanted if key in as_left])
    if count := others.added + len(others.changes + followed.changes):
        job.changed.append("examples")
        job.notes.append(f"It brings {count:,} example{'s' * (count > 1)}.")
        job.notes += map(str, (others.changes + followed.changes)[:3])
    if held := others.held_back:
        places = ", ".join(change.place for change in held[:3]) + (
            f" and {len(held) - 3:,} more" * (len(held) > 3)
        )
        job.warn(f"What is expected stays as changed here, in conflict with the source: {places}.", OVERWRITE)
    return [inputs_digest(change.inputs) for change in held]


def sync_checks(job: Job, entry: Entry) -> None:
    if job.item.checks is UNSET:
        return
    baseline = Baseline(entry, job.item)
    with or_warn(job, "Its checks were not set"):
        checks = read_checks(job.item.checks, "checks")
        before = baseline.value("checks") or revision_of(Checks())
        if (there := revision_of(checks)) == before:
            return
        if (here := revision_of(entry_checks(entry))) not in (before, there) and not job.options.overwrite:
            job.warn("The checks stay as changed here, in conflict with the source.", OVERWRITE)
            return
        if here != there:
            change_checks(job.access, entry.name, lambda _: checks)
            job.changed.append("checks")
        baseline.put("checks", there)
