"""Chat completions, as OpenAI serves them and as nearly every other provider and local server does."""

import json
from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple

from imprint_client.errors import Conflict, ErrorCode

from .answers import BadAnswer, ModelRefused, Reply, ToolCall, Usage, model_identity
from .chat_requests import ChatRequest, refused_by, remember
from .config import Provider
from .failures import Rejection
from .output_schemas import unfenced
from .signatures import Signature
from .streams import Stream
from .transport import answering, post

_RESERVED_PARAMETERS = {"model", "messages", "stream", "stream_options", "n"}
# OpenAI's reasoning models sometimes say with an error what others say with `finish_reason`.
_CUT_OFF = "max_tokens or model output limit was reached"


class Completion(NamedTuple):
    choice: dict[str, Any]
    usage: Usage | None = None
    model: str | None = None

    @property
    def message(self) -> dict[str, Any]:
        return self.choice.get("message") or {}

    @property
    def is_cut_off(self) -> bool:
        return self.choice.get("finish_reason") == "length"


def check_chats(provider: Provider) -> None:
    if provider.protocol != "openai-chat":
        what = f"speaks {provider.protocol}, which only makes decisions."
        advice = "Running a prompt needs a provider that speaks openai-chat."
        raise provider.failure(ErrorCode.UNSUPPORTED_KIND, f"{what} {advice}", Conflict, kind="prompt")


async def chat(
    provider: Provider,
    messages: Sequence[Mapping[str, Any]],
    *,
    tools: Sequence[Mapping[str, Any]] = (),
    output_schema: Mapping[str, Any] | None = None,
    parameters: Mapping[str, Any] | None = None,
    optional: Mapping[str, Any] | None = None,
    most_tokens: int | None = None,
    on_text: Callable[[str], None] | None = None,
) -> Reply:
    """One chat turn. Tools are `{"name", "description", "parameters"}`; the provider sets the model.

    `optional` parameters are left out if the provider refuses them. `most_tokens` caps the answer, in place
    of a larger limit in `parameters`. With `on_text` the answer is streamed, and the time-out is the longest
    wait for its next piece. The caller checks the reply against `output_schema`.
    """
    check_chats(provider)
    parameters, optional = _unreserved(parameters), _unreserved(optional)
    schema = None if "response_format" in parameters | optional else output_schema
    request = ChatRequest(
        messages, tools, schema, parameters=parameters, optional=optional, most_tokens=most_tokens
    )
    async with answering(provider) as restart_clock:
        stream = Stream(on_text, restart_clock) if on_text else None
        reply = _reply(await complete(provider, request, stream), request)
    if on_text and stream and reply.text and not stream.has_passed_text:
        on_text(reply.text)
    return reply


async def complete(provider: Provider, request: ChatRequest, stream: Stream | None = None) -> Completion:
    """Sends the request, and sends it again for as long as a rejection names something that can change."""
    request.refused, learned = refused_by(provider), []
    while True:
        try:
            body = await post(provider, "/chat/completions", request.body(stream is not None), stream)
            break
        except Rejection as rejection:
            if _CUT_OFF in rejection.words:
                body = {"choices": [{"finish_reason": "length"}]}
                break
            cause = request.cause_of(rejection)
            if cause is None or (stream and stream.has_passed_text):
                raise
            request.refused.add(cause)
            learned.append(cause)
    remember(provider, *learned)
    completion = Completion(body["choices"][0], _usage(body), model_identity(body))
    # Gemini adds the filter's name to the reason.
    is_filtered = str(completion.choice.get("finish_reason")).startswith(("content_filter", "refusal"))
    if is_filtered or completion.message.get("refusal"):
        raise ModelRefused
    return completion


def _unreserved(parameters: Mapping[str, Any] | None) -> dict[str, Any]:
    return {name: value for name, value in (parameters or {}).items() if name not in _RESERVED_PARAMETERS}


def _reply(completion: Completion, request: ChatRequest) -> Reply:
    message = completion.message
    text = message.get("content")
    calls = tuple(_tool_call(call, place) for place, call in enumerate(message.get("tool_calls") or ()))
    if text is None and not calls and completion.is_cut_off:
        text = ""
    if not (isinstance(text, str) or (text is None and calls)):
        raise BadAnswer("answered with neither text nor a tool call")
    if text and request.asks_in_words:
        text = unfenced(text)
    signature = Signature.read(message)
    # Raises on a lone surrogate, which no page, file or later request could carry.
    json.dumps([text, [vars(call) for call in calls], signature], ensure_ascii=False).encode()
    finish_reason = completion.choice.get("finish_reason")
    return Reply(text, calls, completion.usage, completion.model, finish_reason, request.left_out, signature)


def _tool_call(call: Mapping[str, Any], place: int) -> ToolCall:
    name, arguments = call["function"]["name"], call["function"].get("arguments") or "{}"
    if not isinstance(name, str):
        raise BadAnswer("called a tool without naming it")
    text = arguments if isinstance(arguments, str) else json.dumps(arguments)
    return ToolCall(str(call.get("id") or f"call_{place}"), name, text)


def _usage(body: Mapping[str, Any]) -> Usage | None:
    counts = body.get("usage") or {}
    usage, total = Usage.read(counts, "prompt_tokens", "completion_tokens"), counts.get("total_tokens")
    # Gemini bills its thinking as output, but counts it only in the total.
    if usage and type(total) is int and total > usage.total_tokens:
        return Usage.read(counts | {"output": total - usage.input_tokens}, "prompt_tokens", "output") or usage
    return usage
