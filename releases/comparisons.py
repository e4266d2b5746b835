"""Comparing a working project with another folder, a package file or a release."""

from msgspec.structs import asdict

from imprint_client.errors import ErrorCode, NotFound
from imprint_core.models import Model
from releases import differences
from releases.differences import Detail, PinDifference, PromptDifference
from releases.documents import FORMAT, Document
from releases.packages import PackageFile, as_released, build_package, read_package
from releases.project import Project
from releases.stores import Store


class AgentComparison(Model):
    agent: str
    changes: list[str]
    text_differences: list[PromptDifference]
    details: list[Detail]
    pin_differences: list[PinDifference]


class Comparison(Document):
    format: int = FORMAT
    changed: bool
    changes: list[str]
    agents: list[AgentComparison]


def compare_folders(old: Project, new: Project, entry: str | None) -> Comparison:
    if entry:
        nodes = [project.node(entry) for project in (old, new)]
        agent = new.agent_of(nodes[1].name) or nodes[1].name
        return _comparison({agent: build_package(old, nodes[0])}, {agent: build_package(new, nodes[1])})
    return _comparison(
        *({name: build_package(side, node) for name, node in side.agents.items()} for side in (old, new))
    )


def compare_with_file(project: Project, path: str) -> Comparison:
    file = read_package(path)
    node = file.package.node
    agent = project.agent_of(node)
    working = project.node(project.entries[agent] if agent else node)
    return _comparison({agent or node: file}, {agent or node: as_released(project, working, file)})


def compare_with_release(project: Project, store: Store, name: str) -> Comparison:
    agents = project.agents
    released = {agent: found.package for agent in agents if (found := store.find_release(agent, name))}
    if not released:
        message = f"{name!r} is neither a file nor a release in the store."
        raise NotFound(ErrorCode.RELEASE_NOT_FOUND, message, {"release": name})
    # A digest or a revision may name a release of some agents only. Against stable, the others are new.
    compared = agents if name == "stable" else released
    return _comparison(
        released, {agent: as_released(project, agents[agent], released.get(agent)) for agent in compared}
    )


def _comparison(old: dict[str, PackageFile], new: dict[str, PackageFile]) -> Comparison:
    agents = []
    for agent in sorted(old | new):
        before, after = old.get(agent), new.get(agent)
        compared = differences.compare(before, after)
        if compared.changes:
            pins = differences.pin_differences(before, after)
            agents.append(AgentComparison(agent=agent, **asdict(compared), pin_differences=pins))
    changes = [kind for kind in differences.KINDS if any(kind in agent.changes for agent in agents)]
    return Comparison(changed=bool(agents), changes=changes, agents=agents)
