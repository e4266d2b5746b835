"""A prompt's tools and output schema as the parameters of an OpenAI chat call, which other tools pass on."""

from typing import Any

from imprint_client.templates import ContentJson

# From the content's field to the parameter.
PARAMETERS = {"tools": "tools", "outputSchema": "response_format"}


def to_parameters(content: ContentJson) -> dict[str, Any]:
    parameters: dict[str, Any] = {}
    if "tools" in content:
        parameters["tools"] = [{"type": "function", "function": tool} for tool in content["tools"]]
    if "outputSchema" in content:
        schema = {"name": "output", "schema": content["outputSchema"]}
        parameters["response_format"] = {"type": "json_schema", "json_schema": schema}
    return parameters


def from_parameter(field: str, parameter: Any) -> Any:
    """The field that gives exactly this parameter, or None if there is none."""
    try:
        if field == "tools":
            value = [tool["function"] for tool in parameter]
        else:
            value = parameter["json_schema"]["schema"]
    except (LookupError, TypeError):
        return None
    return value if to_parameters({field: value})[PARAMETERS[field]] == parameter else None
