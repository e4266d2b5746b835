"""A node made ready to run many times: its templates parsed and its types compiled."""

from typing import Any

from msgspec import Struct

from imprint_client import schemas
from imprint_client.errors import ErrorCode, ImprintError
from imprint_client.node_prompts import NodePrompt
from imprint_client.templates import Template
from imprint_core.content.inputs import check_inputs
from imprint_core.content.shapes import TEXT_OR_JSON, shaped_inputs
from imprint_core.evaluation.checks import OutputType, mismatch
from imprint_core.evaluation.exchange import (
    EXTRA_PARAMETERS,
    STANDARD_PARAMETERS,
    Abort,
    Failure,
    Message,
    dump,
)
from imprint_core.models import to_json
from releases.documents import JsonObject
from releases.project import Node, pinned
from releases.project.definitions import Prompt
from releases.project.lock import graph_refusal

PRIVATE_ORIGINS = ("env", "config")
_DECLARED = ("name", "description", "parameters", "strict")
_REQUEST_PARAMETERS = STANDARD_PARAMETERS | EXTRA_PARAMETERS


def reference(prompt: Prompt) -> str:
    """What stands for a private prompt everywhere but in the request that a provider gets."""
    return f"{{{{{prompt.origin}:{prompt.source}}}}}"


class Tool(Struct):
    name: str
    permissions: list[str]
    # What the model is told of it.
    declaration: JsonObject
    validator: Any
    delegate: "Agent | None"


class Agent:
    def __init__(self, node: Node, installed: pinned.Installed, caller: "Agent | None" = None) -> None:
        self.node, self.name, written = node, node.name, node.definition
        self._entry: Node = caller._entry if caller else node
        # Shared by the whole family, so that each delegate is built once.
        self._built: dict[str, Agent] = caller._built if caller else {}
        # None means the provider of the case, which takes the place of the entry node's.
        self.provider = None if written.provider == self._entry.definition.provider else written.provider
        pinned.check_agreement(written, installed)
        self.definition = pinned.running_node(written, installed)
        self.applied_pins = pinned.pins_with_settings(written, installed)
        # providers.toml says what a node's own label stands for. A pin's model is asked for by its name.
        self.model = None if written.model else self.definition.model
        self.parameters = {
            name: value
            for name, value in self.definition.parameters.items()
            if name in written.parameters or name in _REQUEST_PARAMETERS
        }
        self.input_schema, self.output_schema = written.contract.input, self.definition.contract.output
        self.limits = {name: limit for name, limit in written.limits.items() if limit is not None}
        self._input = schemas.validator(self.input_schema or {})
        self.output = OutputType(self.output_schema, self.name)
        self._prompts = [_PreparedPrompt(prompt, installed, self.input_schema) for prompt in written.prompts]
        self.tools = {}
        for tool in self.definition.contract.tools:
            if tool.node and tool.node not in self._built:
                self._built[tool.node] = Agent(node.delegates[tool.node], installed, self)
            declaration = {key: value for key, value in to_json(tool).items() if key in _DECLARED}
            validator, delegate = schemas.validator(tool.parameters), self._built.get(tool.node or "")
            self.tools[tool.name] = Tool(tool.name, tool.permissions, declaration, validator, delegate)
        self.tool_list = [tool.declaration for tool in self.tools.values()]

    def family(self) -> list["Agent"]:
        """This node and all that it delegates to."""
        return [self, *(self._built[name] for name in self.node.delegates)]

    def input_fields(self) -> JsonObject:
        """The schema of each field of the input, as far as the contract and the prompts tell."""
        fields: JsonObject = {}
        for prompt in self._prompts:
            for name, shape in shaped_inputs(prompt.content).items():
                fields[name] = {} if shape.get("type") is TEXT_OR_JSON else shape
        for name, field in (self.input_schema or {}).get("properties", {}).items():
            fields[name] = fields.get(name, {}) | field if isinstance(field, dict) else field
        return fields

    def check_input(self, value: Any) -> JsonObject:
        """The variables that an input gives the prompts."""
        if problem := mismatch(self._input, value):
            raise Failure("invalid_input", f"The input of {self.name} is not valid: {problem}")
        return value if isinstance(value, dict) else {"input": value}

    def render(self, inputs: JsonObject, value: Any) -> list[Message]:
        messages = [message for prompt in self._prompts for message in prompt.messages(inputs)]
        if not any(message.get("role") == "user" for message in messages):
            messages.append({"role": "user", "content": value if isinstance(value, str) else dump(value)})
        return messages


class _PreparedPrompt:
    def __init__(self, prompt: Prompt, installed: pinned.Installed, input_type: JsonObject | None) -> None:
        self._prompt = prompt
        self._template: Template | NodePrompt | None = None
        self.content: JsonObject = {}
        if prompt.origin == "package":
            if prompt.source not in installed:
                raise graph_refusal(str(prompt.source), f"{prompt.source} is not installed")
            self.content = installed[prompt.source]
            self._template = Template(self.content)
        elif prompt.origin not in PRIVATE_ORIGINS:
            self._template = NodePrompt(to_json(prompt), input_type)
            self.content = self._template.content

    def messages(self, inputs: JsonObject) -> list[Message]:
        prompt, template = self._prompt, self._template
        try:
            if isinstance(template, NodePrompt):
                return template.render(inputs)
            rendered = template.render(check_inputs(self.content, inputs)) if template else reference(prompt)
        except ImprintError as error:
            if error.code in (ErrorCode.MISSING_INPUTS, ErrorCode.INVALID_INPUTS):
                raise Failure("invalid_input", error.message) from None
            # The input fits its type, so no case may pass by expecting this.
            raise Abort(f"{prompt.source or prompt.name} cannot be rendered. {error.message}") from None
        return [{"role": prompt.role, "content": rendered}] if isinstance(rendered, str) else rendered
