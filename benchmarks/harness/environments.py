"""Installing each peer into an environment of its own, in a cache folder."""

import os
import shutil
import sys
from pathlib import Path

from benchmarks.harness.processes import BenchmarkError, run
from tests.support.server import ROOT

CACHE = Path(os.environ.get("IMPRINT_BENCHMARK_CACHE") or Path.home() / ".cache" / "imprint-benchmarks")

PYTHON_PACKAGES = {
    "mlflow": ["mlflow==3.19.*", "psycopg2-binary"],
    "phoenix": ["arize-phoenix[pg]==20.26.*", "opentelemetry-sdk==1.45.0"],
    "phoenix-client": ["arize-phoenix-client"],
    "imprint": [str(ROOT)],
    # Apart from the tests' environment, because it needs an older jsonschema-rs than the server does.
    "schemathesis": ["schemathesis==4.*"],
}
PROMPTFOO = "promptfoo@0.126"
PROMPTFOO_NODE = (22, 22)

NO_TELEMETRY = {
    "DO_NOT_TRACK": "true",
    "MLFLOW_DISABLE_TELEMETRY": "true",
    "PHOENIX_TELEMETRY_ENABLED": "false",
    "PHOENIX_ALLOW_EXTERNAL_RESOURCES": "false",
    "PROMPTFOO_DISABLE_TELEMETRY": "1",
    "PROMPTFOO_DISABLE_UPDATE": "1",
    "PROMPTFOO_DISABLE_SHARING": "1",
    "PROMPTFOO_DISABLE_REMOTE_GENERATION": "true",
}


def install(name: str) -> None:
    """Install a peer once. Imprint itself is installed anew, as the checkout changes."""
    folder = CACHE / name
    if name == "imprint":
        shutil.rmtree(folder, ignore_errors=True)
    if (folder / ".installed").exists():
        return
    print(f"Installing {name} into {folder}", file=sys.stderr)
    if name == "promptfoo":
        _install_promptfoo(folder)
    else:
        _install_python(folder, PYTHON_PACKAGES[name])
    (folder / ".installed").touch()


def installed(name: str) -> Path:
    if not (CACHE / name / ".installed").exists():
        raise BenchmarkError(f"{name} is not installed: name it in the row's `needs`.")
    return CACHE / name


def promptfoo_command() -> list[str]:
    return [_node(), str((installed("promptfoo") / "node_modules/.bin/promptfoo").resolve())]


def _install_python(folder: Path, packages: list[str]) -> None:
    python = folder / "bin/python"
    if shutil.which("uv"):
        run(["uv", "venv", "--clear", "--python", sys.executable, folder])
        run(["uv", "pip", "install", "--compile-bytecode", "--python", python, *packages])
    else:
        run([sys.executable, "-m", "venv", "--clear", "--without-pip", folder])
        run([sys.executable, "-m", "pip", "--python", python, "install", *packages])


def _node() -> str:
    return shutil.which("node", path=f"{CACHE / 'node/bin'}{os.pathsep}{os.environ['PATH']}") or ""


def _install_promptfoo(folder: Path) -> None:
    version = run([_node(), "--version"]).lstrip("v").split(".") if _node() else ["0", "0"]
    if (int(version[0]), int(version[1])) < PROMPTFOO_NODE:
        wanted = "nodejs>={}.{}".format(*PROMPTFOO_NODE)
        if not shutil.which("micromamba"):
            raise BenchmarkError(f"promptfoo needs {wanted}. Put that, or micromamba, on the PATH.")
        run(["micromamba", "create", "--yes", "--prefix", CACHE / "node", "--channel", "conda-forge", wanted])
    folder.mkdir(parents=True, exist_ok=True)
    # Its install scripts download browsers, which no row uses.
    run(
        ["npm", "install", "--prefix", folder, "--no-fund", "--no-audit", "--ignore-scripts", PROMPTFOO],
        env={"PATH": f"{Path(_node()).parent}{os.pathsep}{os.environ['PATH']}"},
    )
