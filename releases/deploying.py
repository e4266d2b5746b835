"""Planning a deployment from a working project."""

from releases import deployments, rollouts
from releases.documents import Document
from releases.evaluation.evaluate import run_offline_suites
from releases.lookup import as_released
from releases.packages import build_package
from releases.project import Project
from releases.stores import Store


def plan_deployment(project: Project, store: Store, rollout: str, source_revision: str | None) -> Document:
    steps, unchanged, files = [], [], {}
    for agent, node in sorted(project.agents.items()):
        state = rollouts.State(tuple(store.status(agent)["history"]))
        stable = store.release(agent, state.head.stable) if state.head.stable else {}
        baseline = stable.get("package")
        candidate = build_package(project, node, source_revision)
        compared = candidate if source_revision else as_released(project, node, baseline)
        if compared["package_digest"] == state.head.stable:
            if state.head.rollout:
                raise rollouts.conflict(
                    state.head,
                    f"The project equals stable for {agent}, but {state.head.rollout['candidate'][:12]} "
                    "is still rolling out. End that with prompt-rollback, or keep it with prompt-promote.",
                )
            unchanged.append(agent)
            continue
        report = run_offline_suites(project, node, baseline=stable.get("report"))
        step = deployments.build_step(agent, state.head.generation, baseline, candidate, report, rollout)
        # Refuse now what applying would refuse.
        rollouts.activate(state, rollouts.Request(state.head.generation), step["plan"], None, "deploy")
        steps.append(step)
        files[agent] = {"candidate": candidate, "report": report}
    return deployments.seal(store.tenant, rollout, steps, unchanged, files)
