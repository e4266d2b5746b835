"""Flags that several commands share, and their defaults from pack.ael."""

import re
from argparse import ArgumentParser, ArgumentTypeError, _ActionsContainer
from functools import cached_property
from typing import Any

from imprint_client.errors import Invalid
from imprint_client.references import clean_name
from releases import differences, evidence, plans
from releases.documents import read_json
from releases.evaluation.report import verify_report
from releases.management.base import wrong_call
from releases.packages import PackageFile, read_package
from releases.plans import Plan
from releases.project import Project
from releases.rollouts import FULL, clean_rollout
from releases.stores import Store, open_store, store_location
from releases.stores.base import Proposal


def add_root(parser: ArgumentParser, checks_lock: bool = False) -> None:
    purpose = "; giving it checks that the candidate has the project's lock" if checks_lock else ""
    parser.add_argument("--root", help=f"the project's folder (default: the current one){purpose}")


def add_store(parser: ArgumentParser, agent: bool = True, checks_lock: bool = False) -> None:
    add_root(parser, checks_lock)
    parser.add_argument("--store", help="a folder or a server's URL (default: from pack.ael)")
    parser.add_argument("--tenant", help="the organization that owns the agent (default: from pack.ael)")
    if agent:
        parser.add_argument("--agent", help="the agent's name (default: the project's only one)")


def add_generation(parser: ArgumentParser) -> None:
    parser.add_argument(
        "--expect-generation", type=int, metavar="N", help="refuse unless this generation is current"
    )


def add_rollout(parser: _ActionsContainer) -> None:
    parser.add_argument(
        "--rollout", type=_rollout, default=FULL, help="full (the default), percent:N or tenants:A,B"
    )


def add_overrides(parser: ArgumentParser) -> None:
    for flag in ("model", "provider", "context-policy"):
        parser.add_argument(f"--{flag}", type=label, metavar="LABEL", help="in place of the node's label")
    parser.add_argument(
        "--configuration-sha256",
        type=hex_digest,
        metavar="HEX",
        help="in place of the configuration file's digest",
    )


def add_plan(parser: ArgumentParser) -> None:
    parser.add_argument(
        "--baseline", required=True, help="a package file, stable, or none for a first release"
    )
    parser.add_argument("--candidate", required=True, help="a package file from prompt-package")
    parser.add_argument("--report", required=True, help="a report file from eval")
    add_rollout(parser)
    parser.add_argument(
        "--allow-contract-change", action="store_true", help="let types or tools' shapes change"
    )
    add_store(parser, checks_lock=True)


def label(text: str) -> str:
    if not text.strip() or not text.isprintable():
        raise ArgumentTypeError("must be printable text, and not empty")
    return text.strip()


def hex_digest(text: str) -> str:
    if not re.fullmatch("[0-9a-fA-F]{64}", text):
        raise ArgumentTypeError("must be a SHA-256 digest: 64 hexadecimal digits")
    return text.lower()


def _rollout(text: str) -> str:
    try:
        return clean_rollout(text)
    except Invalid as error:
        raise ArgumentTypeError(error.message) from None


class Target:
    """What a command works on. The project is read only for what the flags leave out."""

    def __init__(self, options: dict[str, Any]) -> None:
        self.options = options

    @cached_property
    def project(self) -> Project:
        return Project(self.options["root"] or ".")

    @cached_property
    def location(self) -> Any:
        return self.options["store"] or store_location(self.project)

    @cached_property
    def tenant(self) -> str | None:
        return self.options["tenant"] or self.project.manifest.release.tenant

    @cached_property
    def store(self) -> Store:
        for flag, value in (("store", self.location), ("tenant", self.tenant)):
            if not value:
                raise wrong_call(f"give --{flag}, or set {flag} under [release] in pack.ael")
        return open_store(self.location, str(self.tenant))

    def agent(self, package: PackageFile | None = None) -> str:
        if self.options["agent"] is not None:
            return clean_name(self.options["agent"], "agent name")
        if package:
            node = package.package.node
            return self.project.agent_of(node) or clean_name(node, "agent name")
        if len(self.project.entries) != 1:
            raise wrong_call(
                f"give --agent (agents in this project: {', '.join(self.project.entries) or 'none'})"
            )
        return next(iter(self.project.entries))

    def candidate(self, flag: str) -> PackageFile:
        package = read_package(self.options[flag])
        if self.options["root"] is not None:
            plans.check_lock(self.project, package)
        return package

    def plan(self) -> tuple[Plan, PackageFile, Proposal]:
        """The plan that the files lead to, its candidate, and what a store needs to build it again."""
        options = self.options
        candidate = self.candidate("candidate")
        report = verify_report(read_json(options["report"]), options["report"])
        baseline: PackageFile | None
        if options["baseline"] == "stable":
            baseline = self.store.release(self.agent(candidate), "stable").package
        else:
            baseline = None if options["baseline"] == "none" else read_package(options["baseline"])
        terms = {name: options[name] for name in ("rollout", "allow_contract_change")}
        plan = plans.build_plan(baseline, candidate, report, **terms)
        plan.pin_differences = differences.pin_differences(baseline, candidate)
        evidence.check_working_project(self.project, report)
        return plan, candidate, Proposal(baseline_digest=plan.baseline_digest, report=report, **terms)
