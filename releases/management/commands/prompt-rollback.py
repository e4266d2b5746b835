from releases.management.base import Output, ReleaseCommand
from releases.management.options import AGENT_IN_STORE, GENERATION


class Command(ReleaseCommand):
    help = "End the rollout under way, or else return to the previous compatible stable version."
    example = "imprint prompt-rollback --store ./releases --tenant acme --agent advisor"
    flags = [*AGENT_IN_STORE, GENERATION]

    def run(self) -> Output:
        return self.store.roll_back(self.agent(), self.options.expect_generation)
