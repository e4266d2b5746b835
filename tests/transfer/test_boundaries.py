"""What must not come in with a file: its keys, and files that were not given."""

import json

import pytest

from imprint_core.models import to_json
from registry.transfer.items import Item
from registry.transfer.readers import sources
from tests.transfer.reading import item_of, refusal_of
from tests.transfer.support import write_files

KEY = "sk-" + "HIDDEN" * 4
CHAT = "messages: [{role: user, content: '{{api_key}}'}]\n"
MCP = {"type": "mcp", "headers": {"Authorization": "HIDDEN"}}


@pytest.mark.parametrize(
    ("path", "text", "named"),
    [
        ("a.md", "---\nconfig: {api_key: HIDDEN, base_url: HIDDEN}\n---\nx", "api_key, base_url"),
        ("a.md", f"---\ninputs: {{a: {{default: {KEY}}}}}\n---\n{{{{a}}}}", "the value of a"),
        ("a.md", "---\nconfig: {db: 'postgres://me:HIDDEN@db/a'}\n---\nx", "db"),
        ("a.prompt", "---\nauthToken: HIDDEN\nconfig: {apiKey: HIDDEN}\n---\nx", "apiKey, authToken"),
        ("a.prompt", "---\ninput: {default: {apiKey: HIDDEN}}\n---\n{{apiKey}}", "the value of apiKey"),
        ("a.prompty", f"---\nmodel: {{parameters: {{tools: [{json.dumps(MCP)}]}}}}\n---\nx", "tools"),
        ("a.prompt.yml", CHAT + "testData: [{api_key: HIDDEN}]", "examples with api_key"),
        (
            "a.yaml",
            "_type: prompt\ntemplate: '{api_key}'\npartial_variables: {api_key: HIDDEN}",
            "the value of api_key",
        ),
    ],
)
def test_a_key_is_left_out_of_every_format_and_named(path, text, named):
    item = item_of({path: text})

    assert "HIDDEN" not in str(to_json(item))
    assert item.remark.endswith(f"Connections and keys are left out: {named}.")


@pytest.mark.parametrize("sign", "*!")
def test_an_error_in_yaml_does_not_show_a_key(sign):
    message = refusal_of({"a.prompty": f"---\napi_key: {sign}HIDDEN\n---\nx"})

    assert message.startswith("Line 2") and "HIDDEN" not in message


def test_names_that_only_resemble_a_key_stay():
    config = {"eos_token": "</s>", "prompt_cache_key": "a", "form": {"properties": {"password": {}}}}
    front = {"model": {"parameters": config}, "sample": {"sort_key": "date", "secret_word": "owl"}}

    item = item_of({"a.prompty": f"---\n{json.dumps(front)}\n---\n" + "{{sort_key}} {{secret_word}}"})

    assert item.content["config"] == config
    assert item.examples[0].inputs == front["sample"]


def test_a_link_is_followed_only_to_a_file_of_the_import(tmp_path):
    texts = {"out.txt": "Out", "in/.env": "Out", "in/a.txt": "In", "in/b.j2": "{% include 'up.txt' %}"}
    folder = write_files(tmp_path, texts | {"in/c.prompt": "{{> up}}"}) / "in"
    links = {"same.txt": "a.txt", "up.txt": "../out.txt", "env.txt": ".env", "_up.prompt": "../out.txt"}
    for name, target in links.items():
        (folder / name).symlink_to(target)
    (tmp_path / "link").symlink_to(folder)

    found = [*sources.read_path(tmp_path / "link"), *sources.read_path(folder / "c.prompt")]

    assert [each.source for each in found if isinstance(each, Item)] == ["a.txt", "same.txt"]
    assert all("a link to a file outside" in each.message for each in found if not isinstance(each, Item))
