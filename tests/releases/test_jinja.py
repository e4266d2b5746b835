"""A node's prompts in Jinja, from the project's files to a gateway."""

import json

import pytest

from imprint_client.errors import Invalid
from imprint_client.node_prompts import NodePrompt
from tests.releases.support import NODE, PROMPT, Workshop
from tests.support.world import Api
from tests.vectors import RENDERING

LOOP = "Be kind.\n{% for rule in ['a', 'b'] %}- {{ question }}\n{% endfor %}"


def add_prompt(shop, *lines):
    shop.edit(NODE, "[contract]", "\n".join(["[[prompts]]", 'name = "extra"', *lines, "[contract]"]))


def state(shop, syntax):
    shop.edit(NODE, f'file = "{PROMPT}"', f'file = "{PROMPT}"\nsyntax = "{syntax}"')


def use_provider(shop, provider):
    table = f'[providers.main]\nprotocol = "openai-chat"\nurl = "{provider.url}"\nmodel = "mock"\n'
    shop.write("providers.toml", table + "input_price = 0\noutput_price = 0")


def extra(shop):
    return shop.package()["package"]["prompts"][-1]


@pytest.mark.parametrize("name", ["a.j2", "a.jinja", "A.JINJA2"])
def test_a_file_is_jinja_by_its_name_unless_it_says_otherwise(shop, name):
    add_prompt(shop, f'file = "{shop.write(name, LOOP)}"')
    packaged = shop.package()
    assert (extra(shop)["syntax"], extra(shop)["text"]) == ("jinja", LOOP)
    shop.write(name, "\ufeff" + LOOP.replace("\n", "\r\n"))
    assert shop.package() == packaged
    shop.edit(NODE, 'name = "extra"', 'name = "extra"\nsyntax = "plain"')
    assert "syntax" not in extra(shop)


def test_stating_plain_changes_no_digest_and_jinja_changes_all(shop, tmp_path):
    before = shop.package()
    state(shop, "plain")
    assert shop.package() == before
    shop.edit(NODE, '"plain"', '"jinja"')
    after = shop.package()
    assert all(after[key] != before[key] for key in ("package_digest", "behaviour_sha256"))
    (agent,) = shop.run("prompt-diff", "--old", Workshop(tmp_path / "old").folder, "--new", ".")["agents"]
    assert (agent["changes"], agent["text_differences"][0]["syntax"]) == (
        ["prompt"],
        {"before": "plain", "after": "jinja"},
    )


def test_a_change_of_syntax_is_planned_shown_and_released(stored):
    stored.release("first")
    state(stored, "jinja")
    assert f"file:{PROMPT}, plain -> jinja): changed" in stored.text("prompt", "diff", "--baseline", "stable")
    stored.prepare("second")
    stored.activate("second")
    run = stored.run("run-admit", "--run", "r", "--subject", "s")
    assert run["package"]["prompts"][0]["syntax"] == "jinja"


@pytest.mark.django_db
def test_the_page_of_a_plan_shows_a_change_of_syntax_alone(served, world, client):
    served.depend()
    served.pin("1.0.0", "Be brief.")
    served.release("first")
    state(served, "jinja")
    served.pin("1.1.0", "Be brief.", syntax="jinja")
    assert "+ jinja" in served.text("prompt", "diff", "--baseline", "stable")
    served.prepare("second")
    digest = served.run("prompt-plan", *served.terms("second"))["plan_digest"]
    client.force_login(world.admin)
    page = client.get(f"/plans/{digest}").text
    assert "prompt system · Syntax" in page and "shared/tone 1.0.0 → 1.1.0 · Syntax" in page


@pytest.mark.parametrize(
    ("written", "lines_down"),
    [
        ('"One\\n{{ a b }}"', 0),
        ("'''\nOne\n\n{{ a b }}\nmore'''", 3),
        ('"""One\\n\\n\\\n   two\ninline = "x"\n{{ a b }}"""', 3),
        ('"""\n{{secret:KEY}}\n{% if a %}\n"""', 2),
        ('"""\nOne\n{{> shared/tone@^1}}"""', 2),
        ('"""\n{{ a|nonsense }}\n"""', 1),
    ],
)
def test_a_fault_in_an_inline_text_is_named_by_its_line_in_the_file(shop, written, lines_down):
    add_prompt(shop, 'syntax = "jinja"', "# inline = 'an earlier text'", f"inline = {written}")
    line = shop.read(NODE).split("\n").index("# inline = 'an earlier text'") + 2 + lines_down
    refusal = shop.refused("PROJECT_INVALID", "prompt-package")
    assert refusal["detail"] == {"file": NODE, "line": line}
    assert refusal["message"].startswith(f"{NODE}, line {line} has ")


def test_a_fault_in_a_file_or_in_the_table_is_named(shop):
    add_prompt(shop, f'file = "{shop.write("a.j2", LOOP + "{% endif %}")}"')
    assert shop.refused("PROJECT_INVALID", "prompt-package")["detail"] == {"file": "a.j2", "line": 3}
    shop.edit(NODE, 'file = "a.j2"', 'file = "a.j2"\nsyntax = "mustache"')
    assert "syntax must be plain or jinja" in shop.refused("PROJECT_INVALID", "prompt-package")["message"]
    shop.edit(NODE, 'file = "a.j2"\nsyntax = "mustache"', 'package = "shared/tone"\nsyntax = "jinja"')
    assert "which has its own" in shop.refused("PROJECT_INVALID", "prompt-package")["message"]


def test_logic_in_a_plain_prompt_is_packaged_or_run_only_once_that_is_stated(shop, tmp_path):
    shop.write(PROMPT, LOOP)
    for command in (["prompt-package"], ["eval", "--suite", "support-regression"], ["deploy", "plan"]):
        assert shop.refused("unrendered_tags", *command)["detail"] == {"file": PROMPT, "line": 2}
    assert shop.run("prompt-diff", "--old", ".", "--new", Workshop(tmp_path / "new").folder)["changed"]

    state(shop, "plain")
    shop.prepare("first")
    # What was packaged is not asked about again, whatever the project says by now.
    shop.edit(NODE, 'syntax = "plain"', "")
    shop.activate("first", "none")
    assert shop.run("run-admit", "--run", "r", "--subject", "s")["package"]["prompts"][0]["text"] == LOOP
    assert "unchanged" in shop.text("deploy", "plan")


@pytest.mark.parametrize("syntax", [{}, {"syntax": "jinja"}])
def test_a_gateway_fills_in_secrets_where_the_text_has_them_and_nowhere_else(syntax):
    prompt = NodePrompt({"role": "system", "text": "{{secret:KEY}} {{ said }}", **syntax})
    inputs, secrets = {"said": "{{secret:KEY}}"}, {"KEY": "{{ said }}{% \\1"}
    assert prompt.render(inputs) == [{"role": "system", "content": "{{secret:KEY}} {{secret:KEY}}"}]
    assert prompt.render(inputs, secrets)[0]["content"] == "{{ said }}{% \\1 {{secret:KEY}}"
    with pytest.raises(Invalid, match="secret:KEY"):
        prompt.render(inputs, {})


def test_a_template_never_sees_a_secret():
    text = "{% set key %}{{secret:KEY}}{% endset %}{{ key|upper }} {{ 'abc' in key }} {{ key|reverse }}"
    (message,) = NodePrompt({"role": "user", "text": text, "syntax": "jinja"}).render({}, {"KEY": "abc"})
    assert message["content"].startswith("abc false ") and "cba" not in message["content"]


def test_a_pin_keeps_its_syntax_parts_and_calls(shop, connected, provider):
    connected.add_registry("shared")
    photo = {"type": "image_url", "image_url": {"url": "https://example.com/{{ question|length }}.png"}}
    function = {"name": "lookup_order", "arguments": '{"order": "{{ question }}"}'}
    messages = [
        {"role": "user", "content": [{"type": "text", "text": LOOP}, photo]},
        {"role": "assistant", "tool_calls": [{"id": "c1", "type": "function", "function": function}]},
        {"role": "tool", "tool_call_id": "c1", "content": "Late."},
    ]
    content = {"type": "prompt", "syntax": "jinja", "messages": messages}
    connected.publish("tone", content, registry="shared")
    shop.depend()
    shop.run("pack-install")
    use_provider(shop, provider)
    inputs = {"question": 'Where is "A17"?'}
    case = {"id": "a", "input": inputs, "recording": "recordings/a.json", "expect": {"output": {}}}
    shop.write("suites/pinned.json", {"node": NODE, "cases": [case]})
    shop.text("eval", "--suite", "pinned", "--record")
    answer = Api(connected.key()).post("/render", json={"ref": "shared/tone", "inputs": inputs}).json()
    assert provider.requests[0]["messages"][-3:] == answer["messages"]

    connected.publish("tone", content | {"messages": messages[:1]}, "1.0.1", registry="shared")
    before = shop.write("before.json", shop.package())
    shop.run("pack-install", "--update")
    shown = shop.text("prompt", "diff", "--baseline", before)
    assert "lookup_order" in shown.partition("Dependency shared/tone 1.0.0 -> 1.0.1")[2]


@pytest.mark.parametrize("origin", ["package", "inline"])
def test_a_node_sends_what_every_other_route_renders(shop, provider, origin):
    use_provider(shop, provider)
    if origin == "package":
        shop.depend()
    for vector in RENDERING:
        content = vector["content"]
        lines = ['package = "shared/tone"']
        if origin == "package":
            shop.pin("1.0.0", content)
        elif content.keys() <= {"type", "syntax", "template"}:
            text = json.dumps(content["template"], ensure_ascii=False)
            lines = [f"inline = {text}", f'syntax = "{content.get("syntax", "plain")}"']
        else:
            continue
        shop.write(NODE, "\n".join(["[[prompts]]", 'name = "only"', 'role = "user"', *lines]))
        case = {"id": "a", "input": vector["inputs"], "live": "main", "expect": {"contains": "reply"}}
        limits = {"seconds": 60, "tokens": 100_000, "cost": 1}
        suite = {"node": NODE, "cases": [case], "sample": 1, "repeats": 1, "limits": limits}
        shop.write("suites/one.json", suite)
        provider.requests.clear()
        _, output = shop.call("eval", "--suite", "one")
        if "error" in vector:
            assert vector["error"]["says"] in output and not provider.requests, (vector["name"], output)
        else:
            expected = vector.get("messages") or [{"role": "user", "content": vector["text"]}]
            assert provider.requests, output
            assert provider.requests[0]["messages"][: len(expected)] == expected, vector["name"]
