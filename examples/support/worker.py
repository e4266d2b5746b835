#!/usr/bin/env python3
"""A worker: an agent loop that gets each model response and tool result from Imprint, in JSON lines."""

import json
import sys


class Refused(Exception):
    """Imprint answered a request with an error."""


def send(message):
    print(json.dumps(message), flush=True)


def request(message, retries):
    for _ in range(retries + 1):
        send(message)
        answer = json.loads(sys.stdin.readline())
        if answer["type"] != "error":
            return answer
        if answer["error"] not in ("model_failed", "tool_failed"):
            break
    raise Refused(answer)


def advice(text, schema):
    try:
        output = json.loads(text)
        return output if output["action"] in schema["properties"]["action"]["enum"] else None
    except (ValueError, TypeError, KeyError):
        return None


def run(case):
    messages, limits = case["messages"], case["limits"]
    repairs = limits["repairs"]
    while True:
        response = request({"type": "model", "messages": messages}, limits["retries"])
        messages.append(response["message"])
        for call in response["tool_calls"]:
            # A delegate makes its own retries.
            retries = 0 if call["name"] == "check_policy" else limits["retries"]
            answer = request({"type": "tool", "name": call["name"], "arguments": call["arguments"]}, retries)
            messages.append(
                {"role": "tool", "tool_call_id": call["id"], "content": json.dumps(answer["result"])}
            )
        if response["tool_calls"]:
            continue
        if output := advice(response["text"], case["output_schema"]):
            return {"type": "output", "output": output}
        if not repairs:
            return {"type": "error", "error": "invalid_output"}
        repairs -= 1
        messages.append({"role": "user", "content": "Answer in JSON, with a reply and an action."})


while line := sys.stdin.readline():
    try:
        send(run(json.loads(line)))
    except Refused as refusal:
        send(refusal.args[0])
