"""Reads one LangChain file into an item: its prompt, and the model that the hub keeps beside it."""

from collections.abc import Iterator
from typing import Any

from msgspec import UNSET

from imprint_client import templates
from imprint_client.templates import ContentJson
from registry.transfer.items import Found
from registry.transfer.readers import plain_or_jinja, settings
from registry.transfer.readers.base import Folder, file_item
from registry.transfer.readers.langchain import messages, objects
from registry.transfer.readers.langchain.objects import Object, object_at
from registry.transfer.readers.langchain.texts import Texts, as_printed
from registry.transfer.readers.remarks import Remarks
from registry.transfer.readers.yaml_nodes import Node, Source

# A prompt that is piped into a model.
_SEQUENCES = ("RunnableSequence", "PromptPlayground")
# A model's other fields say how to reach it, so only these are taken.
_SETTINGS = {"model_name": "model", "model_id": "model", "max_tokens_to_sample": "max_tokens"} | {
    name: name
    for name in (
        *("model", "temperature", "top_p", "top_k", "seed", "n", "stop", "stop_sequences", "max_tokens"),
        *("max_completion_tokens", "max_output_tokens", "frequency_penalty", "presence_penalty"),
        *("logit_bias", "reasoning_effort", "verbosity", "thinking"),
    )
}


def recognizes(document: Any) -> bool:
    match document:
        case {"manifest": {"lc": 1} as manifest}:
            return recognizes(manifest)
        case {"lc": 1}:
            name = objects.class_name(document)
            return "Prompt" in name or name in _SEQUENCES
        case {"_type": str(saved_type)}:
            return saved_type in (*objects.SAVED_TYPES, "few_shot_with_templates")
        case {"input_variables": list()}:
            return "template" in document or "template_path" in document
    return False


def read_document(folder: Folder, path: str, document: Any) -> Iterator[Found]:
    root, remarks = Node(document, Source(folder.read_text(path))), Remarks()
    prompt, parameters = object_at(root["manifest"] or root), {}
    if prompt.class_name in _SEQUENCES:
        steps = [*prompt.fields["middle"], prompt.fields["last"]]
        prompt, parameters = object_at(prompt.fields["first"]), _parameters(steps, remarks)
    content = _content(prompt, Texts(folder, path, remarks)) | settings.to_fields(parameters, remarks)
    if prompt.class_name == "StructuredPrompt":
        content["outputSchema"] = _output_schema(prompt.fields, remarks)
    tags = [tag.text() for tag in prompt.fields["tags"]] or UNSET
    yield file_item(path, content, remarks, tags=tags, accept_literal=True)


def _content(prompt: Object, texts: Texts) -> ContentJson:
    if "Message" in prompt.class_name or prompt.class_name in messages.CHAT_CLASSES:
        content = plain_or_jinja.to_content({"type": "prompt", "messages": list(messages.of(prompt, texts))})
    else:
        content = plain_or_jinja.to_content({"type": "prompt", "template": texts.of(prompt)})
    used = templates.declared_inputs(content)
    defaults = as_printed(content, {name: value for name, value in texts.defaults.items() if name in used})
    inputs = content.get("inputs", {}) | {name: {"default": value} for name, value in defaults.items()}
    return content | {"inputs": inputs}


def _parameters(steps: list[Node], remarks: Remarks) -> dict[str, Any]:
    """The settings of the model that comes first after the prompt, with whatever is bound to it."""
    model, *later = steps
    bound: dict[str, Any] = {}
    while objects.class_name(model.value).endswith("Binding"):
        bound, model = model["kwargs"]["kwargs"].mapping() | bound, model["kwargs"]["bound"]
    fields = model["kwargs"].mapping() | model["kwargs"]["model_kwargs"].mapping()
    own = {_SETTINGS[key]: value for key, value in fields.items() if key in _SETTINGS}
    parameters = own | {key: value for key, value in bound.items() if not key.startswith("ls_")}
    heading = "These settings of the model are left out, with any connection and key"
    remarks.name(heading, *fields.keys() - _SETTINGS.keys() - {"model_kwargs"})
    left = [objects.class_name(step.value) or step.name for step in (later if own else [model, *later])]
    remarks.name("These steps after the prompt are left out", *left)
    return {key: value for key, value in parameters.items() if not objects.is_missing(value)}


def _output_schema(fields: Node, remarks: Remarks) -> dict[str, Any]:
    schema = fields["schema_"] or fields["schema"]
    if objects.is_missing(schema.value):
        raise schema.fault("is a class, which LangChain did not write out. Give the prompt its JSON Schema.")
    options = fields["structured_output_kwargs"].mapping()
    remarks.name("These options of the structured output are left out", *options)
    match objects.unescaped(schema.mapping()):
        case (
            {"function": {"parameters": dict(inner)}}
            | {"json_schema": {"schema": dict(inner)}}
            | {"name": str(), "parameters": dict(inner)}
            | {"name": str(), "schema": dict(inner)}
            | dict(inner)
        ) if inner:
            return inner
    raise schema.fault("must be a JSON Schema.")
