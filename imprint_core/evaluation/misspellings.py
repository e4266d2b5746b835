"""Tells a check that is misspelt from a column of people's own."""

import re
from collections.abc import Iterable
from difflib import get_close_matches

from imprint_core.evaluation.columns import CHECK_HEADINGS, Columns
from imprint_core.tables import fold

_CHECK_WORDS = "contain contains icontains expect expected rubric rubrics regex matches assert assertions"
_OTHER_WORDS = (
    "must should shall does doesn do don t not no never cannot to i all any of case ignore ignoring "
    "insensitive include includes match output answer reply response text value llm"
)
_VERBS = {"include", "match", "mention", "say", "equal", "be", "have"}
# Each is a slip away from a check's name.
_ORDINARY_WORDS = {"expert", "matched", "matcher", "call", "cells", "dent", "denny", "rubicon"}


def meant_check(heading: str, columns: Columns) -> str | None:
    """The check that an unknown heading was probably meant to be, if it looks like one."""
    if heading.startswith("#") or len(heading) > 200 or fold(heading) in _ORDINARY_WORDS:
        return None
    checks = [known for known, column in columns.known.items() if column.is_check] + ["rubric"]
    if meant := slip_of(heading, checks):
        return meant
    start, mark, rest = (*re.split("([.:])", heading, maxsplit=1), "", "")[:3]
    if mark and slip_of(start, ["rubric"]):
        return f"rubric: {rest.strip()}"
    paths = [known for known in columns.known if "." in known and not known.startswith("input.")]
    starts = {"expected", "output", "scores", *(path.partition(".")[0] for path in paths)}
    if mark == "." and rest[:1].isalpha() and slip_of(start, starts):
        return _closest(heading, paths)
    words = re.findall(r"[^\W\d_]+", heading.lower())
    if _speaks_of_a_check(words):
        negated = not {"not", "no", "never", "cannot", "t"}.isdisjoint(words)
        return _closest(heading, CHECK_HEADINGS["not_contains"] if negated else checks)
    return None


def slip_of(text: str, names: Iterable[str]) -> str | None:
    """The name that this is but for one letter that is missing, added, changed or swapped with the next."""
    typed = fold(text)
    return next((name for name in names if _is_slip(typed, fold(name))), None)


def _is_slip(typed: str, name: str) -> bool:
    # Another first letter usually makes another word, as in `batches`.
    if abs(len(typed) - len(name)) > 1 or (typed[:1] != name[:1] and len(typed) == len(name) < 8):
        return False
    pairs = zip(typed, name, strict=False)
    same = next((at for at, (a, b) in enumerate(pairs) if a != b), min(len(typed), len(name)))
    a, b = typed[same:], name[same:]
    return a[1:] in (b, b[1:]) or a == b[1:] or (a[:2] == b[:2][::-1] and a[2:] == b[2:])


def _speaks_of_a_check(words: list[str]) -> bool:
    """As `not contain` and `should mention` do. `Contains PII` has a word that no check has."""
    named = [word for word in words if word not in _ORDINARY_WORDS and slip_of(word, _CHECK_WORDS.split())]
    if {"must", "should"} & set(words):
        named += _VERBS.intersection(words)
    return bool(named) and set(words) <= {*named, *_OTHER_WORDS.split()}


def _closest(heading: str, headings: list[str]) -> str:
    return get_close_matches(heading.lower(), headings, 1, 0)[0]
