from releases.management.base import Output, ReleaseCommand
from releases.management.options import AGENT_IN_STORE, GENERATION


class Command(ReleaseCommand):
    help = "Make the candidate that is being rolled out the stable version."
    example = "imprint prompt-promote --store ./releases --tenant acme --agent advisor"
    flags = [*AGENT_IN_STORE, GENERATION]

    def run(self) -> Output:
        return self.store.promote(self.agent(), self.options.expect_generation)
