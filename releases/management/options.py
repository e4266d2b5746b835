"""Flags that several commands share."""

import re
from argparse import ArgumentTypeError
from typing import Any

from imprint_client.errors import Invalid
from releases.rollouts import FULL, clean_rollout


def flag(name: str, help: str | None = None, **options: Any) -> tuple[str, dict[str, Any]]:
    """The arguments of `parser.add_argument`."""
    return name, {"help": help, **options}


def label(text: str) -> str:
    if not text.strip() or not text.isprintable():
        raise ArgumentTypeError("must be printable text, and not empty")
    return text.strip()


def _sha(text: str) -> str:
    if not re.fullmatch("[0-9a-fA-F]{64}", text):
        raise ArgumentTypeError("must be a SHA-256 digest: 64 hexadecimal digits")
    return text.lower()


def _rollout(text: str) -> str:
    try:
        return clean_rollout(text)
    except Invalid as error:
        raise ArgumentTypeError(error.message) from None


ROOT = flag("--root", "the project's folder (default: the current one)")
LOCKED_ROOT = flag("--root", f"{ROOT[1]['help']}; giving it checks that the candidate has the project's lock")
STORE = flag("--store", "a folder or a server's URL (default: from pack.ael)")
TENANT = flag("--tenant", "the organization that owns the agent (default: from pack.ael)")
AGENT = flag("--agent", "the agent's name (default: the project's only one)")
AGENT_IN_STORE = [ROOT, STORE, TENANT, AGENT]
CANDIDATE_IN_STORE = [LOCKED_ROOT, STORE, TENANT, AGENT]
JSON = flag("--json", "print JSON", action="store_true")
GENERATION = flag("--expect-generation", "refuse unless this generation is current", type=int, metavar="N")
ROLLOUT = flag("--rollout", "full (the default), percent:N or tenants:A,B", type=_rollout, default=FULL)
REVISION = flag("--source-revision", "such as a commit", type=label, metavar="REVISION")
OVERRIDES = [
    flag(name, "in place of the node's label", type=label, metavar="LABEL")
    for name in ("--model", "--provider", "--context-policy")
] + [flag("--configuration-sha256", "in place of the configuration file's digest", type=_sha, metavar="HEX")]
PLAN = [
    flag("--baseline", "a package file, stable, or none for a first release", required=True),
    flag("--candidate", "a package file from prompt-package", required=True),
    flag("--report", "a report file from eval", required=True),
    ROLLOUT,
    flag("--allow-contract-change", "let types or tools' shapes change", action="store_true"),
    *CANDIDATE_IN_STORE,
]
