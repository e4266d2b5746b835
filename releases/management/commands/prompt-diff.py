from releases.comparisons import compare_folders
from releases.management.base import Output, ReleaseCommand
from releases.management.options import flag
from releases.project import Project


class Command(ReleaseCommand):
    help = "Compare the prompts, and all else that a package holds, of two project folders."
    example = "imprint prompt-diff --old ./released --new ./working --entry advisor.node.ael"
    flags = [
        flag("--old", "the folder before the change", required=True),
        flag("--new", "the folder after it", required=True),
        flag("--entry", "a node's file (default: every agent)"),
    ]

    def run(self) -> Output:
        return compare_folders(Project(self.options.old), Project(self.options.new), self.options.entry)
