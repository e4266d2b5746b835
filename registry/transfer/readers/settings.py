"""A model's settings under the names of a chat completions call, which evaluations and routes read."""

from typing import Any

from imprint_client.templates import ContentJson
from imprint_core.content.parameters import from_parameter
from registry.transfer.items import unreadable
from registry.transfer.readers.remarks import Remarks
from registry.transfer.readers.yaml_nodes import Node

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


def usual_name(given: str) -> str:
    """A setting that has no such name keeps its own."""
    return _BY_SPELLING.get(given.replace("_", "").lower(), given)


def renamed(settings: dict[str, Any]) -> dict[str, Any]:
    result: dict[str, Any] = {}
    for given, value in settings.items():
        if result.setdefault(name := usual_name(given), value) != value:
            raise unreadable(f"The setting {name} has two values, under two of its names. Keep one.")
    return result


def merged(front: Node, beside: dict[str, Any], config: dict[str, Any]) -> dict[str, Any]:
    """For front matter that has settings both under `config` and beside it."""
    for key, value in beside.items():
        if config.get(key, value) != value:
            raise front[key].fault("has two values: one at the top and one in config.")
    return renamed(beside | config)


def to_fields(parameters: dict[str, Any], remarks: Remarks) -> ContentJson:
    """The parameters of a call, as a prompt's config, tools and output schema."""
    config = {name: value for name, value in renamed(parameters).items() if value is not None}
    fields: ContentJson = {"config": config}
    if tools := from_parameter("tools", config.get("tools")):
        fields["tools"] = tools
        del config["tools"]
    match config.get("response_format"):
        case {"type": "json_schema", "json_schema": {"schema": dict(schema), **rest}} if schema:
            fields["outputSchema"] = schema
            del config["response_format"]
            stated = (str(key) for key in rest if rest[key])
            remarks.name("Of the response format, the schema is kept without", *stated)
    return fields
