from releases.management.base import Output, ReleaseCommand
from releases.management.options import GENERATION, PLAN, flag, label
from releases.plans import check_approval
from releases.stores.base import Approval


class Command(ReleaseCommand):
    help = (
        "Start the rollout of an approved plan. "
        "The plan is built again from the files, and must have the approved digest."
    )
    example = """
        imprint prompt-activate --baseline stable --candidate candidate.json \\
            --report report.json --rollout percent:10 --approver NAME --approve PLAN_DIGEST
    """
    flags = [
        *PLAN,
        flag("--approver", "who approved", required=True, type=label, metavar="NAME"),
        flag("--approve", "the digest that they approved", required=True, metavar="PLAN_DIGEST"),
        GENERATION,
    ]

    def run(self) -> Output:
        plan, candidate, proposal = self.plan()
        check_approval(plan.plan_digest, self.options.approve)
        approval = Approval(self.options.approve, self.options.approver, self.options.expect_generation)
        return self.store.activate(self.agent(candidate), candidate.package_digest, proposal, approval)
