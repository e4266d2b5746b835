"""The real `@langfuse/client` against a running server. `javascript/package.json` says how to install it."""

import json
import os
import random
import shutil
import subprocess
from pathlib import Path

import pytest

from imprint_client import templates
from registry.catalog import labels
from registry.catalog.models import Version
from tests.protocols.prompts import REFUSED, SERVED, TOOLED, VALUES
from tests.support.world import prompt

FOLDER = Path(__file__).parent / "javascript"

pytestmark = pytest.mark.skipif(
    not (shutil.which("node") and (FOLDER / "node_modules").is_dir()),
    reason="Node or Langfuse's JavaScript SDK is not installed",
)


class Thrown(Exception):
    pass


@pytest.fixture
def js(server, world):
    """Runs a function's body, which sees `langfuse`, `older`, `get` and `given`, and returns its value."""
    env = os.environ | {
        "LANGFUSE_BASE_URL": server.url,
        "LANGFUSE_PUBLIC_KEY": "support",
        "LANGFUSE_SECRET_KEY": world.key("publish", "web-app"),
        "LANGFUSE_TIMEOUT": "60",
    }
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "encoding": "utf-8"}
    with subprocess.Popen(["node", FOLDER / "run.mjs"], env=env, **pipes) as node:

        def run(code, **given):
            print(json.dumps({"code": code, "given": given}), file=node.stdin, flush=True)
            outcome = json.loads(node.stdout.readline())
            if "error" in outcome:
                raise Thrown(outcome["error"])
            return outcome["value"]

        yield run
        node.kill()


def compiled(js, name, values):
    return js("return (await get(given.name)).compile(given.values)", name=name, values=values)


RECREATE = """
    const { name, type, prompt, config } = await get(given.name);
    return (await langfuse.prompt.create({ name: given.as ?? name, type, prompt, config })).version;
"""


def test_text_that_looks_like_a_tag_is_kept(js, world):
    text = "keep {{ count }} and {{code here}} for {{name}}"
    world.publish("keep", prompt(text, literal=["count"]))
    world.publish("chat", {"type": "prompt", "messages": [{"role": "user", "content": text}]})
    expected = "keep {{ count }} and {{code here}} for Ada"
    assert compiled(js, "keep", {"name": "Ada", "count": 3}) == expected
    assert compiled(js, "chat", {"name": "Ada", "count": 3})[0]["content"] == expected.replace(
        "{{ count }}", "3"
    )
    by_older = "return (await older.getPrompt('keep', undefined, {label: 'latest'})).compile({name: 'Ada'})"
    assert js(by_older) == expected
    assert js(RECREATE, name="keep", **{"as": "copy"}) == 1
    assert Version.objects.get(entry__name="copy").content == prompt(text, literal=["count"])


def test_any_text_is_compiled_as_imprint_renders_it_or_refused(js, world):
    pieces = ["{{", "}}", "{", "}", "{{x}}", "{{ y }}", "{{lit}}", "{{a.b}}", "{{a-b}}", "{{\nw\n}}", "{{}}"]
    pieces += ["{{#s}}", "{{^t}}", "{{/s}}", "{{! note }}", "{{> p}}", "{{&z}}", "{{=| |=}}", '{{"a": 1}}']
    pieces += ["{{two words}}", "\n", "\r\n", " ", "\t", "text", "é", "⟦", "=", "<&>"]
    chance, refused = random.Random(1), 0
    for number in range(200):
        text = "".join(chance.choices(pieces, k=chance.randint(1, 9))) + chance.choice([".", "\n{"])
        name, content = f"p{number}", prompt(text, literal=["lit"])
        values = dict.fromkeys([*templates.variables(content), "lit"], "<b>{{y}}")
        world.publish(name, content, accept_literal=True)
        try:
            assert compiled(js, name, values) == templates.render(content, values), text
        except Thrown as error:
            assert ("{{/s}}" in text, "has the section s" in str(error)) == (True, True), text
            refused += 1
        else:
            assert js(RECREATE, name=name) == 1, text
            assert compiled(js, name, values) == templates.render(content, values), text
    assert 0 < refused < 20


@pytest.mark.parametrize("name", ["greeting", "Team/Greeting"])
def test_what_is_created_through_the_sdk_runs_as_mustache(js, world, name):
    text = "Hi {{first-name}} {{user.city}} {{{raw}}}{{#tips}} {{.}}{{/tips}}{{! aside }}"
    assert js("return (await langfuse.prompt.create(given)).prompt", name=name, prompt=text) == text
    values = {"first-name": "Ada", "user": {"city": "Bonn"}, "raw": "<", "tips": ["a", "b"]}
    assert compiled(js, name, values) == "Hi Ada Bonn < a b"

    world.publish(Version.objects.get().entry.name, prompt(text + " {{code here}} {{n}}", literal=["n"]))
    assert compiled(js, name, values) == "Hi Ada Bonn < a b {{code here}} {{n}}"
    assert compiled(js, name, {**values, "code here": "x"}) == "Hi Ada Bonn < a b x {{n}}"


def test_a_name_that_is_text_to_imprint_can_still_be_filled_in(js, world):
    world.publish("greeting", "Hi {{first-name}}.")
    found = [
        compiled(js, "greeting", values) for values in ({}, *({"first-name": v} for v in ("Ada", "", 0)))
    ]
    assert found == ["Hi {{first-name}}.", "Hi Ada.", "Hi .", "Hi 0."]


def test_a_section_runs_once_it_has_been_created_through_the_sdk(js, world):
    text = "{{#vip}}Welcome back. {{/vip}}Hello."
    world.publish("greeting", text, accept_literal=True)
    with pytest.raises(Thrown, match="create this same text once through the SDK"):
        compiled(js, "greeting", {})
    assert js("return (await langfuse.prompt.create(given)).version", name="greeting", prompt=text) == 1
    assert compiled(js, "greeting", {"vip": True}) == "Welcome back. Hello."


def test_tools_and_the_output_schema_survive_a_round_trip(js, world):
    world.publish("advisor", TOOLED)
    config = js("return (await get('advisor')).config")
    assert [tool["function"] for tool in config["tools"]] == TOOLED["tools"]
    assert (js(RECREATE, name="advisor"), Version.objects.count()) == (1, 1)


def test_a_break_is_refused_and_can_be_accepted(js, world):
    labels.move_label(world.access, "hi", "production", world.publish("hi", "Hi").number)
    create = "return (await langfuse.prompt.create(given)).version"
    update = "return (await langfuse.prompt.update(given)).labels"
    assert js(create, name="hi", prompt="Hi {{first-name}}") == 2
    with pytest.raises(Thrown, match=r"(?s)409.*first-name.*acceptBreaking"):
        js(update, name="hi", version=2, newLabels=["production"])
    assert js(update, name="hi", version=2, newLabels=["production", "acceptBreaking"]) == [
        "production",
        "latest",
    ]
    with pytest.raises(Thrown, match="breaking_change"):
        js(create, name="hi", prompt="Hi {{a}}", labels=["production"])
    assert js(create, name="hi", prompt="Hi {{a}}", labels=["production"], acceptBreaking=True) == 3


def test_an_optional_input_is_a_break_for_those_who_fetch(js, world):
    world.publish("hi", "Hi")
    js("await get('hi@^1', { label: undefined })")
    assert world.publish("hi", prompt("Hi {{name}}", inputs={"name": {"default": "you"}})).number == "2.0.0"


def test_jinja_is_compiled_as_imprint_renders_it_or_refused(js, world):
    by_older = "return (await older.getPrompt(given.name, 2)).compile(given.values)"
    for name, content in SERVED.items():
        # The mark of Mustache, which a version passes on, must not make the SDK run what Jinja kept as text.
        js("await langfuse.prompt.create(given)", name=name, prompt="{{#vip}}Hi{{/vip}}")
        world.publish(name, content)
        expected = templates.render(content, VALUES)
        assert compiled(js, name, VALUES) == js(by_older, name=name, values=VALUES) == expected
        assert js(RECREATE, name=name) == 2
    for name, (content, _) in REFUSED.items():
        world.publish(name, content)
        with pytest.raises(Thrown, match="unsupported_template"):
            compiled(js, name, VALUES)
