"""What a node takes from its pinned prompts beyond their text: a model, parameters, tools, an output type.

A package holds only the pins, so that its digest does not depend on what is installed and it shows nothing
of a private prompt. Whatever judges or runs a node therefore asks for `running_node` first.
"""

from collections.abc import Iterator
from typing import Any

from msgspec import UNSET, UnsetType
from msgspec.structs import asdict, replace

from imprint_client.errors import ErrorCode, Invalid
from releases.documents import JsonObject, same
from releases.project.definitions import NodeDefinition, Tool

# A setting's path, such as ("model",), ("parameter", "temperature") or ("tool", "refund", "parameters").
Settings = dict[tuple[str, ...], Any]
Installed = dict[str, JsonObject]

_UNSTATED: JsonObject = {"description": "", "parameters": {"type": "object"}, "permissions": [], "node": None}
_TOOL_WRAPPERS = ("function", "functionDeclarations", "function_declarations", "toolSpec")
_TOOL_FIELDS = {"description": str, "parameters": dict, "strict": bool}


class RunningTool(Tool):
    # Only a pin can set this, so no package holds it.
    strict: bool | UnsetType = UNSET


def running_node(node: NodeDefinition, installed: Installed) -> NodeDefinition:
    """A node's definition, with what it leaves open filled in from its pins."""
    settings: Settings = {}
    for _, stated in _sources(node, installed):
        settings |= {path: value for path, value in stated.items() if path not in settings}
    tools = {tool.name: asdict(tool) for tool in node.contract.tools}
    parameters = {}
    for path, value in settings.items():
        if path[0] == "parameter":
            parameters[path[1]] = value
        elif path[0] == "tool":
            tools.setdefault(path[1], {"name": path[1], **_UNSTATED})[path[2]] = value
    running = [RunningTool(**tool) for tool in tools.values()]
    contract = replace(node.contract, output=settings.get(("output",)), tools=running)
    return replace(node, model=settings.get(("model",)), parameters=parameters, contract=contract)


def pins_with_settings(node: NodeDefinition, installed: Installed) -> set[str]:
    return {pin for pin, stated in _sources(node, installed)[1:] if stated}


def check_agreement(node: NodeDefinition, installed: Installed) -> None:
    """A run must not be given two values for one setting."""
    first: dict[tuple[str, ...], tuple[str, Any]] = {}
    for source, stated in _sources(node, installed):
        for path, value in stated.items():
            other, earlier = first.setdefault(path, (source, value))
            if not same(earlier, value):
                # No value is quoted, because the pin may be private to the reader of this refusal.
                raise Invalid(
                    ErrorCode.PROMPT_PIN_CONFLICT,
                    f"{source} and {other} disagree on {_words(path)}. Make them equal, or set it in one "
                    "of the two: a node takes what it leaves open from its pinned prompts.",
                    {"node": node.node, "pin": source, "setting": ".".join(path)},
                )


def _sources(node: NodeDefinition, installed: Installed) -> list[tuple[str, Settings]]:
    """The node's own settings, then those of each pin that it uses."""
    pinned = [(pin, _pinned_settings(installed[pin])) for pin in node.sources("package") if pin in installed]
    return [(f"the node {node.node}", _own_settings(node)), *pinned]


def _own_settings(node: NodeDefinition) -> Settings:
    settings: Settings = {("model",): node.model, ("output",): node.contract.output}
    settings = {path: value for path, value in settings.items() if value is not None}
    settings |= {("parameter", name): value for name, value in node.parameters.items()}
    for tool in node.contract.tools:
        own = {"description": tool.description, "parameters": tool.parameters}
        settings |= {("tool", tool.name, key): own[key] for key in own if own[key] != _UNSTATED[key]}
    return settings


def _pinned_settings(content: JsonObject) -> Settings:
    """`config` is any object, so only what has the expected type is read as a model or a tool."""
    config = dict(_typed(content.get("config"), dict))
    settings: Settings = {}
    if _typed(config.get("model"), str):
        settings["model",] = config.pop("model")
    if schema := _typed(content.get("outputSchema"), dict):
        settings["output",] = schema
    # Langfuse's users keep their tools in the config, in their provider's form.
    nested = _typed(config.get("toolConfig"), dict).get("tools")
    for tool in _tools([content.get("tools"), config.get("tools"), config.get("functions"), nested]):
        # A provider's own tool has a type, or just a key such as googleSearch.
        if name := _typed(tool.get("name", tool.get("type", next(iter(tool), ""))), str):
            settings["tool", name, "name"] = name
            stated = (field for field, kind in _TOOL_FIELDS.items() if _typed(tool.get(field), kind))
            settings |= {("tool", name, field): tool[field] for field in stated}
    return settings | {("parameter", name): value for name, value in config.items()}


def _tools(listed: Any) -> Iterator[JsonObject]:
    if isinstance(listed, list):
        for each in listed:
            yield from _tools(each)
    elif isinstance(listed, dict):
        wrapped = [listed[key] for key in _TOOL_WRAPPERS if listed.get(key)]
        yield from _tools(wrapped) if wrapped else [listed]
    elif isinstance(listed, str):
        yield {"name": listed}


def _typed(value: Any, kind: type) -> Any:
    return value if isinstance(value, kind) else kind()


def _words(path: tuple[str, ...]) -> str:
    if path[0] == "tool":
        return f"the {path[2]} of the tool {path[1]}"
    return {"model": "the model", "output": "the output type"}.get(path[0]) or f"the parameter {path[1]}"
