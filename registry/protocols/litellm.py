"""A version as LiteLLM's generic prompt API takes it. Its `prompt_id` is a reference."""

import re
from typing import Any

from imprint_client import templates
from imprint_client.errors import ErrorCode, Invalid
from imprint_client.references import split_reference
from imprint_core.content.parameters import to_parameters
from registry.accounts.actors import Actor
from registry.catalog.models import Version
from registry.catalog.resolving import Resolved, resolve

# LiteLLM merges these into its own call, so a prompt's editor must not reach settings such as `api_base`.
MODEL_PARAMETERS = (
    *("temperature", "top_p", "top_k", "seed", "stop", "n", "max_tokens", "max_completion_tokens"),
    *("frequency_penalty", "presence_penalty", "logit_bias", "logprobs", "top_logprobs"),
    *("reasoning_effort", "thinking", "verbosity", "response_format"),
    *("tools", "tool_choice", "parallel_tool_calls"),
)
_IN_BRACES = re.compile(r"\{([^{}]+)\}")


def find(actor: Actor, prompt_id: str) -> Resolved:
    """Refuses a version that LiteLLM cannot run, or that it may not have meant."""
    resolved = resolve(actor, prompt_id)
    version = resolved.version
    if version.content["type"] != "prompt":
        message = f"{version.ref} is a decision schema, which LiteLLM cannot run."
        raise Invalid(ErrorCode.NOT_A_PROMPT, message)
    if split_reference(prompt_id).selector is None:
        ref = version.entry.ref
        raise Invalid(
            ErrorCode.SELECTOR_REQUIRED,
            "LiteLLM sends neither prompt_label nor prompt_version, so prompt_id must name the version: "
            f"{ref}@production, {ref}@latest or {version.ref}.",
        )
    _require_readable(version.content)
    return resolved


def as_json(version: Version, role: str) -> dict[str, Any]:
    """`role` is that of a text prompt's one message."""
    config = version.content.get("config", {})
    parameters = {name: value for name, value in config.items() if name in MODEL_PARAMETERS}
    return {
        "prompt_id": version.ref,
        "prompt_template": _messages(version.content, role),
        "prompt_template_model": config["model"] if isinstance(config.get("model"), str) else None,
        "prompt_template_optional_params": parameters | to_parameters(version.content),
    }


def _require_readable(content: dict[str, Any]) -> None:
    """LiteLLM replaces every `{name}` of a variable, and has no escape for one that is meant as text."""
    variables, literal = set(templates.variables(content)), templates.literals(content)
    parts = (part for _, text in templates.texts(content) for part in templates.parse(text, literal))
    for text in (part.text for part in parts if isinstance(part, templates.Text)):
        if clashes := variables.intersection(_IN_BRACES.findall(text)):
            name = min(clashes)
            raise Invalid(
                ErrorCode.UNSUPPORTED_TEMPLATE,
                f"LiteLLM would put the input {name} in place of the prompt's own text {{{name}}} too. "
                "Reword that text, or rename the input.",
            )


def _messages(content: dict[str, Any], role: str) -> list[dict[str, Any]]:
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
    rendered = templates.render(content, inputs)
    return [{"role": role, "content": rendered}] if isinstance(rendered, str) else rendered
