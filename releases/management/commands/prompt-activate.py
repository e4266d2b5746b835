from argparse import ArgumentParser
from typing import Any

from releases.documents import Document
from releases.management.base import ReleaseCommand
from releases.management.options import Target, add_generation, add_plan, label
from releases.plans import check_approval


class Command(ReleaseCommand):
    help = (
        "Start the rollout of an approved plan. "
        "The plan is built again from the files, and must have the approved digest."
    )
    example = """
        imprint prompt-activate --baseline stable --candidate candidate.json \\
            --report report.json --rollout percent:10 --approver NAME --approve PLAN_DIGEST
    """

    def add_arguments(self, parser: ArgumentParser) -> None:
        add_plan(parser)
        parser.add_argument("--approver", required=True, type=label, metavar="NAME", help="who approved")
        parser.add_argument(
            "--approve", required=True, metavar="PLAN_DIGEST", help="the digest that they approved"
        )
        add_generation(parser)

    def run(self, **options: Any) -> Document:
        target = Target(options)
        plan, candidate, proposal = target.plan()
        check_approval(plan.plan_digest, options["approve"])
        approval = options["approve"], options["approver"], options["expect_generation"]
        return target.store.activate(target.agent(candidate), candidate.package_digest, proposal, *approval)
