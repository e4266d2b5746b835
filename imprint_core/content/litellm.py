"""A prompt as messages for LiteLLM, which keeps its caller's values to itself and fills them in."""

import re
from typing import Any

from imprint_client import templates
from imprint_client.errors import ErrorCode, Invalid
from imprint_client.templates import ContentJson, Message

from .plain import as_plain, unsupported

CLIENT = "LiteLLM"
_IN_BRACES = re.compile(r"\{([^{}]+)\}")
_WHOLE_TEXT = re.compile(r"template|messages\[\d+\]\.content")


def to_messages(content: ContentJson, role: str = "user") -> list[Message]:
    """Refuses what LiteLLM would not send as Imprint renders it. `role` is that of a text prompt."""
    content = as_plain(content, CLIENT)
    _require_readable(content)
    rendered = templates.render(content, _inputs(content))
    return [{"role": role, "content": rendered}] if isinstance(rendered, str) else rendered


def _require_readable(content: ContentJson) -> None:
    """LiteLLM replaces every `{name}` in a string content, with no escape, and nothing elsewhere."""
    variables, literal = set(templates.variables(content)), templates.literals(content)
    for path, text in templates.texts(content):
        is_filled = _WHOLE_TEXT.fullmatch(path)
        for part in templates.parse(text, literal):
            if isinstance(part, templates.Variable) and not is_filled:
                cause = f"LiteLLM fills in no part and no tool call, and {path} has the input {part.name}."
                raise unsupported(cause, path)
            in_braces = (
                _IN_BRACES.findall(part.text) if is_filled and isinstance(part, templates.Text) else ()
            )
            if name := min(variables.intersection(in_braces), default=None):
                raise unsupported(
                    f"LiteLLM would put the input {name} in place of the prompt's own text {{{name}}} too. "
                    "Reword that text, or rename the input."
                )


def _inputs(content: ContentJson) -> dict[str, Any]:
    """Each variable as `{name}`: LiteLLM would leave a pair of braces around the value of `{{name}}`."""
    declared = templates.declared_inputs(content)
    inputs: dict[str, Any] = {name: f"{{{name}}}" for name in declared}
    *earlier, last = (message.get("placeholder") for message in content.get("messages", [{}]))
    for name in templates.placeholders(content):
        # LiteLLM puts the caller's messages after the prompt's, so only a last placeholder can take them.
        if name == last and name not in earlier:
            if declared[name].get("default"):
                raise Invalid(
                    ErrorCode.UNSUPPORTED_PLACEHOLDER,
                    f"LiteLLM always puts the caller's messages in place of {name}, so its default messages "
                    "would be lost. Write them into the prompt before the placeholder, or empty the default.",
                )
            inputs[name] = []
        elif "default" in declared[name]:
            del inputs[name]
        else:
            message = f"LiteLLM cannot fill the placeholder {name}: put it last, or give it a default."
            raise Invalid(ErrorCode.UNSUPPORTED_PLACEHOLDER, message)
    return inputs
