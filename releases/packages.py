"""Packages: everything that decides how a node behaves, identified by content."""

from pathlib import Path
from typing import Any, Literal, Self, get_args

from msgspec import UNSET, UnsetType
from msgspec.structs import asdict, replace

from imprint_client.errors import ErrorCode
from imprint_core.models import Model, ModelError, parse, to_json
from releases import documents
from releases.documents import FORMAT, Document, Format, JsonObject, check_digest, digest, digest_mismatch
from releases.project import Node, Project, pinned
from releases.project.definitions import NodeDefinition
from releases.project.lock import GraphPin, Pin, bare_pins, graph, graph_refusal

Overridable = Literal["model", "provider", "context_policy", "configuration_sha256"]
OVERRIDABLE: tuple[Overridable, ...] = get_args(Overridable)


class Package(NodeDefinition):
    """An agent's entry node, with all that it needs. This is what `package_digest` covers."""

    configuration_sha256: str | None
    delegates: dict[str, NodeDefinition] | UnsetType = UNSET
    lock: str | UnsetType = UNSET
    source_revision: str | None
    # What the project's files said where a flag replaced it.
    overridden: dict[Overridable, str | None] | UnsetType = UNSET
    pins: list[Pin] | UnsetType = UNSET

    @property
    def nodes(self) -> dict[str, NodeDefinition]:
        """The entry node and those that it delegates to, by name."""
        return {self.node: self, **(self.delegates or {})}

    def behaviour_sha256(self) -> str:
        """The digest of what the project's files decide. A report names it as what was tested."""
        definition = to_json(replace(self, overridden=UNSET, pins=UNSET)) | (self.overridden or {})
        del definition["source_revision"]
        return digest(definition)


class DependencyGraph(Model):
    packages: list[GraphPin]
    # The content of the pins that travel with the package, by id.
    installed: dict[str, JsonObject]
    not_installed: list[str]

    @classmethod
    def of(cls, pins: list[GraphPin], installed: dict[str, JsonObject]) -> Self:
        absent = [pin.id for pin in pins if pin.id not in installed]
        return cls(packages=pins, installed=dict(sorted(installed.items())), not_installed=absent)


class PackageFile(Document):
    """What prompt-package prints."""

    format: Format
    package_digest: str
    behaviour_sha256: str
    package: Package
    dependency_graph: DependencyGraph
    # Outside the package's digest: it says what a recording must be of, and no run reads it.
    provider_models: dict[str, str] | UnsetType = UNSET

    @property
    def pins(self) -> list[GraphPin]:
        return self.dependency_graph.packages

    @property
    def installed(self) -> dict[str, JsonObject]:
        return self.dependency_graph.installed

    def with_installed(self, installed: dict[str, JsonObject]) -> Self:
        """The same package, carrying exactly this pinned text."""
        return replace(self, dependency_graph=DependencyGraph.of(self.pins, installed))

    def with_text_of(self, other: "PackageFile") -> Self:
        """The same package, also carrying whatever text of its pins the other one has."""
        archives = {pin.id: pin.archive_sha256 for pin in self.pins}
        shared = (pin.id for pin in other.pins if archives.get(pin.id) == pin.archive_sha256)
        borrowed = {pin: other.installed[pin] for pin in shared if pin in other.installed}
        return self.with_installed(borrowed | self.installed)

    def running_nodes(self) -> dict[str, NodeDefinition]:
        """Its nodes as they run: with what they take from the pins that it carries."""
        return {name: pinned.running_node(node, self.installed) for name, node in self.package.nodes.items()}

    def check_pins_agree(self) -> None:
        for node in self.package.nodes.values():
            pinned.check_agreement(node, self.installed)


def package_of(project: Project, node: Node, source_revision: str | None = None) -> Package:
    return Package(
        **asdict(node.definition),
        configuration_sha256=project.configuration_sha256,
        delegates={name: other.definition for name, other in node.delegates.items()} or UNSET,
        lock=project.lock.identity or UNSET,
        source_revision=source_revision,
        pins=bare_pins(project.lock.pins) or UNSET,
    )


def build_package(
    project: Project, node: Node, source_revision: str | None = None, **overrides: str | None
) -> PackageFile:
    package = package_of(project, node, source_revision)
    if changed := [key for key in OVERRIDABLE if overrides.get(key) not in (None, getattr(package, key))]:
        package.overridden = {key: getattr(package, key) for key in changed}
        package = replace(package, **{key: overrides[key] for key in changed})
    file = PackageFile(
        format=FORMAT,
        package_digest=digest(package),
        behaviour_sha256=package.behaviour_sha256(),
        package=package,
        dependency_graph=DependencyGraph.of(project.lock.pins, project.lock.installed),
    )
    file.check_pins_agree()
    return replace(file, provider_models=project.provider_models or UNSET)


def as_released(project: Project, node: Node, release: PackageFile | None) -> PackageFile:
    """Package a working node under a release's source revision, so that this alone is no difference."""
    return build_package(project, node, release.package.source_revision if release else None)


def read_package(path: str | Path) -> PackageFile:
    return verify_package(documents.read_json(path), str(path))


def verify_package(document: Any, source: str) -> PackageFile:
    """Accept a package from a file or a request only if every digest in it can be worked out again."""
    if isinstance(document, dict) and {"package", "package_digest"} <= document.keys():
        check_digest(document["package_digest"], document["package"], source)
    try:
        file = parse(PackageFile, document)
        problem = _incomplete(file.package)
    except ModelError as error:
        problem = str(error)
    if problem:
        cause = f"not a package from prompt-package: {problem}"
        raise documents.unreadable(source, cause, ErrorCode.PACKAGE_UNREADABLE)
    package, pins = file.package, graph(file.pins)
    if file.behaviour_sha256 != package.behaviour_sha256():
        raise digest_mismatch(source)
    for node in package.nodes.values():
        check_digest(node.prompts_sha256, node.prompts, source)
        check_digest(node.contract_sha256, node.contract, source)
    if bare_pins(pins) != (package.pins or []):
        raise digest_mismatch(source)
    if pins or package.lock is not UNSET:
        check_digest(package.lock, pins, source)
    archives = {pin.id: pin.archive_sha256 for pin in pins}
    for name, content in file.installed.items():
        check_digest(archives.get(name), content, f"The text of {name} in {source}")
    for needed in {needed for pin in pins for needed in pin.dependencies} - archives.keys():
        raise graph_refusal(needed, f"{source} depends on {needed}, which is not pinned")
    return replace(file, dependency_graph=DependencyGraph.of(pins, file.installed))


def _incomplete(package: Package) -> str | None:
    delegates, pins = package.delegates or {}, {pin.id for pin in package.pins or []}
    if any(name != node.node or name == package.node for name, node in delegates.items()):
        return "a delegated node is misnamed"
    for name, node in package.nodes.items():
        tools, prompts = node.contract.tools, node.prompts
        # Plans compare by name, so a repeated name could hide a change.
        if any(len({item.name for item in items}) < len(items) for items in (tools, prompts)):
            return f"{name} repeats the name of a tool or a prompt"
        if set(node.contract.permissions) != {held for tool in tools for held in tool.permissions}:
            return f"the permissions of {name} are not those of its tools"
        for tool in tools:
            if tool.node is not None and tool.node not in delegates:
                return f"the delegated node {tool.node} is missing"
        for prompt in prompts:
            if prompt.origin == "package" and prompt.source not in pins:
                return f"the pin of the prompt {prompt.name} is missing"
            if prompt.origin == "package" and prompt.syntax:
                return f"the prompt {prompt.name} states a syntax, which only its pin can"
    return None
