"""Any number of releases of the example agent, as the bodies of API calls."""

import json
import shutil
from functools import cache
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from benchmarks.harness.processes import run
from benchmarks.harness.servers import Server
from releases.documents import digest
from releases.evaluation.report import Report
from releases.packages import PackageFile
from releases.plans import build_plan
from tests.support.server import MANAGE, ROOT


def copy_example(folder: Path) -> Path:
    return shutil.copytree(ROOT / "examples/advisor", folder / "project")


@cache
def _made_by_commands() -> dict[str, Any]:
    with TemporaryDirectory() as folder:
        project = copy_example(Path(folder))
        commands = {
            "package": ["prompt-package"],
            "report": ["eval", "--suite", "support-regression", "--json"],
        }
        return {name: json.loads(run([*MANAGE, *command], cwd=project)) for name, command in commands.items()}


def package(number: int) -> dict[str, Any]:
    """Releases differ in their source revision alone, so one report is evidence for all."""
    first = _made_by_commands()["package"]
    revised = first["package"] | {"source_revision": f"r{number}"}
    return first | {"package": revised, "package_digest": digest(revised)}


def terms(number: int) -> dict[str, Any]:
    """Release 0 is an agent's first. Each later one starts with half of the runs."""
    return {
        "baselineDigest": package(number - 1)["package_digest"] if number else None,
        "report": _made_by_commands()["report"],
        "rollout": "percent:50" if number else "full",
    }


def activation(number: int) -> dict[str, Any]:
    asked, baseline = terms(number), PackageFile.from_json(package(number - 1)) if number else None
    candidate, report = PackageFile.from_json(package(number)), Report.from_json(asked["report"])
    plan = build_plan(baseline, candidate, report, asked["rollout"])
    return asked | {
        "candidateDigest": plan.candidate_digest,
        "approve": plan.plan_digest,
        "approver": "reviewer",
    }


def release_first(server: Server) -> None:
    server.call("POST", "/api/v1/agents/advisor/packages", {"package": package(0)})
    server.call("POST", "/api/v1/agents/advisor/activate", activation(0))
