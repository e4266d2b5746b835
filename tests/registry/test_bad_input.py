import pytest

from tests.registry.conftest import E
from tests.support.world import Api, prompt

PUBLISH = f"{E}/greeting/versions"


def config(value):
    return b'{"content": {"type": "prompt", "template": "x", "config": {"a": %s}}}' % value


@pytest.mark.parametrize(
    "body, status, said",
    [
        (b"{", 400, "JSON"),
        (b"\xff", 400, "UTF-8"),
        (b"[]", 400, "object"),
        (b"", 400, "content"),
        (b'{"content": null}', 400, "object"),
        (b'{"content": {}, "acceptbreaking": true}', 400, "acceptbreaking"),
        (b'{"content": {}, "acceptBreaking": "yes"}', 400, "acceptBreaking"),
        (b'{"content": {}, "note": 3}', 400, "note"),
        (b'{"content": {"type": []}}', 400, "type"),
        (config(b'"\\u0000"'), 400, "config.a"),
        (config(b'"\\ud800"'), 400, "config.a"),
        (config(b"NaN"), 400, "config.a"),
        (config(b'1, "a": 2'), 400, "config"),
        (config(b"9007199254740993"), 400, "config.a"),
        (config(b"[" * 100_000 + b"]" * 100_000), 400, "64"),
        (config(b'"%s"' % (b"x" * 2**21)), 413, "2 MiB"),
        (b" " * (17 * 2**20), 413, "16 MiB"),
    ],
    ids=range(17),
)
def test_a_bad_body_is_named_and_changes_nothing(api, refused, body, status, said):
    code = api.post(PUBLISH, content=body).json()["code"]
    assert said in refused(status, code, lambda: api.post(PUBLISH, content=body))["message"]


@pytest.mark.parametrize(
    "method, path, status, code",
    [
        ("GET", "/nothing", 404, "not_found"),
        ("POST", "/registries/", 404, "not_found"),
        ("GET", "/registries/support/nothing", 404, "not_found"),
        ("DELETE", "/registries", 405, "method_not_allowed"),
        ("GET", "/resolve/support", 400, "invalid_reference"),
        ("GET", "/resolve/support/a%00b", 400, "invalid_request"),
        ("GET", f"{E}?q=%00", 400, "invalid_request"),
        ("GET", f"{E}?limit=0", 400, "invalid_request"),
        ("GET", f"{E}/no%20good/versions", 400, "invalid_name"),
        ("GET", f"{E}/greeting/compare", 400, "invalid_request"),
        ("GET", "/audit?cursor=YWJj", 400, "invalid_cursor"),
        ("GET", "/audit?since=yesterday", 400, "invalid_request"),
        ("GET", "/changes?after=-1", 400, "invalid_request"),
        ("GET", "/drafts/7", 404, "draft_not_found"),
        ("DELETE", "/keys/" + "9" * 30, 404, "key_not_found"),
    ],
)
def test_a_bad_address_is_named(api, refused, method, path, status, code):
    refused(status, code, lambda: api.request(method, path))


def test_lists_are_paged_by_cursor_and_searched(api, send):
    for index in range(5):
        send(f"Text {index} " + ("Größe 100%" if index == 3 else ""), name=f"entry-{index}")
    api.patch(f"{E}/entry-1", json={"tags": ["Billing", "naïve"]})
    names, path = [], f"{E}?limit=2"
    while path:
        page = api.get(path.rpartition("/api/v1")[2]).json()
        names.append([entry["name"][-1] for entry in page["results"]])
        path = page["next"]
    assert names == [["0", "1"], ["2", "3"], ["4"]]
    for query, found in {
        "billing": "1",
        "NAÏVE": "1",
        "GRÖSSE": "3",
        "%25": "3",
        "text entry-4": "4",
        "template": "",
    }.items():
        assert "".join(each["name"][-1] for each in api.get(f"{E}?q={query}").json()["results"]) == found, (
            query
        )


def test_a_registry_takes_only_a_provider_that_is_listed(api, refused):
    refused(409, "no_provider", lambda: api.patch("/registries/support", json={"provider": "main"}))


@pytest.mark.parametrize(
    ("content", "value"),
    [
        (prompt("{{a}}" * 1000), "x" * 40_000),
        (prompt("{{a}}" * 1000), ["x" * 40_000]),
        ({"type": "prompt", "messages": [{"role": "user", "content": "{{a}}"}] * 1000}, "x" * 40_000),
    ],
    ids=["text", "JSON", "messages"],
)
def test_a_small_request_cannot_render_to_a_huge_answer(api, world, content, value):
    world.publish("echo", content)
    refused = api.post("/render", json={"ref": "support/echo", "inputs": {"a": value}})
    assert refused.status_code == 413 and "the input a" in refused.json()["message"]
    assert api.post("/render", json={"ref": "support/echo", "inputs": {"a": "x" * 1000}}).status_code == 200


def test_a_large_body_takes_a_key(api, world):
    world.add_registry("open", "public")
    world.publish("echo", "{{a}}", registry="open")
    body = {"ref": "open/echo", "inputs": {"a": "x" * 2**20}}
    assert [caller.post("/render", json=body).status_code for caller in (api, Api())] == [200, 413]


def test_too_many_values_are_refused_and_commas_in_text_are_not(api):
    refused = api.post(PUBLISH, content=config(b"[%s0]" % (b"0," * 1_600_000)))
    assert refused.status_code == 413 and "values" in refused.json()["message"]
    assert api.post(PUBLISH, json={"content": prompt('\\"' + "," * 1_600_000)}).status_code == 201
