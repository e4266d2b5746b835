"""A node as a package holds it, with its files read in. Digests cover every field."""

from typing import Literal

from msgspec import UNSET, UnsetType

from imprint_core.models import Model
from releases.documents import JsonObject

Origin = Literal["inline", "file", "package", "env", "config"]


class Prompt(Model):
    name: str
    role: str
    origin: Origin
    # The file's path, the pin's id, or the name of the variable or the configuration key.
    source: str | UnsetType = UNSET
    text: str | UnsetType = UNSET
    # Absent for a plain text, and for a pin, whose content has its own.
    syntax: Literal["jinja"] | UnsetType = UNSET


class Tool(Model):
    name: str
    description: str
    parameters: JsonObject
    permissions: list[str]
    # The node that it delegates to.
    node: str | None


class Contract(Model):
    input: JsonObject | None
    output: JsonObject | None
    tools: list[Tool]
    permissions: list[str]


class NodeDefinition(Model):
    node: str
    prompts: list[Prompt]
    prompts_sha256: str
    contract: Contract
    contract_sha256: str
    builders_sha256: str
    limits: JsonObject
    model: str | None
    parameters: JsonObject
    provider: str | None
    context_policy: str | None

    def sources(self, origin: Origin) -> list[str]:
        """Where the prompts of this origin come from: pins' ids, variables' names and so on."""
        return [str(prompt.source) for prompt in self.prompts if prompt.origin == origin]
