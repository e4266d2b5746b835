from argparse import ArgumentParser
from typing import Any

from releases.documents import JsonObject, write_json
from releases.management.base import ReleaseCommand
from releases.management.options import Target, add_plan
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

    def add_arguments(self, parser: ArgumentParser) -> None:
        add_plan(parser)
        parser.add_argument("--output", metavar="FILE", help="also save the plan here")

    def run(self, **options: Any) -> JsonObject:
        target = Target(options)
        plan, candidate, proposal = target.plan()
        link = None
        if target.location and is_url(target.location):
            link = target.store.submit(target.agent(candidate), candidate, proposal)
        if options["output"]:
            write_json(options["output"], plan)
        return plan.as_json() | (link.as_json() if link else {})
