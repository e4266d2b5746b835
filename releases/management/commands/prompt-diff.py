from argparse import ArgumentParser
from typing import Any

from releases.comparisons import compare_folders
from releases.documents import Document
from releases.management.base import ReleaseCommand
from releases.project import Project


class Command(ReleaseCommand):
    help = "Compare the prompts, and all else that a package holds, of two project folders."
    example = """
        imprint prompt-diff --old ./released --new ./working --entry advisor.node.ael
    """

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("--old", required=True, help="the folder before the change")
        parser.add_argument("--new", required=True, help="the folder after it")
        parser.add_argument("--entry", help="a node's file (default: every agent)")

    def run(self, **options: Any) -> Document:
        return compare_folders(Project(options["old"]), Project(options["new"]), options["entry"])
