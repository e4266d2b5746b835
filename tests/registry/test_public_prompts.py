"""Real prompts and their real histories, through drafts, over HTTP."""

import pytest

from tests.support.world import PUBLIC_DATA, needs_public_data, prompt

pytestmark = needs_public_data


@pytest.fixture
def through_a_draft(server, world):
    api = server.api(world.key())

    def publish(name, path):
        content = prompt(path.read_bytes().decode())
        draft = api.post(f"/registries/support/entries/{name}/drafts", json={}).json()
        draft = api.patch(f"/drafts/{draft['id']}", json={"revision": 1, "content": content}).json()
        # Only this one quotes Vue's tags, such as {{ site.title }}.
        quotes_tags = name == "sanitize_broken_html_to_markdown"
        options = {"revision": 2, "acceptBreaking": True, "acceptLiteral": quotes_tags}
        answer = api.post(f"/drafts/{draft['id']}/publish", json=options).json()
        assert api.get(f"/resolve/{answer['ref']}").json()["content"] == content
        return answer

    return publish


def test_a_hundred_prompts_resolve_to_the_text_that_was_sent(through_a_draft, server):
    paths = sorted((PUBLIC_DATA / "prompts/fabric").glob("*.md"))
    assert [through_a_draft(path.stem, path)["version"] for path in paths] == ["1.0.0"] * 100
    assert server.command("verify") == {"verified": 100}


def test_in_eight_histories_the_two_reverts_return_the_existing_version(through_a_draft):
    reverts = {}
    for path in sorted((PUBLIC_DATA / "prompts/histories").glob("*/*.md")):
        answer = through_a_draft(path.parent.name, path)
        if not answer["created"]:
            reverts[path.parent.name, path.stem] = answer["version"]
    assert reverts == {("summarize_micro", "03"): "1.0.0", ("label_and_rate", "05"): "1.0.2"}
