"""A project: its manifest, its lock and its nodes."""

import json
import os
import tomllib
from functools import cached_property
from pathlib import Path
from typing import Any

from imprint_client.errors import Invalid
from releases.documents import Document, digest, sha256, unreadable
from releases.project.folder import Folder, portable
from releases.project.lock import Lock, load_lock
from releases.project.manifest import MANIFEST, Manifest, read_manifest
from releases.project.nodes import SUFFIX, Node, read_node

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
    def lock(self) -> Lock | None:
        return load_lock(self, self.manifest)

    @cached_property
    def configuration_sha256(self) -> str | None:
        file = self.manifest.configuration
        return sha256(self.read_text(file).encode()) if file else None

    @cached_property
    def configuration(self) -> dict[str, Any]:
        """The values of the configuration file. They must reach no output."""
        file = self.manifest.configuration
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
        file = portable(entry if entry.endswith(".ael") else entry + SUFFIX)
        file = self.path(file).relative_to(self.root).as_posix()
        if file in self._loading or len(self._loading) > MAX_DELEGATION_DEPTH:
            problem = "in a circle" if file in self._loading else f"more than {MAX_DELEGATION_DEPTH} deep"
            chain = " -> ".join([*self._loading, file])
            raise Invalid("PROJECT_INVALID", f"Nodes delegate {problem}: {chain}.", {"file": file})
        if file not in self._nodes:
            self._loading.append(file)
            try:
                self._nodes[file] = read_node(self, file, self.lock, self.node)
            finally:
                self._loading.pop()
        return self._nodes[file]

    @cached_property
    def agents(self) -> dict[str, Node]:
        """Each agent's entry node."""
        nodes = [self.node(file) for file in self._node_files()]
        delegated = {delegate.file for node in nodes for delegate in node.delegates.values()}
        agents: dict[str, Node] = {}
        for node in nodes:
            if node.agent is not None or node.file not in delegated:
                agent = (node.agent or node.name).strip().lower()
                if agents.setdefault(agent, node) is not node:
                    message = f"{agents[agent].file} and {node.file} are both the entry of the agent {agent}."
                    raise Invalid("PROJECT_INVALID", message, {"file": node.file, "key": "agent"})
        return agents

    def definition(self, node: Node) -> Document:
        """All that the project's files decide about a node."""
        definition = node.definition() | {"configuration_sha256": self.configuration_sha256}
        if node.delegates:
            definition["delegates"] = {name: other.definition() for name, other in node.delegates.items()}
        if self.lock:
            definition["lock"] = self.lock.identity
        return definition

    def behaviour_sha256(self, node: Node) -> str:
        return digest(self.definition(node))

    def _node_files(self) -> list[str]:
        found: list[str] = []
        for parent, folders, files in os.walk(self.root):
            here = Path(parent)
            folders[:] = [
                name
                for name in folders
                if not (name.startswith(".") or name == "node_modules" or (here / name / MANIFEST).exists())
                and name != self.manifest.store
            ]
            names = (name for name in files if name.endswith(SUFFIX) and not name.startswith("."))
            found += ((here / name).relative_to(self.root).as_posix() for name in names)
        return sorted(found)
