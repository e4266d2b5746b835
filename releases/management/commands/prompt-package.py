from releases.management.base import Output, ReleaseCommand, wrong_call
from releases.management.options import OVERRIDES, REVISION, ROOT, flag
from releases.packages import build_package


class Command(ReleaseCommand):
    help = "Print a node's package: all that decides how it behaves, under one digest."
    example = "imprint prompt-package --entry advisor.node.ael --source-revision r42 > candidate.json"
    flags = [ROOT, flag("--entry", "the node's file (default: that of the only agent)"), *OVERRIDES, REVISION]

    def run(self) -> Output:
        project, entry = self.project, self.options.entry
        nodes = [project.node(entry)] if entry else list(project.agents.values())
        if len(nodes) > 1:
            raise wrong_call(f"give --entry: one of {', '.join(node.file for node in nodes)}")
        nodes[0].check_no_logic()
        return build_package(project, nodes[0], self.options.source_revision, **self.overrides)
