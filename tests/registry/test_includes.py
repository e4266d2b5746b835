import pytest

from tests.registry.conftest import E
from tests.support.world import prompt


def test_an_include_is_pinned_and_a_new_draft_starts_from_the_text_as_typed(api, send):
    tone = send(prompt("Be {{mood}}.", inputs={"mood": {"default": "kind"}}), name="tone").json()
    content = send("{{> support/tone@^1}} Hi.").json()["content"]
    assert content["template"] == "Be {{mood}}. Hi."
    assert content["includes"] == [{"ref": "support/tone@1.0.0", "contentHash": tone["contentHash"]}]
    send(prompt("Stay {{mood}}.", inputs={"mood": {"default": "kind"}}), name="tone")
    assert api.post("/render", json={"ref": "support/greeting"}).json()["text"] == "Be kind. Hi."
    draft = api.post(f"{E}/greeting/drafts", json={}).json()
    assert draft["content"] == prompt("{{> support/tone@^1}} Hi.")
    republished = api.post(f"/drafts/{draft['id']}/publish", json={"revision": 1}).json()
    assert republished["content"]["template"] == "Stay {{mood}}. Hi."


@pytest.mark.parametrize("visibility, status", [("private", 400), ("public", 201)])
def test_an_include_is_in_the_same_registry_or_a_public_one(world, send, visibility, status):
    world.add_registry("shared", visibility)
    world.publish("tone", "Secret", registry="shared")
    answer = send("{{> shared/tone}}")
    assert answer.status_code == status
    assert (b"Secret" in answer.content) == (status == 201)


def test_a_missing_include_is_a_problem_of_the_draft(api):
    draft = api.post(f"{E}/greeting/drafts", json={"content": prompt("{{> support/nothing}}")}).json()
    assert draft["problems"][0]["path"] == "template"
    assert "support/nothing" in draft["problems"][0]["message"]


def test_includes_nest_eight_deep(send, refused):
    send("Core", name="level-0")
    for level in range(1, 9):
        assert send(f"{{{{> support/level-{level - 1}}}}}", name=f"level-{level}").status_code == 201
    assert "8" in refused(400, "invalid_content", lambda: send("{{> support/level-8}}"))["message"]
