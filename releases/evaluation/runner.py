"""The built-in runner: ask the model, run its tool calls, and repair its output until it is valid."""

from typing import Any

from releases.evaluation.exchange import Failure, Message, Reply, ToolCall, dump
from releases.evaluation.session import Session, assistant_message


async def run_node(session: Session) -> Any:
    messages = list(session.prompt)
    repairs = session.limits["repairs"]
    while True:
        reply = await _ask(session, messages)
        try:
            if not reply.tool_calls:
                return session.agent.read_output(reply.text)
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
        _note_unrun(session, reply.tool_calls)
        raise next((failure for failure in failures if failure.kind == "permission_denied"), failures[0])


async def _run_calls(session: Session, calls: list[ToolCall]) -> list[Message]:
    messages = []
    for position, call in enumerate(calls):
        try:
            result = await _use_tool(session, call)
        except Failure:
            _note_unrun(session, calls[position + 1 :])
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


def _note_unrun(session: Session, calls: list[ToolCall]) -> None:
    """A call that the model made counts, for `forbid` above all, even if it never ran."""
    for call in calls:
        session.note_call(call.name, call.arguments)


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
