from argparse import ArgumentParser
from typing import Any

from releases.documents import Document
from releases.management.base import ReleaseCommand
from releases.management.options import Target, add_generation, add_store


class Command(ReleaseCommand):
    help = "Make the candidate that is being rolled out the stable version."
    example = """
        imprint prompt-promote --store ./releases --tenant acme --agent advisor
    """

    def add_arguments(self, parser: ArgumentParser) -> None:
        add_store(parser)
        add_generation(parser)

    def run(self, **options: Any) -> Document:
        target = Target(options)
        return target.store.promote(target.agent(), options["expect_generation"])
