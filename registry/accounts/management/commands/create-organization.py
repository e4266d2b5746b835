from argparse import ArgumentParser
from typing import Any

from registry.accounts.actors import OPERATOR
from registry.accounts.organizations import create_organization
from registry.database.command import DatabaseCommand


class Command(DatabaseCommand):
    help = "Creates an organization. Example: create-organization acme --name 'Acme Ltd'"

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("slug")
        parser.add_argument("--name", default="", help="The name that pages show. Default: the slug.")

    def run(self, **options: Any) -> dict[str, Any]:
        organization = create_organization(OPERATOR, options["slug"], options["name"][:100])
        return {"id": organization.pk, "slug": organization.slug, "name": organization.name}
