"""Try and examples on prompts with Jinja, parts and worked tool calls."""

import pytest
from playwright.sync_api import expect

from registry.catalog import drafts
from registry.evaluations.example_downloads import examples_csv
from registry.evaluations.example_files import read_examples
from registry.evaluations.examples import examples_for, examples_of
from tests.browser import check_accessibility, click, fits_a_phone, sign_in
from tests.decisions.fake_provider import chat_reply
from tests.examples.support import cases_of, evaluate, open_draft, score
from tests.pages.scenery import MARKUP, draft_url
from tests.support.jobs import run_jobs
from tests.support.world import prompt
from tests.vectors import RENDERING, check_rendering

ENTRY = "/registries/support/entries/reply"
TEXT = "{% if vip %}VIP {% endif %}{{ tags|join('+') }}{% for doc in docs %} {{ doc.title }}{% endfor %}"
REPLY = prompt(TEXT, syntax="jinja")
SHEET = 'vip,tags,docs,expected\nyes,"a\nb","[{""title"": ""t""}]",VIP A+B T\nFALSE,a,,A\nno,,[{}],\n'


def test_a_provider_gets_what_every_other_route_renders(api, model):
    model.says(chat_reply("Fine."))
    for number, vector in enumerate(RENDERING):
        draft = open_draft(api, vector["content"], f"{ENTRY}{number}")
        answer = api.post(f"{draft}/try", json={"inputs": vector["inputs"]})
        assert answer.status_code in (200, 400), vector["name"]
        if error := answer.json() if answer.status_code == 400 else answer.json()["draft"].get("error"):
            check_rendering(vector, error=error)
            continue
        sent = model.requests[-1]["body"]["messages"]
        assert answer.json()["draft"]["messages"] == sent
        check_rendering(vector, sent[0]["content"] if "text" in vector else sent)


def test_a_sheet_gives_lists_and_flags_and_a_failing_case_fails_alone(api, world, model):
    world.publish("reply", REPLY)
    outer = drafts.open_draft(world.access, "outer", content=prompt("{{> support/reply@1}}"))
    examples = examples_of(world.access, "reply")
    through_an_include = read_examples(examples_for(world.access, outer), SHEET.encode(), "cases.csv")
    assert through_an_include == read_examples(examples, SHEET.encode(), "cases.csv")
    examples.add(read_examples(examples, SHEET.encode(), "cases.csv").cases)
    assert [each.inputs for each in examples.rows][:2] == [
        {"vip": True, "tags": ["a", "b"], "docs": [{"title": "t"}]},
        {"vip": False, "tags": ["a"], "docs": []},
    ]
    download = "".join(examples_csv(examples)).encode()
    assert examples.add(read_examples(examples, download, "again.csv").cases).known == 3

    draft = open_draft(api, REPLY | {"template": TEXT + " "}, ENTRY)
    evaluation = evaluate(api, draft, entry=ENTRY)
    assert score(evaluation["candidate"]) == (2, 3)
    failure = cases_of(api, evaluation)[-1]
    assert failure["inputs"]["docs"] == [{}] and "doc.title" in failure["sides"][-1]["reasons"][0]


@pytest.mark.parametrize(
    "broken",
    [
        {"template": "{% for doc in docs %}{{ doc. "},
        {"inputs": {"docs": {"type": {}, "items": 1, "properties": [], "enum": 3}}},
        {"inputs": {"docs": {"$ref": "#/nowhere"}, "tags": {"items": {"type": [[]]}}}},
        {"template": TEXT + '{{ "%\\u0000"|format(1) }}'},
    ],
)
@pytest.mark.database
def test_no_draft_makes_a_panel_fail(client, api, world, model, broken):
    draft = drafts.open_draft(world.access, "reply", content=REPLY | broken)
    client.force_login(world.admin)
    typed = {"input.docs": "[]", "input.vip": "no", "input.tags": "a"}
    assert client.get(f"{draft_url(draft)}/workbench").status_code == 200
    assert client.post("/r/support/reply/examples", typed | {"do": "add"}).status_code in (302, 400)
    for page in ("try", "try/fields"):
        assert client.post(f"{draft_url(draft)}/{page}", typed).status_code in (200, 400)
    started = api.post(f"{ENTRY}/evaluations", json={"candidate": f"draft:{draft.pk}"})
    assert started.status_code < 500
    if started.status_code == 201:
        run_jobs()
        assert score(api.get(f"/evaluations/{started.json()['id']}").json()["candidate"]) == (0, 1)
    assert not model.requests


def test_try_takes_the_sample_values_so_that_a_list_needs_no_json(page, world, model):
    model.says(chat_reply("Fine."))
    content = REPLY | {"template": TEXT + " {{ tone }}", "inputs": {"tone": {"enum": ["warm", "dry"]}}}
    sign_in(page, world.admin)
    page.goto(draft_url(drafts.open_draft(world.access, "reply", content=content)))
    page.get_by_label("Sample value of vip").check()
    page.get_by_label("Sample value of item 1 of tags").fill("late")
    page.get_by_label("Sample value of title of item 1 of docs").fill(MARKUP)
    page.get_by_label("Sample value of tone").select_option("dry")
    click(page, "Use the sample values")
    click(page, "Run")
    expect(page.locator("#tried")).to_contain_text("Fine.")
    assert model.requests[0]["body"]["messages"][0]["content"] == f"VIP late {MARKUP} dry"


def test_lists_and_flags_are_typed_and_what_was_sent_is_shown(page, world, model, monkeypatch):
    # The stand-in notes any request for the image, as the browser's fixture does any that a page makes.
    photo = f"{model.url}/photo.png"
    monkeypatch.setattr(
        model.RequestHandlerClass, "do_GET", lambda it: model.requests.append(it.path), raising=False
    )
    function = {"name": "find", "arguments": '{"tag": "{{ tags[0] }}"}'}
    parts = [{"type": "text", "text": TEXT}, {"type": "image_url", "image_url": {"url": "{{ photo }}"}}]
    messages = [
        {"role": "user", "content": parts},
        {"role": "assistant", "tool_calls": [{"id": "c1", "type": "function", "function": function}]},
        {"role": "tool", "tool_call_id": "c1", "content": "Nothing found."},
    ]
    model.says(chat_reply("A parcel."))
    content = {"type": "prompt", "syntax": "jinja", "messages": messages}
    sign_in(page, world.admin)
    page.goto(draft_url(drafts.open_draft(world.access, "reply", content=content)))
    form, tried = page.locator("#try"), page.locator("#tried")
    form.get_by_label("vip").select_option("Yes")
    form.get_by_label("tags").fill(f"late\n{MARKUP}")
    form.get_by_label("photo").fill(photo)
    for docs, words in (
        ("Returns", "must be a JSON list"),
        ("[{}]", "doc.title"),
        ('[{"title": 7}]', "A parcel."),
    ):
        form.get_by_label("docs").fill(docs)
        click(page, "Run")
        expect(tried).to_contain_text(words)
    tried.get_by_text("What the model was sent").click()
    for shown in (f"VIP late+{MARKUP} 7", photo, "find", "Nothing found."):
        expect(tried.locator(".sent")).to_contain_text(shown)
    (request,) = model.requests
    assert request["body"]["messages"][0]["content"][1]["image_url"] == {"url": photo}
    check_accessibility(page)
    assert fits_a_phone(page)
