from argparse import ArgumentParser
from typing import Any

from releases.documents import Document
from releases.management.base import ReleaseCommand
from releases.management.options import Target, add_store


class Command(ReleaseCommand):
    help = "Record the model identity that the provider returned for a run."
    example = """
        imprint run-finish --store ./releases --tenant acme --agent advisor \\
            --run r-1001 --model advisor-model-2026-03
    """

    def add_arguments(self, parser: ArgumentParser) -> None:
        add_store(parser)
        parser.add_argument(
            "--run", required=True, metavar="ID", help="the id that the run was admitted under"
        )
        parser.add_argument("--model", required=True, metavar="IDENTITY", help="as the provider returned it")

    def run(self, **options: Any) -> Document:
        target = Target(options)
        return target.store.finish(target.agent(), options["run"], options["model"])
