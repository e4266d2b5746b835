"""The inputs that a caller gives, checked against what the content declares."""

import json
from typing import Any

from imprint_client import input_types, templates
from imprint_client.errors import ErrorCode, Invalid


def check_inputs(content: templates.ContentJson, inputs: Any) -> dict[str, Any]:
    """The content's own inputs, with defaults filled. Extra ones are left out."""
    if not isinstance(inputs, dict):
        raise Invalid(ErrorCode.INVALID_INPUTS, "The inputs must be an object, from each name to its value.")
    declared = templates.declared_inputs(content)
    if missing := [name for name, spec in declared.items() if name not in inputs and "default" not in spec]:
        raise input_types.missing_inputs(missing)
    values = {name: inputs[name] if name in inputs else spec["default"] for name, spec in declared.items()}
    input_types.check_types(declared, values)
    return values


def value_text(value: Any) -> str:
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)
