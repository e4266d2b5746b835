"""A registry with something of everything, and the pages that show it."""

import re

from registry.accounts.actors import authenticate
from registry.catalog import drafts, entries, labels, registries, resolving, usage, withdrawals
from tests.support.world import choice, prompt

MARKUP = "<img src=x onerror=alert(1) class=injected>\"'></textarea></script>"


def chat(system, **more):
    messages = [
        {"role": "system", "content": system},
        {"placeholder": "history"},
        {"role": "user", "content": "{{question}}"},
    ]
    return {"type": "prompt", "messages": messages, **more}


def jinja(template, **more):
    return prompt(template, syntax="jinja", **more)


def worked(words):
    """A chat prompt with logic, every kind of part, a tool call and a full schema."""
    system = "{% if vip %}Be generous.{% endif %}\n{% for order in orders %}- {{ order.title }}\n{% endfor %}"
    parts = [
        {"type": "text", "text": f"{{# A note. #}}{{% raw %}}{words}{{% endraw %}}"},
        {"type": "image_url", "image_url": {"url": "https://pictures.invalid/{{ photo }}", "detail": "low"}},
        {"type": "file", "file": {"file_id": "file-1", "filename": words}},
    ]
    call = {"id": "call_1", "type": "function", "function": {"name": "lookup", "arguments": '{"order": 17}'}}
    order = {"type": "object", "properties": {"title": {"type": "string"}, "price": {"type": "number"}}}
    return {
        "type": "prompt",
        "syntax": "jinja",
        "messages": [
            {"role": "system", "content": system},
            {"role": "user", "content": parts},
            {"role": "assistant", "content": None, "tool_calls": [call]},
            {"role": "tool", "content": words, "tool_call_id": "call_1"},
        ],
        "inputs": {"orders": {"type": "array", "description": words, "items": order}},
    }


WORKED = worked("Plain words")


def words(answer):
    return " ".join(re.sub(r"<[^>]+>", " ", answer.text).split())


def draft_url(draft):
    return f"/r/{draft.entry.ref}/drafts/{draft.pk}"


def call(world, key_name, reference):
    """Counts a request by a new key, as the server does."""
    caller = authenticate(world.key("read", key_name))
    usage.count(usage.use_of(resolving.resolve(caller, reference)))
    usage.flush()


def furnish(world, words="Plain words"):
    """Puts `words` into every place that takes free text. Returns each page's path by its name."""
    access = world.access
    world.admin.name = words
    world.admin.save()
    access.actor.user.name = words
    registries.update_registry(access, description=words)
    world.publish("tone", f"Be brief. {words}")
    extras = {
        "inputs": {"customer": {"type": "string", "description": words, "default": words}},
        "config": {words: words},
        "tools": [{"name": "lookup", "description": words}],
    }
    for text in ("Advise", "Help", "Assist"):
        system = f"{text} {{{{customer}}}}.\n{{{{> support/tone@^1}}}}\n{words}"
        world.publish("advisor", chat(system, **extras), note=words)
    world.publish("tone", f"Be very brief. {words}")
    world.publish("route", choice("billing", words, instructions=words))
    entries.describe_entry(access, "advisor", words, words, [words])
    labels.move_label(access, "advisor", "production", "1.0.0")
    labels.move_label(access, "advisor", "production", "1.0.1")
    withdrawals.withdraw(access, "advisor", "1.0.0", words)
    call(world, words, "support/advisor@production")
    call(world, words, "support/advisor@^1")
    chat_draft = draft_url(drafts.open_draft(access, "advisor", content=chat(f"New. {words}", **extras)))
    decision_draft = draft_url(drafts.open_draft(access, "route", content=choice("payments", words, "other")))
    text_draft = draft_url(drafts.open_draft(access, "tone"))
    first_draft = draft_url(drafts.open_draft(access, "unpublished", content=prompt("", **{words: words})))
    world.publish("worked", worked(words))
    worked_draft = draft_url(drafts.open_draft(access, "worked"))
    tags_draft = draft_url(drafts.open_draft(access, "tags", content=prompt(f"{{% if {words} %}}")))
    advisor = "/r/support/advisor"
    return {
        "home": "/",
        "search": "/search?q=brief",
        "new registry": "/registries/new",
        "registry": "/r/support",
        "new entry": "/r/support/-/new",
        "chat version": advisor,
        "withdrawn version": f"{advisor}@1.0.0",
        "text version": "/r/support/tone",
        "decision version": "/r/support/route",
        "unpublished": "/r/support/unpublished",
        "versions": f"{advisor}/versions",
        "callers": f"{advisor}/callers",
        "compare": f"{advisor}/compare",
        "compare in one column": f"{advisor}/compare?view=unified",
        "details": f"{advisor}/details",
        "labels": f"{advisor}/labels",
        "move label": f"{advisor}/labels/move?label=production",
        "remove label": f"{advisor}/labels/remove?label=production",
        "withdraw": f"{advisor}/versions/1.0.2/withdraw",
        "restore": f"{advisor}/versions/1.0.0/restore",
        "new draft": f"{advisor}/drafts/new",
        "chat editor": chat_draft,
        "decision editor": decision_draft,
        "text editor": text_draft,
        "review": f"{chat_draft}/publish",
        "breaking review": f"{decision_draft}/publish",
        "review of the same content": f"{text_draft}/publish",
        "version with logic and parts": "/r/support/worked",
        "editor with logic and parts": worked_draft,
        "review of unrendered tags": f"{tags_draft}/publish",
        "review of invalid content": f"{first_draft}/publish",
    }
