"""A working project beside its store: finding releases and comparing with them."""

from pathlib import Path

from imprint_client.errors import ErrorCode, ImprintError, NotFound
from releases import differences
from releases.documents import FORMAT, Document
from releases.packages import build_package, read_package
from releases.project import Node, Project
from releases.stores import Store, is_url


def store_location(project: Project) -> str | Path | None:
    store = project.manifest.store
    return project.path(store) if store and not is_url(store) else store


def find_release(store: Store, agent: str, name: str) -> Document | None:
    try:
        return store.release(agent, name)
    except ImprintError as error:
        if error.code != ErrorCode.RELEASE_NOT_FOUND:
            raise
        return None


def compare_folders(old: Project, new: Project, entry: str | None) -> Document:
    if entry:
        nodes = [project.node(entry) for project in (old, new)]
        agent = new.agent_of(nodes[1].name) or nodes[1].name
        return _comparison({agent: build_package(old, nodes[0])}, {agent: build_package(new, nodes[1])})
    return _comparison(
        *({name: build_package(side, node) for name, node in side.agents.items()} for side in (old, new))
    )


def compare_with_file(project: Project, path: str) -> Document:
    package = read_package(path)
    node = package["package"]["node"]
    agent = project.agent_of(node)
    working = project.node(project.entries[agent] if agent else node)
    return _comparison({agent or node: package}, {agent or node: as_released(project, working, package)})


def compare_with_release(project: Project, store: Store, name: str) -> Document:
    agents = project.agents
    released = {agent: found["package"] for agent in agents if (found := find_release(store, agent, name))}
    if not released:
        raise NotFound(
            ErrorCode.RELEASE_NOT_FOUND,
            f"{name!r} is neither a file nor a release in the store.",
            {"release": name},
        )
    # A digest or a revision may name a release of some agents only. Against stable, the others are new.
    compared = agents if name == "stable" else released
    return _comparison(
        released, {agent: as_released(project, agents[agent], released.get(agent)) for agent in compared}
    )


def as_released(project: Project, node: Node, release: Document | None) -> Document:
    """The working node under a release's source revision: a folder has none, so that alone is no change."""
    return build_package(project, node, release["package"]["source_revision"] if release else None)


def _comparison(old: dict[str, Document], new: dict[str, Document]) -> Document:
    agents = []
    for agent in sorted(old | new):
        before, after = old.get(agent), new.get(agent)
        compared = differences.compare(before, after)
        if compared["changes"]:
            agents.append(
                {"agent": agent, **compared, "pin_differences": differences.pin_differences(before, after)}
            )
    changes = [kind for kind in differences.KINDS if any(kind in agent["changes"] for agent in agents)]
    return {"format": FORMAT, "changed": bool(agents), "changes": changes, "agents": agents}
