import json

import pytest
import rfc8785
from hypothesis import given
from hypothesis import strategies as st

from imprint_client.canonical import canonical_bytes
from imprint_client.errors import Invalid
from imprint_core import jsontext
from imprint_core.content.validation import seal
from tests.support.world import PUBLIC_DATA, needs_public_data, prompt

VALUES = st.recursive(
    st.none()
    | st.booleans()
    | st.integers(1 - 2**53, 2**53 - 1)
    | st.floats(allow_nan=False, allow_infinity=False)
    | st.text(),
    lambda inner: st.lists(inner, max_size=4) | st.dictionaries(st.text(max_size=4), inner, max_size=4),
    max_leaves=12,
)


@needs_public_data
@pytest.mark.parametrize("name", ["arrays", "french", "structures", "unicode", "values", "weird"])
def test_the_rfc_vectors(name):
    value = json.loads((PUBLIC_DATA / f"jcs/input/{name}.json").read_bytes())
    assert canonical_bytes(value) == (PUBLIC_DATA / f"jcs/output/{name}.json").read_bytes()


@given(VALUES)
def test_it_agrees_with_the_rfc8785_library_and_what_is_accepted_reads_back(value):
    data = canonical_bytes(value)
    assert data == rfc8785.dumps(value)
    if not jsontext.faults(value):
        assert canonical_bytes(jsontext.loads(data)) == data


def test_fingerprints_never_change():
    sealed = seal(
        {
            "template": "Größe \u2028 \x7f \x1f {{a}}\n",
            "type": "prompt",
            "tools": [],
            "outputSchema": {"type": "object", "properties": {"z": {"type": "string", "enum": []}, "a": {}}},
            "inputs": {"a": {"description": "", "type": "string", "default": ""}},
            "config": {"t": 1.0, "e": 1e-7, "none": None},
        }
    )
    assert sealed.data.decode() == (
        '{"config":{"e":1e-7,"none":null,"t":1},"inputs":{"a":{"default":"","type":"string"}},'
        '"outputSchema":{"properties":{"z":{"enum":[],"type":"string"},"a":{}},"type":"object"},'
        '"template":"Größe \u2028 \x7f \\u001f {{a}}\\n","type":"prompt"}'
    )
    assert (
        seal(prompt("Hi")).content_hash
        == "sha256:31e6f8f5bb7347db21dadd300f7f077f53862606e6bb337bd8db35f783e87438"
    )


def test_only_the_order_of_properties_is_content():
    def hashed(*names, **config):
        return seal(
            prompt("Hi", config=config, outputSchema={"properties": dict.fromkeys(names, True)})
        ).content_hash

    assert hashed("reasoning", "answer", a=1, b=2) == hashed("reasoning", "answer", b=2.0, a=1)
    assert hashed("reasoning", "answer") != hashed("answer", "reasoning")
    assert seal(prompt("Hi")).content_hash != seal(prompt("Hi\n")).content_hash


@pytest.mark.parametrize(
    ("text", "words"),
    [
        (rb'{"a": ["x", "y\u0000"]}', "a[1] holds a NUL character at position 1"),
        (rb'{"a": {"b": "\ud800"}}', "a.b holds a lone surrogate"),
        (rb'{"a": {"\ud800": 1}}', "a has a key that holds a lone surrogate"),
        (b'{"a": NaN}', "a is NaN"),
        (b'{"a": 1e999}', "a is NaN or infinite"),
        (b'{"a": {"b": 1, "b": 2}}', "a.b is a duplicate key"),
        (b'{"a": 9007199254740993}', "a is an integer past 2^53"),
        (b'{"a": 1e20}', "a is an integer past 2^53"),
        pytest.param(b"[-" + b"9" * 9000 + b"]", "[0] is an integer past 2^53", id="long"),
        pytest.param(b"[" * 65 + b"]" * 65, "limit of 64", id="deep"),
        pytest.param(b"[" * 100_000, "limit of 64", id="deeper"),
        (b'{\n"a": }', "line 2, column 6"),
        (b'"\xff"', "not UTF-8"),
    ],
)
def test_strict_json_says_what_is_wrong_and_where(text, words):
    with pytest.raises(Invalid) as raised:
        jsontext.loads(text)
    assert words in raised.value.message
    json.dumps(raised.value.as_json(), ensure_ascii=False).encode()


def test_json_at_the_limits_is_read():
    assert jsontext.loads(b'\xef\xbb\xbf[9007199254740992, "\\ud83d\\ude00"]') == [2**53, "😀"]
    assert jsontext.loads("[" * 64 + "]" * 64)
    assert jsontext.loads("[" * 65 + "]" * 65, envelope=1)
