"""What `import` and `export` share: a registry on the server at IMPRINT_URL, and plain errors."""

from argparse import ArgumentParser
from contextlib import closing
from typing import Any

from django.core.management.base import BaseCommand, CommandError

from imprint_client.errors import ImprintError
from imprint_client.references import clean_name
from imprint_client.transport import Server

TIMEOUT_SECONDS = 300


class RemoteCommand(BaseCommand):
    requires_system_checks: Any = []

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("--registry", required=True, metavar="SLUG")
        parser.add_argument("--json", action="store_true", help="Print one JSON document, not lines.")

    def run(self, server: Server, registry_path: str, **options: Any) -> None:
        raise NotImplementedError

    def handle(self, *args: Any, **options: Any) -> None:
        try:
            with closing(Server(timeout=TIMEOUT_SECONDS)) as server:
                self.run(server, f"/registries/{clean_name(options['registry'], 'registry')}", **options)
        except ImprintError as error:
            hint = " Set IMPRINT_API_KEY." if error.status == 403 and not server.api_key else ""
            raise CommandError(f"{error}{hint}") from None
