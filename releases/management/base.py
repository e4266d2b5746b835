"""What the release commands share: one JSON report, JSON refusals and exit codes."""

import sys
import textwrap
from argparse import RawDescriptionHelpFormatter
from typing import Any

from django.core.management.base import BaseCommand, CommandError, CommandParser, DjangoHelpFormatter

from imprint_client.errors import ImprintError
from releases.documents import Document, JsonObject, json_text, unreadable


class HelpFormatter(DjangoHelpFormatter, RawDescriptionHelpFormatter):
    pass


def wrong_call(message: str) -> CommandError:
    return CommandError(message, returncode=2)


class ReleaseCommand(BaseCommand):
    example = ""
    requires_system_checks: list[str] = []
    suppressed_base_arguments = {
        "--version",
        "--verbosity",
        "--settings",
        "--pythonpath",
        "--traceback",
        "--no-color",
        "--force-color",
    }

    def run(self, **options: Any) -> Document | JsonObject | str | None:
        """Do the work. Text is printed as it is, and anything else as JSON."""
        raise NotImplementedError

    def create_parser(self, prog_name: str, subcommand: str, **kwargs: Any) -> CommandParser:
        example = textwrap.indent(textwrap.dedent(self.example).strip(), "  ")
        parser = super().create_parser(
            prog_name,
            subcommand,
            epilog=f"example:\n{example}",
            formatter_class=HelpFormatter,
            allow_abbrev=False,
        )
        parser.description = textwrap.fill(self.help, 78)
        return parser

    def run_from_argv(self, argv: list[str]) -> None:
        """Run as Django does, but without importing its database layer to close connections."""
        self._called_from_command_line = True
        parser = self.create_parser(argv[0], argv[1])
        options = vars(parser.parse_args(argv[2:]))
        try:
            self.execute(**options)
        except CommandError as error:
            parser.error(str(error))

    def handle(self, *args: Any, **options: Any) -> None:
        try:
            result = self.run(**options)
        except OSError as error:
            if error.filename is None:
                raise
            self._refuse(unreadable(error.filename, error.strerror or "cannot be used"))
        except ImprintError as error:
            self._refuse(error)
        else:
            if result is not None:
                self.stdout.write(result if isinstance(result, str) else json_text(result))

    def _refuse(self, error: ImprintError) -> None:
        self.stdout.write(json_text(error.as_json()))
        sys.exit(1)
