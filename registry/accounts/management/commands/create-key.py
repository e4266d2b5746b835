from argparse import ArgumentParser
from typing import Any

from registry.accounts.actors import OPERATOR
from registry.accounts.keys import create_key
from registry.accounts.models import Scope
from registry.accounts.organizations import find_organization
from registry.database.command import DatabaseCommand


class Command(DatabaseCommand):
    help = "Creates an API key and prints it, this once. Example: create-key --organization acme --scope read"

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("--organization", required=True, metavar="SLUG")
        parser.add_argument("--scope", required=True, choices=Scope.values)
        parser.add_argument("--name", default="command line", help="What the key is for.")
        parser.add_argument("--registry", action="append", help="Limits the key to it. May be repeated.")

    def run(self, **options: Any) -> dict[str, Any]:
        organization, name = find_organization(options["organization"]), options["name"][:100]
        key, secret = create_key(OPERATOR, organization, name, options["scope"], options["registry"])
        return {"id": key.pk, "key": secret}
