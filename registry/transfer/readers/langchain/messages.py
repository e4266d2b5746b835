"""The messages of LangChain's chat prompts."""

import json
from collections.abc import Callable, Iterator
from typing import Any

from imprint_client import templates
from imprint_client.templates import Message
from imprint_core.content.models import ROLES
from registry.transfer.readers import plain_or_jinja
from registry.transfer.readers.langchain.objects import Object, object_at
from registry.transfer.readers.langchain.texts import Texts
from registry.transfer.readers.yaml_nodes import Node

CHAT_CLASSES = ("ChatPromptTemplate", "StructuredPrompt")
_ROLES = {"System": "system", "Human": "user", "AI": "assistant", "Tool": "tool", "Function": "function"}
_PART_KEYS = "type text image_url file source_type url base64 data mime_type filename".split()

# Turns a text of a part into a template.
Convert = Callable[[Node], str]


def of(item: Object, texts: Texts) -> Iterator[Message]:
    name, fields = item
    speaker, _, rest = name.partition("Message")
    if name in CHAT_CLASSES:
        texts.note_options(fields)
        yield from _listed(fields, texts)
    elif name == "MessagesPlaceholder":
        yield _placeholder(fields, texts)
    elif name == "FewShotChatMessagePromptTemplate":
        yield from _few_shot(fields, texts)
    elif speaker in (*_ROLES, "Chat") and rest == "PromptTemplate":
        yield _speaker(speaker, fields, texts) | {"content": _templated(fields["prompt"], texts)}
    elif speaker in (*_ROLES, "Chat") and name.endswith("Message"):
        yield _speaker(speaker, fields, texts) | _finished(fields, texts)
    else:
        raise item.unknown("a message")


def _listed(fields: Node, texts: Texts) -> Iterator[Message]:
    messages = list(fields["messages"])
    if not fields["_type"]:
        for message in messages:
            yield from of(object_at(message), texts)
    elif len(messages) == 1:
        yield {"role": "user", "content": _templated(messages[0]["prompt"], texts)}
    else:
        raise fields["messages"].fault("does not say which role each has. Write the prompt with dumps().")


def _placeholder(fields: Node, texts: Texts) -> Message:
    name = fields["variable_name"].text()
    if not name.isidentifier():
        raise fields["variable_name"].fault("must be a name of letters, digits and underscores.")
    if fields["optional"]:
        texts.defaults.setdefault(name, [])
    if fields["n_messages"]:
        texts.remarks.name("Callers must cut these to n_messages, because Imprint passes all on", name)
    return {"placeholder": name}


def _few_shot(fields: Node, texts: Texts) -> Iterator[Message]:
    own = texts.apart()
    content = {"messages": list(of(object_at(fields["example_prompt"]), own))}
    for messages in texts.fill(content, fields, own):
        filled = templates.rewrite_texts({"messages": messages}, lambda _, text: plain_or_jinja.fixed(text))
        yield from filled["messages"]


def _speaker(speaker: str, fields: Node, texts: Texts) -> Message:
    extras = fields["additional_kwargs"]
    role = _ROLES.get(speaker) or fields["role"].text()
    role = extras["__openai_role__"].text({"human": "user", "ai": "assistant"}.get(role, role))
    if role not in ROLES:
        raise fields["role"].fault("must be system, developer, user, assistant or tool.")
    kept = {"__openai_role__", "name", *(["tool_calls"] if fields["tool_calls"] else [])}
    texts.remarks.name("These additional_kwargs are left out", *extras.mapping().keys() - kept)
    name = fields["name"].text("") or extras["name"].text("")
    return {"role": role, "name": name} if name else {"role": role}


def _templated(prompt: Node, texts: Texts) -> Any:
    if not isinstance(prompt.value, list):
        return texts.of(object_at(prompt))
    return [_templated_part(object_at(each), texts) for each in prompt]


def _templated_part(part: Object, texts: Texts) -> dict[str, Any]:
    def convert(text: Node) -> str:
        return texts.convert(text, part.fields)

    if part.class_name == "ImagePromptTemplate":
        return _image(part.fields["template"], convert)
    if part.class_name == "DictPromptTemplate":
        return _part(part.fields["template"], convert, texts)
    return {"type": "text", "text": texts.of(part)}


def _finished(fields: Node, texts: Texts) -> Message:
    """A message that is no template: its braces are text."""

    def convert(text: Node) -> str:
        return plain_or_jinja.fixed(text.text(""))

    content = fields["content"]
    is_list = isinstance(content.value, list)
    message: Message = {
        "content": [_part(each, convert, texts) for each in content] if is_list else convert(content)
    }
    if calls := [_tool_call(each) for each in fields["tool_calls"]]:
        message["tool_calls"] = calls
    if fields["tool_call_id"]:
        message["tool_call_id"] = fields["tool_call_id"].text()
    return message


def _tool_call(call: Node) -> dict[str, Any]:
    arguments = plain_or_jinja.fixed(json.dumps(call["args"].mapping(), ensure_ascii=False))
    function = {"name": call["name"].text(), "arguments": arguments}
    return {"id": call["id"].text(), "type": "function", "function": function}


def _part(part: Node, convert: Convert, texts: Texts) -> dict[str, Any]:
    """A part in the chat completions form, or one of LangChain's own content blocks."""
    if isinstance(part.value, str):
        return {"type": "text", "text": convert(part)}
    kind = part["type"].text()
    texts.remarks.name("These keys of parts are left out", *part.mapping().keys() - _PART_KEYS)
    if kind == "text":
        return {"type": "text", "text": convert(part["text"])}
    if kind == "image_url":
        return _image(part["image_url"], convert)
    if kind == "file" and part["file"]:
        return {"type": "file", "file": {key: convert(part["file"][key]) for key in part["file"].mapping()}}
    if kind == "image":
        return {"type": "image_url", "image_url": {"url": convert(_url(part))}}
    if kind in ("file", "audio", "video"):
        fields = {"file_data": _url(part), "filename": part["filename"], "format": part["mime_type"]}
        return {"type": "file", "file": {key: convert(text) for key, text in fields.items() if text}}
    raise part["type"].fault("must be that of a text, an image or a file.")


def _url(block: Node) -> Node:
    if data := block["base64"] or block["data"]:
        return data.holding(f"data:{block['mime_type'].text()};base64,{data.text()}")
    return block["url"].holding(block["url"].text())


def _image(image: Node, convert: Convert) -> dict[str, Any]:
    if isinstance(image.value, str):
        image = image.holding({"url": image.value})
    if image["path"]:
        raise image["path"].fault("names a file for the application to read. Give the image a url.")
    detail = image["detail"].text("")
    if "{" in detail:
        raise image["detail"].fault("is a variable, and must be written out: auto, low or high.")
    return {
        "type": "image_url",
        "image_url": {"url": convert(image["url"])} | ({"detail": detail} if detail else {}),
    }
