from argparse import ArgumentParser
from pathlib import Path
from typing import Any

from releases import comparisons, summaries
from releases.documents import Document
from releases.management.base import ReleaseCommand
from releases.management.options import Target, add_store


class Command(ReleaseCommand):
    help = "Compare the working project with a release."
    example = """
        imprint prompt diff --baseline stable
    """

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("action", choices=["diff"])
        parser.add_argument(
            "--baseline",
            default="stable",
            metavar="RELEASE",
            help="stable (the default), candidate, a digest or its start, a revision or a package file",
        )
        parser.add_argument("--json", action="store_true", help="print JSON")
        add_store(parser, agent=False)

    def run(self, **options: Any) -> Document | str:
        target, baseline = Target(options), options["baseline"]
        if baseline != "stable" and (baseline.endswith(".json") or Path(baseline).is_file()):
            comparison = comparisons.compare_with_file(target.project, baseline)
        else:
            comparison = comparisons.compare_with_release(target.project, target.store, baseline)
        return comparison if options["json"] else summaries.comparison_text(comparison)
