from registry.evaluations.example_files import read_examples
from registry.evaluations.examples import examples_of
from tests.decisions.schemas import route
from tests.examples.support import (
    CASES,
    add,
    cases_of,
    evaluate,
    expectations,
    open_draft,
    score,
)


def test_expected_values_follow_renames(api, world, model, version):
    add(api)
    renamed = route(payments="charged refund invoice", delivery="parcel late lost")
    result = evaluate(api, open_draft(api, renamed))
    assert (cases_of(api, result, "changed"), score(result["candidate"]), score(result["baseline"])) == (
        [],
        (2, 3),
        (2, 3),
    )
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
