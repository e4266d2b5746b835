"""The client against proxies, impostors and bad settings."""

import gc
import subprocess
import sys
import threading

import pytest

from imprint_client import Client, Invalid, Unavailable
from tests.client.answers import error, version
from tests.support.server import ROOT, wait_until


@pytest.mark.parametrize(
    ("selector", "answer"),
    [
        ("latest", {**version("Kind"), "content": version("Forged")["content"]}),
        ("latest", version("Kind", name="other")),
        ("2.0.0", version("Kind")),
        (version("Kind")["contentHash"], version("Forged")),
        ("latest", {"hello": "world"}),
        ("latest", [1]),
        ("latest", b""),
        ("latest", b"<html>Sign in</html>"),
    ],
)
def test_a_wrong_answer_is_never_served(impostor, connect, selector, answer):
    impostor.answer = lambda path: (200, answer)
    with pytest.raises(Unavailable):
        connect(impostor.url).resolve(f"support/tone@{selector}")


@pytest.mark.parametrize(
    "failure",
    [
        (404, b"<html>No such backend</html>"),
        (403, {"error": "blocked"}),
        (401, {"code": "invalid_key", "message": "The gateway wants its own key."}),
        (401, error("unauthenticated")),
        (403, {"code": "forbidden", "message": "Blocked."}),
        (403, {"code": 7, "message": "Denied.", "details": []}),
        (403, {"code": ["forbidden"], "message": "Denied.", "detail": {}}),
        (404, {"code": 404, "message": "No route."}),
        (404, error("not_found")),
        (400, error("bad_host")),
        (502, b""),
        (302, b""),
        (429, {"code": "slow_down", "message": "Later."}),
        (500, {"code": "server_error", "message": "Sorry."}),
    ],
)
def test_a_failure_that_is_no_refusal_evicts_nothing(impostor, connect, failure, tmp_path):
    impostor.answer = lambda path: (200, version("Kind")) if "/resolve/" in path else failure
    asking, following = (connect(impostor.url, cache=tmp_path, follow=each) for each in (False, True))
    assert not asking.resolve("support/tone").stale
    wait_until(lambda: following.resolve("support/tone").stale)
    impostor.answer = lambda path: failure
    for imprint in (asking, following, connect(impostor.url, cache=tmp_path)):
        held = imprint.resolve("support/tone")
        assert (held.render(), held.stale) == ("Kind", True)


def test_a_silent_server_times_out(impostor, connect):
    released = threading.Event()
    impostor.answer = lambda path: released.wait(30) and (200, b"")
    with pytest.raises(Unavailable) as raised:
        connect(impostor.url).resolve("support/tone", timeout=0.05)
    released.set()
    assert raised.value.code == "timeout"


def test_an_answer_overtaken_by_a_change_is_only_the_last_good_one(impostor, connect, tmp_path):
    asked, reported, done = threading.Event(), threading.Event(), threading.Event()
    polls, fetches = [], []

    def answer(path):
        if path.endswith("/changes"):
            return 200, {"cursor": "1"}
        if "after=1" in path:
            polls.append(path)
            asked.wait(30)
            return 200, {"cursor": "2", "changes": [{"registry": "support", "name": "tone"}], "reset": False}
        if "after=2" in path:
            reported.set()
            done.wait(30)
            return 503, b""
        if path.endswith("/resolve"):
            return 200, {"results": [version("Other", name="other")]}
        if path.endswith("/other"):
            return 200, version("Other", name="other")
        fetches.append(path)
        if len(fetches) > 1:
            return 200, version("New", "1.0.1")
        asked.set()
        reported.wait(30)
        return 200, version("Old")

    impostor.answer = answer
    imprint = connect(impostor.url, cache=tmp_path)
    imprint.resolve("support/other")
    wait_until(lambda: polls)
    assert imprint.resolve("support/tone").render() == "Old"
    assert len(list(tmp_path.glob("*/*.json"))) == 2
    assert [imprint.resolve("support/tone").render() for _ in range(3)] == ["New"] * 3
    assert len(fetches) == 2
    done.set()


def test_a_damaged_or_unwritable_cache_folder_fails_no_good_call(impostor, connect, tmp_path):
    impostor.answer = lambda path: (200, version("Kind"))
    (tmp_path / "file").touch()
    for folder in ("file", "cache"):
        assert (
            connect(impostor.url, cache=tmp_path / folder, follow=False).resolve("support/tone").render()
            == "Kind"
        )
    (saved,) = tmp_path.glob("cache/*/*")
    impostor.answer = lambda path: (503, b"")
    for damage in (saved.read_text().replace("Kind", "Rude"), "{", "[]"):
        saved.write_text(damage)
        with pytest.raises(Unavailable):
            connect(impostor.url, cache=tmp_path / "cache").resolve("support/tone")


def test_a_dropped_client_ends_its_thread(impostor):
    impostor.answer = lambda path: (200, version("Kind"))
    before = set(threading.enumerate())
    imprint = Client(impostor.url)
    imprint.resolve("support/tone")
    (follower,) = (each for each in set(threading.enumerate()) - before if each.name == "imprint-changes")
    del imprint
    gc.collect()
    wait_until(lambda: not follower.is_alive())


def test_bad_settings_are_named(monkeypatch, tmp_path):
    monkeypatch.delenv("IMPRINT_URL", raising=False)
    (tmp_path / "bad.lock").write_text('{"packages": [{"name": "../..", "version": "1.0.0"}]}')
    url = "http://127.0.0.1:1"
    for options, words in [
        ({}, "IMPRINT_URL"),
        ({"url": "127.0.0.1:1"}, "IMPRINT_URL"),
        ({"url": url, "api_key": "a\nb"}, "API key"),
        ({"url": url, "lock": tmp_path / "pack.lock"}, "cannot be read"),
        ({"url": url, "lock": tmp_path / "bad.lock"}, "not a lock"),
    ]:
        with pytest.raises(Invalid, match=words):
            Client(**options)


def test_importing_loads_no_other_library():
    script = "import sys; old = {*sys.modules}; import imprint_client; "
    script += "imprint_client.templates.render_text('{{a}}', {'a': 1}); print(*{*sys.modules} - old)"
    done = subprocess.run([sys.executable, "-c", script], cwd=ROOT / "client", capture_output=True, text=True)
    assert {name.split(".")[0] for name in done.stdout.split()} - sys.stdlib_module_names == {
        "imprint_client"
    }
