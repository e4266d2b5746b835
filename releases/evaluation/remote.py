"""Has a server evaluate a version or a draft on its entry's examples, and judges the result for CI."""

import json
import sys
import time
from collections.abc import Iterator
from typing import NamedTuple
from urllib.parse import quote

from imprint_client.errors import Unavailable
from imprint_client.references import clean_name, split_reference
from imprint_client.transport import Server
from imprint_core.evaluation.exchange import shown
from imprint_core.evaluation.judges import Grade
from imprint_core.progress import progress
from releases.documents import JsonObject
from releases.evaluation.junit import TestCase
from releases.evaluation.summary import MOST_LISTED, paragraphs

POLL_SECONDS = 0.2
# A run outlives a restart of its server, so this waits one out.
AWAY_SECONDS = 120


class RemoteEvaluation(NamedTuple):
    """As the API gives them."""

    evaluation: JsonObject
    cases: list[JsonObject]

    @property
    def objection(self) -> str | None:
        """Why a build should fail, if it should."""
        evaluation, candidate = self.evaluation, self.evaluation["candidate"]
        if evaluation["status"] != "done":
            return "The run did not finish."
        if unscored := candidate["unanswered"] + candidate["skipped"]:
            return f"{unscored:,} of the examples could not be scored."
        if not candidate["total"]:
            return "No example has anything to check."
        difference = candidate["difference"]
        if not difference or not difference["cases"]:
            failed = candidate["total"] - candidate["passed"]
            return f"{failed:,} of {candidate['total']:,} examples failed." if failed else None
        if candidate["verdict"] == "worse":
            return "It is worse than the baseline."
        if difference["interval"] is None and difference["worse"]:
            return "An example got worse, and there are too few to put that down to chance."
        if difference["cases"] < candidate["total"] and any(map(_fails_unpaired, self.cases)):
            return "An example failed, and the baseline has no result for it."
        return None

    def as_json(self) -> JsonObject:
        return self.evaluation | {"results": self.cases}

    def test_cases(self) -> list[TestCase]:
        objection = self.objection
        overall = TestCase("evaluation", "verdict", "failed" if objection else "passed", [objection or ""])
        return [overall, *map(_test_case, self.cases)]

    def summary(self) -> str:
        evaluation, objection = self.evaluation, self.objection
        sides = [side for side in (evaluation["baseline"], evaluation["candidate"]) if side]
        spent = evaluation["spent"]
        cost = f", cost {spent['cost']:.4g}" if spent["cost"] else ""
        sections = [
            [f"{evaluation['entry']}: {evaluation['candidate']['summary']}"],
            [*map(_side_line, sides), f"Spent: {spent['tokens']:,} tokens{cost}"],
            list(self._faults()),
            [evaluation["url"], f"Failed. {objection}" if objection else "Passed."],
        ]
        return paragraphs(sections)

    def _faults(self) -> Iterator[str]:
        worst_first = sorted(self.cases, key=lambda case: case["change"] != "worse")
        tested = [(case["change"], _test_case(case)) for case in worst_first]
        faulty = [(change, case) for change, case in tested if case.status not in ("passed", "unchecked")]
        for change, case in faulty[:MOST_LISTED]:
            yield f"{(change if change == 'worse' else case.status).upper()} {case.id}"
            yield from (f"  {reason}" for reason in case.reasons)
        if len(faulty) > MOST_LISTED:
            yield f"and {len(faulty) - MOST_LISTED:,} more; --json lists them all."


def evaluate_reference(server: Server, reference: str, request: JsonObject) -> RemoteEvaluation:
    """`request` is the body of the call, without its candidate."""
    parts = split_reference(reference)
    candidate = "latest" if parts.selector is None else parts.selector
    if parts.organization and not candidate.startswith("draft:"):
        # Only resolving checks that prefix.
        server.request("GET", f"/resolve/{quote(reference)}")
    path = f"/registries/{parts.registry}/entries/{clean_name(parts.name)}/evaluations"
    evaluation = server.request("POST", path, request | {"candidate": candidate})
    path, told = f"/evaluations/{evaluation['id']}", ""
    print(f"Running at {evaluation['url']}", file=sys.stderr)
    with progress("Evaluating") as advance:
        while evaluation["status"] == "running":
            advance(evaluation["finished"], evaluation["cases"])
            if evaluation["reason"] not in ("", told):
                told = evaluation["reason"]
                print(paragraphs([[f"Waiting. {told}"]]), file=sys.stderr)
            time.sleep(POLL_SECONDS)
            evaluation = json.loads(_get(server, path))
    lines = _get(server, f"{path}/cases?format=jsonl").splitlines()
    return RemoteEvaluation(evaluation, [json.loads(line) for line in lines])


def _get(server: Server, path: str) -> bytes:
    deadline = time.monotonic() + AWAY_SECONDS
    while True:
        try:
            return server.download(path)
        except Unavailable:
            if time.monotonic() > deadline:
                raise
            time.sleep(1)


def _fails_unpaired(case: JsonObject) -> bool:
    baseline, candidate = (side["status"] for side in case["sides"])
    return candidate == "failed" and baseline not in ("passed", "failed")


def _test_case(case: JsonObject) -> TestCase:
    name = f"example {case['example']}: {shown(case['inputs'], 80)}"
    if not case["sides"]:
        return TestCase("examples", name, "unanswered", ["It was not run."])
    side = case["sides"][-1]
    missed = [grade for grade in side["grades"] if not grade["passed"]]
    reasons = side["reasons"] + [
        str(Grade(**{key: it[key] for key in Grade.__struct_fields__})) for it in missed
    ]
    if side["status"] == "failed" and side["reply"] is not None:
        reasons.append(f"The reply was {shown(side['reply'])}")
    return TestCase("examples", name, side["status"], reasons or ["It has nothing to check."])


def _side_line(side: JsonObject) -> str:
    counts = [f"{side['passed']:,} of {side['total']:,} passed"]
    counts += [
        f"{side[name]:,} {name}" for name in ("unanswered", "skipped", "unchecked", "reused") if side[name]
    ]
    counts += [f"{name} {mean:.2f}" for name, mean in side["grades"].items()]
    return f"{side['label']}, {side['model']}: {', '.join(counts)}"
