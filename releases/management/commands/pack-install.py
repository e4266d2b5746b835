from argparse import ArgumentParser
from typing import Any

from releases.documents import Document
from releases.install import EVERYTHING, install
from releases.management.base import ReleaseCommand
from releases.management.options import add_root
from releases.project import Project


class Command(ReleaseCommand):
    help = "Pin the dependencies of pack.ael in pack.lock and install them, from the registry at IMPRINT_URL."
    example = """
        imprint pack-install --update shared/tone
    """

    def add_arguments(self, parser: ArgumentParser) -> None:
        add_root(parser)
        mode = parser.add_mutually_exclusive_group()
        mode.add_argument(
            "--update",
            nargs="?",
            const=EVERYTHING,
            metavar="NAME",
            help="move this pin, or every pin, to its best match",
        )
        mode.add_argument(
            "--frozen",
            action="store_true",
            help="install what pack.lock pins, and refuse if it is out of date",
        )

    def run(self, **options: Any) -> Document:
        return install(Project(options["root"] or "."), options["update"], options["frozen"])
