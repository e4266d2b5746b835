"""The pages that start and show evaluations, over HTTP, with their jobs run in this process."""

import csv
import io
import json
import random
import re
from html import unescape

import pytest
from django.core.files.uploadedfile import SimpleUploadedFile
from django.db import connection
from django.test import Client
from django.test.utils import CaptureQueriesContext
from django.utils import timezone

from registry.catalog import drafts, registries
from registry.evaluations.examples import NewExample, examples_of
from registry.evaluations.models import Evaluation
from registry.web.evaluations.excerpts import SHORT, WHOLE, compared
from tests.admin.helpers import client_of
from tests.decisions.fake_provider import Raw, chat_reply
from tests.decisions.schemas import MOOD, URGENT, route
from tests.examples.replies import CURT, PAGE, add_messages, check, curt_draft, in_production
from tests.pages.scenery import MARKUP, draft_url
from tests.support.jobs import run_jobs
from tests.support.world import Api, prompt

TAB = f"{PAGE}/evaluations"


@pytest.fixture
def editor(world):
    return client_of(world.person("editor@acme.example", grant="editor"))


@pytest.fixture
def draft(world, model):
    return curt_draft(world, model)


def words(response):
    return " ".join(unescape(re.sub(r"<[^>]*>", " ", response.text)).split())


def start(client, draft, tab=TAB, **fields):
    return client.post(tab, {"baseline": "production", "candidate": f"draft:{draft.pk}", **fields})


def run(client, draft, **fields):
    """Gives the address of the finished evaluation."""
    url = start(client, draft, **fields)["Location"]
    run_jobs()
    return url


def shown(response):
    return re.search(r'href="\?show=(\w+)" aria-current', response.text)[1], response.text.count(
        '<tr id="case-'
    )


def edit(world, draft, text):
    draft.refresh_from_db()
    drafts.save_draft(world.access, draft, draft.revision, prompt(text))


def test_the_page_opens_on_what_got_worse_and_says_why(editor, draft):
    page = editor.get(run(editor, draft))
    assert shown(page) == ("worse", 8)
    for said in (
        "Worse than 1.0.0 (production)",
        'Why cases got worse 8 The output does not contain "tracking page". 8 The grade for tone is too low.',
        "20 of 20 9 of 10",
        "12 of 20 6.6 of 10",
        "tone 3 of 10 , needs 7. It states the delay without an apology.",
    ):
        assert said in words(page)
    assert "<mark>online</mark>" in page.text


def test_without_a_worse_case_it_opens_on_the_next_filter_that_has_any(editor, world, draft):
    assert shown(editor.get(run(editor, draft, baseline=f"draft:{draft.pk}", candidate="1.0.0"))) == (
        "better",
        8,
    )
    assert shown(editor.get(run(editor, draft, baseline=""))) == ("failing", 8)
    check(world)
    page = editor.get(run(editor, draft))
    assert shown(page) == ("changed", 8)
    assert "20 cases have nothing to check, and do not count. Add a check" in words(page)
    assert "Nothing checks the replies yet" in words(editor.get(TAB))


def test_cases_page_and_download_under_their_filter(editor, world, draft):
    add_messages(world, [f"=Parcel {n} is late" for n in range(20)])
    url = run(editor, draft)
    first = editor.get(url)
    following = unescape(re.search(r'rel="next" href="(.*?)"', first.text)[1])
    assert (shown(first), shown(editor.get(url + following))) == (("worse", 25), ("worse", 3))
    assert shown(editor.get(f"{url}?show=unknown&page=x")) == ("worse", 25)
    table = editor.get(f"{url}?show=worse&format=csv").getvalue().decode("utf-8-sig")
    assert [row["change"] for row in csv.DictReader(io.StringIO(table))] == ["worse"] * 28
    lines = editor.get(f"{url}?show=all&format=jsonl").getvalue().splitlines()
    assert len([json.loads(line) for line in lines]) == 40


def test_the_number_of_queries_does_not_grow_with_cases_or_runs(editor, world, draft):
    def counts():
        url, found = run(editor, draft), []
        for path in (url, TAB, f"{draft_url(draft)}/publish", PAGE):
            with CaptureQueriesContext(connection) as queries:
                assert editor.get(path).status_code == 200
            found.append(len(queries))
        return found

    few = counts()
    add_messages(world, [f"Parcel {n} is late" for n in range(40)])
    assert counts() == few


def test_the_same_form_starts_one_run_even_after_that_has_ended(editor, draft):
    sent = {"shown_at": timezone.now().isoformat()}
    url = start(editor, draft, **sent)["Location"]
    assert run(editor, draft, **sent) == start(editor, draft, **sent)["Location"] == url
    assert run(editor, draft, shown_at=timezone.now().isoformat()) != url


@pytest.mark.parametrize(
    ("fields", "said"),
    [
        ({"third": "production"}, "This is a side already."),
        ({"baseline": "staging"}, "What you chose is no longer there."),
        ({"candidate_provider": "gone"}, "What you chose is no longer there."),
        ({"tokens": "0"}, "greater than or equal to 1"),
        ({"cost": "nan"}, "Enter a number."),
        ({"cost": "5"}, "A limit on cost needs input_price"),
    ],
)
def test_a_form_that_cannot_run_says_why(editor, draft, fields, said):
    refused = start(editor, draft, **fields)
    assert (refused.status_code, said in words(refused), Evaluation.objects.count()) == (400, True, 0)


def test_a_draft_with_a_fault_is_refused_and_its_last_run_stays_on_show(editor, world, draft):
    run(editor, draft)
    edit(world, draft, "")
    refused = start(editor, draft)
    assert (refused.status_code, Evaluation.objects.count()) == (400, 1)
    assert "Out of date" in words(editor.get(f"{TAB}/latest?of=draft:{draft.pk}"))


def test_the_tab_says_what_is_missing(editor, world, model, providers_file):
    in_production(world, model)
    assert "Add examples" in words(editor.get(TAB))
    assert 'id="evaluation-title"' not in editor.get(PAGE).text
    add_messages(world)
    assert "This has not been run on the 20 examples. Evaluate" in words(editor.get(PAGE))
    providers_file.unlink()
    for path in (TAB, PAGE):
        assert "No model provider is set up" in words(editor.get(path))


def test_one_version_runs_on_several_providers(editor, draft, model, providers_file):
    providers_file.write_text(model.table() + model.table("other"))
    page = editor.get(run(editor, draft, baseline="1.0.0", candidate="1.0.0", candidate_provider="other"))
    assert "1.0.0 on other beside 1.0.0 on main" in words(page)


def test_the_result_follows_the_draft_to_its_version_and_is_for_editors_alone(editor, world, draft):
    url = run(editor, draft)
    assert "Worse than 1.0.0" in words(editor.get(f"{draft_url(draft)}/publish"))
    world.publish("reply", CURT, "1.0.2")
    drafts.discard_draft(world.access, draft)
    assert "Worse than 1.0.0" in words(page := editor.get(PAGE)) and "Out of date" not in words(page)
    registries.update_registry(world.access, visibility="public")
    for client in (client_of(world.person("reader@acme.example", grant="reader")), Client()):
        page = client.get(PAGE)
        assert (page.status_code, "valuation" in page.text) == (200, False)
    check(world, contains="parcel")
    assert "Out of date The checks have changed." in words(editor.get(PAGE))
    again = editor.post(f"{url}/again")["Location"]
    assert "1.0.2 beside 1.0.0 (production)" in words(editor.get(again))


def test_each_of_four_sides_gets_its_own_result_on_its_own_page(editor, world, draft):
    world.publish("reply", "Apologise. Answer: {{message}}", "1.0.2")
    world.publish("reply", "Hurry. Answer: {{message}}", "1.0.3")
    page = editor.get(run(editor, draft, third="1.0.2", fourth="1.0.3"))
    assert "1.0.2: No difference found" in words(page) and "1.0.3: Worse than" in words(page)
    assert "No difference found" in words(editor.get(f"{PAGE}@1.0.2"))
    assert "Worse than" in words(editor.get(f"{PAGE}@1.0.3"))


def test_a_run_whose_draft_was_discarded_cannot_be_run_again(editor, world, draft):
    url = run(editor, draft)
    drafts.discard_draft(world.access, draft)
    said = words(editor.get(url))
    assert "Draft 1.0.1 is closed, and was not published as it ran." in said and "Run again" not in said
    assert "It cannot be run again." in words(editor.post(f"{url}/again", follow=True))
    assert Evaluation.objects.count() == 1


def test_a_stopped_run_has_no_verdict_and_can_be_run_again(editor, draft):
    url = start(editor, draft)["Location"]
    assert shown(editor.get(url)) == ("all", 20)
    for _ in range(2):
        page = editor.post(f"{url}/stop", follow=True)
    assert "Stopped 0 of 20 cases have run." in words(page) and "Run again" in words(page)


def test_what_does_not_count_is_named_with_a_way_on(editor, world, draft, model):
    edit(world, draft, "In {{language}}. Answer: {{message}}")
    model.says(Raw(400, {"error": {"message": "Too long."}}))
    page = editor.get(run(editor, draft))
    assert shown(page) == ("incomplete", 20)
    assert "the provider or the judge failed on 20 cases, which do not count" in words(page)
    assert "Draft 1.0.1 skipped 20 cases" in words(page)
    assert f'href="{PAGE}/examples?draft={draft.pk}' in page.text


def test_removed_examples_leave_the_totals(editor, world, draft):
    url = run(editor, draft)
    draft.entry.examples.all().delete()
    said = words(editor.get(url))
    assert "12 of 20" in said and "The examples that it ran on have been removed." in said
    assert "Run again" not in said


def test_a_huge_reply_is_cut_around_its_first_difference_and_stays_text(editor, world, draft, model):
    draft.entry.examples.all().delete()
    add_messages(world, [MARKUP * 50])
    check(world, contains="kind")

    def at_length(request):
        word = "kind" if "Apologise" in request["messages"][0]["content"] else "curt"
        return chat_reply(f"{'alike ' * 1000}{MARKUP} {word} {'and on ' * 10_000}the end")

    model.says(at_length)
    url = run(editor, draft)
    page = editor.get(url)
    assert "<mark>curt</mark>" in page.text and "the end" not in page.text and len(page.text) < 30_000
    whole = editor.get(url + re.search(r'href="(\?case=\d+)"', page.text)[1])
    assert whole.text.count("the end") == 2 and MARKUP not in page.text + whole.text


def test_marks_never_change_a_reply():
    chance = random.Random(1)
    parts = ["one", "two", " ", " ", "\n", "\n\n", ".", "<b>", "語", "\r\n", "long " * 60]
    for _ in range(300):
        shared = chance.choices(parts, k=chance.randrange(30))
        replies = [
            "".join(shared + chance.choices(parts, k=chance.randrange(9)))
            for _ in range(chance.randint(1, 4))
        ]
        for size in (SHORT, WHOLE):
            for reply, excerpt in zip(replies, compared(replies, size), strict=True):
                text = "".join(piece for piece, _ in excerpt.pieces) if excerpt else ""
                assert text in reply and len(text) <= size.characters
                assert text.strip() == reply.strip() or excerpt.is_cut


def test_decisions_show_their_confidence_and_a_confusion_matrix(editor, world, model):
    world.publish("route", route(billing="charged", delivery="parcel courier"))
    cases = {"charged twice": "billing", "courier rude": "delivery"}
    examples_of(world.access, "route").add([NewExample({"message": each}, to) for each, to in cases.items()])
    draft = drafts.open_draft(world.access, "route", content=route())
    said = words(editor.get(run(editor, draft, tab="/r/support/route/evaluations", baseline="1.0.0")))
    assert "billing 80% confidence Gave billing in place of delivery." in said
    assert "Draft 1.0.1 Expected ↓ Given → billing delivery billing 1 0 delivery 1 0" in said


def test_a_confusion_matrix_keeps_the_order_of_a_scale(editor, world, model):
    world.publish("mood", MOOD)
    cases = {"thanks": "calm", "annoyed": "annoyed", "furious": "furious"}
    examples_of(world.access, "mood").add([NewExample({"message": each}, to) for each, to in cases.items()])
    draft = drafts.open_draft(world.access, "mood")
    said = words(editor.get(run(editor, draft, tab="/r/support/mood/evaluations", baseline="1.0.0")))
    assert "Expected ↓ Given → calm annoyed furious calm 1" in said


def test_past_runs_say_which_are_out_of_date(editor, world, draft):
    run(editor, draft)
    edit(world, draft, "Hurry. Answer: {{message}}")
    run(editor, draft)
    add_messages(world, ["One more"])
    run(editor, draft)
    assert re.findall(r"Out of date\. (.*?\.) ", words(editor.get(TAB))) == [
        "The examples have changed.",
        "Draft 1.0.1 has been edited.",
    ]


def test_one_failure_among_many_is_not_rounded_away(editor, world, draft):
    draft.entry.examples.all().delete()
    add_messages(world, ["It is late", *(f"Order {n}" for n in range(200))])
    check(world, contains="tracking page")
    run(editor, draft)
    assert "100% → 99%" in words(editor.get(TAB))


def test_a_draft_that_no_example_fits_leaves_the_baseline_its_result(editor, world, draft):
    edit(world, draft, "Answer: {{text}}")
    said = words(editor.get(run(editor, draft)))
    assert "Draft 1.0.1 could not be scored The examples do not fit it." in said
    assert "1.0.0 (production) passes 20 of 20." in said


@pytest.mark.parametrize(
    ("reply", "cause"),
    [
        ("Sure! {}", "The reply is not JSON."),
        ('{{"order": "{}"}}', "The reply does not fit the output schema."),
    ],
)
def test_faults_that_quote_each_reply_are_counted_as_one_cause(editor, world, draft, model, reply, cause):
    schema = {"type": "object", "properties": {"order": {"type": "integer"}}}
    drafts.save_draft(world.access, draft, draft.revision, prompt(CURT, outputSchema=schema))
    model.says(lambda request: chat_reply(reply.format(request["messages"][-1]["content"])))
    assert f"Why cases fail 20 {cause} Side" in words(editor.get(run(editor, draft, baseline="")))


def test_a_renamed_option_is_explained(editor, world, model):
    world.publish("route", route())
    examples_of(world.access, "route").add([NewExample({"message": "charged"}, "billing")])
    world.publish(
        "route", route(payments="charged", delivery="late"), "2.0.0", renames={"billing": "payments"}
    )
    url = editor.post("/r/support/route/evaluations", {"baseline": "1.0.0", "candidate": "2.0.0"})["Location"]
    assert "For 1.0.0, this page shows billing as payments" in words(editor.get(url))


def test_a_replay_that_no_logged_input_fits_says_so(editor, world, model):
    registries.update_registry(world.access, keep_inputs_days=7)
    world.publish("route", route())
    Api(world.key("decide")).post(
        "/decisions", json={"schema": "support/route", "inputs": {"message": "late"}}
    )
    draft = drafts.open_draft(
        world.access, "route", content=route() | {"inputs": {"text": {"type": "string"}}}
    )
    card = f"/r/support/route/evaluations/latest?of=draft:{draft.pk}&source=log"
    editor.post(card)
    run_jobs()
    assert "No decision could be replayed" in words(editor.get(card))


def test_an_upload_speaks_of_yes_and_no_as_the_page_does(editor, world):
    def upload(expected):
        file = SimpleUploadedFile("cases.csv", f"message,expected\nFire,{expected}".encode())
        return words(editor.post("/r/support/urgent/examples", {"do": "upload", "file": file}, follow=True))

    world.publish("urgent", URGENT)
    upload("true")
    assert "“Fire” expected “Yes”, and now expects “No”." in upload("n")
    assert "Use one of: yes, no." in upload("maybe")


def test_an_example_shows_what_its_own_rubric_asks(editor, world, draft):
    file = SimpleUploadedFile("cases.csv", b"message,rubric\nHello,It greets back.")
    editor.post(f"{PAGE}/examples", {"do": "upload", "file": file})
    assert "with at least 7 of 10 It greets back." in words(editor.get(f"{PAGE}/examples"))


def test_sides_that_both_fail_everything_do_not_read_as_good_news(editor, world, draft):
    check(world, contains="misspelt")
    assert "No example passes All 20 fail on both sides." in words(editor.get(run(editor, draft)))
