"""The rules of a run (its tool list, permissions, retries and budget), and the built-in runner.

The built-in runner and a user's worker both reach the model and the tools through a Session.
"""

from collections import Counter
from typing import Any

from msgspec import UNSET, field
from msgspec.structs import replace

from imprint_core.evaluation.cases import Run, listed
from imprint_core.evaluation.checks import mismatch
from imprint_core.evaluation.exchange import (
    Abort,
    Failure,
    Message,
    Reply,
    Request,
    ToolCall,
    dump,
    estimated_tokens,
)
from releases.evaluation.agent import Agent, Tool
from releases.evaluation.programs import NativeTools


class NodeRun(Run):
    """A run, with what a node and its delegates share."""

    native: NativeTools | None = None
    attempts: Counter[str] = field(default_factory=Counter)
    call_ids: int = 0


class Session:
    """One node's part in a run. What a delegate spends, its callers spend too."""

    def __init__(self, run: NodeRun, agent: Agent, value: Any, caller: "Session | None" = None) -> None:
        self.run = run
        self.agent = agent
        self.input = value
        self.limits = agent.limits if caller else agent.limits | run.case.limits
        self.inputs = agent.check_input(value)
        self.prompt = agent.render(self.inputs, value)
        self._payers: list[Session] = [self, *(caller._payers if caller else ())]
        self._steps = self._model_failures = 0
        self._tokens: float = 0
        self._last_failed_call: tuple[str, Any] | None = None
        self._tool_failures = 0
        self._signatures: dict[str, Any] = {}

    def may_retry_model(self) -> bool:
        return self._model_failures <= self.limits["retries"]

    def may_retry_tool(self) -> bool:
        return self._last_failed_call is not None and self._tool_failures <= self.limits["retries"]

    async def ask(self, messages: list[Message], tools: list[str] | None = None) -> Reply:
        """One response of the model. Each of its tool calls gets an id that is the same in every run."""
        if not self.may_retry_model():
            raise Failure("model_failed", "The model failed, and no retry is left.")
        agent = self.agent
        offered = agent.tool_list if tools is None else [self._listed(name).declaration for name in tools]
        for payer in self._payers:
            payer._check_budget(more_steps=1)
        settings = agent.name, agent.provider, agent.model, agent.parameters, agent.output_schema
        request = Request(*settings, messages, offered, self.inputs, signatures=self._signatures)
        try:
            reply = await self.run.source.answer(request)
        except Failure:
            self._model_failures += 1
            raise
        self._model_failures = 0
        if reply.model:
            self.run.models.add(reply.model)
        self.run.cut_short |= reply.cut_short
        self._spend(request, reply)
        calls = []
        for call in reply.tool_calls:
            self.run.call_ids += 1
            # Nine letters and digits, the narrowest form that a provider is known to demand.
            calls.append(replace(call, id=f"call{self.run.call_ids:05}"))
        if reply.signature:
            self._signatures[str(calls[0].id)] = reply.signature
        return Reply(reply.text, calls, cut_short=reply.cut_short)

    async def use_tool(self, name: str, arguments: Any) -> Any:
        if self._last_failed_call != (name, arguments):
            self.run.calls.append((name, arguments))
            self._tool_failures = 0
        elif not self.may_retry_tool():
            raise Failure("tool_failed", f"{name} failed, and no retry is left.")
        self._last_failed_call = None
        tool = self.check_call(name, arguments)
        scripted = name in self.run.case.tools
        if name in self.run.case.forbid and not (scripted or tool.delegate):
            # A real tool could do the very harm that the case forbids.
            raise Failure("permission_denied", f"{name} was not run, because the case forbids it.")
        if tool.delegate and not scripted:
            result = await self._delegate(tool.delegate, arguments)
        else:
            try:
                result = await self._execute(name, arguments)
            except Failure:
                self._last_failed_call = (name, arguments)
                self._tool_failures += 1
                raise
        self.run.results.append(result)
        return result

    def note_unrun(self, calls: list[ToolCall]) -> None:
        """A call that the model made counts, for `forbid` above all, even if it never ran."""
        self.run.calls += ((call.name, call.arguments) for call in calls)

    def check_call(self, name: str, arguments: Any) -> Tool:
        tool = self._listed(name)
        if withheld := [permission for permission in tool.permissions if permission in self.run.case.deny]:
            raise Failure("permission_denied", f"{name} needs {', '.join(withheld)}, which is withheld.")
        if problem := mismatch(tool.validator, arguments):
            raise Failure("invalid_output", f"The arguments of {name} are not valid: {problem}")
        return tool

    def _listed(self, name: str) -> Tool:
        if name not in self.agent.tools:
            raise Failure("permission_denied", f"{dump(name)} is not in the tool list of {self.agent.name}.")
        return self.agent.tools[name]

    async def _delegate(self, agent: Agent, arguments: Any) -> Any:
        try:
            return await run_node(Session(self.run, agent, arguments, self))
        except Failure as failure:
            if failure.kind in ("permission_denied", "budget_exhausted"):
                raise
            message = f"The delegate {agent.name} ended with {failure.kind}: {failure.message}"
            raise Failure("tool_failed", message) from None

    async def _execute(self, name: str, arguments: Any) -> Any:
        run = self.run
        if answers := listed(run.case.tools.get(name, [])):
            answer = answers[min(run.attempts[name], len(answers) - 1)]
            run.attempts[name] += 1
            if answer.error is not UNSET:
                raise Failure("tool_failed", f"{name} failed: {answer.error}")
            return answer.result
        if run.native is None:
            raise Abort(f'{name} was called, but the case has no answer for it. Add one under "tools".')
        return await run.native.call(name, arguments)

    def _spend(self, request: Request, reply: Reply) -> None:
        tokens = reply.tokens
        if tokens is None and any("tokens" in payer.limits for payer in self._payers):
            tokens = request.estimated_tokens() + estimated_tokens([reply.text, reply.tool_calls])
        for payer in self._payers:
            payer._steps += 1
            payer._tokens += tokens or 0
        try:
            for payer in self._payers:
                payer._check_budget(more_steps=0)
        except Failure:
            self.note_unrun(reply.tool_calls)
            raise

    def _check_budget(self, more_steps: int) -> None:
        name, limits = self.agent.name, self.limits
        if self._steps + more_steps > limits["steps"]:
            raise Failure("budget_exhausted", f"{name} reached its limit of {limits['steps']} steps.")
        # A further step costs at least one token.
        if "tokens" in limits and self._tokens + more_steps > limits["tokens"]:
            raise Failure("budget_exhausted", f"{name} reached its limit of {limits['tokens']} tokens.")


def assistant_message(reply: Reply) -> Message:
    if not reply.tool_calls:
        return {"role": "assistant", "content": reply.text or ""}
    calls = []
    for call in reply.tool_calls:
        function = {"name": call.name, "arguments": dump(call.arguments)}
        calls.append({"id": call.id, "type": "function", "function": function})
    return {"role": "assistant", "content": reply.text, "tool_calls": calls}


async def run_node(session: Session) -> Any:
    """Ask the model, run its tool calls, and repair its output until it is valid."""
    messages = list(session.prompt)
    repairs = session.limits["repairs"]
    while True:
        reply = await _ask(session, messages)
        if reply.cut_short and not (reply.text or reply.tool_calls):
            # There is nothing to repair, and the same limit would stop the next reply.
            raise Failure("invalid_output", "The model wrote nothing before it was cut off.")
        try:
            if not reply.tool_calls:
                return session.agent.output.read(reply.text)
            _check_calls(session, reply)
        except Failure as failure:
            if failure.kind != "invalid_output" or not repairs:
                raise
            repairs -= 1
            messages += [assistant_message(reply), *_repair_request(session, reply)]
            continue
        messages.append(assistant_message(reply))
        messages += await _run_calls(session, reply.tool_calls)


async def _ask(session: Session, messages: list[Message]) -> Reply:
    while True:
        try:
            return await session.ask(messages)
        except Failure as failure:
            if failure.kind != "model_failed" or not session.may_retry_model():
                raise


def _check_calls(session: Session, reply: Reply) -> None:
    """No call of a response runs unless all of them may."""
    failures = []
    for call in reply.tool_calls:
        try:
            session.check_call(call.name, call.arguments)
        except Failure as failure:
            failures.append(failure)
    if failures:
        session.note_unrun(reply.tool_calls)
        raise next((failure for failure in failures if failure.kind == "permission_denied"), failures[0])


async def _run_calls(session: Session, calls: list[ToolCall]) -> list[Message]:
    messages = []
    for position, call in enumerate(calls):
        try:
            result = await _use_tool(session, call)
        except Failure:
            session.note_unrun(calls[position + 1 :])
            raise
        messages.append(_tool_message(call, result if isinstance(result, str) else dump(result)))
    return messages


async def _use_tool(session: Session, call: ToolCall) -> Any:
    while True:
        try:
            return await session.use_tool(call.name, call.arguments)
        except Failure:
            if not session.may_retry_tool():
                raise


def _repair_request(session: Session, reply: Reply) -> list[Message]:
    # The validator's own words stay out: they are recorded, and an upgrade may change them.
    if reply.tool_calls:
        text = "Not run: the arguments of each call must match its tool's parameters. Try again."
        return [_tool_message(call, text) for call in reply.tool_calls]
    schema = session.agent.output_schema
    wanted = "" if schema is None else f" Answer with only JSON that matches this schema: {dump(schema)}"
    return [{"role": "user", "content": f"That answer is not valid.{wanted}"}]


def _tool_message(call: ToolCall, content: str) -> Message:
    return {"role": "tool", "tool_call_id": call.id, "content": content}
