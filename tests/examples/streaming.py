"""A provider's reply that stops halfway until a test lets it go on, and notices when its caller hangs up."""

import json
import select
import threading

from tests.decisions.fake_provider import Raw


def event(text=None, finish_reason=None, **more):
    choice = {"delta": {"content": text}, "finish_reason": finish_reason}
    return f"data: {json.dumps({'model': 'fake-1', 'choices': [choice], **more})}\n\n".encode()


class Halfway:
    """Writes the prompt in capitals, waits for `go_on`, and writes `rest`, or hangs up if that is None."""

    def __init__(self, rest=" and the rest.", finish_reason="stop"):
        self.rest, self.finish_reason = rest, finish_reason
        self.go_on = threading.Event()
        self.abandoned = []

    def __call__(self, request):
        prompt = request["messages"][-1]["content"]

        def write(connection):
            connection.sendall(event(prompt.upper()))
            while not self.go_on.is_set():
                if select.select([connection], [], [], 0.01)[0]:
                    self.abandoned.append(prompt)
                    return
            if self.rest is not None:
                usage = {"prompt_tokens": 1200, "completion_tokens": 34}
                connection.sendall(event(self.rest, self.finish_reason, usage=usage))

        return Raw(body=write, headers={"Content-Type": "text/event-stream"})
