from argparse import ArgumentParser
from typing import Any

from releases.documents import Document
from releases.management.base import ReleaseCommand
from releases.management.options import Target, add_generation, add_store


class Command(ReleaseCommand):
    help = "End the rollout under way, or else return to the previous compatible stable version."
    example = """
        imprint prompt-rollback --store ./releases --tenant acme --agent advisor
    """

    def add_arguments(self, parser: ArgumentParser) -> None:
        add_store(parser)
        add_generation(parser)

    def run(self, **options: Any) -> Document:
        target = Target(options)
        return target.store.roll_back(target.agent(), options["expect_generation"])
