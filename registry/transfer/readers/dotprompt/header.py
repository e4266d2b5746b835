"""A Dotprompt file's front matter: inputs, tools, output and settings."""

import json
import re
from typing import Any

from imprint_client.schemas import KEYWORDS
from imprint_core.jsontext import without
from registry.transfer.items import unreadable
from registry.transfer.naming import abridged
from registry.transfer.readers import front_matter, settings
from registry.transfer.readers.dotprompt import picoschema
from registry.transfer.readers.dotprompt.picoschema import Fault
from registry.transfer.readers.handlebars.inputs import Declarations, without_null
from registry.transfer.readers.remarks import Remarks
from registry.transfer.readers.yaml_nodes import Node, Source

# Front matter that says which prompt this is. The file's path and the version's number do that here.
_IDENTITY = ("name", "variant", "version")
_BARE_UNION = re.compile(rf"^( +[\w?]+: +)({picoschema.UNION}) *$", re.MULTILINE)


def read(text: str) -> tuple["Header", str, int]:
    """The front matter, the body and the body's first line."""
    # A union is no YAML until it is quoted. The body is taken from the text as it was.
    quoted = _BARE_UNION.sub(lambda found: found[1] + json.dumps(found[2], ensure_ascii=False), text)
    fields, rest, first_line, yaml = front_matter.split(quoted)
    front = Node(fields, Source(yaml))
    if first_line == 1:
        return Header(front), text, 1
    *above, body = text.split("\n", first_line - 1) if rest else [*text.split("\n"), ""]
    try:
        header = Header(front)
    except Fault as fault:
        raise unreadable(f"Line {front.source.lines.of(*fault.keys)}: {fault}") from None
    if _BARE_UNION.search("\n".join(above)):
        header.remarks.add('A type such as "a" | "b" is not valid YAML, and was read as an (enum).')
    return header, body.strip(), first_line + body.count("\n", 0, len(body) - len(body.lstrip()))


class Header:
    """Each step takes its own keys, and all that are left go into the config."""

    def __init__(self, front: Node) -> None:
        self._front, self.remarks = dict(front.mapping()), Remarks()
        self._given, self._asked = picoschema.Reader(closed=False), picoschema.Reader(closed=True)
        self.description = str(self._front.pop("description", None) or "")
        self.inputs = self._inputs()
        # The prompt's fields that the body has no say in.
        self.fields = {"tools": self._tools(), **self._output(), "config": self._config(front)}
        mixed = self._given.mixed + self._asked.mixed
        self.remarks.name("These fields are not Picoschema, and were read as JSON Schema", *mixed)
        if unknown := list(dict.fromkeys(self._given.unknown + self._asked.unknown)):
            names = abridged(unknown, 5)
            self.remarks.add(f"Schemas that only the application's code defines are left out: {names}.")

    def _inputs(self) -> Declarations:
        section = _take(self._front, dict, "input")
        schema = self._given.read(section.get("schema") or {}, ("input", "schema"))
        if schema.get("type", "object") != "object":
            raise Fault(("input", "schema"), "must describe an object, with one field for each input.")
        required = set(map(str, _take(schema, list, "input", "schema", "required")))
        shared = {key: schema[key] for key in ("$defs", "definitions") if key in schema}
        inputs: Declarations = {}
        for name, field in _take(schema, dict, "input", "schema", "properties").items():
            if not isinstance(field, dict):
                raise Fault(("input", "schema", "properties", name), "must be a schema.")
            # JSON Schema ignores a keyword that it does not know, but a declaration may have none.
            unknown = field.keys() - KEYWORDS
            self.remarks.name("These keywords of inputs are left out", *unknown)
            field = without(field, *unknown)
            inputs[name] = field | (shared if shared and '"$ref"' in json.dumps(field) else {})
            if name not in required:
                inputs[name].setdefault("default", None)
        for name, default in _take(section, dict, "input", "default").items():
            inputs.setdefault(name, {})["default"] = default
        # Null would take the place of a default, and be printed.
        return {
            name: each if each.get("default") is None else without_null(each) for name, each in inputs.items()
        }

    def _tools(self) -> list[Any]:
        listed, defined = _take(self._front, list, "tools"), []
        for index, tool in enumerate(_take(self._front, list, "toolDefs")):
            if not isinstance(tool, dict):
                raise Fault(("toolDefs", index), "must be a mapping.")
            defined.append({key: tool[key] for key in ("name", "description") if key in tool})
            if schema := tool.get("inputSchema"):
                defined[-1]["parameters"] = self._asked.read(schema, ("toolDefs", index, "inputSchema"))
        names = [tool.get("name") for tool in defined]
        return [{"name": name} for name in listed if name not in names] + defined

    def _output(self) -> dict[str, Any]:
        """Takes the schema out of `output`, and leaves what the schema does not imply."""
        section = _take(self._front, dict, "output")
        schema = section.get("schema") and self._asked.read(section["schema"], ("output", "schema"))
        # The name of a schema in the application's code stays, for that code to read.
        if schema or not section.get("schema"):
            section.pop("schema", None)
        if section.get("format") == ("json" if schema else "text"):
            del section["format"]
        if section:
            self._front["output"] = section
        return {"outputSchema": schema} if schema else {}

    def _config(self, front: Node) -> dict[str, Any]:
        own = _take(self._front, dict, "config")
        rest = {
            key: value for key, value in self._front.items() if key not in _IDENTITY and value is not None
        }
        return settings.merged(front, rest, own)


def _take(parent: dict[str, Any], kind: type, *keys: str) -> Any:
    value = parent.pop(keys[-1], None)
    if value is not None and not isinstance(value, kind):
        raise Fault(keys, f"must be {'a list' if kind is list else 'a mapping'}.")
    # A copy, because YAML aliases share their value.
    return kind(value or ())
