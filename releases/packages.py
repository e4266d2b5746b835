"""Packages: everything that decides how a node behaves, identified by content."""

from functools import cache
from pathlib import Path
from typing import Any

from imprint_client.errors import ErrorCode
from releases.documents import FORMAT, Document, check_digest, digest, read_json, unreadable
from releases.evaluation.shapes import violation
from releases.project import Node, Project, pinned
from releases.project.lock import PIN_KEYS, graph, graph_refusal
from releases.project.nodes import ORIGINS
from releases.project.providers import provider_models

OVERRIDABLE = ("model", "provider", "context_policy", "configuration_sha256")


def build_package(
    project: Project, node: Node, source_revision: str | None = None, **overrides: str | None
) -> Document:
    definition, lock = project.definition(node), project.lock
    given = {key: value for key, value in overrides.items() if value not in (None, definition[key])}
    package = definition | given | {"source_revision": source_revision}
    if given:
        # What the files said, so that anyone can work out behaviour_sha256 from the package alone.
        package["overridden"] = {key: definition[key] for key in given}
    if lock:
        package["pins"] = _pins(lock.pins)
    document = {
        "format": FORMAT,
        "package_digest": digest(package),
        "behaviour_sha256": digest(definition),
        "package": package,
        "dependency_graph": _dependency_graph(lock.pins if lock else [], lock.installed if lock else {}),
    }
    check_pins_agree(document)
    # Beside the package: it says what a recording must be of, and no run reads it.
    return document | ({"provider_models": models} if (models := provider_models(project)) else {})


def read_package(path: str | Path) -> Document:
    return verify_package(read_json(path), str(path))


def verify_package(document: Any, source: str) -> Document:
    """Accept a package from a file or a request only if every digest in it can be worked out again."""
    if isinstance(document, dict) and {"package", "package_digest"} <= document.keys():
        check_digest(document["package_digest"], document["package"], source)
    if problem := violation(_validator(), document) or _incomplete(document["package"]):
        raise unreadable(
            source, f"not a package from prompt-package: {problem}", ErrorCode.PACKAGE_UNREADABLE
        )
    package = document["package"]
    definition = {key: package[key] for key in package.keys() - {"source_revision", "overridden", "pins"}}
    check_digest(document["behaviour_sha256"], definition | package.get("overridden", {}), source)
    for node in nodes_of(package).values():
        check_digest(node["prompts_sha256"], node["prompts"], source)
        check_digest(node["contract_sha256"], node["contract"], source)
    pins, installed = (
        graph(document["dependency_graph"]["packages"]),
        document["dependency_graph"]["installed"],
    )
    check_digest(digest(_pins(pins)), package.get("pins", []), source)
    if pins or "lock" in package:
        check_digest(package.get("lock"), pins, source)
    archives = {pin["id"]: pin["archive_sha256"] for pin in pins}
    for name, content in installed.items():
        check_digest(archives.get(name), content, f"The text of {name} in {source}")
    for needed in {needed for pin in pins for needed in pin["dependencies"]} - archives.keys():
        raise graph_refusal(needed, f"{source} depends on {needed}, which is not pinned")
    return with_installed(document | {"dependency_graph": {"packages": pins}}, installed)


def with_installed(document: Document, installed: dict[str, Document]) -> Document:
    """The same package, carrying exactly this pinned text."""
    pins = document["dependency_graph"]["packages"]
    return document | {"dependency_graph": _dependency_graph(pins, installed)}


def with_text_of(document: Document, other: Document) -> Document:
    """A package, with the text that it or another package carries of its pins."""
    ours, theirs = document["dependency_graph"], other["dependency_graph"]
    archives = {pin["id"]: pin["archive_sha256"] for pin in ours["packages"]}
    shared = (pin["id"] for pin in theirs["packages"] if archives.get(pin["id"]) == pin["archive_sha256"])
    borrowed = {pin: theirs["installed"][pin] for pin in shared if pin in theirs["installed"]}
    return with_installed(document, borrowed | ours["installed"])


def nodes_of(package: Document | None) -> dict[str, Document]:
    """The entry node and those that it delegates to, by name."""
    return {package["node"]: package, **package.get("delegates", {})} if package else {}


def running_nodes(document: Document | None) -> dict[str, Document]:
    """The nodes of a package file as they run: with what they take from the pins that it carries."""
    if document is None:
        return {}
    nodes, installed = nodes_of(document["package"]), document["dependency_graph"]["installed"]
    return {name: pinned.running_node(node, installed) for name, node in nodes.items()}


def check_pins_agree(document: Document) -> None:
    for node in nodes_of(document["package"]).values():
        pinned.check_agreement(node, document["dependency_graph"]["installed"])


def _pins(pins: list[Document]) -> list[Document]:
    return [{key: pin[key] for key in PIN_KEYS} for pin in pins]


def _dependency_graph(pins: list[Document], installed: dict[str, Document]) -> Document:
    return {
        "packages": pins,
        "installed": dict(sorted(installed.items())),
        "not_installed": [pin["id"] for pin in pins if pin["id"] not in installed],
    }


def _incomplete(package: Document) -> str | None:
    delegates, pins = package.get("delegates", {}), {pin["id"] for pin in package.get("pins", [])}
    if any(name != node["node"] or name == package["node"] for name, node in delegates.items()):
        return "a delegated node is misnamed"
    for name, node in nodes_of(package).items():
        tools, prompts = node["contract"]["tools"], node["prompts"]
        # Plans compare by name, so a repeated name could hide a change.
        if any(len({item["name"] for item in items}) < len(items) for items in (tools, prompts)):
            return f"{name} repeats the name of a tool or a prompt"
        if set(node["contract"]["permissions"]) != {held for tool in tools for held in tool["permissions"]}:
            return f"the permissions of {name} are not those of its tools"
        for tool in tools:
            if tool["node"] is not None and tool["node"] not in delegates:
                return f"the delegated node {tool['node']} is missing"
        for prompt in prompts:
            if prompt["origin"] == "package" and prompt.get("source") not in pins:
                return f"the pin of the prompt {prompt['name']} is missing"
    return None


@cache
def _validator() -> Any:
    import jsonschema_rs

    def table(required: Document, **optional: Any) -> Document:
        fields = required | optional
        return {
            "type": "object",
            "properties": fields,
            "required": [*required],
            "additionalProperties": False,
        }

    def many(items: Document) -> Document:
        return {"type": "array", "items": items}

    text, label, anything = {"type": "string"}, {"type": ["string", "null"]}, {"type": "object"}
    schema = {"type": ["object", "null"]}
    pin = dict.fromkeys(PIN_KEYS, text)
    prompt = table({"name": text, "role": text, "origin": {"enum": [*ORIGINS]}}, source=text, text=text)
    tool = table(
        {"name": text, "description": text, "parameters": anything, "permissions": many(text), "node": label}
    )
    node = {
        **dict.fromkeys(("node", "prompts_sha256", "contract_sha256", "builders_sha256"), text),
        **dict.fromkeys(("model", "provider", "context_policy"), label),
        "prompts": many(prompt),
        "contract": table(
            {"input": schema, "output": schema, "tools": many(tool), "permissions": many(text)}
        ),
        "limits": anything,
        "parameters": anything,
    }
    package = table(
        node | {"configuration_sha256": label, "source_revision": label},
        delegates={"type": "object", "additionalProperties": table(node)},
        overridden=table({}, **dict.fromkeys(OVERRIDABLE, label)),
        lock=text,
        pins=many(table(pin)),
    )
    dependencies = {
        "packages": many(table(pin | {"dependencies": many(text)})),
        "installed": {"type": "object", "additionalProperties": anything},
        "not_installed": many(text),
    }
    document = {
        "format": {"const": FORMAT},
        "package_digest": text,
        "behaviour_sha256": text,
        "package": package,
        "dependency_graph": table(dependencies),
    }
    models = {"type": "object", "additionalProperties": text}
    return jsonschema_rs.Draft202012Validator(table(document, provider_models=models))
