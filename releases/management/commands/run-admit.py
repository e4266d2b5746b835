from argparse import ArgumentParser
from typing import Any

from releases.documents import Document
from releases.management.base import ReleaseCommand
from releases.management.options import Target, add_store


class Command(ReleaseCommand):
    help = "Print the package that a run uses. The same run id gets the same package for good."
    example = """
        imprint run-admit --store ./releases --tenant acme --agent advisor \\
            --run r-1001 --subject customer-7
    """

    def add_arguments(self, parser: ArgumentParser) -> None:
        add_store(parser)
        parser.add_argument("--run", required=True, metavar="ID", help="an id that no other run has")
        parser.add_argument(
            "--subject", required=True, help="whom the run is for; decides the side of a percent rollout"
        )
        parser.add_argument(
            "--subject-tenant", metavar="TENANT", help="the subject's tenant, for a rollout by tenants"
        )

    def run(self, **options: Any) -> Document:
        target = Target(options)
        return target.store.admit(
            target.agent(), options["run"], options["subject"], options["subject_tenant"]
        )
