from argparse import ArgumentParser
from typing import Any

from registry.accounts.actors import OPERATOR
from registry.accounts.organizations import find_organization
from registry.database.command import DatabaseCommand
from registry.onboarding.samples import REGISTRY, load_samples


class Command(DatabaseCommand):
    help = "Publishes sample prompts and decision schemas. Example: load-samples --organization acme"

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("--organization", required=True, metavar="SLUG")
        parser.add_argument("--registry", default=REGISTRY, help=f"A new registry. Default: {REGISTRY}.")

    def run(self, **options: Any) -> dict[str, Any]:
        organization = find_organization(options["organization"])
        registry = load_samples(OPERATOR, organization, options["registry"]).registry
        return {
            "registry": registry.slug,
            "entries": [entry.ref for entry in registry.entries.order_by("pk")],
        }
