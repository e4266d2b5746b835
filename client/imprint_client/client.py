"""The client. Each call is written once, as steps that the sync and the async form both carry out."""

import os
import time
import weakref
from collections.abc import Generator, Mapping
from typing import TYPE_CHECKING, Any, NamedTuple, Self, TypeVar
from urllib.parse import quote

from .errors import ErrorCode, ImprintError
from .references import parse_reference
from .results import Decision, Run, Version
from .transport import DEFAULT_TIMEOUT, Call, Server

if TYPE_CHECKING:
    from .cache import Fetch

# A decision waits for a model, and for the server's retries of it.
DECISION_TIMEOUT = 120.0


class Wait(NamedTuple):
    """A step that waits for a request that another caller is making."""

    outcome: Any  # A Future. Named in quotes, it would start the compiler and slow the import by 2 ms.
    timeout: float


T = TypeVar("T")
# Yields calls and waits, is sent each one's value or thrown its error, and returns the result.
Steps = Generator[Call | Wait, Any, T]
Inputs = Mapping[str, Any] | None


class _BaseClient:
    def __init__(
        self,
        url: str | None = None,
        api_key: str | None = None,
        *,
        timeout: float = DEFAULT_TIMEOUT,
        cache: str | os.PathLike[str] | None = None,
        lock: str | os.PathLike[str] | None = None,
        follow: bool = True,
    ) -> None:
        """`url` and `api_key` default to IMPRINT_URL and IMPRINT_API_KEY.

        `cache` (a folder) and `lock` (a pack.lock) answer when a process starts while the server is down.
        With `follow=False` there is no background thread, and every `resolve` asks the server.
        """
        # The server and its commands import this package too, and need none of this.
        from .cache import VersionCache
        from .disk import CacheFolder, InstalledPins

        self._server = server = Server(url, api_key, timeout)
        disks: list[CacheFolder | InstalledPins] = []
        if cache is not None:
            disks.append(CacheFolder(cache, server.url, server.api_key))
        if lock is not None:
            disks.append(InstalledPins(lock))
        self._cache = VersionCache(server, disks, follow)
        self._current = self._cache.current
        weakref.finalize(self, self._cache.close)

    def _resolve(self, reference: str, timeout: float | None) -> Steps[Version]:
        parse_reference(reference)
        timeout = left = self._server.timeout if timeout is None else timeout
        deadline = time.monotonic() + timeout
        while True:
            with self._cache.fetching(reference, left) as (fetch, leading):
                if leading:
                    self._cache.settle(fetch, (yield from self._fetch(fetch)))
                try:
                    outcome = fetch.outcome.result() if leading else (yield Wait(fetch.outcome, left))
                except TimeoutError:
                    outcome = self._server.timed_out()
            if isinstance(outcome, Version):
                return outcome
            left = deadline - time.monotonic()
            # Another caller's cancellation, or shorter time-out, is no reason for this one to give up.
            cut_short = outcome is None or (outcome.code == ErrorCode.TIMEOUT and fetch.timeout < timeout)
            if leading or not cut_short or left <= 0:
                return self._cache.recover(reference, _copied(outcome or self._server.timed_out()))

    def _fetch(self, fetch: "Fetch") -> Steps[Version | ImprintError]:
        path = f"/resolve/{quote(fetch.reference.strip(), safe='/@')}"
        saved = self._cache.last_good(fetch.reference)
        call = Call("GET", path, timeout=fetch.timeout, wait_if_limited=not saved)
        try:
            return Version.from_answer(fetch.reference, (yield call))
        except ImprintError as error:
            return error

    def _decide(
        self, reference: str, inputs: dict[str, Any], provider: str | None, key: str | None, timeout: float
    ) -> Steps[Decision]:
        body = {"schema": reference, "inputs": inputs, **({"provider": provider} if provider else {})}
        headers = {"Idempotency-Key": quote(key)} if key else None
        return Decision.from_answer((yield Call("POST", "/decisions", body, timeout, headers)))

    def _admit(
        self, agent: str, run: str, subject: str, subject_tenant: str | None, timeout: float | None
    ) -> Steps[Run]:
        body = {"subject": subject, **({"subjectTenant": subject_tenant} if subject_tenant else {})}
        answer = yield Call("PUT", _run_path(agent, run), body, timeout)
        installed = answer["dependencyGraph"]["installed"]
        return Run(agent, run, answer["packageDigest"], answer["package"], installed)

    def _finish(self, run: Run, model: str, timeout: float | None) -> Steps[None]:
        yield Call("PATCH", _run_path(run.agent, run.id), {"model": model}, timeout)


class Client(_BaseClient):
    """Make one for the whole process. It is safe to share between threads, and across a fork."""

    def resolve(self, reference: str, *, timeout: float | None = None) -> Version:
        """The version that a reference stands for. After the first call, it comes from memory."""
        return self._current.get(reference) or self._run(self._resolve(reference, timeout))

    def decide(
        self,
        reference: str,
        inputs: Inputs = None,
        /,
        *,
        provider: str | None = None,
        idempotency_key: str | None = None,
        timeout: float = DECISION_TIMEOUT,
        **named: Any,
    ) -> Decision:
        """Run a decision schema. Inputs go by keyword, or in a dict if one is named like an option here."""
        given = {**(inputs or {}), **named}
        return self._run(self._decide(reference, given, provider, idempotency_key, timeout))

    def admit(
        self,
        agent: str,
        *,
        run: str,
        subject: str,
        subject_tenant: str | None = None,
        timeout: float | None = None,
    ) -> Run:
        """Pin a run to the package that the agent's rollout gives this subject."""
        return self._run(self._admit(agent, run, subject, subject_tenant, timeout))

    def finish(self, run: Run, *, model: str, timeout: float | None = None) -> None:
        """Record the model identity that the provider returned for a run."""
        self._run(self._finish(run, model, timeout))

    def close(self) -> None:
        self._cache.close()
        self._server.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def _run(self, steps: Steps[T]) -> T:
        try:
            step = next(steps)
            while True:
                try:
                    answer = self._carry_out(step)
                except BaseException as error:
                    step = steps.throw(error)
                else:
                    step = steps.send(answer)
        except StopIteration as finished:
            return finished.value

    def _carry_out(self, step: Call | Wait) -> Any:
        if isinstance(step, Wait):
            return step.outcome.result(step.timeout)
        return self._server.parse(self._server.send(step))


class AsyncClient(_BaseClient):
    """`Client` for asyncio: the same calls, awaited."""

    async def resolve(self, reference: str, *, timeout: float | None = None) -> Version:
        return self._current.get(reference) or await self._run(self._resolve(reference, timeout))

    async def decide(
        self,
        reference: str,
        inputs: Inputs = None,
        /,
        *,
        provider: str | None = None,
        idempotency_key: str | None = None,
        timeout: float = DECISION_TIMEOUT,
        **named: Any,
    ) -> Decision:
        given = {**(inputs or {}), **named}
        return await self._run(self._decide(reference, given, provider, idempotency_key, timeout))

    async def admit(
        self,
        agent: str,
        *,
        run: str,
        subject: str,
        subject_tenant: str | None = None,
        timeout: float | None = None,
    ) -> Run:
        return await self._run(self._admit(agent, run, subject, subject_tenant, timeout))

    async def finish(self, run: Run, *, model: str, timeout: float | None = None) -> None:
        await self._run(self._finish(run, model, timeout))

    async def close(self) -> None:
        self._cache.close()
        await self._server.close_async()

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.close()

    async def _run(self, steps: Steps[T]) -> T:
        try:
            step = next(steps)
            while True:
                try:
                    answer = await self._carry_out(step)
                except BaseException as error:
                    step = steps.throw(error)
                else:
                    step = steps.send(answer)
        except StopIteration as finished:
            return finished.value

    async def _carry_out(self, step: Call | Wait) -> Any:
        import asyncio

        if isinstance(step, Wait):
            return await asyncio.wait_for(asyncio.wrap_future(step.outcome), step.timeout)
        return self._server.parse(await self._server.send_async(step))


def _copied(error: ImprintError) -> ImprintError:
    """A copy to raise, because callers who share one error would also share its traceback."""
    from copy import copy

    mine = copy(error)
    mine.__cause__ = error.__cause__
    return mine


def _run_path(agent: str, run: str) -> str:
    return f"/agents/{quote(agent, safe='')}/runs/{quote(run, safe='')}"
