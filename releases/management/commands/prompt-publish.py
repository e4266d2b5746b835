from releases.management.base import Output, ReleaseCommand
from releases.management.options import CANDIDATE_IN_STORE, flag


class Command(ReleaseCommand):
    help = "Put a package in the store. Nothing active changes, and doing it again is harmless."
    example = """
        imprint prompt-publish --store ./releases --tenant acme --agent advisor --package candidate.json
    """
    flags = [*CANDIDATE_IN_STORE, flag("--package", "a package file from prompt-package", required=True)]

    def run(self) -> Output:
        package = self.read_candidate(self.options.package)
        return self.store.publish(self.agent(package), package)
