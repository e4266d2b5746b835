"""NAME.node.ael: one node of an agent, as it is written and as it is loaded."""

import codecs
import glob
from collections.abc import Callable, Iterator
from pathlib import PurePosixPath
from typing import Annotated, Any, get_args

from msgspec import Struct, field
from msgspec.structs import asdict

from imprint_client.errors import ErrorCode, ImprintError, Invalid
from imprint_core.models import Fault, Model, Must, Rule
from releases.documents import JsonObject, digest, sha256
from releases.project.definitions import Contract, NodeDefinition, Origin, Prompt, Tool
from releases.project.folder import Folder, portable
from releases.project.lock import Lock, graph_refusal
from releases.project.syntax import JINJA_SUFFIXES, PromptText
from releases.project.toml import Name, bad_key, parse_table, read_toml, require

SUFFIX = ".node.ael"
ORIGINS: tuple[Origin, ...] = get_args(Origin)
ROLES = ("system", "developer", "user", "assistant")
SYNTAXES = ("plain", "jinja")


def _repeated_names(tables: list[JsonObject]) -> Iterator[Fault]:
    names = [table["name"].strip() for table in tables]
    for index, name in enumerate(names):
        if name in names[:index]:
            yield Fault((index, "name"), f"repeats the name {name}")


def _are_names(names: list[Any]) -> bool:
    return all(isinstance(name, str) and name.strip() for name in names)


NAMED_ONCE = Rule(_repeated_names)
Names = Annotated[list[Any], require(_are_names, "must be a list of names")]
OneOrMore = Annotated[int, require(lambda number: number >= 1, "must be 1 or more")]
ZeroOrMore = Annotated[int, require(lambda number: number >= 0, "must be 0 or more")]


class PromptTable(Model):
    name: Name
    role: Annotated[str, require(ROLES.__contains__, f"must be one of {', '.join(ROLES)}")] = "system"
    inline: str | None = None
    file: Name | None = None
    package: Name | None = None
    env: Name | None = None
    config: Name | None = None
    syntax: Annotated[str, require(SYNTAXES.__contains__, "must be plain or jinja")] | None = None


class ToolOutline(Model):
    name: Name
    description: Any = ""
    parameters: Any = None
    permissions: Any = []
    node: Name | None = None


class ToolTable(ToolOutline):
    description: str = ""
    permissions: Names = []


class ContractTable(Model):
    input: Any = None
    output: Any = None


class ModelTable(Model):
    label: str | None = None
    provider: str | None = None
    context_policy: str | None = None
    parameters: JsonObject = {}


class LimitsTable(Model):
    steps: OneOrMore = 8
    retries: ZeroOrMore = 0
    repairs: ZeroOrMore = 0
    tokens: OneOrMore | None = None


class NodeOutline(Model):
    """Enough of a node's file to find the agents. A fault in the rest must not hold up a rollback."""

    agent: Any = None
    builders: Any = None
    prompts: Any = None
    contract: Any = None
    tools: Annotated[list[ToolOutline], Must("be written as [[tools]] tables"), NAMED_ONCE] = []
    model: Any = None
    limits: Any = None


class NodeFile(Model):
    agent: Any = None
    builders: Names = []
    prompts: Annotated[list[PromptTable], Must("be written as [[prompts]] tables"), NAMED_ONCE] = []
    contract: ContractTable = field(default_factory=ContractTable)
    tools: Annotated[list[ToolTable], Must("be written as [[tools]] tables"), NAMED_ONCE] = []
    model: ModelTable = field(default_factory=ModelTable)
    limits: LimitsTable = field(default_factory=LimitsTable)


class Node(Struct):
    name: str
    file: str
    definition: NodeDefinition
    # Every node that this one reaches through its tools, by name.
    delegates: dict[str, "Node"]
    # Its prompts that are plain only because they state no syntax, by name. None if a run reads the text.
    unstated: dict[str, PromptText | None]

    def check_no_logic(self) -> None:
        """For what is to be packaged or run. Loading does not ask, so an old checkout still compares."""
        for node in (self, *self.delegates.values()):
            for text in filter(None, node.unstated.values()):
                text.check_no_logic()


def node_name(file: str) -> str:
    return PurePosixPath(file).name.removesuffix(SUFFIX)


def read_outline(folder: Folder, file: str) -> NodeOutline:
    return parse_table(NodeOutline, read_toml(folder.read_text(file), file), file)


class NodeReader(Struct):
    """Loads a node's file, with the prompts, schemas and builders that it names."""

    folder: Folder
    file: str
    lock: Lock
    # Gives the nodes that this one delegates to.
    load: Callable[[str], Node]
    delegates: dict[str, Node] = {}
    unstated: dict[str, PromptText | None] = {}

    def read(self) -> Node:
        file, name = self.file, node_name(self.file)
        toml = self.folder.read_text(file)
        if not (values := read_toml(toml, file)):
            raise Invalid(ErrorCode.PROJECT_INVALID, f"{file} is empty.", {"file": file})
        written = parse_table(NodeFile, values, file)
        tools = [self._tool(f"tools[{index}]", table) for index, table in enumerate(written.tools)]
        builders = self._builders_digest(written.builders)
        prompts = [
            self._prompt(f"prompts[{index}]", table, toml) for index, table in enumerate(written.prompts)
        ]
        contract = Contract(
            input=self._schema("contract.input", written.contract.input),
            output=self._schema("contract.output", written.contract.output),
            tools=tools,
            permissions=sorted({permission for tool in tools for permission in tool.permissions}),
        )
        definition = NodeDefinition(
            node=name,
            prompts=prompts,
            prompts_sha256=digest(prompts),
            contract=contract,
            contract_sha256=digest(contract),
            builders_sha256=builders,
            limits=asdict(written.limits),
            model=written.model.label,
            parameters=written.model.parameters,
            provider=written.model.provider,
            context_policy=written.model.context_policy,
        )
        return Node(name, file, definition, dict(sorted(self.delegates.items())), self.unstated)

    def _prompt(self, path: str, table: PromptTable, toml: str) -> Prompt:
        origins = [origin for origin in ORIGINS if getattr(table, origin) is not None]
        if len(origins) != 1:
            key = f"{path}.{origins[1] if origins else 'name'}"
            raise bad_key(self.file, key, f"needs one origin only: {', '.join(ORIGINS)}")
        prompt = Prompt(name=table.name.strip(), role=table.role, origin=origins[0])
        value: str = getattr(table, prompt.origin)
        if prompt.origin == "package":
            if table.syntax:
                raise bad_key(self.file, f"{path}.syntax", "cannot be given for a package, which has its own")
            prompt.source = self._pin(path, value.strip())
            return prompt
        written = None
        if prompt.origin == "inline":
            prompt.text, written = value, PromptText(value, self.file, toml)
        elif prompt.origin == "file":
            prompt.source, prompt.text = portable(value.strip()), self.folder.read_text(value.strip())
            written = PromptText(prompt.text, prompt.source)
        else:
            prompt.source = value.strip()
        named_jinja = (table.file or "").strip().lower().endswith(JINJA_SUFFIXES)
        if table.syntax == "jinja" or (named_jinja and not table.syntax):
            prompt.syntax = "jinja"
            if written:
                written.check_jinja()
        elif not table.syntax:
            self.unstated[prompt.name] = written
        return prompt

    def _pin(self, path: str, source: str) -> str:
        name, lock = "/".join(source.lower().split("/")[-2:]), self.lock
        if name not in lock.direct:
            raise graph_refusal(name, f"{self.file} uses {name}, which pack.ael must name as a dependency")
        if lock.installed.get(lock.direct[name], {}).get("type") == "decision":
            problem = f"names {name}, which is a decision schema and not a prompt"
            raise bad_key(self.file, f"{path}.package", problem)
        return lock.direct[name]

    def _tool(self, path: str, table: ToolTable) -> Tool:
        delegate = self._delegate(table.node.strip()) if table.node else None
        parameters = self._schema(f"{path}.parameters", table.parameters)
        if parameters is None and delegate:
            parameters = delegate.definition.contract.input
        return Tool(
            name=table.name.strip(),
            description=table.description,
            parameters={"type": "object"} if parameters is None else parameters,
            permissions=_tidy(table.permissions),
            node=delegate.name if delegate else None,
        )

    def _delegate(self, entry: str) -> Node:
        direct = self.load(entry)
        for node in (direct, *direct.delegates.values()):
            if node.name == node_name(self.file) or self.delegates.setdefault(node.name, node) is not node:
                raise bad_key(self.file, "tools", f"reach two nodes named {node.name}. Rename one")
        return direct

    def _schema(self, key: str, written: Any) -> JsonObject | None:
        from imprint_client.schemas import check_schema

        if written is None:
            return None
        schema = self.folder.read_json(written) if isinstance(written, str) else written
        where = f"({written}) " if isinstance(written, str) else ""
        if not isinstance(schema, dict):
            raise bad_key(self.file, key, f"{where}must be a JSON Schema object, inline or in a file")
        try:
            check_schema(schema)
        except ImprintError as error:
            problem = f"{where}is not a usable JSON Schema: {error.message.rstrip('.')}"
            raise bad_key(self.file, key, problem) from None
        return schema

    def _builders_digest(self, patterns: list[str]) -> str:
        folder, digests = self.folder, {}
        for pattern in map(portable, _tidy(patterns)):
            folder.path(pattern)
            if PurePosixPath(pattern).is_absolute():
                message = f"must be relative to the project, and {pattern} is not"
                raise bad_key(self.file, "builders", message)
            matches = [
                portable(match)
                for match in glob.iglob(pattern, root_dir=folder.root, recursive=True)
                if folder.path(match).is_file() and "__pycache__" not in match
            ]
            if not matches:
                raise bad_key(self.file, "builders", f"has {pattern}, which matches no file")
            for match in matches:
                # Bytes, because a builder need not be UTF-8; a checkout's line ends must not count.
                data = folder.path(match).read_bytes()
                digests[match] = sha256(data.removeprefix(codecs.BOM_UTF8).replace(b"\r\n", b"\n"))
        return digest(sorted(digests.items()))


def _tidy(names: list[str]) -> list[str]:
    return sorted({name.strip() for name in names})
