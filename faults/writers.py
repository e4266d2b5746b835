"""Writers that remember what was acknowledged, and later check that all of it is there."""

import hashlib
from abc import ABC, abstractmethod
from typing import Any

from benchmarks.harness import advisor
from benchmarks.harness.imprint import Imprint
from benchmarks.harness.provider import SCHEMA
from benchmarks.harness.servers import prompt_text
from faults.calls import Calls
from imprint_client.canonical import canonical_bytes


def edition(number: int) -> dict[str, Any]:
    return {"type": "prompt", "template": prompt_text("edition", number)}


class Writer(ABC):
    noun: str

    def __init__(self, server: Imprint, name: str) -> None:
        self.ref = f"{server.registry}/{name}"
        self.entry = server.entry_path(name)
        self.acknowledged = 0

    @abstractmethod
    async def write(self, calls: Calls) -> None: ...

    @abstractmethod
    async def verify(self, calls: Calls) -> None: ...


class Publisher(Writer):
    """Publishes 1.0.0, 1.0.1 and so on, and moves a label to each. A retry sends the same again."""

    noun = "publishes"

    async def write(self, calls: Calls) -> None:
        number = f"1.0.{self.acknowledged}"
        await calls.ok(
            "POST", f"{self.entry}/versions", {"content": edition(self.acknowledged), "version": number}
        )
        await calls.ok("PUT", f"{self.entry}/labels/production", {"version": number})
        self.acknowledged += 1

    async def verify(self, calls: Calls) -> None:
        expect = calls.found.expect
        versions = (await calls.listed(f"{self.entry}/versions"))[::-1]
        expect(len(versions) - self.acknowledged in (0, 1), "a version is lost", self.ref)
        for number, version in enumerate(versions):
            fingerprint = "sha256:" + hashlib.sha256(canonical_bytes(edition(number))).hexdigest()
            whole = (version["version"], version["content"], version["contentHash"])
            expect(
                whole == (f"1.0.{number}", edition(number), fingerprint),
                "a version is damaged",
                version["ref"],
            )
        latest = await calls.ok("GET", f"/api/v1/resolve/{self.ref}")
        expect(latest["ref"] == versions[-1]["ref"], "latest is not the highest version", self.ref)
        labelled = await calls.ok("GET", f"/api/v1/resolve/{self.ref}@production")
        expect(
            int(labelled["version"].split(".")[2]) >= self.acknowledged - 1, "a label move is lost", self.ref
        )
        trail = await calls.listed("/api/v1/audit?action=version.published")
        audited = sorted(record["target"] for record in trail if record["target"].startswith(f"{self.ref}@"))
        expect(
            audited == sorted(each["ref"] for each in versions), "versions and audit trail differ", self.ref
        )


class DraftSaver(Writer):
    """Each revision of its draft holds that revision's edition."""

    noun = "draft saves"

    def __init__(self, server: Imprint, name: str) -> None:
        super().__init__(server, name)
        draft = server.call("POST", f"{self.entry}/drafts", {"content": edition(1)})
        self.path, self.revision = f"/api/v1/drafts/{draft['id']}", draft["revision"]

    async def write(self, calls: Calls) -> None:
        body = {"revision": self.revision, "content": edition(self.revision + 1)}
        status, draft = await calls.answer("PATCH", self.path, body)
        if status == 200:
            self.acknowledged += 1
            self.revision = draft["revision"]
        else:
            # A save that was never answered may have gone through.
            calls.found.expect(draft["code"] == "stale_draft", "a save is refused", draft)
            await self.verify(calls)

    async def verify(self, calls: Calls) -> None:
        draft = await calls.ok("GET", self.path)
        calls.found.expect(draft["revision"] - self.revision in (0, 1), "a draft save is lost", self.ref)
        calls.found.expect(draft["content"] == edition(draft["revision"]), "a draft is damaged", self.ref)
        self.revision = draft["revision"]


class Decider(Writer):
    noun = "decisions"

    def __init__(self, server: Imprint, name: str) -> None:
        super().__init__(server, name)
        server.publish(name, SCHEMA)
        self.answered: dict[str, str] = {}

    async def write(self, calls: Calls) -> None:
        body = {"schema": self.ref, "inputs": {"message": "I was charged twice"}}
        answer = await calls.ok("POST", "/api/v1/decisions", body)
        self.answered[answer["id"]] = answer["decision"]
        self.acknowledged += 1

    async def verify(self, calls: Calls) -> None:
        log = await calls.listed(f"/api/v1/decisions?schema={self.ref}")
        logged = {record["id"]: record["decision"] for record in log}
        calls.found.expect(
            self.answered.items() <= logged.items(), "an answered decision is not logged", self.ref
        )
        counted = (await calls.ok("GET", f"{self.entry}/statistics"))["versions"][0]
        decided = sum(decision is not None for decision in logged.values())
        calls.found.expect(
            sum(counted["decisions"].values()) == decided, "statistics and log differ", counted
        )


class Activator(Writer):
    """Takes release after release through a rollout, and admits a run at each generation."""

    noun = "activations and promotions"

    def __init__(self, server: Imprint, name: str) -> None:
        super().__init__(server, name)
        self.agent = f"/api/v1/agents/{name}"
        self.generation = 0
        self.admitted: dict[str, str] = {}
        advisor.package(0)  # Runs two commands, which must not happen on the event loop.

    @staticmethod
    def event(generation: int) -> tuple[str, str]:
        action = "promote" if generation > 1 and generation % 2 else "activate"
        return action, advisor.package(generation // 2)["package_digest"]

    async def write(self, calls: Calls) -> None:
        following = self.generation + 1
        action, body = self.event(following)[0], {"expectedGeneration": self.generation}
        if action == "activate":
            await calls.ok("POST", f"{self.agent}/packages", {"package": advisor.package(following // 2)})
            body |= advisor.activation(following // 2)
        status, answer = await calls.answer("POST", f"{self.agent}/{action}", body)
        if status == 200:
            self.acknowledged += 1
        else:
            # A step that was never answered may have gone through.
            through = answer["code"] == "STORE_CONFLICT" and answer["detail"]["generation"] == following
            calls.found.expect(through, "a rollout step is lost or refused", answer)
        self.generation = following
        self.admitted[f"run-{following}"] = await self._admit(calls, f"run-{following}")

    async def verify(self, calls: Calls) -> None:
        expect, history = calls.found.expect, (await calls.ok("GET", self.agent))["history"]
        expect(len(history) - self.generation in (0, 1), "a rollout step is lost", self.agent)
        for generation, event in enumerate(history, 1):
            same = (event["action"], event["packageDigest"]) == self.event(generation)
            expect(same, "a rollout's history is damaged", event)
        stable = await calls.ok("GET", f"{self.agent}/release")
        expect(stable["report"], "a release has lost its evidence", self.agent)
        for run, package in self.admitted.items():
            expect(await self._admit(calls, run) == package, "an admitted run has another package", run)

    async def _admit(self, calls: Calls, run: str) -> str:
        return (await calls.ok("PUT", f"{self.agent}/runs/{run}", {"subject": run}))["packageDigest"]


KINDS: list[type[Writer]] = [Publisher, DraftSaver, Decider, Activator]


def all_writers(server: Imprint) -> list[Writer]:
    return [kind(server, f"{kind.__name__.lower()}-{copy}") for kind in KINDS for copy in (1, 2)]


async def verify_all(calls: Calls, server: Imprint, writers: list[Writer]) -> str:
    """With the fault over: nothing acknowledged is lost, and every writer can go on."""
    calls.excused = set()
    for writer in writers:
        calls.found.expect(writer.acknowledged, f"no {writer.noun} were tried", writer.ref)
        await writer.verify(calls)
        await writer.write(calls)
    server.manage("verify")
    counts = {kind.noun: sum(each.acknowledged for each in writers if type(each) is kind) for kind in KINDS}
    return ", ".join(f"{count:,} {noun}" for noun, count in counts.items()) + " acknowledged"
