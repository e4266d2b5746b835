import shutil

import pytest

from releases.documents import sha256
from tests.releases.support import NODE

CONTENT = ".package/shared/tone/1.0.0/content.json"


@pytest.fixture
def locked(shop):
    shop.depend()
    shop.pin("1.0.0", "Be brief.")
    return shop


@pytest.fixture
def publish(connected):
    connected.add_registry("shared")
    return lambda name, text, number: connected.publish(name, text, number, registry="shared")


def pinned(shop):
    return [pin["id"] for pin in shop.read("pack.lock")["packages"]]


@pytest.mark.parametrize(
    ("code", "damage", "pin"),
    [
        ("MISSING", lambda shop: (shop.folder / "pack.lock").unlink(), None),
        ("UNREADABLE", lambda shop: shop.write("pack.lock", "<<<<<<< HEAD"), None),
        ("UNREADABLE", lambda shop: shop.write("pack.lock", []), None),
        ("UNREADABLE", lambda shop: shop.edit("pack.lock", "shared/tone", "../../tone"), None),
        ("SCOPE", lambda shop: shop.edit("pack.lock", '"."', '".."'), None),
        ("STALE", lambda shop: shop.edit("pack.ael", "^1", "^1.0"), None),
        ("GRAPH", lambda shop: shop.edit("pack.lock", "[]", '["shared/x@1.0.0"]'), "shared/x@1.0.0"),
        ("GRAPH", lambda shop: shop.edit("pack.lock", "1.0.0", "2.0.0"), "shared/tone"),
        (
            "GRAPH",
            lambda shop: shop.edit(NODE, 'package = "shared/tone"', 'package = "shared/x"'),
            "shared/x",
        ),
        ("GRAPH", lambda shop: shop.edit(CONTENT, "brief", "rude"), "shared/tone@1.0.0"),
        ("GRAPH", lambda shop: (shop.folder / CONTENT).unlink(), "shared/tone@1.0.0"),
    ],
)
def test_packaging_refuses_a_lock_that_does_not_hold(locked, code, damage, pin):
    damage(locked)
    assert locked.refused(f"PROMPT_LOCK_{code}", "prompt-package")["detail"].get("pin") == pin


def test_the_digest_does_not_depend_on_what_is_installed(locked):
    installed = locked.package()
    shutil.rmtree(locked.folder / ".package")
    bare = locked.package()
    assert bare["package_digest"] == installed["package_digest"]
    assert bare["dependency_graph"]["not_installed"] == ["shared/tone@1.0.0"]
    assert installed["dependency_graph"]["installed"]["shared/tone@1.0.0"]["template"] == "Be brief."


def test_root_asks_for_the_lock_check(locked):
    locked.prepare("one", publish=False)
    terms = locked.terms("one", "none")
    commands = [("prompt-plan", *terms), ("prompt-publish", "--package", "one.json"), locked.approval(*terms)]
    locked.pin("1.1.0", "Be kind.")
    for command in commands:
        (move,) = locked.refused("PROMPT_LOCK_CHANGED", *command, "--root", ".")["detail"]["moved"]
        assert (move["name"], move["from"]["version"], move["to"]["version"]) == (
            "shared/tone",
            "1.0.0",
            "1.1.0",
        )
        locked.run(*command)


def test_a_rollback_does_not_wait_for_a_lock(locked):
    one = locked.release("one")
    locked.release("two")
    (locked.folder / "pack.lock").unlink()
    assert locked.run("prompt-rollback")["stable"] == one


def test_installing_pins_and_keeps_pins(shop, publish):
    version = publish("tone", "Be brief.", "1.0.0")
    publish("sign", "Sign off.", "1.0.0")
    shop.depend()
    shop.depend("shared/sign")
    shop.run("pack-install")
    lock = shop.read("pack.lock")
    assert lock | {"packages": lock["packages"][1:]} == {
        "format": 1,
        "scope": ".",
        "manifest_sha256": sha256(shop.read("pack.ael").encode()),
        "packages": [
            {
                "id": "shared/tone@1.0.0",
                "name": "shared/tone",
                "version": "1.0.0",
                "archive_sha256": version.content_hash.removeprefix("sha256:"),
                "dependencies": [],
            }
        ],
    }
    assert f"sha256:{sha256((shop.folder / CONTENT).read_bytes())}" == version.content_hash
    publish("tone", "Be kind.", "1.1.0")
    publish("sign", "Sign off warmly.", "1.1.0")
    publish("tone", "Be warm.", "2.0.0")
    assert shop.run("pack-install")["moved"] == []
    shop.run("pack-install", "--update", "shared/tone")
    assert pinned(shop) == ["shared/sign@1.0.0", "shared/tone@1.1.0"]
    shop.edit("pack.ael", '"shared/tone" = "^1"', '"shared/tone" = ">=2 <3"')
    shop.refused("PROMPT_LOCK_STALE", "pack-install", "--frozen")
    shop.run("pack-install")
    assert pinned(shop) == ["shared/sign@1.0.0", "shared/tone@2.0.0"]
    shop.run("pack-install", "--update")
    assert pinned(shop) == ["shared/sign@1.1.0", "shared/tone@2.0.0"]


def test_includes_are_pinned_even_in_a_second_version(shop, publish):
    publish("tone", "Be brief.", "1.0.0")
    publish("tone", "Be kind.", "1.1.0")
    publish("house", "{{> shared/tone@^1}} Sign off.", "1.0.0")
    shop.depend("shared/house")
    shop.depend("shared/tone", "~1.0")
    shop.run("pack-install")
    assert pinned(shop) == ["shared/house@1.0.0", "shared/tone@1.0.0", "shared/tone@1.1.0"]
    assert shop.read("pack.lock")["packages"][0]["dependencies"] == ["shared/tone@1.1.0"]
    shop.edit("pack.ael", "[release]", "# A comment.\n[release]")
    shop.run("pack-install")
    assert shop.package()["package"]["prompts"][-1]["source"] == "shared/tone@1.0.0"


def test_a_label_is_pinned_until_it_is_updated(shop, publish, api):
    publish("tone", "Be brief.", "1.0.0")
    publish("tone", "Be kind.", "1.1.0")
    shop.depend(selector="production")
    for number in ("1.0.0", "1.1.0"):
        assert (
            api.put("/registries/shared/entries/tone/labels/production", json={"version": number}).status_code
            < 300
        )
        shop.run("pack-install")
        assert pinned(shop) == ["shared/tone@1.0.0"]
    shop.run("pack-install", "--update")
    assert pinned(shop) == ["shared/tone@1.1.0"]


def test_frozen_repairs_content_and_leaves_the_lock(shop, publish, monkeypatch):
    publish("tone", "Be brief.", "1.0.0")
    shop.depend()
    shop.refused("PROMPT_LOCK_MISSING", "pack-install", "--frozen")
    shop.run("pack-install")
    before = shop.everything()
    shop.edit(CONTENT, "brief", "rude")
    assert shop.run("pack-install", "--frozen")["installed"] == ["shared/tone@1.0.0"]
    assert shop.everything() == before
    monkeypatch.delenv("IMPRINT_URL")
    assert shop.run("pack-install", "--frozen")["installed"] == []


def test_a_failed_install_writes_nothing(shop, publish, monkeypatch):
    publish("tone", "Be brief.", "1.0.0")
    shop.depend()
    shop.depend("shared/absent")
    assert "shared/absent" in shop.refused("entry_not_found", "pack-install")["message"]
    shop.refused("DEPENDENCY_NOT_FOUND", "pack-install", "--update", "shared/other")
    monkeypatch.setenv("IMPRINT_API_KEY", "wrong")
    shop.refused("invalid_key", "pack-install")


def test_a_damaged_or_foreign_lock_is_replaced_only_on_request(locked, publish):
    publish("tone", "Other words.", "1.0.0")
    shutil.rmtree(locked.folder / ".package")
    locked.refused("PROMPT_LOCK_GRAPH", "pack-install")
    locked.write("pack.lock", "{")
    locked.refused("PROMPT_LOCK_UNREADABLE", "pack-install")
    locked.run("pack-install", "--update")
    assert pinned(locked) == ["shared/tone@1.0.0"]
