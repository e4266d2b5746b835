"""A model's settings under the names of a chat completions call, which Imprint's trials and routes read."""

from typing import Any

from registry.transfer.items import unreadable

_NAMES = (
    *("temperature", "top_p", "top_k", "seed", "stop", "max_tokens", "max_completion_tokens"),
    *("frequency_penalty", "presence_penalty", "logit_bias", "logprobs", "top_logprobs"),
    *("reasoning_effort", "response_format", "tool_choice", "parallel_tool_calls"),
)
# By spelling in lower case with no underscores.
_BY_SPELLING = {name.replace("_", ""): name for name in _NAMES} | {
    "maxoutputtokens": "max_tokens",
    "stopsequences": "stop",
    "candidatecount": "n",
}


def renamed(settings: dict[str, Any]) -> dict[str, Any]:
    """Settings that have no such name stay as they are."""
    result: dict[str, Any] = {}
    for given, value in settings.items():
        name = _BY_SPELLING.get(given.replace("_", "").lower(), given)
        if result.setdefault(name, value) != value:
            raise unreadable(f"The setting {name} has two values, under two of its names. Keep one.")
    return result
