from releases.management.base import Output, ReleaseCommand
from releases.management.options import AGENT_IN_STORE


class Command(ReleaseCommand):
    help = "Print an agent's generation, stable version, rollout and history."
    example = "imprint prompt-status --store ./releases --tenant acme --agent advisor"
    flags = AGENT_IN_STORE

    def run(self) -> Output:
        return self.store.status(self.agent())
