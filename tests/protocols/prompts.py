SCHEMA = {"type": "object", "properties": {"reasoning": {"type": "string"}, "answer": {"type": "string"}}}

# It holds all that Langfuse's form has no place for.
TOOLED = {
    "type": "prompt",
    "messages": [
        {"role": "system", "content": "Be {{tone}}. Keep {{ count }}.", "name": "rules"},
        {"placeholder": "history"},
    ],
    "inputs": {"tone": {"type": "string", "default": "kind"}},
    "literal": ["count"],
    "config": {"temperature": 0},
    "tools": [{"name": "lookup_order", "parameters": {"type": "object"}}],
    "outputSchema": SCHEMA,
}


def jinja(template, **more):
    return {"type": "prompt", "syntax": "jinja", "template": template, **more}


def chat(*messages, **more):
    return {"type": "prompt", "messages": list(messages), **more}


def user(content):
    return {"role": "user", "content": content}


VALUES = {"name": "Ada <&>"}
LOGIC = "Hello.\n{% if vip %}Dear {{ name }}{% endif %}"
IMAGE = {"type": "image_url", "image_url": {"url": "data:image/png;base64,AAAA"}}
CALL = {
    "role": "assistant",
    "tool_calls": [{"id": "c1", "type": "function", "function": {"name": "find", "arguments": '{"n": 1}'}}],
}
# Jinja that a caller with no engine can be given.
SERVED = {
    "names": jinja("Hi  {{- name }},{# aside #}\n{{ 1 + 1 }} and {{name}}\n"),
    "raw": jinja("{% raw %}{{ count }} {{#a}}b{{/a}} {% if c %}{% endraw %} {{ name }}"),
    "scoped": jinja("{% with %}{{ name -}} {% endwith %} !"),
    "fixed": jinja("{% for n in range(3) %}{{ n }}{% endfor %}"),
    "chat": chat(user("{% set n = 2 %}Rule {{ n }}."), user("I am {{ name }}."), syntax="jinja"),
}
# What Langfuse's SDKs cannot be given, with words of the refusal.
REFUSED = {
    "logic": (jinja(LOGIC), "template has {% if vip %} on line 2"),
    "filter": (jinja("{{ name|upper }}"), "{{ name|upper }}"),
    "clash": (jinja("{{ name }} {% raw %}{{name}}{% endraw %}"), "keeps as text"),
    "failing": (jinja("{{ {}.a }}"), "could not either"),
    "parts": (chat(user([IMAGE])), "messages[0] has a list of parts"),
    "media": (chat(user('{{ "data:,"|image }}'), syntax="jinja"), "messages[0] has a list of parts"),
    "call": (chat(user("Find it."), CALL), "tool_calls of messages[1]"),
    "result": (chat({"role": "tool", "tool_call_id": "c1", "content": "Late."}), "tool_call_id"),
}
