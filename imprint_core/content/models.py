"""What a version holds: a prompt or a decision schema.

The docstrings and descriptions here are shown in the API's reference. Published content has no empty
fields, so a field at its default is one that was left out.
"""

import re
from collections.abc import Iterator
from typing import TYPE_CHECKING, Annotated, Any, Literal, get_args

import msgspec
from msgspec import UNSET, Meta, UnsetType

from imprint_client import schemas, templates
from imprint_client.errors import Invalid
from imprint_client.input_types import TYPES, constraints, type_fault
from imprint_client.templates import ContentJson
from imprint_core.models import Fault, Model, Must, Rule, Unique, faults

Kind = Literal["yes_no", "choice", "score"]
# The last four are what Gemini, LangChain and older OpenAI prompts call the same roles.
Role = Literal["system", "developer", "user", "assistant", "tool", "model", "human", "ai", "function"]
JsonType = Literal["string", "number", "integer", "boolean", "array", "object", "null"]
ROLES: tuple[Role, ...] = get_args(Role)

_COMPONENT = "#/components/schemas/{name}"


def _schema_faults(schema: dict[str, Any]) -> Iterator[Fault]:
    try:
        schemas.check_schema(schema)
    except Invalid as error:
        yield Fault((), f"is not a usable JSON Schema: {error.detail['cause']}")


Words = Annotated[str, Meta(min_length=1), Must("be text that is not blank", str.strip)]
Identifier = Annotated[
    str,
    Meta(min_length=1),
    Must("be a name of letters, digits and underscores that does not start with a digit", str.isidentifier),
]
Fingerprint = Annotated[str, Must("be a fingerprint", re.compile(r"sha256:[0-9a-f]{64}").fullmatch)]
JsonSchema = Annotated[dict[str, Any], Must("be a JSON Schema object"), Rule(_schema_faults)]
Config = Annotated[dict[str, Any], Meta(description="Settings for the caller, such as a temperature.")]


class _Part(Model, omit_defaults=True, rename="camel"):
    pass


class TextPart(_Part, tag_field="type", tag="text"):
    """Text in a message that has parts."""

    text: Annotated[str, Meta(description="A template.")]


class ImageUrl(_Part):
    """Where an image is. Imprint never fetches it."""

    url: Annotated[Words, Meta(description="A template for an address or a `data:` URL.")]
    detail: Annotated[str, Meta(description="How closely the model looks, such as `low` or `high`.")] = ""


class ImagePart(_Part, tag_field="type", tag="image_url", rename=None):
    """An image in a message."""

    image_url: ImageUrl


class File(_Part, rename=None):
    """A file, by its data or by a provider's id. Each field is a template."""

    file_data: str = ""
    file_id: str = ""
    filename: str = ""
    format: Annotated[str, Meta(description="Its media type, for providers that ask for it.")] = ""

    @classmethod
    def check(cls, fields: ContentJson) -> Iterator[Fault]:
        if not fields.get("file_data") and not fields.get("file_id"):
            yield Fault(("file_data",), "is required, or else file_id")


class FilePart(_Part, tag_field="type", tag="file"):
    """A file in a message."""

    file: File


class FunctionCall(_Part):
    """The tool that was called, and with what."""

    name: Words
    arguments: Annotated[str, Meta(description="A template for JSON. Strings that go into it are escaped.")]


class ToolCall(_Part):
    """A call of a tool in a worked example."""

    id: Words
    type: Literal["function"]
    function: FunctionCall


MessagePart = TextPart | ImagePart | FilePart


class Message(_Part, rename=None):
    """One message of a chat prompt, in the form of chat completions."""

    role: Role
    content: Annotated[
        str | Annotated[list[MessagePart], Meta(min_length=1)] | None,
        Meta(description="A template, or a list of parts. Only a message with tool calls may have none."),
    ] = None
    name: Annotated[str, Meta(description="Tells apart speakers that have the same role.")] = ""
    tool_calls: Annotated[list[ToolCall], Meta(description="For an assistant."), Unique("id")] = []
    tool_call_id: Annotated[str, Meta(description="For a tool: the call that it answers.")] = ""

    @classmethod
    def check(cls, fields: ContentJson) -> Iterator[Fault]:
        if fields.get("content") is None and "tool_calls" not in fields:
            yield Fault(("content",), "is required", "missing")
        if "tool_calls" in fields and fields.get("role") not in ("assistant", "model", "ai"):
            yield Fault(("tool_calls",), "belongs only to an assistant's message")
        if "tool_call_id" in fields and fields.get("role") != "tool":
            yield Fault(("tool_call_id",), "belongs only to a message with the role tool")


class Placeholder(_Part):
    """The place in a chat prompt for messages that the caller gives, such as the conversation so far."""

    placeholder: Annotated[Identifier, Meta(description="The input that holds the messages.")]


class Input(_Part, forbid_unknown_fields=False):
    """What a caller gives under one name. It is a JSON Schema, and may have any of its keywords."""

    type: Annotated[
        JsonType | list[JsonType] | UnsetType,
        Meta(description="Without it, any value fits."),
        Must(f"be one of {', '.join(TYPES)}, or a list of them"),
    ] = UNSET
    description: str = ""
    default: Annotated[Any, Meta(description="Makes the input optional. It may be null.")] = UNSET


class Tool(_Part):
    """A function that the model may call."""

    name: Annotated[
        str,
        Meta(min_length=1, max_length=128),
        Must("be 1 to 128 letters, digits or any of _ - . / :", re.compile(r"[\w./:-]+").fullmatch),
    ]
    description: str = ""
    parameters: Annotated[JsonSchema, Meta(description="A JSON Schema of the arguments.")] = {}
    strict: Annotated[bool | UnsetType, Meta(description="Asks the model to keep to the schema.")] = UNSET


class Include(_Part):
    """A version whose text was written into this one when it was published."""

    ref: Annotated[Words, Meta(description="Its exact reference, such as `shared/tone@1.2.0`.")]
    content_hash: Annotated[Fingerprint, Meta(description="Its fingerprint.")]


class Option(_Part):
    """One possible answer to a choice."""

    value: Annotated[Words, Meta(description="What callers get when it is chosen.")]
    description: Annotated[str, Meta(description="Tells the model when to choose it.")] = ""


class Level(_Part):
    """One step on the scale of a score."""

    label: Annotated[Words, Meta(description="What callers get when it is chosen.")]
    description: Annotated[str, Meta(description="Tells the model when to choose it.")] = ""


def _declaration_faults(declaration: dict[str, Any]) -> Iterator[Fault]:
    advice = "is not a known field: use type, description, default or another keyword of JSON Schema"
    found = [Fault((key,), advice, "unknown") for key in declaration if key not in schemas.KEYWORDS]
    if not found and constraints(declaration):
        found = list(_schema_faults(declaration))
    if not found and "default" in declaration and (fault := type_fault(declaration, declaration["default"])):
        found = [Fault(("default",), fault)]
    return iter(found)


def _jinja_faults(fields: ContentJson) -> Iterator[Fault]:
    from imprint_client import jinja

    if "literal" in fields:
        yield Fault(("literal",), "belongs only to a plain prompt: in Jinja, write {% raw %} around the text")
    for steps, program in templates.programs(fields):
        found = jinja.program_faults(program)
        if program.media_line and steps[-1] not in ("content", "text"):
            found = [
                *found,
                jinja.Fault(
                    program.media_line, "has an image or a file, which only a message's text can hold"
                ),
            ]
        yield from (Fault(steps, f"on line {line} {message}", line=line) for line, message in found)
        if program.tokens > jinja.MAX_TOKENS:
            return


def _message_model(item: Any) -> type[Message | Placeholder]:
    is_placeholder = isinstance(item, Placeholder) or (isinstance(item, dict) and "placeholder" in item)
    return Placeholder if is_placeholder else Message


Inputs = Annotated[
    dict[Identifier, Annotated[Input, Rule(_declaration_faults)]],
    Meta(description="Each input's declaration, by name."),
    Must("be an object, from each input's name to its declaration"),
]

if TYPE_CHECKING:
    AnyMessage = Message | Placeholder
else:
    # msgspec tells models apart only by a tag, and these two have none. So `Prompt` converts them itself.
    _EITHER = [{"$ref": _COMPONENT.format(name=name)} for name in ("Message", "Placeholder")]
    AnyMessage = Annotated[
        Any, Meta(extra_json_schema={"oneOf": _EITHER}), Rule(lambda item: faults(_message_model(item), item))
    ]


class Prompt(_Part, tag_field="type", tag="prompt"):
    """Text for a model, with `{{variables}}`. It has either a template or messages."""

    syntax: Annotated[Literal["plain", "jinja"], Meta(description="With `jinja`, templates have logic.")] = (
        "plain"
    )
    template: Annotated[Words, Meta(description="The text of a text prompt.")] = ""
    messages: Annotated[list[AnyMessage], Meta(description="The messages of a chat prompt.")] = []
    inputs: Inputs = {}
    literal: Annotated[list[Identifier], Meta(description="Names whose `{{tags}}` stay as written.")] = []
    config: Config = {}
    output_schema: Annotated[JsonSchema, Meta(description="A JSON Schema of the model's answer.")] = {}
    tools: Annotated[list[Tool], Unique("name")] = []
    includes: Annotated[list[Include], Meta(description="Set by publishing."), Unique("ref")] = []

    def __post_init__(self) -> None:
        self.messages = [msgspec.convert(item, _message_model(item)) for item in self.messages]

    @classmethod
    def check(cls, fields: ContentJson) -> Iterator[Fault]:
        if "template" in fields and "messages" in fields:
            yield Fault(("messages",), "cannot be given beside a template: keep one of the two")
        elif "template" not in fields and "messages" not in fields:
            yield Fault(("template",), "is required, or else messages")
        if templates.is_jinja(fields):
            yield from _jinja_faults(fields)
        declared = fields.get("inputs")
        for name in templates.placeholders(fields):
            declaration = declared.get(name) if isinstance(declared, dict) else None
            if not isinstance(declaration, dict):
                continue
            if declaration.get("type", "array") not in ("array", ["array"]):
                yield Fault(("inputs", name, "type"), "must be array, because this input is a placeholder")
            default = declaration.get("default", [])
            if not isinstance(default, list) or not all(isinstance(message, dict) for message in default):
                yield Fault(("inputs", name, "default"), "must be a list of messages")


class DecisionSchema(_Part, tag_field="type", tag="decision"):
    """A question for a model, with the answers that it may give."""

    kind: Kind
    instructions: Annotated[Words, Meta(description="The question. The model gets the inputs separately.")]
    inputs: Inputs = {}
    options: Annotated[
        list[Option], Meta(min_length=2, max_length=255, description="For a choice."), Unique("value")
    ] = []
    scale: Annotated[
        list[Level],
        Meta(min_length=2, max_length=10, description="For a score, lowest first."),
        Unique("label"),
    ] = []
    config: Config = {}

    @classmethod
    def check(cls, fields: ContentJson) -> Iterator[Fault]:
        for field, kind in (("options", "choice"), ("scale", "score")):
            if fields.get("kind") == kind and field not in fields:
                yield Fault((field,), f"is required for a {kind}")
            elif fields.get("kind") in get_args(Kind) and fields["kind"] != kind and field in fields:
                yield Fault((field,), f"belongs only to a {kind}")

    @property
    def outcomes(self) -> dict[str, str]:
        """Each decision that it allows, as text and in order, with its description."""
        if self.kind == "yes_no":
            return {"true": "", "false": ""}
        if self.kind == "score":
            return {level.label: level.description for level in self.scale}
        return {option.value: option.description for option in self.options}


Content = Prompt | DecisionSchema


def load(published: ContentJson) -> Content:
    """Content that has been published. It was judged then, and is not judged again."""
    return msgspec.convert(published, Content)


def openapi_schemas() -> dict[str, Any]:
    """`Content` and its parts, as OpenAPI components by name."""
    (content, *_), components = msgspec.json.schema_components(
        [Content, Message, Placeholder], ref_template=_COMPONENT
    )
    for component in components.values():
        for field in component["properties"].values():
            # The empty default of a field only stands for its absence.
            field.pop("default", None)
    return {"Content": content, **components}
