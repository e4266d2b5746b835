"""A Prompty's `model`, `tools` and `outputs`, as config, tools and an output schema."""

from typing import Any

from imprint_client.templates import ContentJson
from registry.transfer.readers import credentials, settings
from registry.transfer.readers.prompty import properties
from registry.transfer.readers.remarks import Remarks
from registry.transfer.readers.yaml_nodes import Node

_CONNECTIONS = ("configuration", "connection")
_KEYS = ("id", "api", "apiType", "parameters", "options", *_CONNECTIONS)
# Where the first generation names the model. Nothing else is taken from a connection.
_MODEL_KEYS = ("azure_deployment", "model", "model_name", "name")


def section(front: Node) -> Node:
    """`model: gpt-4` is short for `model: {id: gpt-4}`."""
    model = front["model"]
    return model.holding({"id": model.value}) if isinstance(model.value, str) else model


def api_of(front: Node) -> str:
    model = section(front)
    return model["apiType"].text("") or model["api"].text("chat")


def to_fields(front: Node, is_first: bool, remarks: Remarks) -> ContentJson:
    model = section(front)
    remarks.name("These keys are left out", *(model[key].name for key in model.mapping().keys() - _KEYS))
    fields = settings.to_fields({"model": _name(model, remarks), **_parameters(model)}, remarks)
    if tools := properties.tools(front["tools"], remarks):
        fields["tools"] = tools
    if front["outputs"] and is_first:
        remarks.add("The outputs are left out, because this generation of Prompty does not tell the model.")
    elif front["outputs"]:
        fields["outputSchema"] = properties.output_schema(front["outputs"])
    return fields


def _name(model: Node, remarks: Remarks) -> str | None:
    names = [model["id"]]
    for key in _CONNECTIONS:
        connection = model[key]
        if not isinstance(connection.value, dict):
            remarks.name(credentials.LEFT_OUT, *([connection.name] if connection else []))
            continue
        taken = _MODEL_KEYS if key == "configuration" else _MODEL_KEYS[:2]
        names += [connection[each] for each in taken]
        remarks.name(
            credentials.LEFT_OUT, *(connection[each].name for each in connection.value.keys() - taken)
        )
    return next((name.text() for name in names if name), None)


def _parameters(model: Node) -> dict[str, Any]:
    options = dict(model["options"].mapping())
    options.pop("additionalProperties", None)
    if "allowMultipleToolCalls" in options:
        options["parallel_tool_calls"] = options.pop("allowMultipleToolCalls")
    return model["parameters"].mapping() | model["options"]["additionalProperties"].mapping() | options
