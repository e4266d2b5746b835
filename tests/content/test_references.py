import itertools
import json
import re

import nodesemver
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from imprint_client.errors import Invalid
from imprint_client.references import (
    clean_label,
    clean_name,
    format_number,
    parse_number,
    parse_reference,
    parse_selector,
    split_reference,
)
from tests.support.world import PUBLIC_DATA, needs_public_data

PART = st.sampled_from("0012x*")
PARTIAL = st.lists(PART, min_size=1, max_size=3).map(".".join) | st.from_regex(
    r"[012]\.[012]\.[012](-0|-beta)?", fullmatch=True
)
BOUND = st.tuples(st.sampled_from(["", "=", "v", "^", "~", ">", ">=", "<", "<=", ">= "]), PARTIAL).map(
    "".join
)
ALTERNATIVE = st.lists(BOUND, min_size=1, max_size=3).map(" ".join) | st.tuples(PARTIAL, PARTIAL).map(
    " - ".join
)
NUMBERS = list(itertools.product(range(4), repeat=3))


@needs_public_data
def test_npm_s_own_cases():
    cases = json.loads((PUBLIC_DATA / "semver/ranges.json").read_text())
    releases = [case for case in cases if case["range"] and re.fullmatch(r"\d+\.\d+\.\d+", case["version"])]
    assert len(releases) > 120
    for case in releases:
        assert parse_selector(case["range"]).matches(parse_number(case["version"])) == case["satisfies"], case


@settings(max_examples=300)
@given(st.lists(ALTERNATIVE, min_size=1, max_size=3).map(" || ".join))
def test_intervals_agree_with_node_semver(text):
    if nodesemver.valid_range(text, loose=False) is None:
        with pytest.raises(Invalid):
            parse_selector(text)
        return
    selector, expected = parse_selector(text), nodesemver.make_range(text, loose=False)
    assert [n for n in NUMBERS if selector.matches(n)] == [
        n for n in NUMBERS if expected.test(format_number(n))
    ]
    ends = [end for interval in selector.intervals for end in interval if end is not None]
    assert ends == sorted(set(ends))


@pytest.mark.parametrize(
    ("text", "kind"),
    [
        (None, "latest"),
        (" Latest ", "latest"),
        ("1.2.0", "exact"),
        ("v1.2.0", "exact"),
        ("1.2", "range"),
        (">=1.2" + " " * 400 + "<2", "range"),
        ("Production", "label"),
        ("2030-01", "label"),
        ("xl", "label"),
        ("sha256:" + "A" * 64, "fingerprint"),
    ],
)
def test_kinds_of_selector(text, kind):
    assert parse_selector(text).kind == kind


@pytest.mark.parametrize(
    "text",
    [
        *("", "a", "a/b/c/d", "/b", "a/", "a/b c", "a/b@", "a/b@ ", "a/b@^", "a/b@1@2", "a/b@sha256:12"),
        *("a/b@1234567890", "a/b@1.0.1234567890", "a/b@١", "a/b@" + "1" * 600, 5),
        # Each of these would take node-semver minutes.
        *(f'a/b@1{run * (500 // len(run))}"' for run in (" ", "v", "=", "v ", "\t")),
    ],
    ids=lambda text: repr(text)[:20],
)
def test_malformed_references(text):
    with pytest.raises(Invalid) as raised:
        parse_reference(text)
    assert raised.value.code == "invalid_reference"


def test_what_people_type_is_tidied():
    assert clean_name("Summary ") == "summary"
    assert parse_reference(" Acme/Support/Advisor@^1 ") == ("acme", "support", "advisor", "^1")
    assert split_reference("support/not a name@???") == (None, "support", "not a name", "???")
    assert parse_number("1.10.0") > parse_number(" 1.9.0")


@pytest.mark.parametrize(
    ("clean", "texts"),
    [
        (clean_name, ["", "-a", "a/b", "é", "a" * 101, None]),
        (clean_label, ["3", "v2", "x", "1.x", "latest", "1.2.3", "1.2.3-rc", "a b"]),
        (parse_number, ["1", "1.2", "01.2.3", "1.2.3-rc", "1.2.3+b", "1.2.1000000000", "1.2.1٣", 1]),
    ],
)
def test_refused_names_labels_and_numbers(clean, texts):
    for text in texts:
        with pytest.raises(Invalid):
            clean(text)
