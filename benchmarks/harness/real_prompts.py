"""Real applications' Jinja prompts, each with inputs of the shape that it reads."""

from typing import Any

from benchmarks.harness.processes import BenchmarkError
from imprint_client.templates import ContentJson
from imprint_core.content.shapes import sample, shaped_inputs
from tests.support.server import ROOT

FOLDER = ROOT.parent / "shared/data/prompts/jinja"
# The items of each list, and the characters of each text.
SIZES = {"small": (3, 60), "large": (200, 1000)}
_WORDS = "Where is the parcel that I ordered on Monday, and why was I charged twice for it? "


def with_inputs(items: int, characters: int) -> dict[str, tuple[ContentJson, dict[str, Any]]]:
    def filled(value: Any, seed: str) -> Any:
        if isinstance(value, list):
            return [filled(value[0], f"{seed} {number}") for number in range(items)]
        if isinstance(value, dict):
            return {key: filled(member, f"{seed} {key}") for key, member in value.items()}
        return (f"{seed}: {_WORDS}" * (characters // len(_WORDS) + 1))[:characters]

    if not FOLDER.is_dir():
        raise BenchmarkError(f"This row needs the prompts in {FOLDER}.")
    found = {}
    for path in sorted(FOLDER.iterdir()):
        content = {"type": "prompt", "syntax": "jinja", "template": path.read_text("utf-8")}
        shapes = shaped_inputs(content)
        found[path.name] = content, {name: filled(sample(shape), name) for name, shape in shapes.items()}
    return found
