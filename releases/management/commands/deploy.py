import shlex

from django.core.management.base import CommandParser

from releases import deployments, differences, plans, summaries
from releases.documents import read_json, write_json
from releases.management.base import Output, ReleaseCommand, wrong_call
from releases.management.options import JSON, REVISION, ROLLOUT, ROOT, STORE, TENANT, flag, label
from releases.rollouts import FULL

DEFAULT_PLAN = "deploy-plan.json"
ACTION_FLAGS = {
    "plan": [
        flag("--output", f"where to save the plan (default: {DEFAULT_PLAN})", metavar="FILE"),
        ROLLOUT,
        REVISION,
    ],
    "apply": [
        flag("--plan", "the file that deploy plan saved", metavar="FILE"),
        flag("--approver", "who approved", type=label, metavar="NAME"),
        flag("--authorize", "allow changed types, new tools and wider permissions", metavar="PLAN_DIGEST"),
    ],
}


class Command(ReleaseCommand):
    help = (
        "plan: package and evaluate every agent of a project, and compare it with the store. "
        "apply: stage the packages, check them, then switch new runs."
    )
    example = f"""
        imprint deploy plan --rollout percent:10
        imprint deploy apply --plan {DEFAULT_PLAN} --approver NAME
    """
    flags = [flag("action", choices=list(ACTION_FLAGS)), ROOT, STORE, TENANT, JSON]

    def add_arguments(self, parser: CommandParser) -> None:
        super().add_arguments(parser)
        for action, flags in ACTION_FLAGS.items():
            group = parser.add_argument_group(f"deploy {action}")
            for name, options in flags:
                # No defaults, so that the other action can tell that a flag was given.
                group.add_argument(name, **options).default = None

    def run(self) -> Output:
        action = self.options.action
        for name, _ in ACTION_FLAGS["apply" if action == "plan" else "plan"]:
            if getattr(self.options, name[2:].replace("-", "_")) is not None:
                raise wrong_call(f"{name} is not a flag of deploy {action}")
        return self._plan() if action == "plan" else self._apply()

    def _plan(self) -> Output:
        options, output = self.options, self.options.output or DEFAULT_PLAN
        rollout, revision = options.rollout or FULL, options.source_revision
        deployment = deployments.plan_deployment(self.project, self.store, rollout, revision)
        write_json(output, deployment)
        words = ["imprint", "deploy", "apply", "--plan", output]
        for name in ("root", "store", "tenant"):
            words += [f"--{name}", value] if (value := getattr(options, name)) else []
        words += ["--authorize", deployment.plan_digest] if deployment.authorization_reasons else []
        command = shlex.join(words)
        link = self.store.submit_deployment(deployment) if deployment.agents else {}
        if options.json:
            extras = {"saved_to": output, "apply_command": command, "review_url": None}
            return deployment.as_json() | extras | link
        pins = {}
        for step in deployment.agents:
            agent, stable = step.agent, step.plan.baseline_digest
            baseline = self.store.release(agent, stable).package if stable else None
            pins[agent] = differences.pin_differences(baseline, deployment.files[agent].candidate)
        text = summaries.deployment_text(deployment, pins)
        text += f"\n\nPlan {deployment.plan_digest} is saved in {output}.\n"
        text += f"Review it at {link['review_url']}\n" if link else ""
        return text + (f"Apply it with:\n  {command}" if deployment.agents else "There is nothing to deploy.")

    def _apply(self) -> Output:
        options = self.options
        if not options.plan:
            raise wrong_call("deploy apply needs --plan")
        deployment = deployments.verify_deployment(read_json(options.plan), options.plan)
        self.tenant = self.tenant or deployment.tenant
        for files in deployment.files.values():
            plans.check_working_project(self.project, files.report)
        applied = self.store.deploy(deployment, options.approver, options.authorize)
        if options.json:
            return applied
        lines = []
        for status in applied.agents:
            now = f"{str(status.stable)[:12]} is stable"
            if status.rollout:
                now = f"{status.rollout.candidate[:12]} is at {status.rollout.rollout}"
            lines.append(f"Agent {status.agent}: {now} (generation {status.generation}).")
        return "\n".join(lines) or "There is nothing to deploy."
