"""Prompty's short declarations of inputs, outputs and tools, as JSON Schemas."""

from typing import Any

from imprint_client.input_types import TYPES
from registry.transfer.readers.remarks import Remarks
from registry.transfer.readers.yaml_nodes import Node

# Beside JSON's own names. Prompt flow, which reads the first generation too, has Python's.
_TYPES = {"float": "number", "double": "number", "int": "integer", "bool": "boolean", "str": "string"}
_TYPES |= {"list": "array", "dict": "object"} | {name: name for name in TYPES}


def named(node: Node) -> dict[str, Node]:
    """A list in which each has a `name`, or a mapping, in which a bare value stands for a default."""
    if isinstance(node.value, list):
        return {each["name"].text(): each for each in node}
    fields = {name: node[name] for name in node.mapping()}
    return {
        name: each if isinstance(each.value, dict) else each.holding({"default": each.value})
        for name, each in fields.items()
    }


def kind_of(field: Node) -> str:
    return field["kind"].text("")


def json_type(field: Node) -> str | None:
    return _TYPES.get(kind_of(field) or str(field["type"].value))


def is_set(flag: Node) -> bool:
    """Prompty reads YAML 1.1, in which `yes` and `on` are true."""
    return str(flag.value).lower() in ("true", "yes", "on")


def output_schema(outputs: Node) -> dict[str, Any]:
    return _object(named(outputs), strict=True) | {"additionalProperties": False}


def tools(listed: Node, remarks: Remarks) -> list[dict[str, Any]]:
    """The functions. Prompty itself runs the other kinds, or has a provider run them."""
    functions = []
    for name, tool in named(listed).items():
        if kind_of(tool) == "function":
            functions.append(_function(name, tool, remarks))
        else:
            remarks.name("These tools are not functions, and are left out with their connections", name)
    return functions


def _function(name: str, tool: Node, remarks: Remarks) -> dict[str, Any]:
    bound, strict = named(tool["bindings"]), is_set(tool["strict"])
    heading = "The caller must fill these bound arguments, which the model does not see"
    remarks.name(heading, *(f"{name}.{argument}" for argument in bound))
    function: dict[str, Any] = {"name": name, "description": tool["description"].text("")}
    if fields := named(tool["parameters"]):
        free = {argument: field for argument, field in fields.items() if argument not in bound}
        function["parameters"] = _object(free, strict) | ({"additionalProperties": False} if strict else {})
    return function | ({"strict": True} if strict else {})


def _object(fields: dict[str, Node], strict: bool) -> dict[str, Any]:
    """A strict schema requires every property, and lets the optional ones be null."""
    optional = {name for name, field in fields.items() if not is_set(field["required"])}
    properties = {name: _schema(field, strict, strict and name in optional) for name, field in fields.items()}
    required = [name for name in fields if strict or name not in optional]
    return {"type": "object", "properties": properties} | ({"required": required} if required else {})


def _schema(field: Node, strict: bool, nullable: bool = False) -> dict[str, Any]:
    stated = {"type": json_type(field), "description": field["description"].text("")}
    stated_values = {"enum": [each.value for each in field["enumValues"]]}
    schema: dict[str, Any] = {key: value for key, value in (stated | stated_values).items() if value}
    match kind_of(field):
        case "array":
            schema["items"] = _schema(field["items"], strict) if field["items"] else {"type": "string"}
        case "object":
            schema |= _object(named(field["properties"]), strict) | {"additionalProperties": False}
        case "union":
            key = "oneOf" if field["oneOf"] else "anyOf"
            schema[key] = [_schema(branch, strict) for branch in field[key]]
    return _or_null(schema) if nullable or is_set(field["nullable"]) else schema


def _or_null(schema: dict[str, Any]) -> dict[str, Any]:
    if "enum" in schema and None not in schema["enum"]:
        schema["enum"].append(None)
    if "type" in schema:
        return schema | {"type": [schema["type"], "null"]}
    for key in schema.keys() & {"anyOf", "oneOf"}:
        schema[key].append({"type": "null"})
    return schema
