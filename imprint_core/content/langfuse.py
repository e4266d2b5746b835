"""Langfuse's form of a prompt, to content and back."""

import hashlib
import re
from collections.abc import Callable, Mapping
from contextlib import suppress
from typing import Any

from imprint_client import templates
from imprint_client.canonical import canonical_bytes
from imprint_client.errors import ErrorCode, Invalid
from imprint_client.templates import ContentJson
from imprint_core.jsontext import without

from . import mustache
from .parameters import PARAMETERS, from_parameter, to_parameters
from .plain import as_plain, beyond_variables, unsupported

CLIENT = "Langfuse’s SDK"
# How one Langfuse prompt includes another.
_PROMPT_TAG = re.compile(r"@@@langfusePrompt:name=([^|@]{1,512})\|(label|version)=([^|@]{1,100})@@@")


def readable(content: ContentJson) -> ContentJson:
    """The prompt as the SDKs can compile it: plain, and of each message only a role and a text."""
    content = as_plain(content, CLIENT)
    for index, message in enumerate(content.get("messages", ())):
        path = f"messages[{index}]"
        if field := next((field for field in ("tool_calls", "tool_call_id") if field in message), None):
            raise unsupported(f"{CLIENT} would drop the {field} of {path}.", f"{path}.{field}")
        if isinstance(message.get("content"), list):
            raise unsupported(f"{CLIENT} takes only text, and {path} has a list of parts.", f"{path}.content")
    return content


def filled_in(content: ContentJson) -> set[str]:
    """The names that Langfuse's SDKs fill in, which need not be identifiers."""
    content = _as_fetched(content)
    names = {name for _, text in templates.texts(content) for name in mustache.names(text)}
    return (names - templates.literals(content)) | set(templates.variables(content))


def presumed_mustache(content: ContentJson) -> bool | None:
    """Whether a version may be Langfuse's Mustache, when nothing was stored to say so.

    None if it holds what Langfuse cannot say, such as defaults. It is then an edit of the version beneath.
    """
    if templates.is_jinja(content):
        return False
    literal = templates.literals(content)
    texts = (text for _, text in templates.texts(content))
    reads_alike = all(mustache.escape(it, literal) == mustache.escape_prose(it, literal) for it in texts)
    if content.get("type") != "prompt" or reads_alike:
        return False
    return True if content.keys() <= {"type", "template", "messages", "config", "includes"} else None


def digest(content: ContentJson) -> str:
    """Equal for a content and its Langfuse form. It is stored, so changing it takes a migration."""
    config = content.get("config")
    own = config.keys() - PARAMETERS.values() if isinstance(config, dict) else ()
    texts = [text for _, text in templates.texts(_as_fetched(content))]
    settings = {name: content["config"][name] for name in sorted(own)}
    return hashlib.sha256(canonical_bytes({"texts": texts, "config": settings})).hexdigest()[:32]


def rewritten(prompt: Any, rewrite: Callable[[str], str]) -> Any:
    """A text prompt or a list of messages, with each of its texts rewritten."""
    if isinstance(prompt, str):
        return rewrite(prompt)
    if not isinstance(prompt, list):
        return prompt
    return [
        {**item, "content": rewrite(item["content"])}
        if isinstance(item, dict) and isinstance(item.get("content"), str)
        else item
        for item in prompt
    ]


def with_includes(prompt: Any, reference_for: Callable[[str, str, str], str]) -> Any:
    """The prompt with each tag as an include of `reference_for(name, "label" or "version", value)`."""

    def include(tag: re.Match[str]) -> str:
        return "{{> " + reference_for(*tag.groups()) + "}}"

    return rewritten(prompt, lambda text: _PROMPT_TAG.sub(include, text))


def with_tags(prompt: Any, targets: Mapping[str, tuple[str, str, str]]) -> Any:
    """The reverse, from each reference's target. An include that no tag can name stays as it is."""

    def write(text: str, part: templates.Text | templates.Variable | templates.Include) -> str:
        if isinstance(part, templates.Include) and part.reference in targets:
            tag = "@@@langfusePrompt:name={}|{}={}@@@".format(*targets[part.reference])
            if _PROMPT_TAG.fullmatch(tag):
                return tag
        return text[part.start : part.end]

    return rewritten(prompt, lambda text: "".join(write(text, part) for part in templates.parse(text)))


def to_content(kind: str | None, prompt: Any, config: Any = None) -> ContentJson:
    """Content for a Langfuse `type`, `prompt` and `config`. Sealing it finds what else is wrong."""
    if kind in (None, "text") and isinstance(prompt, str):
        body: dict[str, Any] = {"template": prompt}
    elif kind in (None, "chat") and isinstance(prompt, list):
        body = {"messages": [_message(item) for item in prompt]}
    else:
        message = "A text prompt is a string, and a chat prompt is a list of messages."
        raise Invalid(ErrorCode.INVALID_CONTENT, message)
    return {"type": "prompt", **body, "config": config}


def from_content(content: ContentJson) -> dict[str, Any]:
    """The `type`, `prompt` and `config` of a Langfuse answer."""
    config = dict(content.get("config", {}))
    for name, value in to_parameters(content).items():
        config.setdefault(name, value)
    if "template" in content:
        return {"type": "text", "prompt": content["template"], "config": config}
    messages = [
        {"type": "placeholder", "name": item["placeholder"]} if "placeholder" in item else item
        for item in content["messages"]
    ]
    return {"type": "chat", "prompt": messages, "config": config}


def is_form_of(sent: ContentJson, content: ContentJson) -> bool:
    """Whether `sent`, from `to_content`, is what a client gets of this content."""
    try:
        form = from_content(readable(content))
    except Invalid:
        return False
    fetched = to_content(form["type"], form["prompt"], form["config"])
    if "messages" in sent and not any("name" in item for item in sent["messages"] if isinstance(item, dict)):
        # The Python SDK drops a message's name.
        fetched["messages"] = [without(item, "name") for item in fetched.get("messages", ())]
    return _comparable(sent) == _comparable(fetched)


def revised(base: ContentJson, sent: ContentJson) -> ContentJson:
    """`sent` as the next version of `base`: what Langfuse's form cannot say is kept while it applies."""
    content = dict(sent)
    config = content["config"] = dict(sent["config"]) if isinstance(sent["config"], dict) else sent["config"]
    for field, name in PARAMETERS.items():
        if field not in base:
            continue
        if name in base.get("config", {}):
            # The caller saw config's own, and so cannot have meant to drop this one.
            content[field] = base[field]
        elif isinstance(config, dict) and (value := from_parameter(field, config.get(name))):
            content[field] = value
            del config[name]
    named = set(templates.variables({**sent, "literal": []}))
    literal = [name for name in _as_fetched(base).get("literal", ()) if name in named]
    content["literal"] = list(dict.fromkeys([*literal, *sent.get("literal", ())]))
    used_before = {*templates.variables(base), *templates.placeholders(base)}
    gone = used_before - templates.declared_inputs(content).keys()
    content["inputs"] = {name: spec for name, spec in base.get("inputs", {}).items() if name not in gone}
    return content


def as_jinja(sent: ContentJson) -> ContentJson:
    """The same prompt for an entry that is written in Jinja, whose callers a change of syntax would break."""
    literal = templates.literals(sent)
    content = templates.rewrite_texts(sent, lambda _, text: templates.to_jinja(text, literal))
    return without(content, "literal") | {"syntax": "jinja"}


def added_tag(sent: ContentJson, base: ContentJson | None) -> str | None:
    """A tag besides variables that `sent` did not get from `base`. It may be text, Mustache or Jinja."""
    fetched = _as_fetched(base or {})
    # What a Jinja prompt gives an SDK is known to be text.
    known = set(_other_tags(fetched)) if templates.is_jinja(base) and not templates.is_jinja(fetched) else ()
    return next((tag for tag in _other_tags(sent) if tag not in known), None)


def _other_tags(content: ContentJson) -> list[str]:
    texts = (text for _, text in templates.texts(content))
    return [text[tag.start : tag.end] for text in texts for tag in beyond_variables(text)]


def _as_fetched(content: ContentJson) -> ContentJson:
    """Plain, unless it cannot be."""
    with suppress(Invalid):
        return as_plain(content, CLIENT)
    return content


def _comparable(content: ContentJson) -> bytes:
    """As bytes, because Python holds True equal to 1 and ignores the order of a schema's properties."""
    texts = {field: content[field] for field in ("template", "messages") if content.get(field)}
    return canonical_bytes({**texts, "config": content["config"] or {}})


def _message(item: Any) -> Any:
    if not isinstance(item, dict):
        return item
    if item.get("type") == "placeholder":
        return {"placeholder": item.get("name")}
    return without(item, "type")
