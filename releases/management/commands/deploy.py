import shlex
from argparse import ArgumentParser
from typing import Any

from releases import deployments, differences, evidence, summaries
from releases.documents import Document, JsonObject, read_json, write_json
from releases.management.base import ReleaseCommand, wrong_call
from releases.management.options import Target, add_rollout, add_store, label
from releases.rollouts import FULL

DEFAULT_PLAN = "deploy-plan.json"


class Command(ReleaseCommand):
    help = (
        "plan: package and evaluate every agent of a project, and compare it with the store. "
        "apply: stage the packages, check them, then switch new runs."
    )
    example = f"""
        imprint deploy plan --rollout percent:10
        imprint deploy apply --plan {DEFAULT_PLAN} --approver NAME
    """

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("action", choices=["plan", "apply"])
        add_store(parser, agent=False)
        parser.add_argument("--json", action="store_true", help="print JSON")
        plan = parser.add_argument_group("deploy plan")
        plan.add_argument(
            "--output", metavar="FILE", help=f"where to save the plan (default: {DEFAULT_PLAN})"
        )
        add_rollout(plan)
        plan.add_argument("--source-revision", type=label, metavar="REVISION", help="such as a commit")
        apply = parser.add_argument_group("deploy apply")
        apply.add_argument("--plan", metavar="FILE", help="the file that deploy plan saved")
        apply.add_argument("--approver", type=label, metavar="NAME", help="who approved")
        apply.add_argument(
            "--authorize", metavar="PLAN_DIGEST", help="allow changed types, new tools and wider permissions"
        )
        # Unset rather than full, so that apply can tell that it was given.
        parser.set_defaults(rollout=None)

    def run(self, **options: Any) -> Document | JsonObject | str:
        planning = options["action"] == "plan"
        for flag in (
            ("plan", "approver", "authorize") if planning else ("output", "rollout", "source_revision")
        ):
            if options[flag] is not None:
                raise wrong_call(f"--{flag.replace('_', '-')} is not a flag of deploy {options['action']}")
        return _plan(options) if planning else _apply(options)


def _plan(options: dict[str, Any]) -> JsonObject | str:
    target, output = Target(options), options["output"] or DEFAULT_PLAN
    deployment = deployments.plan_deployment(
        target.project, target.store, options["rollout"] or FULL, options["source_revision"]
    )
    write_json(output, deployment)
    command = ["imprint", "deploy", "apply", "--plan", output]
    for flag in ("root", "store", "tenant"):
        command += [f"--{flag}", options[flag]] if options[flag] else []
    if deployment.authorization_reasons:
        command += ["--authorize", deployment.plan_digest]
    link = target.store.submit_deployment(deployment) if deployment.agents else None
    if options["json"]:
        saved = {"saved_to": output, "apply_command": shlex.join(command), "review_url": None}
        return deployment.as_json() | saved | (link.as_json() if link else {})
    pins = {}
    for step in deployment.agents:
        agent, stable = step.agent, step.plan.baseline_digest
        baseline = target.store.release(agent, stable).package if stable else None
        pins[agent] = differences.pin_differences(baseline, deployment.files[agent].candidate)
    lines = [
        summaries.deployment_text(deployment, pins),
        "",
        f"Plan {deployment.plan_digest} is saved in {output}.",
    ]
    lines += [f"Review it at {link.review_url}"] if link else []
    lines.append(
        f"Apply it with:\n  {shlex.join(command)}" if deployment.agents else "There is nothing to deploy."
    )
    return "\n".join(lines)


def _apply(options: dict[str, Any]) -> Document | str:
    if not options["plan"]:
        raise wrong_call("deploy apply needs --plan")
    deployment = deployments.verify_deployment(read_json(options["plan"]), options["plan"])
    target = Target(options)
    target.tenant = target.tenant or deployment.tenant
    for files in deployment.files.values():
        evidence.check_working_project(target.project, files.report)
    result = target.store.deploy(deployment, options["approver"], options["authorize"])
    if options["json"]:
        return result
    lines = []
    for status in result.agents:
        rollout = status.rollout
        now = (
            f"{rollout.candidate[:12]} is at {rollout.rollout}"
            if rollout
            else f"{str(status.stable)[:12]} is stable"
        )
        lines.append(f"Agent {status.agent}: {now} (generation {status.generation}).")
    return "\n".join(lines) or "There is nothing to deploy."
