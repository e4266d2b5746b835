"""A model provider on loopback that answers after `delay` seconds."""

import json
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Any

SCHEMA = {
    "type": "decision",
    "kind": "choice",
    "instructions": "Which team should take this message?",
    "inputs": {"message": {"type": "string"}},
    "options": [
        {"value": "billing", "description": "Charges."},
        {"value": "delivery", "description": "Parcels."},
    ],
}


class Provider(ThreadingHTTPServer):
    request_queue_size = 512
    delay = 0.0
    # While it is down, it answers 503.
    down = False
    answered = 0

    def __init__(self) -> None:
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        listing = f'[providers.main]\nprotocol = "openai-chat"\nurl = "{self.url}/v1"\nmodel = "mock"\n'
        self.files = {"providers.toml": listing}

    def handle_error(self, request: Any, client_address: Any) -> None:
        """A server that is killed leaves in the middle of a request."""


class _Handler(BaseHTTPRequestHandler):
    server: Provider
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def do_POST(self) -> None:
        self.rfile.read(int(self.headers.get("Content-Length", 0)))
        time.sleep(self.server.delay)
        if self.server.down:
            self.send_error(503)
            return
        self.server.answered += 1
        token = {"token": "A", "logprob": -0.1}
        logprobs = {"content": [{**token, "top_logprobs": [token, {"token": "B", "logprob": -2.4}]}]}
        choice = {
            "message": {"role": "assistant", "content": "A"},
            "finish_reason": "stop",
            "logprobs": logprobs,
        }
        body = json.dumps({"model": "mock", "choices": [choice]}).encode()
        self.send_response(200)
        self.send_header("Content-Type", "application/json")
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)

    do_GET = do_POST

    def log_message(self, *arguments: Any) -> None:
        pass


@contextmanager
def mock_provider() -> Iterator[Provider]:
    with Provider() as provider:
        threading.Thread(target=provider.serve_forever, daemon=True).start()
        try:
            yield provider
        finally:
            provider.shutdown()
