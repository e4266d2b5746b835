"""Whatever has happened in a registry, an export brings it whole into another."""

import random
from contextlib import suppress
from dataclasses import replace

import pytest
from django.db import connection, transaction
from django.test.utils import CaptureQueriesContext

from imprint_client.errors import Conflict, Invalid, NotFound
from registry.catalog import aliases, labels, withdrawals
from registry.catalog.entries import describe_entry
from registry.catalog.models import Version
from registry.catalog.publishing import Origin
from registry.catalog.resolving import get_version
from registry.transfer import batches
from registry.transfer.importing import importer
from registry.transfer.items import Item
from tests.support.world import prompt
from tests.transfer.support import everything, exported, run_import

pytestmark = pytest.mark.slow

NAMES, LABELS = ("a", "b", "c"), ("production", "staging")


def live_through(world, chance, steps):
    """Does what users might, in any order. What the registry refuses does not happen."""

    def some(name):
        found = Version.objects.filter(entry__registry=world.registry, entry__name=name).order_by("pk")
        return chance.choice([*found.values_list("number", flat=True)] or ["1.0.0"])

    def publish(name):
        words = [f"{{{{{each}}}}}" for each in "xyz" if chance.random() < 0.4] + [str(chance.random())]
        for other in chance.choices(NAMES, k=chance.choice([0, 0, 1, 3])):
            words.append(f"{{{{> support/{other}@{chance.choice(['latest', '^1', *LABELS, some(other)])}}}}}")
        optional = chance.choice([{}, {"n": {"type": "integer", "default": 1}}, {"n": {"default": ""}}])
        number = chance.choice([None, ".".join(str(chance.randrange(3)) for _ in range(3))])
        content = prompt(" ".join(words), inputs=optional)
        world.publish(
            name, content, number, note=chance.choice(["", "Why"]), accept_breaking=chance.random() < 0.7
        )

    def repeat(name):
        version = get_version(world.access, name, some(name))
        origin = Origin(aliases=[chance.randrange(1, 10**6)], typed=version.typed_content)
        world.publish(name, version.content, origin=origin)

    access = world.access
    actions = [
        *[publish] * 6,
        repeat,
        *[
            lambda name: labels.move_label(
                access, name, chance.choice(LABELS), some(name), accept_breaking=True
            )
        ]
        * 2,
        lambda name: labels.remove_label(access, name, chance.choice(LABELS)),
        *[lambda name: withdrawals.withdraw(access, name, some(name), chance.choice(["Bad.", "Old."]))] * 2,
        lambda name: withdrawals.restore(access, name, some(name), accept_breaking=True),
        lambda name: aliases.add_name(access, get_version(access, name).entry, f"Team/{chance.randrange(9)}"),
        lambda name: describe_entry(
            access, name, *chance.choices(["", "One", "Two"], k=2), [*"tu"[: chance.randrange(3)]]
        ),
    ]
    for _ in range(steps):
        with suppress(Conflict, Invalid, NotFound):
            chance.choice(actions)(chance.choice(NAMES))


@pytest.fixture(params=["at once", "in pieces"])
def pieces(request, monkeypatch):
    if request.param == "in pieces":
        monkeypatch.setattr(importer, "TRANSACTION_SECONDS", 0)
        monkeypatch.setattr(batches, "MOST_ITEMS", 7)
        monkeypatch.setattr(batches, "USUAL_ITEMS", 3)


def troubles(outcomes):
    return [each for each in outcomes if each.troubled]


@pytest.mark.parametrize("seed", range(15))
def test_any_history_survives_export_and_import(world, pieces, seed):
    with transaction.atomic():
        live_through(world, random.Random(seed), 90)
        before, export = everything("support"), exported(world.access)
        transaction.set_rollback(True)
    world.registry.allow_breaking = seed % 2 == 0
    foretold = run_import(world.access, export, dry_run=True)
    outcomes = run_import(world.access, export)
    assert not troubles(outcomes) and foretold == outcomes
    assert everything("support") == before and len(before) > 10
    assert exported(world.access) == export
    assert {(each.status, each.message) for each in run_import(world.access, export)} == {("unchanged", "")}


@pytest.mark.parametrize("seed", range(15))
def test_a_copy_under_another_slug_keeps_up_with_any_history(world, seed, monkeypatch):
    monkeypatch.setattr(importer, "TRANSACTION_SECONDS", seed % 2)
    chance, copy = random.Random(seed), world.add_registry("copy")
    for _ in range(3):
        live_through(world, chance, 35)
        export = exported(world.access)
        foretold = run_import(copy, export, dry_run=True, accept_breaking=True)
        outcomes = run_import(copy, export, accept_breaking=True)
        assert not troubles(outcomes) and not troubles(foretold)
        assert [(each.status, each.ref) for each in foretold] == [
            (each.status, each.ref) for each in outcomes
        ]
        # A break that the copy's callers met, and the original's did not, is accepted in the copy alone.
        ours, theirs = (
            [replace(each, accepted_break=None) for each in everything(slug)] for slug in ("copy", "support")
        )
        assert ours == [replace(each, typed=each.typed.replace("> support/", "> copy/")) for each in theirs]
        pairs = zip(everything("copy"), everything("support"), strict=True)
        assert all(copied.accepted_break >= original.accepted_break for copied, original in pairs)


def test_a_patch_after_an_accepted_break_that_was_withdrawn_keeps_its_label(world):
    world.publish("a", "x {{a}}")
    world.publish("a", "x {{a}} {{b}}", "1.1.0", accept_breaking=True)
    world.publish("a", "y {{a}} {{b}}", "1.1.1")
    labels.move_label(world.access, "a", "production", "1.1.1")
    withdrawals.withdraw(world.access, "a", "1.1.0", "Typo.")
    copy = world.add_registry("copy")
    assert not troubles(run_import(copy, exported(world.access)))
    assert get_version(copy, "a", "production").number == "1.1.1"
    assert [each.accepted_break for each in everything("copy")] == [False, True, False]


@pytest.mark.parametrize("dry_run", [False, True])
def test_each_version_of_a_long_history_takes_as_many_queries(world, monkeypatch, dry_run):
    monkeypatch.setattr(importer, "TRANSACTION_SECONDS", 0)

    def queries(name, length):
        items = [
            Item(source=str(n), langfuse_name=name, content=prompt(f"Text {n}"), integers=[n])
            for n in range(1, length + 1)
        ]
        with CaptureQueriesContext(connection) as captured:
            assert run_import(world.access, items, dry_run=dry_run)[-1].ref.endswith(f"@1.0.{length - 1}")
        return len(captured)

    few, more, most = queries("a", 10), queries("b", 20), queries("c", 40)
    assert most - more <= 2.02 * (more - few)
