from releases.documents import write_json
from releases.management.base import Output, ReleaseCommand
from releases.management.options import PLAN, flag
from releases.stores import is_url


class Command(ReleaseCommand):
    help = (
        "Print the plan of a release and the digest that approves it. "
        "With a server as the store, also submit it for review."
    )
    example = """
        imprint prompt-plan --baseline stable --candidate candidate.json \\
            --report report.json --rollout percent:10
    """
    flags = [*PLAN, flag("--output", "also save the plan here", metavar="FILE")]

    def run(self) -> Output:
        plan, candidate, proposal = self.plan()
        link = self.store.submit(self.agent(candidate), candidate, proposal) if is_url(self.location) else {}
        if self.options.output:
            write_json(self.options.output, plan)
        return plan.as_json() | link
