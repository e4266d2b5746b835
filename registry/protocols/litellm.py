"""A version as LiteLLM's generic prompt API takes it. Its `prompt_id` is a reference."""

from typing import Any

from imprint_client.errors import ErrorCode, Invalid
from imprint_client.references import split_reference
from imprint_core.content.litellm import to_messages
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


def find(actor: Actor, prompt_id: str) -> Resolved:
    """Refuses what is no prompt, and a version that the caller may not have meant."""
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
    return resolved


def as_json(version: Version, role: str) -> dict[str, Any]:
    """`role` is that of a text prompt's one message."""
    config = version.content.get("config", {})
    parameters = {name: value for name, value in config.items() if name in MODEL_PARAMETERS}
    return {
        "prompt_id": version.ref,
        "prompt_template": to_messages(version.content, role),
        "prompt_template_model": config["model"] if isinstance(config.get("model"), str) else None,
        "prompt_template_optional_params": parameters | to_parameters(version.content),
    }
