"""A model server on loopback that says what a test tells it to."""

import json
import math
import threading
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer


@dataclass
class Raw:
    status: int = 200
    body: object = b""
    headers: dict = field(default_factory=dict)


def chat_reply(text, letters=None, **message):
    choice = {
        "index": 0,
        "finish_reason": "stop",
        "message": {"role": "assistant", "content": text, **message},
    }
    if letters:
        top = [{"token": token, "logprob": math.log(share)} for token, share in letters.items()]
        choice["logprobs"] = {"content": [{"token": text, "logprob": top[0]["logprob"], "top_logprobs": top}]}
    usage = {"prompt_tokens": 30, "completion_tokens": 2, "total_tokens": 32}
    return {
        "id": "c",
        "object": "chat.completion",
        "created": 1,
        "model": "fake-1",
        "choices": [choice],
        "usage": usage,
    }


def by_shared_words(request):
    """Picks the option whose line shares the most words with the message. A prompt is echoed in capitals."""
    *system, user = request["messages"]
    if not request.get("logprobs"):
        return chat_reply(user["content"].upper())
    words = set(user["content"].lower().split())
    options = [line for line in system[0]["content"].splitlines() if line[1:3] == ". "]
    best = max(options, key=lambda line: len(words & set(line[3:].lower().replace(":", "").split())))
    others = {line[0]: 0.1 / (len(options) - 1) for line in options if line != best}
    return chat_reply(best[0], {best[0]: 0.9, **others})


class FakeProvider(ThreadingHTTPServer):
    request_queue_size = 512

    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url = f"http://127.0.0.1:{self.server_port}/v1"
        self.requests = []
        self.replies = [by_shared_words]
        self.release = threading.Event()
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()

    def says(self, *replies):
        """Each is JSON, a `Raw`, or a function of the request. The last one repeats."""
        self.replies = list(replies)

    def hang(self, request):
        self.release.wait(60)
        return by_shared_words(request)

    def table(self, name="main", protocol="openai-chat", more=""):
        return f'[providers.{name}]\nprotocol = "{protocol}"\nurl = "{self.url}"\nmodel = "fake"\n{more}\n'

    def handle_error(self, request, client_address):
        """A caller that timed out or was killed has hung up."""


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def do_POST(self):
        body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        self.server.requests.append({"path": self.path, "headers": self.headers, "body": body})
        replies = self.server.replies
        reply = replies.pop(0) if len(replies) > 1 else replies[0]
        reply = reply(body) if callable(reply) else reply
        reply = reply if isinstance(reply, Raw) else Raw(body=reply)
        if callable(reply.body):
            self._stream(reply)
            return
        data = reply.body if isinstance(reply.body, bytes) else json.dumps(reply.body).encode()
        self.send_response(reply.status)
        for name, value in {
            "Content-Type": "application/json",
            "Content-Length": len(data),
            **reply.headers,
        }.items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(data)

    def _stream(self, reply):
        """The body is a function that writes to the connection, at its own pace."""
        self.send_response(reply.status)
        for name, value in {"Connection": "close", **reply.headers}.items():
            self.send_header(name, value)
        self.end_headers()
        reply.body(self.connection)

    def log_message(self, *_):
        pass
