"""NAME.node.ael: one node of an agent."""

import codecs
import glob
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import PurePosixPath
from typing import Any

from imprint_client.errors import ErrorCode, ImprintError, Invalid
from releases.documents import Document, digest, sha256
from releases.project.folder import Folder, portable
from releases.project.lock import Lock, graph_refusal
from releases.project.tables import Table

SUFFIX = ".node.ael"
ORIGINS = ("inline", "file", "package", "env", "config")
ROLES = ("system", "developer", "user", "assistant")
TOOL_KEYS = ("name", "description", "parameters", "permissions", "node")
DEFAULT_LIMITS = {"steps": 8, "retries": 0, "repairs": 0, "tokens": None}


@dataclass(frozen=True)
class Prompt:
    name: str
    role: str
    origin: str
    # The file's path, the pin's id, or the name of the variable or the configuration key.
    source: str | None = None
    text: str | None = None
    # A pinned registry entry's content, when it is installed.
    content: Document | None = None

    def definition(self) -> Document:
        known = {"name": self.name, "role": self.role, "origin": self.origin}
        return known | {key: value for key in ("source", "text") if (value := getattr(self, key)) is not None}


@dataclass(frozen=True)
class Tool:
    name: str
    description: str
    parameters: Any
    permissions: list[str]
    node: "Node | None" = field(repr=False)

    def definition(self) -> Document:
        return vars(self) | {"node": self.node and self.node.name}


@dataclass(frozen=True)
class Node:
    name: str
    file: str
    builders_sha256: str
    prompts: list[Prompt]
    input: Any
    output: Any
    tools: list[Tool]
    model: str | None
    provider: str | None
    context_policy: str | None
    parameters: Document
    limits: dict[str, Any]
    # Every node that this one reaches through its tools, by name.
    delegates: dict[str, "Node"] = field(repr=False)

    @property
    def configured(self) -> bool:
        return any(prompt.origin == "config" for prompt in self.prompts)

    @property
    def installed(self) -> dict[str, Document]:
        """The content of the pins that this node uses, by id."""
        return {str(prompt.source): prompt.content for prompt in self.prompts if prompt.content}

    def definition(self) -> Document:
        """What a package holds of this node alone."""
        prompts = [prompt.definition() for prompt in self.prompts]
        contract = {
            "input": self.input,
            "output": self.output,
            "tools": [tool.definition() for tool in self.tools],
            "permissions": sorted({permission for tool in self.tools for permission in tool.permissions}),
        }
        return {
            "node": self.name,
            "prompts": prompts,
            "prompts_sha256": digest(prompts),
            "contract": contract,
            "contract_sha256": digest(contract),
            "builders_sha256": self.builders_sha256,
            "limits": self.limits,
            "model": self.model,
            "parameters": self.parameters,
            "provider": self.provider,
            "context_policy": self.context_policy,
        }


def node_name(file: str) -> str:
    return PurePosixPath(file).name.removesuffix(SUFFIX)


def node_table(folder: Folder, file: str) -> Table:
    keys = ("agent", "builders", "prompts", "contract", "tools", "model", "limits")
    return Table.parse(folder.read_text(file), file, keys)


def read_node(folder: Folder, file: str, lock: Lock | None, load: Callable[[str], Node]) -> Node:
    """`load` gives the nodes that this one delegates to."""
    top = node_table(folder, file)
    if not top.values:
        raise Invalid(ErrorCode.PROJECT_INVALID, f"{file} is empty.", {"file": file})
    contract = top.table("contract", ("input", "output"))
    model = top.table("model", ("label", "provider", "context_policy", "parameters"))
    prompts = top.named_tables("prompts", ("name", "role", *ORIGINS))
    tools = [_tool(folder, table, load) for table in top.named_tables("tools", TOOL_KEYS)]
    name = node_name(file)
    return Node(
        name=name,
        file=file,
        builders_sha256=_builders_digest(folder, top),
        prompts=[_prompt(folder, table, lock) for table in prompts],
        input=_schema(folder, contract, "input"),
        output=_schema(folder, contract, "output"),
        tools=tools,
        model=model.get("label", str),
        provider=model.get("provider", str),
        context_policy=model.get("context_policy", str),
        parameters=model.get("parameters", dict, {}),
        limits=_limits(top.table("limits", DEFAULT_LIMITS)),
        delegates=_delegates(top, name, tools),
    )


def _prompt(folder: Folder, table: Table, lock: Lock | None) -> Prompt:
    name, role = table.name("name"), table.get("role", str, "system")
    if role not in ROLES:
        raise table.error("role", f"must be one of {', '.join(ROLES)}")
    origins = [origin for origin in ORIGINS if origin in table.values]
    if len(origins) != 1:
        raise table.error(origins[1] if origins else "name", f"needs one origin only: {', '.join(ORIGINS)}")
    origin = origins[0]
    if origin == "inline":
        return Prompt(name, role, origin, text=table.get(origin, str))
    source = table.name(origin)
    if origin == "file":
        return Prompt(name, role, origin, portable(source), folder.read_text(source))
    if origin != "package":
        return Prompt(name, role, origin, source)
    source = "/".join(source.lower().split("/")[-2:])
    if lock is None or source not in lock.direct:
        raise graph_refusal(source, f"{table.file} uses {source}, which pack.ael must name as a dependency")
    content = lock.installed.get(lock.direct[source])
    if content and content.get("type") == "decision":
        raise table.error(origin, f"names {source}, which is a decision schema and not a prompt")
    return Prompt(name, role, origin, lock.direct[source], content=content)


def _tool(folder: Folder, table: Table, load: Callable[[str], Node]) -> Tool:
    node = load(table.name("node")) if "node" in table.values else None
    parameters = _schema(folder, table, "parameters")
    if parameters is None:
        parameters = node.input if node and node.input is not None else {"type": "object"}
    return Tool(
        table.name("name"), table.get("description", str, ""), parameters, table.names("permissions"), node
    )


def _delegates(top: Table, name: str, tools: list[Tool]) -> dict[str, Node]:
    found: dict[str, Node] = {}
    for direct in (tool.node for tool in tools if tool.node):
        for node in (direct, *direct.delegates.values()):
            if node.name == name or found.setdefault(node.name, node) is not node:
                raise top.error("tools", f"reach two nodes named {node.name}. Rename one")
    return dict(sorted(found.items()))


def _schema(folder: Folder, table: Table, key: str) -> Any:
    from imprint_core.content.schemas import check_schema

    written = table.values.get(key)
    if written is None:
        return None
    schema = folder.read_json(written) if isinstance(written, str) else written
    where = f"({written}) " if isinstance(written, str) else ""
    if not isinstance(schema, dict):
        raise table.error(key, f"{where}must be a JSON Schema object, inline or in a file")
    try:
        check_schema(schema)
    except ImprintError as error:
        raise table.error(key, f"{where}is not a usable JSON Schema: {error.message.rstrip('.')}") from None
    return schema


def _limits(table: Table) -> dict[str, Any]:
    for key in table.values:
        least = 1 if key in ("steps", "tokens") else 0
        if table.get(key, int) < least:
            raise table.error(key, f"must be {least} or more")
    return DEFAULT_LIMITS | table.values


def _builders_digest(folder: Folder, top: Table) -> str:
    digests = {}
    for pattern in map(portable, top.names("builders")):
        folder.path(pattern)
        if PurePosixPath(pattern).is_absolute():
            raise top.error("builders", f"must be relative to the project, and {pattern} is not")
        matches = [
            portable(match)
            for match in glob.iglob(pattern, root_dir=folder.root, recursive=True)
            if folder.path(match).is_file() and "__pycache__" not in match
        ]
        if not matches:
            raise top.error("builders", f"has {pattern}, which matches no file")
        for match in matches:
            # Bytes, because a builder need not be UTF-8; a checkout's line ends must not count.
            data = folder.path(match).read_bytes()
            digests[match] = sha256(data.removeprefix(codecs.BOM_UTF8).replace(b"\r\n", b"\n"))
    return digest(sorted(map(list, digests.items())))
