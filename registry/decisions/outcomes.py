"""A decision as people read it."""

from typing import Any


def outcome_label(outcome: Any, kind: str) -> str:
    if kind == "yes_no":
        return {"true": "Yes", "false": "No"}.get(str(outcome).lower(), outcome)
    return outcome
