import pytest

from imprint_client.errors import Invalid
from imprint_core.content.shapes import sample, shaped_inputs
from registry.evaluations.parsing import parse_inputs
from tests.support.world import prompt


def jinja(template, **inputs):
    return prompt(template, syntax="jinja", inputs=inputs)


@pytest.mark.parametrize(
    ("template", "typed", "value"),
    [
        ("{{ x }}", "1.50", "1.50"),
        ("{{ x }}", "[1,2]", "[1,2]"),
        ("{{ x.upper() }} {{ x|trim }}", "no", "no"),
        ("{% if x %}{{ x }}{% endif %}", "no", "no"),
        ("{% if x == 'no' %}{% endif %}", "no", "no"),
        ("{{ y or x }}", "no", "no"),
        ("{{ 1.a }} {{ .b }} {{ x }}", "no", "no"),
        ("{% if x %}{% endif %}", "No", False),
        ("{% if x %}{% endif %}", "", False),
        ("{% if x is defined and not (x or y) %}{% endif %}", "TRUE", True),
        ("{{ 'a' if x else 'b' }}", "0", False),
        ("{% if x == true %}{% endif %}", "yes", True),
        ("{% if x > 3 %}{{ x }}{% endif %}", "1.200,5", 1200.5),
        ("{% if 3 < x %}{% endif %}", "4", 4),
        ("{% for n in range(x) %}{% endfor %}", "2", 2),
        ("{% for each in x %}{{ each }}{% endfor %}", "one", ["one"]),
        ("{% for each in x %}{{ each }}{% endfor %}", " a, b\n\nc ", ["a, b", "c"]),
        ("{% for each in x %}{{ each }}{% endfor %}", " ", []),
        ("{% for each in x %}{{ each.title }}{% endfor %}", '[{"title": 1}]', [{"title": 1}]),
        ("{% for key in x %}{{ x[key] }}{% endfor %}", '{"a": 1}', {"a": 1}),
        ("{% for key, held in x.items() %}{% endfor %}", '{"a": 1}', {"a": 1}),
        ("{{ x|join(', ') }}", '["a"]', ["a"]),
        ("{{ x.name }}", '{"name": "Ada"}', {"name": "Ada"}),
        ("{{ x|length }}", "[1]", [1]),
        ("{{ x|length }}", "[draft] words", "[draft] words"),
        ("{% if 'a' in x %}{% endif %}", '["ab"]', ["ab"]),
    ],
)
def test_typed_text_becomes_the_value_that_the_template_uses(template, typed, value):
    parsed = parse_inputs(jinja(template), {"x": typed})["x"]
    assert (parsed, type(parsed)) == (value, type(value))


@pytest.mark.parametrize(
    ("template", "typed", "advice"),
    [
        ("{% for it in x %}{{ it.title }}{% endfor %}", "Returns", 'a JSON list, such as [{"title": "…"}]'),
        ("{% for it in x %}{{ it }}{% endfor %}", "['a']", "a JSON list, or one item on each line"),
        ("{{ x.name }}", "Ada", 'a JSON object, such as {"name": "…"}'),
        ("{% if x %}{% endif %}", "nein", "yes or no"),
    ],
)
def test_text_that_does_not_fit_is_refused_with_an_example(template, typed, advice):
    with pytest.raises(Invalid) as refused:
        parse_inputs(jinja(template), {"x": typed})
    assert refused.value.message == f"The input x must be {advice}."


def test_a_declaration_overrules_the_guess():
    assert parse_inputs(jinja("{{ x[0] }}", x={"type": "string"}), {"x": "Ada"}) == {"x": "Ada"}
    assert parse_inputs(jinja("{% if x %}{% endif %}", x={"default": ""}), {"x": "no"}) == {"x": "no"}


def test_a_sample_joins_what_is_declared_and_what_is_read():
    text = "{% for d in docs %}{% if d.urgent %}{{ d.tags|join }}{% endif %}{% endfor %}{{ urgent }}"
    declared = {"items": {"properties": {"kind": {"enum": ["faq"]}}}}
    samples = {name: sample(shape) for name, shape in shaped_inputs(jinja(text, docs=declared)).items()}
    assert samples == {"docs": [{"kind": "faq", "urgent": True, "tags": ["…"]}], "urgent": "…"}
