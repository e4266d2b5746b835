from argparse import ArgumentParser
from typing import Any

from registry.accounts.signin import reset_path
from registry.addresses import server_url
from registry.database.command import DatabaseCommand


class Command(DatabaseCommand):
    help = (
        "Prints a link that sets a new password, once, within a day. Example: reset-link editor@example.com"
    )

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("email")

    def run(self, **options: Any) -> dict[str, str]:
        return {"link": server_url() + reset_path(options["email"])}
