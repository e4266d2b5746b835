"""Names, version numbers and references: `[organization/]registry/name[@selector]`."""

import re
from functools import lru_cache
from typing import Any, Literal, NamedTuple

from .errors import ErrorCode, Invalid

MAX_REFERENCE_LENGTH = 512
MAX_NUMBER_DIGITS = 9

Number = tuple[int, int, int]
Interval = tuple[Number, Number | None]

_EVERY_NUMBER: Interval = ((0, 0, 0), None)
_NAME = re.compile(r"[a-z0-9][a-z0-9._-]{0,99}")
_NAME_RULE = "1 to 100 of a-z, 0-9, '.', '_' and '-', starting with a letter or a digit"
_FINGERPRINT = re.compile(r"sha256:[0-9a-f]{64}")
_EXACT = re.compile(r"=?\s*v?([0-9]+\.[0-9]+\.[0-9]+)")
_PLAIN_WORD = re.compile(r"(?!v*[0-9x])[a-z0-9._-]+")
# node-semver's patterns take the fourth power of the length of such a run.
_LONG_PREFIX = re.compile(r"[v= ]{6}")
_DIGIT_LIMIT = f"each part of a version number has at most {MAX_NUMBER_DIGITS} digits"


class Reference(NamedTuple):
    organization: str | None
    registry: str
    name: str
    selector: str | None


class Selector(NamedTuple):
    kind: Literal["latest", "exact", "range", "label", "fingerprint"]
    text: str
    # Sorted and disjoint, each from `low` up to but not including `high`. None has no end.
    intervals: tuple[Interval, ...] = ()

    def matches(self, number: Number) -> bool:
        return any(low <= number and (high is None or number < high) for low, high in self.intervals)


def clean_name(text: str, what: str = "name") -> str:
    name = _tidy(text)
    if not _NAME.fullmatch(name):
        raise Invalid(ErrorCode.INVALID_NAME, f"{_quote(text)} is not a valid {what}: use {_NAME_RULE}.")
    return name


def clean_label(text: str) -> str:
    label = _tidy(text)
    if not _NAME.fullmatch(label):
        problem = f"use {_NAME_RULE}"
    elif label == "latest":
        problem = "it always means the highest version"
    elif _comparators(label) is not None:
        problem = "it reads as a version or a range"
    else:
        return label
    raise Invalid(ErrorCode.INVALID_LABEL, f"{_quote(text)} cannot be a label: {problem}.")


def parse_number(text: str) -> Number:
    number = _number(_tidy(text)[:MAX_REFERENCE_LENGTH])
    if number is None:
        advice = f"write major.minor.patch, such as 1.2.0; {_DIGIT_LIMIT}"
        raise Invalid(ErrorCode.INVALID_VERSION, f"{_quote(text)} is not a version: {advice}.")
    return number


def format_number(number: Number) -> str:
    return "{}.{}.{}".format(*number)


def split_reference(text: str) -> Reference:
    """Check only the shape: access to a registry is decided before its names are looked at."""
    if not isinstance(text, str):
        raise _malformed("A reference is a string, such as support/advisor@^1.")
    if len(text) > MAX_REFERENCE_LENGTH:
        raise _malformed(f"A reference has at most {MAX_REFERENCE_LENGTH} characters.")
    path, at, selector = text.lower().partition("@")
    parts = [part.strip() for part in path.split("/")]
    if len(parts) not in (2, 3) or not all(_NAME.fullmatch(slug) for slug in parts[:-1]):
        raise _malformed(f"{_quote(text)} is not a reference: write [organization/]registry/name[@selector].")
    organization = parts[0] if len(parts) == 3 else None
    return Reference(organization, parts[-2], parts[-1], selector.strip() if at else None)


def parse_reference(text: str) -> Reference:
    """Split a reference and check its name and selector too."""
    reference = split_reference(text)
    if not _NAME.fullmatch(reference.name):
        raise _malformed(f"{_quote(reference.name)} is not a valid name: use {_NAME_RULE}.")
    parse_selector(reference.selector)
    return reference


def is_reference(text: str) -> bool:
    try:
        parse_reference(text)
    except Invalid:
        return False
    return True


def parse_selector(text: str | None) -> Selector:
    tidied = "latest" if text is None else _tidy(text)
    if len(tidied) > MAX_REFERENCE_LENGTH:
        raise _malformed(f"A reference has at most {MAX_REFERENCE_LENGTH} characters.")
    return _selector(tidied)


@lru_cache(maxsize=2048)
def _selector(text: str) -> Selector:
    if not text:
        message = "The selector after '@' is empty: give a version, a range or a label, or drop the '@'."
        raise _malformed(message)
    if text == "latest":
        return Selector("latest", text, (_EVERY_NUMBER,))
    if _FINGERPRINT.fullmatch(text):
        return Selector("fingerprint", text)
    if (exact := _EXACT.fullmatch(text)) and (number := _number(exact[1])):
        return Selector("exact", exact[1], ((number, _after(number)),))
    if (alternatives := _comparators(text)) is not None:
        if re.search(f"[0-9]{{{MAX_NUMBER_DIGITS + 1}}}", text):
            raise _malformed(f"{_quote(text)} is out of range: {_DIGIT_LIMIT}.")
        return Selector("range", text, _union([_interval(bounds) for bounds in alternatives]))
    if _NAME.fullmatch(text):
        return Selector("label", text)
    raise _malformed(f"{_quote(text)} is not a version, a range, a label or a fingerprint.")


@lru_cache(maxsize=2048)
def _number(text: str) -> Number | None:
    from semver import Version

    if not text.isascii() or not Version.is_valid(text):
        return None
    version = Version.parse(text)
    number = (version.major, version.minor, version.patch)
    plain = not version.prerelease and not version.build
    return number if plain and max(number) < 10**MAX_NUMBER_DIGITS else None


def _comparators(text: str) -> list[list[Any]] | None:
    """An npm range's alternatives, each a list of bounds that all hold. None for anything else."""
    text = " ".join(text.split())
    if _PLAIN_WORD.fullmatch(text) or not text.isascii() or _LONG_PREFIX.search(text):
        return None
    import nodesemver

    if nodesemver.valid_range(text, loose=False) is None:
        return None
    alternatives = nodesemver.make_range(text, loose=False).set
    return [[bound for bound in bounds if bound.semver is not nodesemver.ANY] for bounds in alternatives]


def _interval(bounds: list[Any]) -> Interval:
    low, high = _EVERY_NUMBER
    for bound in bounds:
        number = (bound.semver.major, bound.semver.minor, bound.semver.patch)
        # A pre-release sorts just below its number, and no published version is one.
        above = number if bound.semver.prerelease else _after(number)
        if not bound.operator.startswith("<"):
            low = max(low, above if bound.operator == ">" else number)
        if not bound.operator.startswith(">"):
            end = number if bound.operator == "<" else above
            high = end if high is None else min(high, end)
    return low, high


def _union(intervals: list[Interval]) -> tuple[Interval, ...]:
    merged: list[Interval] = []
    for low, high in sorted(intervals, key=lambda interval: interval[0]):
        if high is not None and high <= low:
            continue
        if merged and ((end := merged[-1][1]) is None or low <= end):
            merged[-1] = (merged[-1][0], None if end is None or high is None else max(end, high))
        else:
            merged.append((low, high))
    return tuple(merged)


def _after(number: Number) -> Number:
    return number[0], number[1], number[2] + 1


def _tidy(text: Any) -> str:
    return text.strip().lower() if isinstance(text, str) else ""


def _quote(text: Any) -> str:
    shown = repr(text)
    return shown if len(shown) <= 120 else shown[:119] + "…"


def _malformed(message: str) -> Invalid:
    return Invalid(ErrorCode.INVALID_REFERENCE, message)
