"""schemathesis against the API's own OpenAPI document."""

import re
import subprocess

from benchmarks.harness import Bench, advisor
from benchmarks.harness.environments import installed
from benchmarks.harness.provider import SCHEMA, mock_provider
from faults.findings import Findings

CHECKS = "not_a_server_error,status_code_conformance,content_type_conformance,response_schema_conformance"


def against_the_document(bench: Bench, found: Findings) -> str:
    """Once with names that exist, so that calls get past the first lookup, and once with any names."""
    server = bench.enter_context(bench.new_imprint(bench.enter_context(mock_provider()).files))
    server.publish("route", SCHEMA)
    server.call("POST", "/api/v1/decisions", {"schema": "bench/route", "inputs": {"message": "Hi"}})
    advisor.release_first(server)
    existing = {"registry": "bench", "name": "route", "ref": "bench/route", "agent": "advisor"}
    cases = 0
    for names in (existing | {"version": "1.0.0"}, {}):
        folder = bench.folder()
        fixed = "".join(f'"path.{name}" = "{value}"\n' for name, value in names.items())
        (folder / "schemathesis.toml").write_text(f'[parameters]\n"query.wait" = 0\n{fixed}')
        done = subprocess.run(
            [
                *(installed("schemathesis") / "bin/schemathesis", "run", f"{server.url}/api/v1/openapi.json"),
                *("--header", f"Authorization: Bearer {server.key}", "--checks", CHECKS, "--seed", "1"),
                *("--max-examples", str(bench.size(50, 5)), "--phases", "coverage,fuzzing", "--no-color"),
                # It would revoke the key that it uses, and meet only 401s from then on.
                *("--exclude-name", "DELETE /api/v1/keys/{id}", "--suppress-health-check", "all"),
            ],
            cwd=folder,
            capture_output=True,
            text=True,
        )
        for failure in re.split(r"\n_+ (?=[A-Z]+ /)", done.stdout)[1:] if done.returncode else ():
            found.add(failure.partition(" _")[0], failure)
        found.expect(done.returncode == 0, "schemathesis fails", (done.stdout + done.stderr)[-1500:])
        cases += sum(map(int, re.findall(r"(\d+) generated", done.stdout)))
    found.expect("Fault in" not in server.output, "the server logged a fault", server.output[-1500:])
    return f"{cases:,} generated requests"
