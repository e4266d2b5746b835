"""A node made ready to run many times: its templates parsed and its types compiled."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from imprint_client.errors import ImprintError
from imprint_client.templates import Template, declared_inputs
from imprint_core import jsontext
from imprint_core.content import schemas
from imprint_core.content.inputs import check_inputs
from releases.evaluation.exchange import Failure, Message, dump, parse_or_keep, shown
from releases.project import Node, Prompt, pinned
from releases.project.lock import graph_refusal

PRIVATE_ORIGINS = ("env", "config")
# A pinned prompt's config also holds what only its application reads, and a provider would refuse that.
_REQUEST_PARAMETERS = frozenset(
    {
        *("temperature", "top_p", "top_k", "min_p", "seed", "stop", "logit_bias"),
        *("frequency_penalty", "presence_penalty", "repeat_penalty", "repetition_penalty"),
        *("max_tokens", "max_completion_tokens", "reasoning_effort", "verbosity"),
        *("response_format", "tool_choice", "parallel_tool_calls"),
    }
)


def reference(prompt: Prompt) -> str:
    """What stands for a private prompt everywhere but in the request that a provider gets."""
    return f"{{{{{prompt.origin}:{prompt.source}}}}}"


def mismatch(validator: Any, value: Any) -> str | None:
    return None if validator.is_valid(value) else validator.errors(value)[0]


@dataclass(frozen=True)
class Tool:
    name: str
    permissions: list[str]
    declaration: dict[str, Any]
    validator: Any
    delegate: "Agent | None"


class Agent:
    def __init__(
        self, node: Node, entry: Node | None = None, built: dict[str, "Agent"] | None = None
    ) -> None:
        entry = entry or node
        self._delegates = built = {} if built is None else built
        self.node = node
        self.name = node.name
        # None means the provider of the case, which takes the place of the entry node's.
        self.provider = None if node.provider == entry.provider else node.provider
        written = node.definition()
        pinned.check_agreement(written, node.installed)
        self.definition = pinned.running_node(written, node.installed)
        self.applied_pins = pinned.pins_with_settings(written, node.installed)
        # providers.toml says what a node's own label stands for. A pin's model is asked for by its name.
        self.model = None if node.model else self.definition["model"]
        self.parameters = {
            name: value
            for name, value in self.definition["parameters"].items()
            if name in node.parameters or name in _REQUEST_PARAMETERS
        }
        self.output_schema = self.definition["contract"]["output"]
        self.limits = {name: limit for name, limit in node.limits.items() if limit is not None}
        self._input = schemas.validator(node.input or {})
        self._output = schemas.validator(self.output_schema or {})
        self._prompts = [(prompt, _template(prompt)) for prompt in node.prompts]
        self.tools = {}
        for tool in self.definition["contract"]["tools"]:
            if (delegate := tool["node"]) and delegate not in built:
                built[delegate] = Agent(node.delegates[delegate], entry, built)
            self.tools[tool["name"]] = Tool(
                tool["name"],
                tool["permissions"],
                {key: tool[key] for key in ("name", "description", "parameters", "strict") if key in tool},
                schemas.validator(tool["parameters"]),
                built.get(delegate),
            )
        self.tool_list = [tool.declaration for tool in self.tools.values()]

    def family(self) -> list["Agent"]:
        """This node and all that it delegates to."""
        return [self, *(self._delegates[name] for name in self.node.delegates)]

    def input_fields(self) -> dict[str, Any]:
        """The schema of each field of the input, as far as the contract and the prompts tell."""
        fields: dict[str, Any] = {}
        for prompt in self.node.prompts:
            fields |= declared_inputs(prompt.content or {"template": prompt.text or ""})
        return fields | (self.node.input or {}).get("properties", {})

    def check_input(self, value: Any) -> dict[str, Any]:
        """The variables that an input gives the prompts."""
        if problem := mismatch(self._input, value):
            raise Failure("invalid_input", f"The input of {self.name} is not valid: {problem}")
        return value if isinstance(value, dict) else {"input": value}

    def render(self, inputs: dict[str, Any], value: Any) -> list[Message]:
        try:
            messages = list(self._messages(inputs))
        except ImprintError as error:
            raise Failure("invalid_input", error.message) from None
        if not any(message.get("role") == "user" for message in messages):
            messages.append({"role": "user", "content": value if isinstance(value, str) else dump(value)})
        return messages

    def read_output(self, text: str | None) -> Any:
        if text is None:
            raise Failure("invalid_output", "The model gave neither an answer nor a tool call.")
        if self.output_schema is None:
            return parse_or_keep(text)
        try:
            value = jsontext.loads(text)
        except ImprintError:
            if self.output_schema.get("type") != "string":
                raise Failure("invalid_output", f"The answer is not JSON: {shown(text)}") from None
            value = text
        return self.check_output(value)

    def check_output(self, value: Any) -> Any:
        if problem := mismatch(self._output, value):
            raise Failure("invalid_output", f"The output of {self.name} is not valid: {problem}")
        return value

    def _messages(self, inputs: dict[str, Any]) -> Iterator[Message]:
        for prompt, template in self._prompts:
            if template is None:
                rendered: str | list[Message] = reference(prompt)
            else:
                rendered = template.render(check_inputs(prompt.content, inputs) if prompt.content else inputs)
            yield from [{"role": prompt.role, "content": rendered}] if isinstance(rendered, str) else rendered


def _template(prompt: Prompt) -> Template | None:
    if prompt.origin in PRIVATE_ORIGINS:
        return None
    if prompt.origin == "package" and prompt.content is None:
        raise graph_refusal(str(prompt.source), f"{prompt.source} is not installed")
    return Template(prompt.content or {"template": prompt.text})
