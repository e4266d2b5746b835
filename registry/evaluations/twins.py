"""Recognizes an example that comes again with one of its values under more names, or under fewer.

Once `text` has been filled from `message`, a file that has only one of the two still means the same examples.
"""

from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from typing import Any

from imprint_client import templates
from imprint_client.templates import ContentJson
from imprint_core.content.inputs import value_text
from registry.evaluations.joined_inputs import required_inputs
from registry.evaluations.models import Example

Inputs = dict[str, Any]


def find_twins(
    contents: Sequence[ContentJson], given: dict[str, Inputs], stored: Iterable[Example]
) -> dict[str, Example]:
    """From the digest of given inputs to their stored twin, where each has only the other."""
    sides = [(set(required_inputs(each)), set(templates.declared_inputs(each))) for each in contents]
    by_values = defaultdict(list)
    for digest, inputs in given.items():
        by_values[_values(inputs)].append(digest)
    pairs = []
    for example in stored:
        inputs = example.inputs
        for digest in by_values.get(_values(inputs), ()):
            fewer, more = sorted((given[digest], inputs), key=len)
            extra = more.keys() - fewer.keys()
            told_apart = any(needs <= fewer.keys() and reads & extra for needs, reads in sides)
            if fewer.items() <= more.items() and not told_apart:
                pairs.append((digest, example))
    claims = Counter(key for digest, example in pairs for key in (digest, example.pk))
    return {
        digest: example
        for digest, example in pairs
        if claims[digest] == claims[example.pk] == 1 and digest != example.inputs_digest
    }


def _values(inputs: Inputs) -> frozenset[str]:
    return frozenset(map(value_text, inputs.values()))
