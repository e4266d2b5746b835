"""A project: its manifest, its lock and its nodes."""

import json
import os
import tomllib
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

from imprint_client.errors import ErrorCode, Invalid
from imprint_client.references import clean_name
from releases.documents import sha256, unreadable
from releases.project.folder import Folder
from releases.project.lock import Lock, load_lock
from releases.project.manifest import MANIFEST, Manifest, read_manifest
from releases.project.nodes import SUFFIX, Node, NodeReader, node_name, read_outline
from releases.project.toml import bad_key

if TYPE_CHECKING:
    from imprint_core.providers import Provider

PROVIDERS = "providers.toml"
MAX_DELEGATION_DEPTH = 32


class Project(Folder):
    """Each file is read once, when it is first needed."""

    def __init__(self, root: str | Path = ".") -> None:
        super().__init__(root)
        self._nodes: dict[str, Node] = {}
        self._loading: list[str] = []

    @cached_property
    def manifest(self) -> Manifest:
        return read_manifest(self)

    @cached_property
    def lock(self) -> Lock:
        return load_lock(self, self.manifest)

    @cached_property
    def providers(self) -> dict[str, "Provider"]:
        if not self.path(PROVIDERS).exists():
            return {}
        from imprint_core.providers.config import load_providers

        return load_providers(self.path(PROVIDERS))

    @property
    def provider_models(self) -> dict[str, str]:
        return {name: provider.model for name, provider in self.providers.items()}

    @cached_property
    def configuration_sha256(self) -> str | None:
        file = self.manifest.release.configuration
        return sha256(self.read_text(file).encode()) if file else None

    @cached_property
    def configuration(self) -> dict[str, Any]:
        """The values of the configuration file. They must reach no output."""
        file = self.manifest.release.configuration
        if not file:
            return {}
        kind, parse = ("JSON", json.loads) if file.lower().endswith(".json") else ("TOML", tomllib.loads)
        try:
            values = parse(self.read_text(file))
        except (ValueError, RecursionError):
            # A parser's message could quote a value.
            values = None
        if not isinstance(values, dict):
            raise unreadable(file, f"not a table of values in {kind}")
        return values

    def node(self, entry: str) -> Node:
        """The node in this file, or of this name."""
        file = self._node_file(entry)
        if file in self._loading or len(self._loading) > MAX_DELEGATION_DEPTH:
            problem = "in a circle" if file in self._loading else f"more than {MAX_DELEGATION_DEPTH} deep"
            chain = " -> ".join([*self._loading, file])
            raise Invalid(ErrorCode.PROJECT_INVALID, f"Nodes delegate {problem}: {chain}.", {"file": file})
        if file not in self._nodes:
            self._loading.append(file)
            try:
                self._nodes[file] = NodeReader(self, file, self.lock, self.node).read()
            finally:
                self._loading.pop()
        return self._nodes[file]

    @cached_property
    def entries(self) -> dict[str, str]:
        """The file of each agent's entry node. It needs no lock, so that a rollback never waits for one."""
        outlines = {file: read_outline(self, file) for file in self._node_files()}
        tools = (tool for outline in outlines.values() for tool in outline.tools)
        delegated = {self._node_file(tool.node.strip()) for tool in tools if tool.node}
        entries: dict[str, str] = {}
        for file, outline in outlines.items():
            if outline.agent is not None or file not in delegated:
                agent = _agent_name(file, node_name(file) if outline.agent is None else outline.agent)
                if entries.setdefault(agent, file) != file:
                    raise bad_key(file, "agent", f"is {agent}, whose entry node is already {entries[agent]}")
        for file in sorted(delegated & set(outlines)) if not entries else ():
            self.node(file)  # Nodes with no entry delegate in a circle, and loading one names it.
        return entries

    @property
    def agents(self) -> dict[str, Node]:
        if not self.entries:
            raise unreadable(self.root, f"no *{SUFFIX} file here. Name the project's folder with --root")
        return {agent: self.node(file) for agent, file in self.entries.items()}

    def has(self, node: str) -> bool:
        return node in map(node_name, self._node_files())

    def agent_of(self, node: str) -> str | None:
        return next((agent for agent, file in self.entries.items() if node_name(file) == node), None)

    def _node_file(self, entry: str) -> str:
        path = self.path(entry if entry.endswith(".ael") else entry + SUFFIX)
        return path.relative_to(self.root).as_posix()

    def _node_files(self) -> list[str]:
        found: list[str] = []
        for parent, folders, files in os.walk(self.root):
            here = Path(parent)
            folders[:] = [
                name
                for name in folders
                if not (name.startswith(".") or name == "node_modules" or (here / name / MANIFEST).exists())
                and name != self.manifest.release.store
            ]
            names = (name for name in files if name.endswith(SUFFIX) and not name.startswith("."))
            found += ((here / name).relative_to(self.root).as_posix() for name in names)
        return sorted(found)


def _agent_name(file: str, written: Any) -> str:
    if not isinstance(written, str):
        raise bad_key(file, "agent", "must be text")
    try:
        return clean_name(written, "agent name")
    except Invalid as error:
        raise bad_key(file, "agent", f"is unusable: {error.message.rstrip('.')}") from None
