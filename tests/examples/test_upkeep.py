"""Uploading over examples that are there, and mending them after a change to the content."""

import pytest
from django.core.files.uploadedfile import SimpleUploadedFile

from registry.catalog import drafts
from registry.evaluations.examples import NewExample, examples_of
from tests.admin.helpers import client_of
from tests.decisions.schemas import route
from tests.examples.support import CASES, add, evaluate, expectations, score
from tests.support.world import prompt

PAGE = "/r/support/route/examples"
ON_TEXT = route() | {"inputs": {"text": {"type": "string"}}}


def inputs(world):
    return [each.inputs for each in examples_of(world.access, "route").rows]


def upload(world, text, query="", **fields):
    file = SimpleUploadedFile("cases.csv", text.encode())
    return (
        client_of(world.admin).post(PAGE + query, {"do": "upload", "file": file, **fields}, follow=True).text
    )


def test_an_upload_names_what_it_changes_and_a_blank_erases_nothing(api, world, version):
    add(api)
    sheet = "message,expected\ncharged twice,\nparcel late,billing\nnew,billing\n"
    assert "1 expects something else here, which stays" in upload(world, sheet, keep="on")
    assert expectations(api) == CASES | {"new": "billing"}
    said = upload(world, sheet)
    assert "row 3: “parcel late” expected “delivery”, and now expects “billing”." in said
    assert expectations(api) == CASES | {"parcel late": "billing", "new": "billing"}


def test_filling_merges_no_examples_and_both_sides_then_run(api, world, version, model):
    add(api)
    draft = drafts.open_draft(world.access, "route", content=ON_TEXT)
    stored = examples_of(world.access, "route", str(draft.pk))
    stored.add([NewExample({"text": "parcel late"}, "billing")], overwrite=False)
    assert len(inputs(world)) == 4

    def fill(name, source):
        sent = {"do": "fill", "name": name, "source": f"input.{source}"}
        return client_of(world.admin).post(f"{PAGE}?draft={draft.pk}", sent, follow=True).text

    assert "Filled text in 3 examples." in fill("text", "message")
    assert "1 would be the same as another example" in fill("message", "text")
    assert inputs(world)[3:] == [{"text": "parcel late"}]
    result = evaluate(api, f"draft:{draft.pk}", baseline="latest")
    assert (score(result["baseline"])[1], score(result["candidate"])[1]) == (3, 4)


@pytest.mark.parametrize("columns", ["message", "text", "message,text"])
def test_a_file_with_either_name_of_an_input_means_the_same_examples(api, world, version, columns):
    def sheet(heading, expected):
        return f"{heading},expected\n" + "parcel late," * len(heading.split(",")) + expected

    add(api, {"parcel late": "delivery"})
    query = f"?draft={drafts.open_draft(world.access, 'route', content=ON_TEXT).pk}"
    upload(world, sheet("message,text", ""), query)
    assert "now expects “billing”" in upload(world, sheet(columns, "billing"), query)
    assert inputs(world) == [{"message": "parcel late", "text": "parcel late"}]


def test_inputs_that_a_side_tells_apart_are_two_examples(world):
    world.publish("pair", prompt("{{a}} {{b}}", inputs={"b": {"default": "de"}}))
    examples = examples_of(world.access, "pair")
    assert [
        examples.add([NewExample(each, None)]).added for each in ({"a": "en"}, {"a": "en", "b": "en"})
    ] == [1, 1]


def test_a_new_input_is_given_one_value_of_its_type(api, world, version):
    add(api, {"a": "billing"})
    wider = route() | {"inputs": {"message": {"type": "string"}, "vip": {"type": "boolean"}}}
    path = f"{PAGE}?draft={drafts.open_draft(world.access, 'route', content=wider).pk}"

    def fill(source, value=""):
        sent = {"do": "fill", "name": "vip", "source": source, "value": value}
        return client_of(world.admin).post(path, sent, follow=True).text

    assert "1 has no value that fits" in fill("input.message")
    assert "yes or no" in fill("value", "perhaps") and inputs(world) == [{"message": "a"}]
    fill("value", "no")
    assert inputs(world) == [{"message": "a", "vip": False}]


def test_a_full_list_is_paged_and_searched(world, version):
    many = [NewExample({"message": f'case "{number}"'}, "billing") for number in range(5000)]
    examples_of(world.access, "route").add(many)
    client = client_of(world.admin)
    assert client.get(PAGE).text.count("Open example") == 50
    assert "1 of 5,000 examples" in client.get(PAGE, {"q": 'CASE "4999"'}).text
    assert client.get(PAGE, {"q": "\0", "stray": "x", "lacking": "y", "page": "900"}).status_code < 500


def test_a_blank_cell_erases_no_rubric_or_field_beside_it(world):
    world.publish("route", prompt("{{q}}", outputSchema={"type": "object"}))
    header = "q,rubric: tone,rubric: facts,expect.output.a,expect.output.b\n"
    upload(world, header + "x,Warm.,True.,one,two")
    said = upload(world, header + "x,Calm.,,,three")
    checks = examples_of(world.access, "route").rows.get().checks
    assert [each.rubric for each in checks.rubrics] == ["Calm.", "True."]
    assert checks.output == {"a": "one", "b": "three"} and "“Warm.”" in said and "“Calm.”" in said
    many = "q," + ",".join(f"rubric: r{number}" for number in range(9)) + "\nx" + ",Good." * 9
    assert "at most 10 rubrics" in upload(world, many)
    assert examples_of(world.access, "route").rows.get().checks == checks


def test_the_published_view_says_when_only_a_draft_has_an_option(world, version):
    draft = drafts.open_draft(world.access, "route", content=route(billing="a", delivery="b", legal="c"))
    upload(world, "message,expected\nsue you,legal", f"?draft={draft.pk}")
    client = client_of(world.admin)
    assert "A draft has that option" in client.get(PAGE).text
    assert "no option" not in client.get(PAGE, {"draft": draft.pk}).text
