"""What the release commands share: JSON output and refusals, and the project and store that they work on."""

import sys
import textwrap
from argparse import Namespace, RawDescriptionHelpFormatter
from functools import cached_property
from pathlib import Path
from typing import Any, NoReturn

from django.core.management.base import BaseCommand, CommandError, CommandParser, DjangoHelpFormatter

from imprint_client.errors import ImprintError
from imprint_client.references import clean_name
from releases import differences, plans
from releases.documents import Document, JsonObject, json_text, read_json, unreadable
from releases.evaluation.report import verify_report
from releases.packages import OVERRIDABLE, PackageFile, read_package
from releases.project import Project
from releases.stores import Store, open_store, store_location
from releases.stores.base import Proposal

# Text is printed as it is, and anything else as JSON.
Output = Document | JsonObject | str | None


class HelpFormatter(DjangoHelpFormatter, RawDescriptionHelpFormatter):
    pass


def wrong_call(message: str) -> CommandError:
    return CommandError(message, returncode=2)


class ReleaseCommand(BaseCommand):
    example = ""
    flags: list[tuple[str, dict[str, Any]]] = []
    requires_system_checks: list[str] = []
    suppressed_base_arguments = {
        f"--{name}"
        for name in ("version", "verbosity", "settings", "pythonpath", "traceback", "no-color", "force-color")
    }

    def run(self) -> Output:
        raise NotImplementedError

    def add_arguments(self, parser: CommandParser) -> None:
        for name, options in self.flags:
            parser.add_argument(name, **options)

    def create_parser(self, prog_name: str, subcommand: str, **kwargs: Any) -> CommandParser:
        example = textwrap.indent(textwrap.dedent(self.example).strip(), "  ")
        layout: dict[str, Any] = {"epilog": f"example:\n{example}", "formatter_class": HelpFormatter}
        parser = super().create_parser(prog_name, subcommand, allow_abbrev=False, **layout)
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
        self.options = Namespace(**options)
        try:
            result = self.run()
        except OSError as error:
            if error.filename is None:
                raise
            self._refuse(unreadable(error.filename, error.strerror or "cannot be used"))
        except ImprintError as error:
            self._refuse(error)
        if result is not None:
            self.stdout.write(result if isinstance(result, str) else json_text(result))

    def _refuse(self, error: ImprintError) -> NoReturn:
        self.stdout.write(json_text(error.as_json()))
        sys.exit(1)

    # The project is read only for what the flags leave out.

    @cached_property
    def project(self) -> Project:
        return Project(self.options.root or ".")

    @cached_property
    def location(self) -> str | Path:
        return self.options.store or store_location(self.project) or ""

    @cached_property
    def tenant(self) -> str:
        return self.options.tenant or self.project.manifest.release.tenant or ""

    @cached_property
    def store(self) -> Store:
        for flag, value in (("store", self.location), ("tenant", self.tenant)):
            if not value:
                raise wrong_call(f"give --{flag}, or set {flag} under [release] in pack.ael")
        return open_store(self.location, self.tenant)

    @property
    def overrides(self) -> dict[str, str]:
        return {key: value for key in OVERRIDABLE if (value := getattr(self.options, key))}

    def agent(self, file: PackageFile | None = None) -> str:
        if self.options.agent is not None:
            return clean_name(self.options.agent, "agent name")
        if file:
            return self.project.agent_of(file.package.node) or clean_name(file.package.node, "agent name")
        if len(agents := list(self.project.entries)) != 1:
            raise wrong_call(f"give --agent (agents in this project: {', '.join(agents) or 'none'})")
        return agents[0]

    def read_candidate(self, path: str) -> PackageFile:
        candidate = read_package(path)
        if self.options.root is not None:
            plans.check_lock(self.project, candidate)
        return candidate

    def plan(self) -> tuple[plans.Plan, PackageFile, Proposal]:
        """The plan that the files lead to, its candidate, and what a store needs to build it again."""
        options, baseline = self.options, None
        candidate = self.read_candidate(options.candidate)
        report = verify_report(read_json(options.report), options.report)
        if options.baseline == "stable":
            baseline = self.store.release(self.agent(candidate), "stable").package
        elif options.baseline != "none":
            baseline = read_package(options.baseline)
        terms = options.rollout, options.allow_contract_change
        plan = plans.build_plan(baseline, candidate, report, *terms)
        plan.pin_differences = differences.pin_differences(baseline, candidate)
        plans.check_working_project(self.project, report)
        return plan, candidate, Proposal(plan.baseline_digest, report, *terms)
