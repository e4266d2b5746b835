from argparse import ArgumentParser
from typing import Any

from releases.documents import Document
from releases.management.base import ReleaseCommand
from releases.management.options import Target, add_store


class Command(ReleaseCommand):
    help = "Put a package in the store. Nothing active changes, and doing it again is harmless."
    example = """
        imprint prompt-publish --store ./releases --tenant acme --agent advisor --package candidate.json
    """

    def add_arguments(self, parser: ArgumentParser) -> None:
        add_store(parser, checks_lock=True)
        parser.add_argument("--package", required=True, help="a package file from prompt-package")

    def run(self, **options: Any) -> Document:
        target = Target(options)
        package = target.candidate("package")
        return target.store.publish(target.agent(package), package)
