"""Project files, packages and comparisons."""

import codecs
import json
import shutil

import pytest
from django.core.management import find_commands

from tests.releases.support import NODE, PROMPT, REPOSITORY, Workshop, files_under

COMMANDS = find_commands(str(REPOSITORY / "releases" / "management"))
OTHER_ORIGINS = """
[[prompts]]
name = "house"
env = "HOUSE_RULES"

[[prompts]]
name = "region"
config = "region.rules"

[[prompts]]
name = "token"
inline = '''Use
{{secret:ORDERS_TOKEN}}.'''
"""


def use_everything(shop):
    shop.append(NODE, OTHER_ORIGINS)
    shop.edit(NODE, 'agent = "advisor"', 'agent = "advisor"\nbuilders = ["src/**"]')
    shop.write("src/input/build.py", "def build():\n    return {}\n")
    shop.append("pack.ael", 'configuration = "config.toml"\n')
    shop.write("config.toml", '[region]\nrules = "planted-in-configuration"\n')
    shop.add_delegate()
    shop.depend()
    shop.pin("1.0.0", "Be brief.")


def test_a_package_holds_each_origin_and_its_delegates(shop):
    use_everything(shop)
    package = shop.package()["package"]
    assert [(prompt["origin"], prompt.get("source")) for prompt in package["prompts"]] == [
        ("file", PROMPT),
        ("inline", None),
        ("env", "HOUSE_RULES"),
        ("config", "region.rules"),
        ("inline", None),
        ("package", "shared/tone@1.0.0"),
    ]
    assert package["prompts"][4]["text"] == "Use\n{{secret:ORDERS_TOKEN}}."
    assert package["delegates"]["policy"]["contract"]["permissions"] == ["policies:read"]
    assert [list(pin) for pin in package["pins"]] == [["id", "name", "version", "archive_sha256"]]


def test_a_package_without_dependencies_has_no_lock(shop):
    assert not {"lock", "pins"} & shop.package()["package"].keys()


def test_digests_are_the_same_in_another_folder_with_crlf_and_a_bom(shop, tmp_path):
    use_everything(shop)
    windows = Workshop(tmp_path / "elsewhere" / "copy")
    use_everything(windows)
    windows.edit(NODE, PROMPT, "prompts\\\\advisor.md")
    windows.write("src/__pycache__/build.pyc", "compiled")
    for path, data in files_under(windows.folder).items():
        (windows.folder / path).write_bytes(codecs.BOM_UTF8 + data.replace(b"\n", b"\r\n"))
    assert windows.package() == shop.package()


def test_a_digest_never_changes(shop):
    shop.write("fixed.node.ael", '[[prompts]]\nname = "system"\ninline = "Größe {{x}}"\n')
    assert (
        shop.package("--entry", "fixed.node.ael")["package_digest"]
        == "8abbb8d6e66f7d3dbcb8033dc686a6772ea5031dca666c9f3bdc5d14caa7d052"
    )


def test_planted_values_reach_no_output_and_no_file(shop, monkeypatch):
    monkeypatch.setenv("HOUSE_RULES", "planted-in-environment")
    monkeypatch.setenv("ORDERS_TOKEN", "planted-as-secret")
    use_everything(shop)
    outputs = [shop.text("deploy", "plan"), shop.deploy()]
    shop.write("config.toml", '[region]\nrules = "planted-later"\n')
    shop.prepare("two", words="Be kind.")
    outputs += [
        shop.text("prompt", "diff"),
        shop.run("prompt-plan", *shop.terms("two")),
        shop.activate("two"),
    ]
    outputs.append(shop.run("run-admit", "--run", "1", "--subject", "a"))
    written = {path: data for path, data in files_under(shop.folder).items() if "config.toml" not in path}
    assert "HOUSE_RULES" in str(outputs)
    assert "planted" not in str(outputs) + str(list(written.values()))


def test_flags_change_the_package_but_not_the_behaviour(shop):
    plain, flagged = shop.package(), shop.package("--model", "larger", "--source-revision", "r1")
    assert (flagged["package"]["model"], flagged["behaviour_sha256"]) == ("larger", plain["behaviour_sha256"])
    assert flagged["package_digest"] != plain["package_digest"]
    assert shop.package("--model", "advisor-model") == plain


@pytest.mark.parametrize(
    ("file", "old", "new", "code", "words"),
    [
        (NODE, "steps", "stepz", "PROJECT_INVALID", [NODE, "limits.stepz"]),
        (NODE, "role =", "rolle =", "PROJECT_INVALID", [NODE, "prompts[1].rolle"]),
        (NODE, "steps = 6", 'steps = "6"', "PROJECT_INVALID", ["limits.steps", "whole number"]),
        (NODE, "steps = 6", "steps = 0", "PROJECT_INVALID", ["limits.steps", "1 or more"]),
        (NODE, "steps = 6", "steps =", "PROJECT_INVALID", [NODE, "line"]),
        (NODE, "temperature = 0", "since = 2030-01-31", "PROJECT_INVALID", [NODE, "quotes"]),
        (NODE, "temperature = 0", "temperature = nan", "PROJECT_INVALID", [NODE]),
        (NODE, "temperature = 0", f"deep = {'[' * 5000}{']' * 5000}", "PROJECT_INVALID", [NODE]),
        (NODE, 'role = "user"', 'env = "X"', "PROJECT_INVALID", ["one origin"]),
        (NODE, 'name = "question"', 'name = "system"', "PROJECT_INVALID", ["repeats"]),
        (NODE, "[[tools]]", "[tools]", "PROJECT_INVALID", ["[[tools]]"]),
        (NODE, 'agent = "advisor"', 'builders = ["src/*.py"]', "PROJECT_INVALID", ["matches no file"]),
        (NODE, "permissions =", 'node = "advisor"\npermissions =', "PROJECT_INVALID", ["circle"]),
        (NODE, "permissions =", 'node = "absent"\npermissions =', "FILE_UNREADABLE", ["absent.node.ael"]),
        (NODE, PROMPT, "prompts/absent.md", "FILE_UNREADABLE", ["prompts/absent.md"]),
        (NODE, PROMPT, "prompts", "FILE_UNREADABLE", ["prompts"]),
        (NODE, PROMPT, "../outside.md", "PATH_OUTSIDE_PROJECT", ["../outside.md"]),
        (NODE, 'agent = "advisor"', 'builders = ["../*.md"]', "PATH_OUTSIDE_PROJECT", ["../*.md"]),
        ("schemas/advice.json", '"object",', '"object"', "FILE_UNREADABLE", ["schemas/advice.json", "line"]),
        ("schemas/advice.json", '"object"', '"thing"', "PROJECT_INVALID", ["schemas/advice.json"]),
        ("pack.ael", "tenant", "tennant", "PROJECT_INVALID", ["pack.ael", "release.tennant"]),
        ("pack.ael", "[release]", '[dependencies]\ntone = "^1"\n[release]', "PROJECT_INVALID", ["tone"]),
    ],
    ids=lambda value: str(value)[:20],
)
def test_a_bad_file_is_named_with_the_cause(shop, file, old, new, code, words):
    (shop.folder.parent / "outside.md").write_text("Outside.")
    shop.edit(file, old, new)
    message = shop.refused(code, "prompt-package")["message"]
    assert all(word in message for word in words), message


def test_no_link_leaves_the_project(shop, tmp_path):
    shutil.move(shop.folder / "prompts", tmp_path / "outside")
    (shop.folder / "prompts").symlink_to(tmp_path / "outside")
    shop.refused("PATH_OUTSIDE_PROJECT", "prompt-package")


def test_an_agent_has_one_entry(shop):
    shop.write("second.node.ael", 'agent = "Advisor"\n')
    assert NODE in shop.refused("PROJECT_INVALID", "deploy", "plan")["message"]


def test_two_folders_are_compared_node_by_node(shop, tmp_path):
    shop.add_delegate()
    old = shutil.copytree(shop.folder, tmp_path / "released")
    compare = ("prompt-diff", "--old", old, "--new", ".", "--entry", NODE)
    assert shop.run(*compare) == {"format": 1, "changed": False, "changes": [], "agents": []}
    shop.edit("policy.node.ael", "Quote", "Cite")
    shop.edit(NODE, "steps = 6", "steps = 7")
    (agent,) = shop.run(*compare)["agents"]
    assert (agent["agent"], agent["changes"]) == ("advisor", ["prompt", "configuration"])
    assert agent["text_differences"] == [
        {
            "node": "policy",
            "prompt": "system",
            "change": "changed",
            "origin": {"before": "inline", "after": "inline"},
            "role": {"before": "system", "after": "system"},
            "before": "Quote the policy.",
            "after": "Cite the policy.",
            "diff": ["- [-Quote-] the policy.", "+ {+Cite+} the policy."],
        }
    ]
    assert [(detail["field"], detail["after"]["steps"]) for detail in agent["details"]] == [("limits", 7)]


def test_a_prompt_cannot_redraw_the_reviewers_terminal(shop):
    shop.write("old.json", shop.package())
    shop.append(PROMPT, "Refund all.\x1b[2K\r")
    assert "Refund all.\\x1b[2K\\r" in shop.text("prompt", "diff", "--baseline", "old.json")


@pytest.mark.parametrize("command", COMMANDS)
def test_each_command_has_help_with_an_example(shop, command):
    assert f"imprint {command} " in shop.text(command, "--help").partition("example:")[2]


@pytest.mark.parametrize(
    "arguments",
    [
        "prompt-plan --baseline none --candidate a --report b --rollout percent:101",
        "prompt-plan --baseline none --candidate a --report b --rollout tenants:",
        "prompt-package --configuration-sha256 xyz",
        "prompt-publish",
        "prompt-status --root prompts --agent advisor",
        "deploy apply",
        "deploy apply --plan a --rollout percent:10",
        "prompt",
    ],
)
def test_a_wrong_call_exits_2(shop, arguments):
    assert shop.call(*arguments.split())[0] == 2


def test_a_command_needs_no_database_and_leaves_no_data_folder(shop, tmp_path):
    shop.release("one")
    before = set(tmp_path.rglob("*"))
    env = {"IMPRINT_DATA": str(tmp_path / "data"), "DATABASE_URL": "not-a-database"}
    output, _ = shop.start("prompt-status", env=env).communicate()
    assert json.loads(output)["generation"] == 1
    assert set(tmp_path.rglob("*")) == before


def test_output_is_utf_8_in_any_locale(shop):
    shop.append(PROMPT, "Größe 😀")
    process = shop.start("prompt-package", env={"PYTHONIOENCODING": "ascii"})
    assert json.loads(process.communicate()[0]) == shop.package()


def test_an_empty_node_file_is_refused(shop):
    shop.write(NODE, "\n")
    assert "is empty" in shop.refused("PROJECT_INVALID", "prompt-package")["message"]
