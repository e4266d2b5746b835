"""Answers that writes keep changing, and reads that know which of them may still be given."""

import base64
import itertools
from collections.abc import Awaitable, Mapping
from dataclasses import dataclass
from functools import cache
from random import Random
from typing import Any

from benchmarks.harness.imprint import Imprint
from faults.calls import Calls, Step
from faults.writers import edition


@dataclass
class Fact:
    """What one GET must answer: a version's edition, or a refusal's status."""

    path: str
    answers: list[Any]
    headers: Mapping[str, str] | None = None
    # Answers before this place were replaced by a write that has been acknowledged.
    settled: int = 0


async def changing(write: Awaitable[Any], changes: list[tuple[Fact, Any]]) -> None:
    """While a write is under way, or if its outcome is unknown, both the old and the new answer are right."""
    for fact, answer in changes:
        fact.answers.append(answer)
    await write
    for fact, _ in changes:
        fact.settled = len(fact.answers) - 1


@cache
def _text(number: int) -> str:
    return edition(number)["template"]


class Facts:
    def __init__(self, server: Imprint) -> None:
        self.reads = 0
        self.writes = 0
        self._server = server
        self._random = Random(5)
        self._numbers = itertools.count(1)
        self._toggles = {"withdrawn": False, "public": False}
        for name in ("moving", "withdrawn"):
            server.publish(name, edition(0))
        server.label("moving", "1.0.0")
        server.publish("withdrawn", edition(1))
        server.call("POST", "/api/v1/registries", {"slug": "open", "visibility": "private"})
        server.call("POST", "/api/v1/registries/open/entries/shown/versions", {"content": edition(0)})
        resolve = f"/api/v1/resolve/{server.registry}"
        basic = {
            "Authorization": "Basic " + base64.b64encode(f"{server.registry}:{server.key}".encode()).decode()
        }
        self._floating = [Fact(f"{resolve}/moving{selector}", [_text(0)]) for selector in ("", "@%5E1")]
        self._labelled = [
            Fact(f"{resolve}/moving@production", [_text(0)]),
            Fact("/api/public/v2/prompts/moving", [_text(0)], basic),
        ]
        self._withdrawn = Fact(f"{resolve}/withdrawn", [_text(1)])
        self._public = Fact("/api/v1/resolve/open/shown", [403], headers={})
        self._keyed = Fact(f"{resolve}/moving@1.0.0", [_text(0)])
        self._key_path = ""

    @property
    def writers(self) -> list[Step]:
        return [
            self._publish_and_label,
            self._withdraw_or_restore,
            self._open_or_close,
            self._create_or_revoke_key,
        ]

    async def read(self, calls: Calls) -> None:
        fact = self._random.choice(
            [*self._floating, *self._labelled, self._withdrawn, self._public, self._keyed]
        )
        settled = fact.settled
        status, body = await calls.answer("GET", fact.path, headers=fact.headers)
        answer = status if status != 200 else body.get("prompt") or body["content"]["template"]
        if answer not in fact.answers[settled:]:
            kind = "a stale answer" if answer in fact.answers else "a wrong answer"
            calls.found.add(
                f"{kind} from {fact.path}", f"{str(answer)[:25]}, not {str(fact.answers[settled])[:25]}"
            )
        self.reads += 1

    async def _publish_and_label(self, calls: Calls) -> None:
        number, entry = next(self._numbers), self._server.entry_path("moving")
        body = {"content": edition(number), "version": f"1.0.{number}"}
        await changing(
            calls.ok("POST", f"{entry}/versions", body), [(fact, _text(number)) for fact in self._floating]
        )
        move = calls.ok("PUT", f"{entry}/labels/production", {"version": body["version"]})
        await changing(move, [(fact, _text(number)) for fact in self._labelled])
        self.writes += 2

    async def _withdraw_or_restore(self, calls: Calls) -> None:
        path = f"{self._server.entry_path('withdrawn')}/versions/1.0.1/withdrawal"
        withdraw = self._toggle("withdrawn")
        write = calls.ok("PUT", path, {"reason": "A trial."}) if withdraw else calls.ok("DELETE", path)
        await changing(write, [(self._withdrawn, _text(0 if withdraw else 1))])
        self.writes += 1

    async def _open_or_close(self, calls: Calls) -> None:
        public = self._toggle("public")
        write = calls.ok(
            "PATCH", "/api/v1/registries/open", {"visibility": "public" if public else "private"}
        )
        await changing(write, [(self._public, _text(0) if public else 403)])
        self.writes += 1

    async def _create_or_revoke_key(self, calls: Calls) -> None:
        if path := self._key_path:
            self._key_path = ""
            await changing(calls.ok("DELETE", path), [(self._keyed, 401)])
        else:
            key = await calls.ok("POST", "/api/v1/keys", {"name": "short-lived", "scope": "read"})
            self._key_path = f"/api/v1/keys/{key['id']}"
            self._keyed = Fact(self._keyed.path, [_text(0)], {"Authorization": f"Bearer {key['key']}"})
        self.writes += 1

    def _toggle(self, name: str) -> bool:
        self._toggles[name] = not self._toggles[name]
        return self._toggles[name]
