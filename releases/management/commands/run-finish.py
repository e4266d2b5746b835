from releases.management.base import Output, ReleaseCommand
from releases.management.options import AGENT_IN_STORE, flag


class Command(ReleaseCommand):
    help = "Record the model identity that the provider returned for a run."
    example = """
        imprint run-finish --store ./releases --tenant acme --agent advisor \\
            --run r-1001 --model advisor-model-2026-03
    """
    flags = [
        *AGENT_IN_STORE,
        flag("--run", "the id that the run was admitted under", required=True, metavar="ID"),
        flag("--model", "as the provider returned it", required=True, metavar="IDENTITY"),
    ]

    def run(self) -> Output:
        return self.store.finish(self.agent(), self.options.run, self.options.model)
