"""For the tests of one format's reader."""

import json
from copy import deepcopy

from hypothesis import strategies as st

from imprint_client import templates
from imprint_core.content.validation import seal
from registry.transfer.items import Item
from registry.transfer.readers import sources
from tests.transfer.support import as_files

HISTORY = [{"role": "user", "content": "Earlier."}, {"role": "assistant", "content": "Yes."}]


def read_first(texts):
    """What becomes of the first file. A document that is not text is written as JSON."""
    written = {
        path: text if isinstance(text, str | bytes) else json.dumps(text, indent=1)
        for path, text in texts.items()
    }
    [found] = (each for each in sources.read_files(as_files(written)) if each.source == next(iter(texts)))
    return found


def item_of(texts):
    item = read_first(texts)
    assert isinstance(item, Item), item.message
    item.content = seal(item.content).content
    return item


def refusal_of(texts):
    outcome = read_first(texts)
    assert outcome.status == "refused"
    return outcome.message


def rendered(item, **inputs):
    return templates.Template(item.content, typed=True).render(inputs)


def said(*pairs):
    return [{"role": role, "content": content} for role, content in pairs]


def image(url):
    return {"type": "image_url", "image_url": {"url": url}}


def text(words):
    return {"type": "text", "text": words}


@st.composite
def damaged(draw, document):
    """The document with one of its values replaced by one of another kind."""
    parent = copy = deepcopy(document)
    while True:
        key = draw(st.sampled_from(list(parent) if isinstance(parent, dict) else range(len(parent))))
        if not (parent[key] and isinstance(parent[key], dict | list)) or not draw(st.integers(0, 4)):
            parent[key] = draw(st.sampled_from([None, 1, True, "", "x", "{", [], [[]], [1], {}, {"x": []}]))
            return copy
        parent = parent[key]
