from releases.management.base import Output, ReleaseCommand
from releases.management.options import AGENT_IN_STORE, flag


class Command(ReleaseCommand):
    help = "Print the package that a run uses. The same run id gets the same package for good."
    example = """
        imprint run-admit --store ./releases --tenant acme --agent advisor \\
            --run r-1001 --subject customer-7
    """
    flags = [
        *AGENT_IN_STORE,
        flag("--run", "an id that no other run has", required=True, metavar="ID"),
        flag("--subject", "whom the run is for; decides the side of a percent rollout", required=True),
        flag("--subject-tenant", "the subject's tenant, for a rollout by tenants", metavar="TENANT"),
    ]

    def run(self) -> Output:
        options = self.options
        return self.store.admit(self.agent(), options.run, options.subject, options.subject_tenant)
