import random
import textwrap
from itertools import pairwise

import pytest
from hypothesis import given
from hypothesis import strategies as st

from imprint_core.compare.contents import compare
from imprint_core.compare.textdiff import diff_lines, fold, side_by_side
from tests.support.world import PUBLIC_DATA, choice, needs_public_data, prompt

TEXTS = st.lists(st.sampled_from(["one", "two", "名前", " ", "\n", "\n", "\r", "."]), max_size=30).map(
    "".join
)


def checked(old, new):
    """The lines, once it is sure that they lose nothing of either text."""
    lines = diff_lines(old, new)
    rows = side_by_side(lines)
    for place, (text, side) in enumerate(((old, "old"), (new, "new"))):
        own = [line for line in lines if line[side]]
        assert "\n".join(line["text"] for line in own) == text
        assert [line[side] for line in own] == list(range(1, len(own) + 1))
        assert [row[place] for row in rows if row[place]] == own
    for passage in {line["passage"] for line in lines if "words" in line}:
        assert unmarked(lines, passage, "removed") == unmarked(lines, passage, "added")
    assert all(
        "".join(text for text, _ in line["words"]) == line["text"] for line in lines if "words" in line
    )
    assert [line for stretch in fold(lines) for line in stretch["lines"]] == lines
    return lines


def unmarked(lines, passage, op):
    own = [line for line in lines if line.get("passage") == passage and line["op"] == op]
    return "".join(text for line in own for text, changed in line["words"] if not changed)


def marked(lines):
    return [text for line in lines for text, changed in line.get("words", ()) if changed]


@given(TEXTS, TEXTS)
def test_a_diff_loses_nothing(old, new):
    assert any(line["op"] != "same" for line in checked(old, new)) == (old != new)


def test_a_new_tag_is_marked_whole():
    lines = checked("Total: {% if paid %}", "Total: {{ price }} {% if paid %}")
    assert "".join(marked(lines)).strip() == "{{ price }}"


def test_words_and_white_space_are_marked():
    assert marked(checked("Be very kind to all.", "Be rather curt to all.")) == ["very kind", "rather curt"]
    assert marked(checked("a b", "a  b")) == [" ", "  "]
    assert marked(checked("私は猫です", "私は犬です")) == ["猫", "犬"]
    assert marked(checked("Answer briefly.", "# A heading\nAnswer fully.")) == ["briefly", "fully"]
    lines = [tuple(line.values()) for line in diff_lines("Hi", "Hi\n")]
    assert lines == [("same", 1, 1, "Hi"), ("added", None, 2, "")]


FIRST = "Greet the customer by name, and thank them for writing to us about their order."
SECOND = "You must not promise a refund before the returns team has seen the parcel."


@pytest.mark.parametrize("gap", ["\n", "\n\n", "\n\n- "])
@pytest.mark.parametrize("around", ["{}", "Rules\n\n{}\n\nSign off.", "{}\n\n\nSign off.\n"])
@pytest.mark.parametrize("lead", [FIRST, "Be kind.", FIRST * 9])
def test_a_word_lost_in_a_paragraph_that_is_split_or_joined_is_marked_alone(gap, around, lead):
    whole, split = (around.format(f"{lead}{between}{SECOND}") for between in (" ", gap))
    for old, new in ((whole, split), (split, whole)):
        words = " ".join(marked(checked(old, new.replace("not ", "")))).split()
        assert [word for word in words if word != "-"] == ["not"]


def test_a_word_lost_in_lines_that_are_wrapped_anew_is_marked():
    text = f"{FIRST} {SECOND} {FIRST.upper()}"
    lines = checked(textwrap.fill(text, 70), textwrap.fill(text.replace("not ", ""), 45))
    assert " ".join(marked(lines)).split() == ["not"]


def test_lines_that_became_one_another_share_a_row():
    old, new = f"{FIRST} {SECOND}\nAnswer briefly.", f"A heading\n{FIRST}\n{SECOND}\nAnswer fully."
    rows = [[line and line["text"][:8] for line in row] for row in side_by_side(checked(old, new))]
    assert rows == [
        [None, "A headin"],
        ["Greet th", "Greet th"],
        [None, "You must"],
        ["Answer b", "Answer f"],
    ]


def test_long_unchanged_stretches_fold():
    old = "\n".join(map(str, range(100)))
    stretches = fold(diff_lines(old, old.replace("50", "fifty")))
    assert [(each["folded"], len(each["lines"])) for each in stretches] == [
        (True, 47),
        (False, 8),
        (True, 46),
    ]


@pytest.mark.parametrize("separator", [" ", "\n"])
def test_large_texts_show_just_what_changed(separator):
    rng = random.Random(1)
    words = [f"w{rng.randrange(3000)}" for _ in range(40_000)]
    edited = [*words[:9000], *(f"new{n}" for n in range(7000)), *words[9000:30_000], "odd", *words[30_001:]]
    lines = checked(separator.join(words), separator.join(edited))
    changed = marked(lines) if separator == " " else [line["text"] for line in lines if line["op"] != "same"]
    assert len(" ".join(changed).split()) == 7002


def test_large_texts_with_nothing_to_anchor_on():
    rng = random.Random(2)
    checked(*("\n".join(rng.choices("ab", k=20_000)) for _ in range(2)))
    lines = checked("a\n" * 20_000, "a\n" * 10_000 + "b\n" + "a\n" * 10_000)
    assert [line["text"] for line in lines if line["op"] != "same"] == ["b"]


@needs_public_data
def test_real_histories():
    for folder in (PUBLIC_DATA / "prompts/histories").iterdir():
        texts = [path.read_text() for path in sorted(folder.glob("*.md"))]
        for old, new in pairwise(texts):
            checked(old, new)


def test_an_inserted_message_leaves_the_others_unchanged():
    system, user = {"role": "system", "content": "Be kind."}, {"role": "user", "content": "{{q}}"}
    old = {"type": "prompt", "messages": [system, user], "config": {"a": 1, "b": 2}}
    new = {
        **old,
        "messages": [system, {"placeholder": "history"}, {**user, "content": "{{q}}?"}],
        "config": {"b": 2, "a": 1.0},
    }
    result = compare(old, new)
    assert result["bump"] == "major"
    assert [(section["title"], section["changed"]) for section in result["text"]] == [
        ("Message 1: system", False),
        ("Message 2: placeholder (added)", True),
        ("Message 3: user", True),
        ("Config", False),
    ]


def test_equal_and_empty_sides():
    assert compare(prompt("Hi"), prompt("Hi", tools=[]))["bump"] is None
    assert [section["field"] for section in compare({}, choice("a", "b"))["text"]] == [
        "instructions",
        "options",
        "inputs",
    ]
