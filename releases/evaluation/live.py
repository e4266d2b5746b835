"""Runs cases against real providers, several at a time: live cases, and those that are being recorded.

Private prompts are filled in on the way out and hidden on the way back.
"""

import asyncio
import os
import time
from collections.abc import Awaitable, Callable, Iterator
from itertools import count
from typing import Any

from msgspec import Struct
from msgspec.structs import replace

from imprint_client.errors import ErrorCode, ImprintError, Invalid
from imprint_client.node_prompts import NodePrompt
from imprint_core import providers
from imprint_core.evaluation import calls
from imprint_core.evaluation.budget import Budget
from imprint_core.evaluation.cases import Case
from imprint_core.evaluation.exchange import Abort, Failure, Reply, Request, ToolCall, dump, parse_or_keep
from imprint_core.evaluation.runner import Trial, run_all
from imprint_core.models import to_json
from imprint_core.progress import progress
from imprint_core.providers import Provider, ProviderFailure
from releases import documents
from releases.documents import JsonObject
from releases.evaluation.agent import PRIVATE_ORIGINS, Agent, reference
from releases.evaluation.case_runner import CaseRunner
from releases.evaluation.recordings import Recordings, listed_providers
from releases.evaluation.redaction import Redactor, printable_text
from releases.evaluation.report import CaseResult, LiveSummary
from releases.evaluation.suites import Suite
from releases.project import Project
from releases.project.definitions import Prompt
from releases.project.loader import PROVIDERS
from releases.project.syntax import STATE_IT, jinja_fault, logic_tag


class LiveRunner:
    def __init__(self, runner: CaseRunner, pool: "ProviderPool", chosen: dict[str, str | None]) -> None:
        """`chosen` names the provider of each case that may call one."""
        self._runner, self._suite, self._pool, self._providers = runner, runner.suite, pool, chosen
        self._seconds = 0.0

    async def record(self, cases: list[Case], recordings: Recordings) -> dict[str, str]:
        """Record each case. Gives the reason for each file that could not be written."""
        faults: dict[str, str | None] = {case.recording: None for case in cases}

        async def record_one(case: Case) -> None:
            recorder = recordings.recorder(LiveSource(self._pool, self._providers[case.id]))
            trial = await self._runner.trial(case, recorder)
            if trial.abort:
                faults[case.recording] = str(trial.abort)
            else:
                recordings.save(case, recorder)
                del faults[case.recording]

        for case in cases:
            recordings.check_writable(case)
        await self._each(cases, record_one, "Recording")
        return {file: f"Not recorded. {why or self._pool.budget.cut_short}" for file, why in faults.items()}

    async def run(self, cases: list[Case]) -> dict[str, CaseResult]:
        trials: dict[str, list[Trial]] = {case.id: [] for case in cases}

        async def run_one(case: Case) -> None:
            source = LiveSource(self._pool, self._providers[case.id])
            trials[case.id].append(await self._runner.trial(case, source))

        repeats = self._suite.repeats
        await self._each([case for case in cases for _ in range(repeats)], run_one, "Running live")
        results = {}
        for case in cases:
            unfinished = self._pool.budget.cut_short if len(trials[case.id]) < repeats else None
            results[case.id] = self._runner.result(case, trials[case.id], unfinished)
            results[case.id].case_sha256 = _identity(case)
        return results

    def summary(self, cases: int, sample: int) -> LiveSummary:
        budget = self._pool.budget
        return LiveSummary(
            cases=cases,
            sample=sample,
            repeats=self._suite.repeats,
            seconds=round(self._seconds, 3),
            tokens=budget.spent["tokens"],
            cost=round(budget.spent["cost"], 9),
            cut_short=budget.cut_short is not None,
        )

    async def _each(self, cases: list[Case], work: Callable[[Case], Awaitable[None]], doing: str) -> None:
        budget, limit, finished = self._pool.budget, self._suite.limits.get("seconds"), count(1)
        started = time.monotonic()
        with progress(doing) as advance:

            async def work_and_count(case: Case) -> None:
                await work(case)
                advance(next(finished), len(cases))

            lanes = 1 if self._runner.worker else self._suite.concurrency
            try:
                async with asyncio.timeout(None if limit is None else limit - self._seconds):
                    await run_all(cases, work_and_count, lanes, budget)
            except TimeoutError:
                budget.stop("seconds", limit)
        self._seconds += time.monotonic() - started


def _identity(case: Case) -> str:
    """Drift pairs a case with its earlier self only while it asks and expects the same."""
    expect = replace(case.expect, scores={})
    return documents.digest([case.id, case.input, case.tool_answers, case.deny, case.limits, expect])


class ProviderPool:
    """A suite's providers, budget and private prompts. What is missing is refused before the first call."""

    def __init__(self, project: Project, suite: Suite, names: set[str | None]) -> None:
        agent, limits = suite.agent, suite.limits
        self.budget = Budget(limits)
        listed = listed_providers(project, None)
        names = {*names, *(member.provider for member in agent.family() if member.provider)}
        self.providers = {name: _usable(listed, name, "cost" in limits) for name in sorted(names, key=str)}
        # For each node, by the role and the reference of the message that stands for it.
        self.private: dict[str, dict[tuple[str, str], NodePrompt]] = {}
        hidden = []
        for member in agent.family():
            for prompt in member.definition.prompts:
                if prompt.origin in PRIVATE_ORIGINS:
                    text = _checked(member, prompt, _private_text(project, prompt))
                    prepared = NodePrompt(to_json(replace(prompt, text=text)), member.input_schema)
                    self.private.setdefault(member.name, {})[prompt.role, reference(prompt)] = prepared
                    hidden += [(reference(prompt), it) for it in printable_text(text, bool(prompt.syntax))]
        for variable in {name for provider in self.providers.values() for name in provider.secret_variables}:
            hidden.append((f"{{{{secret:{variable}}}}}", os.environ.get(variable, "")))
        types = [[member.output_schema, member.tool_list] for member in agent.family()]
        self.redactor = Redactor(hidden, frozenset(_words(types)))


class LiveSource(Struct):
    """Answers the requests of one run from a provider."""

    pool: ProviderPool
    provider: str | None
    fault: str | None = None
    waited: float = 0.0

    async def answer(self, request: Request) -> Reply:
        provider = self.pool.providers[request.provider or self.provider]
        provider = replace(provider, model=request.model) if request.model else provider
        try:
            reply = await self._chat(provider, request)
        except ProviderFailure as failure:
            self.fault = self._describe(failure)
            raise Failure("model_failed", self.fault) from None
        self.fault = None
        return reply

    def finish(self) -> None:
        """A provider that failed for good says nothing of the model, so no expectation may excuse it."""
        if self.fault:
            raise Abort(self.fault)

    async def _chat(self, provider: Provider, request: Request) -> Reply:
        messages = [sent for message in request.messages for sent in self._revealed(message, request)]
        arrived = time.monotonic()
        answer = await calls.chat(provider, replace(request, messages=messages), self.pool.budget)
        self.waited += time.monotonic() - arrived - answer.seconds
        return self._cleaned(answer.reply())

    def _revealed(self, message: JsonObject, request: Request) -> list[JsonObject]:
        for (role, name), prompt in self.pool.private.get(request.node, {}).items():
            if message.get("role") == role and message.get("content") == name:
                try:
                    return [message | rendered for rendered in prompt.render(request.inputs)]
                except ImprintError as error:
                    # The error's own words would quote the text.
                    if error.code == ErrorCode.MISSING_INPUTS:
                        raise Abort(f"{name} has a variable that the input does not give.") from None
                    where = f", at line {error.detail['line']}" if error.detail.get("line") else ""
                    raise Abort(f"{name} cannot be rendered with this input{where}.") from None
        return [message]

    def _cleaned(self, reply: Reply) -> Reply:
        clean = self.pool.redactor.clean
        text = reply.text
        if text is not None:
            # JSON is cleaned value by value, which sees through its escapes and keeps it JSON.
            value = clean(parse_or_keep(text))
            text = value if isinstance(value, str) else dump(value)
        called = [
            ToolCall(name=clean(call.name), arguments=clean(call.arguments)) for call in reply.tool_calls
        ]
        return replace(reply, text=text, tool_calls=called, model=clean(reply.model))

    def _describe(self, failure: ProviderFailure) -> str:
        # A provider's explanation may quote the request, cut off anywhere.
        return providers.unquoted(failure) if self.pool.private else failure.message


def _usable(listed: dict[str | None, Provider], name: str | None, priced: bool) -> Provider:
    if name not in listed:
        wanted = f"has no [providers.{name}]" if name else "must list one provider, or the node must name one"
        hint = 'A provider needs protocol = "openai-chat", a url and a model.'
        message = f"{PROVIDERS} in the project {wanted}. {hint}"
        raise Invalid(ErrorCode.PROVIDER_MISSING, message, {"provider": name})
    provider = listed[name]
    providers.check_chats(provider)
    if priced:
        provider.require_prices()
    return provider


def _private_text(project: Project, prompt: Prompt) -> str:
    key = str(prompt.source)
    value: Any = os.environ.get(key) if prompt.origin == "env" else project.configuration.get(key)
    if value is None and prompt.origin == "config":
        value = project.configuration
        for part in key.split("."):
            value = value.get(part) if isinstance(value, dict) else None
    if not isinstance(value, str | int | float):
        place = "the environment" if prompt.origin == "env" else "the configuration file"
        message = f"The prompt {prompt.name} is read from {key} in {place}, which holds no text for it."
        raise Invalid(ErrorCode.PROMPT_VALUE_MISSING, message, {"prompt": prompt.name, prompt.origin: key})
    return value if isinstance(value, str) else dump(value)


def _checked(agent: Agent, prompt: Prompt, text: str) -> str:
    """A refusal names the line, and nothing that stands there."""
    detail = {"prompt": prompt.name, prompt.origin: prompt.source}
    if prompt.syntax and (fault := jinja_fault(text)):
        message = f"{reference(prompt)}, line {fault[0]} is not valid Jinja."
        raise Invalid(ErrorCode.PROJECT_INVALID, message, detail | {"line": fault[0]})
    if prompt.name in agent.node.unstated and (tag := logic_tag(text)):
        message = f"{reference(prompt)}, line {tag[0]} has a tag that a model would get as text. {STATE_IT}"
        raise Invalid(ErrorCode.UNRENDERED_TAGS, message, detail | {"line": tag[0]})
    return text


def _words(value: Any) -> Iterator[str]:
    if isinstance(value, dict):
        yield from value
        value = list(value.values())
    if isinstance(value, list):
        for member in value:
            yield from _words(member)
    elif isinstance(value, str):
        yield value
