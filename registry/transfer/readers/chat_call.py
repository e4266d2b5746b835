"""The parameters of a chat completions call, as a prompt's config, tools and output schema."""

import re
from typing import Any

from imprint_client.templates import ContentJson
from imprint_core.content.parameters import from_parameter
from registry.transfer.readers import settings
from registry.transfer.readers.reporting import Remarks

_SECRET = re.compile(
    r"(?:^|[_-]|api|access)(?:key|token)$|secret(?!ar)|password|credential|authorization", re.I
)
_CONNECTION = re.compile(r"connection|authentication|endpoint|headers|base_?url|api_?base|proxy", re.I)
# The keys within these are the author's own names, such as a tool's argument `password`.
_SCHEMAS = ("tools", "functions", "response_format")
CONNECTIONS = "Connections and keys are left out"


def is_secret(name: str) -> bool:
    return bool(_SECRET.search(name))


def to_fields(parameters: dict[str, Any], remarks: Remarks) -> ContentJson:
    config = {}
    for name, value in settings.renamed(parameters).items():
        if name not in _SCHEMAS and _reaches_out({name: value}):
            remarks.name(CONNECTIONS, name)
        elif value is not None:
            config[name] = value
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


def _reaches_out(value: Any) -> bool:
    if isinstance(value, dict):
        return any(is_secret(key) or _CONNECTION.search(key) or _reaches_out(value[key]) for key in value)
    return isinstance(value, list) and any(map(_reaches_out, value))
