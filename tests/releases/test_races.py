"""Writers that race, writers that die, and long runs of random requests."""

import json
import random
import shutil
import signal
from concurrent.futures import ThreadPoolExecutor
from itertools import count

import pytest

from imprint_client.errors import ImprintError
from releases import rollouts
from releases.stores import open_store, store_location
from releases.stores.base import Approval, Proposal, Status
from tests.releases.support import PROMPT, REPOSITORY, Workshop

pytestmark = pytest.mark.slow

# Runs a command, and kills it just before its Nth operation on a file of the store.
KILLER = """
import os, runpy, signal, sys
left = int(sys.argv.pop(1))
def watch(event, arguments):
    global left
    writes = event in ("os.link", "os.rename", "os.remove") or (event == "open" and arguments[1] == "x")
    if writes and "/releases/acme/" in str(arguments[0]):
        left -= 1
        if left < 0:
            os.kill(os.getpid(), signal.SIGKILL)
sys.addaudithook(watch)
sys.path.insert(0, os.path.dirname(sys.argv[1]))
runpy.run_path(sys.argv.pop(1), run_name="__main__")
"""


def killed_at_every_point(shop, *arguments):
    """Yields after each death, with the store as the dead writer left it, until one survives."""
    store, saved = shop.folder / "releases", shop.folder.parent / "saved"
    shutil.copytree(store, saved)
    for point in count():
        writer = shop.start(*arguments, program=("-c", KILLER, point, REPOSITORY / "manage.py"))
        output, _ = writer.communicate()
        if writer.returncode != -signal.SIGKILL:
            assert writer.returncode == 0, output
            return
        yield
        shutil.rmtree(store)
        shutil.copytree(saved, store)


def race(shop):
    shop.release("one")
    approvals = []
    for number in range(16):
        shop.prepare(f"rival-{number}", words=f"Rule {number}.")
        approvals.append(shop.approval(*shop.terms(f"rival-{number}", "one.json")))
    writers = [shop.start(*approval) for approval in approvals]
    answers = [json.loads(writer.communicate()[0]) for writer in writers]
    assert sorted(answer.get("code", "won") for answer in answers) == ["STORE_CONFLICT"] * 15 + ["won"]
    assert shop.status() in answers


def test_of_16_processes_one_wins_in_a_folder(shop):
    race(shop)


def test_of_16_processes_one_wins_on_a_server(start_server, world, tmp_path, monkeypatch):
    monkeypatch.setenv("IMPRINT_API_KEY", world.key("publish"))
    shop = Workshop(tmp_path / "advisor", start_server(workers=2).url)
    race(shop)
    url = shop.read("pack.ael").split('"')[1]
    with ThreadPoolExecutor(16) as pool:
        runs = list(
            pool.map(lambda number: open_store(url, "acme").admit("advisor", "a/..", str(number)), range(16))
        )
    assert runs == [runs[0]] * 16


def test_the_swap_alone_stops_a_writer_that_read_before_another_wrote(stored, monkeypatch):
    stored.release("one")
    stored.prepare("two", words="Be kind.")
    stored.activate("two")
    stale = rollouts.State(Status.from_json(stored.status()).history)
    stored.run("prompt-rollback")
    promote = rollouts.promote
    monkeypatch.setattr(rollouts, "promote", lambda state, request: promote(stale, request))
    stored.refused("STORE_CONFLICT", "prompt-promote")


def test_a_killed_activation_leaves_the_old_state_or_the_new(shop):
    one = shop.release("one")
    two = shop.prepare("two", words="Be kind.")
    approval = shop.approval(*shop.terms("two"))
    seen = set()
    for _ in killed_at_every_point(shop, *approval):
        generation = shop.status()["generation"]
        seen.add(generation)
        assert shop.admit("1") == {1: one, 2: two}[generation]
        assert shop.call(*approval)[0] == {1: 0, 2: 1}[generation]
    assert seen == {1, 2}


def test_a_killed_deployment_is_finished_by_applying_it_again(shop):
    shop.add_agent("welcome")
    shop.deploy()
    shop.edit(PROMPT, "Recommend", "Offer")
    shop.edit("welcome.node.ael", "Greet.", "Greet warmly.")
    shop.text("deploy", "plan")
    apply = ("deploy", "apply", "--plan", "deploy-plan.json")

    def generations():
        return tuple(
            shop.run("prompt-status", "--agent", name)["generation"] for name in ("advisor", "welcome")
        )

    seen = set()
    for _ in killed_at_every_point(shop, *apply):
        seen.add(generations())
        shop.call(*apply)
        assert generations() == (2, 2)
    assert seen == {(1, 1), (2, 1), (2, 2)}


@pytest.mark.parametrize("damage", ["", "[]", '{"format": 1}', None])
def test_a_damaged_history_is_named_and_not_written_over(shop, damage):
    shop.release("one")
    shop.release("two")
    file = "releases/acme/advisor/history/00000002.json"
    shop.write(file, damage) if damage is not None else (shop.folder / file).unlink()
    assert file in shop.refused("STORE_UNREADABLE", "prompt-rollback")["message"]


def test_a_share_is_that_share_of_subjects():
    rollout = rollouts.Rollout(candidate="candidate", rollout="percent:10", plan_digest="", approver=None)
    head = rollouts.Head(2, "stable", rollout)
    sides = [rollouts.package_for(head, f"customer-{number}", None) for number in range(20_000)]
    assert 1850 < sides.count("candidate") < 2150


@pytest.mark.parametrize("seed", range(2))
def test_no_sequence_of_requests_moves_a_run_or_activates_without_approval(stored, seed):
    from releases.evaluation.report import Report
    from releases.packages import PackageFile
    from releases.plans import build_plan
    from releases.project import Project

    choose = random.Random(seed).choice
    store = open_store(store_location(Project(stored.folder)), "acme")
    names = {stored.prepare(f"p{number}", words=f"Rule {number}."): f"p{number}" for number in range(5)}
    packages = {digest: PackageFile.from_json(stored.read(f"{name}.json")) for digest, name in names.items()}
    # The last package is published and asked for, but never with the right digest.
    *approvable, unapproved = names
    approved, withdrawn, runs, done = set(), set(), {}, set()
    for _ in range(300):
        before = store.status("advisor").as_json()
        action = choose(["activate", "activate", "promote", "roll_back", "admit"])
        expected = choose([None, before["generation"], before["generation"], before["generation"] - 1])
        try:
            if action == "activate":
                candidate = choose([*approvable, unapproved])
                baseline = choose([before["stable"]] * 3 + [choose(approvable)])
                report = Report.from_json(stored.read(f"{names[candidate]}-report.json"))
                share = choose(["full", "percent:30", "percent:70"])
                plan = build_plan(packages.get(baseline), packages[candidate], report, share)
                digest = "0" * 64 if candidate == unapproved else plan.plan_digest
                proposal = Proposal(baseline, report, share)
                store.activate("advisor", candidate, proposal, Approval(digest, "reviewer", expected))
                approved.add(candidate)
            elif action == "admit":
                run = f"run-{choose(range(40))}"
                given = store.admit("advisor", run, f"subject-{choose(range(99))}")["package_digest"]
                assert run in runs or given in (before["stable"], (before["rollout"] or {}).get("candidate"))
                assert runs.setdefault(run, given) == given
            else:
                getattr(store, action)("advisor", expected)
        except ImprintError:
            assert store.status("advisor").as_json() == before
            continue
        done.add(action)
        after = store.status("advisor").as_json()
        assert after["generation"] == before["generation"] + (action != "admit")
        assert {after["stable"], (after["rollout"] or {}).get("candidate")} <= {*approved, None}
        if action == "roll_back":
            withdrawn.add(before["rollout"]["candidate"] if before["rollout"] else before["stable"])
            assert after["stable"] not in withdrawn
        elif action == "promote":
            withdrawn.discard(after["stable"])
    assert len(done) == 4 and unapproved not in approved
    assert {run: store.admit("advisor", run, "anyone")["package_digest"] for run in runs} == runs
