from pathlib import Path

from releases import comparisons, summaries
from releases.management.base import Output, ReleaseCommand
from releases.management.options import JSON, ROOT, STORE, TENANT, flag


class Command(ReleaseCommand):
    help = "Compare the working project with a release."
    example = "imprint prompt diff --baseline stable"
    flags = [
        flag("action", choices=["diff"]),
        flag(
            "--baseline",
            "stable (the default), candidate, a digest or its start, a revision or a package file",
            default="stable",
            metavar="RELEASE",
        ),
        *(JSON, ROOT, STORE, TENANT),
    ]

    def run(self) -> Output:
        baseline = self.options.baseline
        if baseline != "stable" and (baseline.endswith(".json") or Path(baseline).is_file()):
            comparison = comparisons.compare_with_file(self.project, baseline)
        else:
            comparison = comparisons.compare_with_release(self.project, self.store, baseline)
        return comparison if self.options.json else summaries.comparison_text(comparison)
