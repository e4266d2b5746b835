from argparse import ArgumentParser
from typing import Any

from releases.documents import Document
from releases.management.base import ReleaseCommand
from releases.management.options import Target, add_store


class Command(ReleaseCommand):
    help = "Print an agent's generation, stable version, rollout and history."
    example = """
        imprint prompt-status --store ./releases --tenant acme --agent advisor
    """

    def add_arguments(self, parser: ArgumentParser) -> None:
        add_store(parser)

    def run(self, **options: Any) -> Document:
        target = Target(options)
        return target.store.status(target.agent())
