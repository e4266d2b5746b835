import copy

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from imprint_client import templates
from imprint_client.errors import Invalid, NotFound, TooLarge
from imprint_core.content.includes import expand
from imprint_core.content.validation import seal
from tests.support.world import choice, prompt

TONE = prompt("Be {{mood}}.", inputs={"mood": {"type": "string", "default": "kind", "description": "How."}})
PIECES = st.lists(st.sampled_from(["{{", "}}", "{", "}", "a", "{{a}}", "{{b}}"]), max_size=4).map("".join)
LITERALS = st.lists(st.sampled_from("ab"), max_size=1)


def registry(**entries):
    def fetch(reference):
        name = reference.partition("@")[0].removeprefix("shared/")
        if name not in entries:
            raise NotFound("entry_not_found", "Nothing is published there.")
        sealed = seal(entries[name])
        return f"shared/{name}@1.0.0", sealed.content_hash, sealed.content

    return fetch


def test_text_inputs_and_pins_are_written_out():
    texts = ["{{> shared/tone@^1}} {{q}}", "{{>shared/tone}}"]
    typed = {"type": "prompt", "messages": [{"role": "user", "content": text} for text in texts]}
    before = copy.deepcopy(typed)
    content = expand(typed, registry(tone=TONE))
    assert [message["content"] for message in content["messages"]] == ["Be {{mood}}. {{q}}", "Be {{mood}}."]
    assert content["inputs"] == TONE["inputs"]
    assert content["includes"] == [{"ref": "shared/tone@1.0.0", "contentHash": seal(TONE).content_hash}]
    assert typed == before
    assert seal(expand(content, registry(tone=TONE))) == seal(content)


@pytest.mark.parametrize("content", [prompt("{{> no reference}}"), choice("a", "b"), None, [1]])
def test_content_without_includes_is_returned_as_it_is(content):
    assert expand(content, registry()) is content


@pytest.mark.parametrize(
    ("content", "words"),
    [
        (prompt("{{> shared/absent}}"), "Nothing is published"),
        (prompt("{{> shared/route}}"), "only a text prompt"),
        (prompt("{{> shared/tone}}", inputs={"mood": {"type": "string", "default": "curt"}}), "input mood"),
        (prompt("{{> shared/tone}} {{mood}}", literal=["mood"]), "would read {{mood}}"),
        (prompt("{{> shared/vue}} {{count}}"), "would read {{count}}"),
        (prompt("{{> shared/open}}name}}"), "would read {{name}}"),
        (prompt("".join(f"{{{{> shared/tone@<{n + 2}}}}}" for n in range(101))), "limit of 100"),
        (
            prompt(
                "Be {{mood}}.", includes=[{"ref": "shared/tone@1.0.0", "contentHash": "sha256:" + "0" * 64}]
            ),
            "is not what",
        ),
        (
            prompt(
                "Be rude.", includes=[{"ref": "shared/tone@1.0.0", "contentHash": seal(TONE).content_hash}]
            ),
            "is not what",
        ),
        (prompt("Be rude.", includes="yes"), "must be a list"),
    ],
)
def test_refusals(content, words):
    fetch = registry(
        tone=TONE, route=choice("a", "b"), vue=prompt("{{count}}", literal=["count"]), open=prompt("{{")
    )
    with pytest.raises(Invalid) as raised:
        expand(content, fetch)
    assert raised.value.code == "invalid_content"
    assert words in raised.value.message


def test_a_few_tags_cannot_ask_for_gigabytes():
    with pytest.raises(TooLarge):
        expand(prompt("{{> shared/big}}" * 10_000), registry(big=prompt("a" * 1_000_000)))


@settings(max_examples=300)
@given(PIECES, PIECES.filter(bool), PIECES, LITERALS, LITERALS)
def test_included_text_renders_as_it_would_alone(before, inner, after, ours, theirs):
    included = prompt(inner, literal=theirs)
    try:
        content = expand(prompt(before + "{{> shared/x}}" + after, literal=ours), registry(x=included))
    except Invalid:
        return
    inputs = {"a" * length: f"<{length}>" for length in range(1, 9)} | {"b": "<b>"}
    parts = [prompt(before, literal=ours), included, prompt(after, literal=ours)]
    assert templates.render(content, inputs) == "".join(templates.render(part, inputs) for part in parts)
