import io
import json

import openpyxl
import pytest
from django.utils import timezone

from imprint_client.errors import Invalid
from registry.catalog.registries import update_registry
from registry.decisions.models import Record, Tally
from registry.evaluations import trials
from registry.evaluations.example_files import examples_csv, read_examples
from registry.evaluations.examples import examples_of
from registry.evaluations.models import Trial
from registry.evaluations.parsing import parse_inputs
from tests.decisions.fake_provider import Raw
from tests.decisions.schemas import URGENT, route
from tests.support.world import prompt

ENTRY = "/registries/support/entries/route"
CASES = {"charged twice": "billing", "parcel late": "delivery", "courier rude": "delivery"}
REWORDED = route(billing="charged refund invoice", delivery="parcel late lost courier")


def open_draft(api, content, entry=ENTRY):
    return "/drafts/" + api.post(f"{entry}/drafts", json={"content": content}).json()["id"]


def add(api, cases=CASES):
    examples = [{"inputs": {"message": message}, "expected": expected} for message, expected in cases.items()]
    return api.post(f"{ENTRY}/examples", json={"examples": examples})


def expectations(api):
    return {
        each["inputs"]["message"]: each["expected"] for each in api.get(f"{ENTRY}/examples").json()["results"]
    }


def run(api, draft, **options):
    state = api.post(f"{draft}/trials", json=options).json()
    while not state["result"]:
        state = api.post(f"{draft}/trials/{state['id']}").json()
    return state["result"]


def upload(world, data, name="cases.csv"):
    examples = examples_of(world.access, "route")
    examples.rows.delete()
    examples.add(read_examples(examples, data, name).cases)
    return [(each.inputs, each.expected) for each in examples.rows]


@pytest.fixture
def version(world):
    return world.publish("route", route())


def test_trying_runs_both_sides_and_logs_nothing(api, model, version):
    draft = open_draft(api, REWORDED)
    tried = api.post(f"{draft}/try", json={"inputs": {"message": "courier rude"}}).json()
    assert (tried["draft"]["decision"], tried["published"]["decision"]) == ("delivery", "billing")
    assert api.post(f"{draft}/try", json={}).json()["code"] == "missing_inputs"
    assert api.post(f"{open_draft(api, route(alone=''))}/try").json()["code"] == "invalid_content"
    assert not Record.objects.exists()
    assert not Tally.objects.exists()


def test_trying_a_prompt_writes_includes_out_and_sends_its_settings(api, world, model):
    world.publish("tone", "be kind, ")
    content = prompt(
        "{{> support/tone}}{{name}}", config={"temperature": 0, "model": "dearer", "owner": "sales"}
    )
    tried = api.post(f"{open_draft(api, content)}/try", json={"inputs": {"name": "you"}}).json()
    assert (tried["draft"]["text"], tried["published"]) == ("BE KIND, YOU", None)
    assert model.requests[0]["body"].keys() == {"model", "messages", "temperature"}


def test_a_trial_shows_accuracy_a_matrix_and_what_flips(api, model, version):
    assert add(api).json() == {"added": 3, "known": 0, "changed": 0}
    result = run(api, open_draft(api, REWORDED))
    flip = {
        "inputs": {"message": "courier rude"},
        "expected": "delivery",
        "before": "billing",
        "after": "delivery",
    }
    assert result["flips"] == [flip | {"error": None}]
    assert (result["published"]["right"], result["draft"]["right"], result["draft"]["of"]) == (2, 3, 3)
    assert result["published"]["matrix"] == {
        "billing": {"billing": 1},
        "delivery": {"billing": 1, "delivery": 1},
    }
    assert not Record.objects.exists()


def test_expected_values_follow_renames(api, world, model, version):
    add(api)
    renamed = route(payments="charged refund invoice", delivery="parcel late lost")
    result = run(api, open_draft(api, renamed))
    assert (result["flips"], result["draft"]["right"], result["published"]["right"]) == ([], 2, 2)
    world.publish("route", renamed, "2.0.0")
    world.publish(
        "route",
        route(payments="charged refund invoice", delivery="parcel late lost", billing="address"),
        "3.0.0",
    )
    add(api, {"new address": "billing"})
    assert expectations(api) == CASES | {"charged twice": "payments", "new address": "billing"}


def test_a_case_added_in_a_drafts_words_outlives_the_draft(api, world, version):
    draft = open_draft(api, route(payments="charged refund invoice", delivery="parcel late lost"))
    examples = examples_of(world.access, "route", draft.rpartition("/")[2])
    examples.add(read_examples(examples, b"message,expected\na,payments\nb,billing", "cases.csv").cases)
    assert [examples.expected(each) for each in examples.rows] == ["payments", "payments"]
    api.delete(draft)
    assert expectations(api) == {"a": "billing", "b": "billing"}


def test_failed_cases_are_neither_flips_nor_right(api, model, version):
    add(api)
    model.says(Raw(404))
    result = run(api, open_draft(api, REWORDED))
    assert (len(result["failures"]), result["flips"], result["draft"]["right"]) == (3, [], 0)


def test_an_outage_pauses_a_trial(api, model, version):
    add(api, {f"parcel {n}": "delivery" for n in range(trials.AT_ONCE)})
    draft, working = open_draft(api, REWORDED), model.replies
    step = f"{draft}/trials/{api.post(f'{draft}/trials').json()['id']}"
    model.says(Raw(401))
    assert api.post(step).json()["code"] == "provider_denied"
    model.says(*working)
    assert api.post(step).json()["result"]["draft"]["accuracy"] == 1


def test_replay_runs_the_draft_on_the_latest_kept_inputs(api, world, model, version, monkeypatch):
    monkeypatch.setattr(trials, "REPLAYED", 2)
    draft = open_draft(api, REWORDED)
    assert api.post(f"{draft}/trials", json={"source": "log"}).json()["code"] == "inputs_not_kept"
    update_registry(world.access, keep_inputs_days=1)
    for message in CASES:
        last = api.post("/decisions", json={"schema": "support/route", "inputs": {"message": message}}).json()
    result = run(api, draft, source="log")
    assert (result["compared"], [flip["inputs"] for flip in result["flips"]]) == (
        2,
        [{"message": "courier rude"}],
    )
    assert Record.objects.count() == 3
    examples_of(world.access, "route").add_from_log(last["id"])
    assert expectations(api) == {"courier rude": "billing"}


def test_a_prompts_examples_show_which_replies_change(api, world, model):
    world.publish("route", "say {{message}}")
    add(api, {"a": "SAY A", "b": None})
    result = run(api, open_draft(api, prompt("tell {{message}}")))
    assert [(flip["before"], flip["after"]) for flip in result["flips"]] == [
        ("SAY A", "TELL A"),
        ("SAY B", "TELL B"),
    ]
    assert (result["published"]["right"], result["draft"]["right"]) == (1, 0)


def test_examples_are_changed_and_removed_and_a_bad_one_adds_none(api, version):
    assert "examples[1]" in add(api, {"a": "billing", "b": "legal"}).json()["message"]
    add(api, {"a": "billing"})
    assert add(api, {"a": "Delivery "}).json() == {"added": 0, "known": 1, "changed": 1}
    [example] = api.get(f"{ENTRY}/examples").json()["results"]
    assert example["expected"] == "delivery"
    assert api.patch(f"{ENTRY}/examples/{example['id']}", json={"expected": None}).json()["expected"] is None
    assert api.delete(f"{ENTRY}/examples/{example['id']}").status_code == 204
    assert api.delete(f"{ENTRY}/examples/{10**30}").status_code == 404
    assert expectations(api) == {}


def workbook(*rows):
    book, file = openpyxl.Workbook(), io.BytesIO()
    for row in rows:
        book.active.append(row)
    book.save(file)
    return file.getvalue()


CLEAN = 'message,expected\n"Größe, bitte",billing\n"two\nlines",delivery\n'
SAVED = {
    "clean.csv": CLEAN.encode(),
    "excel.csv": b"\xef\xbb\xbf" + CLEAN.replace("\n", "\r\n").encode(),
    "semicolons.csv": 'sep=;\nMessage;Expected\nGröße, bitte;Billing\n"two\nlines";DELIVERY \n;\n'.encode(),
    "title.csv": ("Cases for routing,\n,\n" + CLEAN).encode(),
    "tabs.tsv": 'intent\ttext\tnote\nbilling\tGröße, bitte\t\n\ndelivery\t"two\nlines"\tnew\n'.encode(),
    "book.xlsx": workbook(
        ["Cases"], ["message", "expected"], ["Größe, bitte", "billing"], ["two\nlines", "delivery"]
    ),
    "list.json": json.dumps(
        [
            {"message": "Größe, bitte", "expected": "billing"},
            {"message": "two\nlines", "expected": "delivery"},
        ],
        indent=2,
    ).encode(),
    "lines.jsonl": '\ufeff{"inputs": {"message": "Größe, bitte"}, "expected": "billing"}\r\n\r\n'
    '{"message": "two\\nlines", "decision": "delivery"}'.encode(),
}


@pytest.mark.parametrize("name", SAVED)
def test_a_file_reads_the_same_however_it_was_saved(world, version, name):
    clean = [({"message": "Größe, bitte"}, "billing"), ({"message": "two\nlines"}, "delivery")]
    assert upload(world, SAVED[name], name) == clean


@pytest.mark.parametrize(
    ("name", "data", "cause"),
    [
        ("a.csv", b"body,expected\nx,billing", "headed 'message'"),
        ("a.csv", b"message,team\nx,billing", "no column headed 'expected'"),
        ("a.csv", b"message,expected\nx,billing\ny,legal", "row 3: 'legal' is not a decision"),
        (
            "a.csv",
            b"message,expected\nx,billing\nx,delivery",
            "row 3: These inputs expect something else in a.csv, row 2",
        ),
        ("a.csv", b"message,expected\n", "no examples"),
        ("a.csv", b"message,expected\nx\0,billing", "NUL"),
        ("a.jsonl", b'{"message": "x"}\n\n[1]', "line 3"),
    ],
)
def test_a_wrong_file_names_the_cause(world, version, name, data, cause):
    with pytest.raises(Invalid, match=cause):
        upload(world, data, name)


def test_cells_take_their_inputs_types_and_an_export_reads_back(world):
    inputs = {
        "message": {"type": "string"},
        "amount": {"type": "number"},
        "vip": {"type": "boolean", "default": False},
    }
    world.publish("route", URGENT | {"inputs": inputs})
    read = upload(world, b"message,amount,vip,expected\n007,-1.5,TRUE,Yes\n=1+1,0,,FALSE")
    assert read == [
        ({"message": "007", "amount": -1.5, "vip": True}, "true"),
        ({"message": "=1+1", "amount": 0}, "false"),
    ]
    exported = "".join(examples_csv(examples_of(world.access, "route")))
    assert "'=1+1" in exported
    assert json.dumps(upload(world, exported.encode())) == json.dumps(read)
    with pytest.raises(Invalid, match=r"row 2.*amount.*such as 1200\.5"):
        upload(world, b"message;amount\nx;1,500")


def test_a_number_is_read_as_any_spreadsheet_writes_it_unless_it_has_two_readings():
    def read(text):
        return parse_inputs({"inputs": {"amount": {"type": "number"}}}, {"amount": text})["amount"]

    spellings = ("1234.5", "1234,5", "1,234.50", "1.234,5", "1 234,5", "1\xa0234,5", "1'234.5", " 1.2345E3 ")
    assert {read(text) for text in spellings} == {1234.5}
    assert [read(text) for text in ("-0,125", "1.234", "1,234,567")] == [-0.125, 1.234, 1234567]
    for text in ("1,234", "1,2,3", "12 kg"):
        with pytest.raises(Invalid, match="must be a number"):
            read(text)


def test_a_start_joins_the_trial_that_is_under_way_on_the_same_terms(api, model, version):
    add(api)
    draft = open_draft(api, REWORDED)

    def start():
        answer = api.post(f"{draft}/trials")
        return answer.status_code, answer.json()["id"]

    _, first = start()
    assert start() == (200, first)
    add(api, {"courier rude": "billing"})
    assert start()[0] == 201
    api.patch(draft, json={"revision": 1, "content": route(billing="money", delivery="post")})
    assert start()[0] == 201
    Trial.objects.update(busy_until=timezone.now() - trials.ABANDONED_AFTER)
    assert start()[0] == 201
    run(api, draft)
    assert [start()[0], start()[0]] == [201, 200]


def test_cases_pass_to_another_watcher_when_a_step_is_lost(api, world, model, version):
    add(api)
    draft = open_draft(api, REWORDED)
    trial = f"{draft}/trials/{api.post(f'{draft}/trials').json()['id']}"
    trials.next_step(world.access, Trial.objects.get())
    assert (api.post(trial).json()["done"], model.requests) == (0, [])
    Trial.objects.update(busy_until=timezone.now())
    assert api.post(trial).json()["done"] == 3


def test_changes_to_examples_are_counted_and_audited(api, version):
    add(api)
    again = add(api, CASES | {"courier rude": "billing"}).json()
    assert again == {"added": 0, "known": 3, "changed": 1}
    first = f"{ENTRY}/examples/{api.get(f'{ENTRY}/examples').json()['results'][0]['id']}"
    for expected in ("billing", "delivery"):
        api.patch(first, json={"expected": expected})
    api.delete(first)
    trail = api.get("/registries/support/audit?action=example").json()["results"]
    assert [(each["action"], each["detail"]["count"]) for each in reversed(trail)] == [
        ("examples.added", 3),
        ("examples.changed", 1),
        ("examples.changed", 1),
        ("examples.removed", 1),
    ]
