"""Cases on which all that renders a prompt must agree. They are JSON, for clients in any language."""

import json
from pathlib import Path

RENDERING = json.loads(Path(__file__).with_name("rendering.json").read_text(encoding="utf-8"))


def check_rendering(vector, rendered=None, error=None):
    """`rendered` is a text or a list of messages, and `error` has a `code` and a `message`."""
    if "error" in vector:
        assert error and error["code"] == vector["error"]["code"], vector["name"]
        assert vector["error"]["says"] in error["message"], vector["name"]
    else:
        assert (rendered, error) == (vector.get("text", vector.get("messages")), None), vector["name"]
