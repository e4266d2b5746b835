"""Servers on loopback that refuse what the real providers refuse, and answer in their shapes.

Behind each is the same model. It calls each tool once, one in a turn, and then answers.
"""

import json
import re
import secrets
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from tests.decisions.fake_provider import chat_reply

KEY = "sk-proj-Zq81LmW4xTr0Vb7NcY2k"
GREETING = "Hello from the stand-in, café 🙂"
THINKING_TOKENS = 20
COMMON_FIELDS = {
    *("model", "messages", "tools", "tool_choice", "response_format", "stream", "stream_options", "stop"),
    *("temperature", "top_p", "max_tokens", "max_completion_tokens", "logprobs", "top_logprobs"),
}


class Refusal(Exception):
    def __init__(self, message, status=400, **more):
        self.status, self.error = status, {"message": message, **more}


class StandIn(ThreadingHTTPServer):
    recipe = ""
    path = "/v1/chat/completions"
    thinks = gives_logprobs = False

    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.origin = f"http://127.0.0.1:{self.server_port}"
        self.accepted, self.refused = [], []
        self.has_credit = True
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()

    def check_key(self, headers):
        if (given := headers.get("Authorization", "")) != f"Bearer {KEY}":
            raise Refusal(f"Incorrect API key provided: {given[7:15]}****{given[-4:]}.", 401)

    def check(self, request):
        raise NotImplementedError

    def no_credit(self):
        return Refusal("You exceeded your current quota for this project.", 429, code="insufficient_quota")

    def error_body(self, refusal):
        return {"error": {"type": "invalid_request_error", "param": None, "code": None} | refusal.error}

    def answer(self, request):
        limit = request.get("max_tokens") or request.get("max_completion_tokens")
        if self.thinks and limit and limit <= THINKING_TOKENS:
            body, reason = chat_reply(None), "length"
        elif call := _next_call(request):
            body, reason = chat_reply(None, tool_calls=[call]), "tool_calls"
        else:
            letters = {"A": 0.9, "B": 0.1} if self.gives_logprobs and request.get("logprobs") else None
            body, reason = chat_reply(_text(request), letters), "stop"
        body["choices"][0]["finish_reason"] = reason
        return body

    def events(self, request, body):
        (choice,) = body["choices"]
        text = choice["message"]["content"] or ""
        deltas = [{"role": "assistant", "content": ""}, *({"content": piece} for piece in _pieces(text))]
        for index, call in enumerate(choice["message"].get("tool_calls", ())):
            deltas += [{"tool_calls": [part]} for part in self.call_parts(index, call)]
        choices = [*({"delta": it} for it in deltas), {"delta": {}, "finish_reason": choice["finish_reason"]}]
        events = [{"model": body["model"], "choices": [it], "usage": None} for it in choices]
        wants_usage = request.get("stream_options", {}).get("include_usage")
        return [*events, *([{"choices": [], "usage": body["usage"]}] if wants_usage else [])]

    def call_parts(self, index, call):
        yield call | {"index": index, "function": call["function"] | {"arguments": ""}}
        for piece in _pieces(call["function"]["arguments"]):
            yield {"index": index, "function": {"arguments": piece}}


class OpenAI(StandIn):
    recipe, gives_logprobs = "openai", True

    def check(self, request):
        for name in request.keys() - COMMON_FIELDS:
            raise Refusal(f"Unrecognized request argument supplied: {name}")
        if "stream_options" in request and not request.get("stream"):
            raise Refusal("Only allowed when 'stream' is enabled.", param="stream_options")
        if request.get("max_tokens", 0) > 16384:
            raise Refusal("max_tokens is too large. This model supports at most 16384.", param="max_tokens")
        for tool in request.get("tools", ()):
            if (parameters := tool["function"].get("parameters")) and parameters.get("type") != "object":
                raise Refusal("Invalid schema for function: it must be of type object.", param="tools[0]")
        for call in _calls(request):
            if call.keys() - {"id", "type", "function"}:
                raise Refusal("Unknown parameter in a tool call.", param="messages")
        if described := request.get("response_format", {}).get("json_schema"):
            self.check_schema(described["schema"], described.get("strict"))

    def check_schema(self, schema, strict):
        def refuse(why):
            raise Refusal(f"Invalid schema for response_format 'answer': {why}", param="response_format")

        if schema.get("type") != "object":
            refuse("schema must be a JSON Schema of 'type: \"object\"'.")
        if "properties" not in schema:
            refuse("object schema missing properties.")
        for part in _parts(schema) if strict else ():
            if "properties" in part and part.get("additionalProperties") is not False:
                refuse("'additionalProperties' is required to be supplied and to be false.")
            if set(part.get("properties", ())) != set(part.get("required", ())):
                refuse("'required' must include every key in properties.")


class OpenAIReasoning(OpenAI):
    thinks, gives_logprobs = True, False

    def check(self, request):
        if "max_tokens" in request:
            message = "Unsupported parameter: 'max_tokens' is not supported with this model."
            raise Refusal(f"{message} Use 'max_completion_tokens' instead.", param="max_tokens")
        if request.get("temperature", 1) != 1:
            raise Refusal("Unsupported value: 'temperature' does not support 0.", param="temperature")
        if request.get("logprobs"):
            raise Refusal("You are not allowed to request logprobs from this model", 403)
        if request.get("max_completion_tokens") == 1:
            raise Refusal(
                "Could not finish the message because max_tokens or model output limit was reached."
            )
        super().check(request)


class Azure(OpenAI):
    recipe = "azure"
    path = "/openai/deployments/DEPLOYMENT/chat/completions?api-version=2024-10-21"

    def check_key(self, headers):
        if headers.get("api-key") != KEY or "Authorization" in headers:
            raise Refusal("Access denied due to invalid subscription key or wrong API endpoint.", 401)

    def check(self, request):
        if "forbidden words" in json.dumps(request["messages"]):
            raise Refusal("The response was filtered.", code="content_filter", param="prompt")
        super().check(request)

    def events(self, request, body):
        before = {"model": "", "choices": [], "prompt_filter_results": []}
        after = {"model": "", "choices": [{"finish_reason": None, "content_filter_results": {}}]}
        return [before, *super().events(request, body), after]


class OldAzure(Azure):
    """Before the version 2024-08-01 of its API."""

    def check(self, request):
        for name in request.keys() & {"stream_options", "max_completion_tokens"}:
            raise Refusal(f"Unrecognized request argument supplied: {name}")
        if "response_format" in request:
            raise Refusal("response_format value as json_schema is enabled only for later api versions")
        super().check(request)

    def events(self, request, body):
        return super().events({"stream_options": {"include_usage": True}}, body)


class Gateway(OpenAI):
    recipe = "gateway"

    def check_key(self, headers):
        super().check_key(headers)
        if (headers.get("X-Team"), headers.get("X-Gateway-Token")) != ("support", KEY):
            raise Refusal(f"The token {headers.get('X-Gateway-Token')} is not for this team.", 403)

    def no_credit(self):
        return Refusal("Budget has been exceeded!", 422, type="budget_exceeded")


class Anthropic(StandIn):
    """It ignores the fields that it does not know, `logprobs` among them."""

    recipe = "anthropic"
    UNSUPPORTED = frozenset(
        {"minimum", "maximum", "exclusiveMinimum", "exclusiveMaximum", "multipleOf", "minLength", "maxLength"}
        | {
            "maxItems",
            "uniqueItems",
            "prefixItems",
            "minProperties",
            "patternProperties",
            "oneOf",
            "not",
            "if",
        }
    )

    def check(self, request):
        if "temperature" in request:
            raise Refusal("`temperature` is deprecated for this model.")
        for tool in request.get("tools", ()):
            if tool["function"].get("parameters", {}).get("type") != "object":
                raise Refusal("tools.0.custom.input_schema.type: Field required")
        if any(it.get("content") == "" and it["role"] != "tool" for it in request["messages"]):
            raise Refusal("messages: text content blocks must be non-empty")
        if "response_format" not in request:
            return
        if request["response_format"]["type"] != "json_schema":
            raise Refusal("response_format.type: Input should be 'json_schema'")
        described = request["response_format"]["json_schema"]
        if described.get("strict") is not True:
            raise Refusal("response_format.json_schema.strict: Input should be True")
        for part in _parts(described["schema"]):
            if fault := self.schema_fault(part):
                raise Refusal(f"response_format.json_schema.schema: {fault}")

    def schema_fault(self, part):
        if not part.keys() & {"type", "anyOf", "allOf", "$ref", "enum", "const"}:
            return "Empty schema ({}) is not supported"
        if part.get("$ref") == "#":
            return "Circular references are not supported"
        if (found := part.keys() & self.UNSUPPORTED) or part.get("minItems", 0) > 1:
            return f"For '{part.get('type')}' type, properties {sorted(found)} are not supported"
        if "object" in part.get("type", "") and part.get("additionalProperties") is not False:
            return "For 'object' type, 'additionalProperties' must be explicitly set to false"
        return None

    def no_credit(self):
        return Refusal("Your credit balance is too low to access the Anthropic API.")


class Gemini(StandIn):
    recipe, path, thinks = "gemini", "/v1beta/openai/chat/completions", True

    def __init__(self):
        self.signatures = {}
        super().__init__()

    def check_key(self, headers):
        if headers.get("Authorization") != f"Bearer {KEY}":
            raise Refusal("API key not valid. Please pass a valid API key.")

    def check(self, request):
        for name in request.keys() - COMMON_FIELDS:
            raise Refusal(f'Invalid JSON payload received. Unknown name "{name}": Cannot find field.')
        if request.get("logprobs"):
            raise Refusal(f"Logprobs is not enabled for models/{request['model']}")
        for call in _calls(request):
            signature = call.get("extra_content", {}).get("google", {}).get("thought_signature")
            if signature is None:
                raise Refusal("Function call is missing a thought_signature in functionCall parts.")
            is_excused = signature == "skip_thought_signature_validator"
            if not is_excused and self.signatures.get(signature) != call["function"]["name"]:
                raise Refusal("Corrupted thought signature.")

    def no_credit(self):
        violation = {"quotaId": "GenerateRequestsPerDayPerProjectPerModel-FreeTier"}
        return Refusal("You exceeded your current quota.", 429, details=[{"violations": [violation]}])

    def error_body(self, refusal):
        return [{"error": {"code": refusal.status, **refusal.error}}]

    def answer(self, request):
        body = super().answer(request)
        body["usage"]["total_tokens"] += THINKING_TOKENS
        message = body["choices"][0]["message"]
        for call in message.get("tool_calls", ()):
            signature = f"sealed-{secrets.token_hex(8)}"
            self.signatures[signature] = call["function"]["name"]
            call |= {"id": "", "extra_content": {"google": {"thought_signature": signature}}}
        return body

    def call_parts(self, index, call):
        yield call


class Gemini2(Gemini):
    def check(self, request):
        if "tools" in request and "response_format" in request:
            raise Refusal("Function calling with a response mime type: 'application/json' is unsupported")
        super().check(request)


EVERY = [OpenAI, OpenAIReasoning, Azure, OldAzure, Gateway, Anthropic, Gemini, Gemini2]


def _calls(request):
    return [call for message in request["messages"] for call in message.get("tool_calls", ())]


def _next_call(request):
    called = {call["function"]["name"] for call in _calls(request)}
    for tool in (tool["function"] for tool in request.get("tools", ())):
        if tool["name"] not in called:
            arguments = json.dumps(_instance(tool["parameters"], tool["parameters"]))
            function = {"name": tool["name"], "arguments": arguments}
            return {"id": f"call_{len(called)}", "type": "function", "function": function}
    return None


def _text(request):
    schema = request.get("response_format", {}).get("json_schema", {}).get("schema")
    if schema is not None:
        return json.dumps(_instance(schema, schema))
    first = str(request["messages"][0]["content"])
    if asked := re.search(r"JSON that matches this schema[^{]*(.*)", first):
        schema = json.loads(asked[1])
        return f"```json\n{json.dumps(_instance(schema, schema))}\n```"
    return "A" if "Reply with the letter" in first else GREETING


def _instance(schema, root):
    """The plainest value that a schema allows. As in a grammar, a closed object gets no other members."""
    if "$ref" in schema:
        return _instance(root["$defs"][schema["$ref"].rpartition("/")[2]], root)
    if choices := schema.get("anyOf") or schema.get("oneOf"):
        return _instance(choices[0], root)
    if "enum" in schema:
        return schema["enum"][0]
    kind = schema.get("type", "object")
    if kind == "array":
        return [_instance(schema["items"], root)] * 2
    if kind == "object":
        named, others = schema.get("properties", {}), schema.get("additionalProperties")
        members = {name: _instance(named.get(name, {}), root) for name in schema.get("required", ())}
        return members | ({"other": _instance(others, root)} if isinstance(others, dict) else {})
    return {"string": "Yes", "boolean": True}.get(kind, 3)


def _parts(schema):
    yield schema
    for keyword in ("properties", "$defs"):
        for member in schema.get(keyword, {}).values():
            yield from _parts(member)
    for member in [*schema.get("anyOf", ()), *([schema["items"]] if "items" in schema else ())]:
        yield from _parts(member)


def _pieces(text):
    return [text[start : start + 5] for start in range(0, len(text), 5)]


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        server = self.server
        request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        try:
            if self.path != server.path:
                raise Refusal("Resource not found", 404)
            server.check_key(self.headers)
            if not server.has_credit:
                raise server.no_credit()
            server.check(request)
        except Refusal as refusal:
            server.refused.append(request)
            return self.send(refusal.status, "application/json", json.dumps(server.error_body(refusal)))
        server.accepted.append(request)
        body = server.answer(request)
        if not request.get("stream"):
            return self.send(200, "application/json", json.dumps(body))
        events = [*map(json.dumps, server.events(request, body)), "[DONE]"]
        return self.send(200, "text/event-stream; charset=utf-8", "".join(f"data: {it}\n\n" for it in events))

    def send(self, status, kind, text):
        self.send_response(status)
        self.send_header("Content-Type", kind)
        self.end_headers()
        self.wfile.write(text.encode())

    def log_message(self, *_):
        pass
