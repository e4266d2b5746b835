"""The columns of promptfoo's CSV files, whose names start with two underscores.

An assertion is read only if one of our checks asks the same. Any other is refused by name.
"""

import re
from collections.abc import Iterator, Mapping
from typing import Any

from imprint_core.evaluation.cases import literal_pattern
from imprint_core.evaluation.cells import read_threshold
from imprint_core.evaluation.misspellings import slip_of

EXPECTED = "__expected"
DESCRIPTION = "__description"
_THRESHOLD = re.compile(r"__config:__expected(\d{0,4}):threshold")
_CHANGES_RESULTS = {
    "__prefix": "changes the prompt. Make it an input of the prompt",
    "__suffix": "changes the prompt. Make it an input of the prompt",
    "__providerOutput": "takes the place of the model's reply. Remove it",
    "__threshold": "lets a case pass on an average, and here every check must pass. Remove it",
}
_TEXTS = {
    "contains": "contains",
    "icontains": "icontains",
    "not-contains": "not_contains",
    "not-icontains": "not_icontains",
    "regex": "matches",
}
_LISTS = {
    "contains-all": "contains",
    "icontains-all": "icontains",
    "not-contains-any": "not_contains",
    "not-icontains-any": "not_icontains",
}
# Whether one of several texts is there takes a pattern, which starts with this.
_ALTERNATIVES = {"contains-any": "", "icontains-any": "(?i)"}
_READ = ("equals", *_TEXTS, *_LISTS, *_ALTERNATIVES, "starts-with", "llm-rubric", "grade")
_OTHERS = frozenset(
    """answer-relevance bleu classifier contains-html contains-json contains-sql contains-xml
    context-faithfulness context-recall context-relevance conversation-relevance cost factuality
    finish-reason g-eval gleu guardrails is-html is-json is-refusal is-sql is-valid-function-call
    is-valid-openai-function-call is-valid-openai-tools-call is-xml javascript latency levenshtein meteor
    model-graded-closedqa model-graded-factuality moderation perplexity perplexity-score pi python rouge-n
    ruby similar webhook word-count""".split()
)
_ONLY_WITH_A_VALUE = ("fn", "eval", "file", "package", "trajectory")
_ASSERTION = re.compile(r"([A-Za-z][\w -]{0,40}?)(?:\(([\d.]+)\))?(?: ?(:)(.*))?", re.DOTALL)


def is_read(heading: str) -> bool:
    return heading.startswith(EXPECTED) or bool(_THRESHOLD.fullmatch(heading)) or heading in _CHANGES_RESULTS


def meant_column(heading: str) -> str | None:
    """The column that an unknown heading was probably meant to be. `__metadata` and `__metric` only label."""
    if heading.startswith("__config"):
        return "__config:__expected:threshold"
    if heading.startswith("_"):
        names = (name[2:] for name in (EXPECTED, *_CHANGES_RESULTS))
        if meant := slip_of(heading.strip("_0123456789"), names):
            return f"__{meant}"
    return None


def assertions(cells: Mapping[str, str]) -> Iterator[tuple[str, str, float | None]]:
    """The heading, text and threshold of each. Thresholds count a row's assertions, not its columns."""
    thresholds = {}
    for heading, cell in cells.items():
        if heading in _CHANGES_RESULTS:
            raise ValueError(f"promptfoo's {heading} {_CHANGES_RESULTS[heading]}")
        if found := _THRESHOLD.fullmatch(heading):
            thresholds[int(found[1] or 1)] = cell
    written = (heading for heading in cells if heading.startswith(EXPECTED))
    for number, heading in enumerate(written, 1):
        # Of the assertions that are read, only a rubric has a use for one.
        stated = thresholds.get(number) if cells[heading].lstrip().startswith(("llm-", "grade")) else None
        try:
            yield heading, cells[heading].strip(), read_threshold(stated) if stated else None
        except ValueError as error:
            raise ValueError(f"the __config of {heading} {error}") from None


def read_assertion(heading: str, text: str, threshold: float | None) -> tuple[str, Any]:
    """The name of a check and its value. That of `output` is still the text of a cell."""
    kind, stated, value = _parts(text)
    if not value:
        raise ValueError(f"needs a value, as in '{kind}: text'")
    if value.startswith(("file://", "package:")):
        raise ValueError("names a file, which is not read. Write its text in the cell")
    if re.search(r"\{[{%]", value):
        raise ValueError("is a template, which is not filled in. Write the value itself")
    if kind == "equals":
        return "output", value
    if kind in _TEXTS:
        return _TEXTS[kind], [value]
    if kind in _LISTS:
        return _LISTS[kind], _items(value)
    if kind in _ALTERNATIVES:
        return "matches", [_ALTERNATIVES[kind] + "|".join(map(literal_pattern, _items(value)))]
    if kind == "starts-with":
        return "matches", [f"^{literal_pattern(value)}"]
    rubric: dict[str, Any] = {"name": f"rubric {heading.removeprefix(EXPECTED)}".strip(), "rubric": value}
    if threshold or stated:
        rubric["threshold"] = threshold or read_threshold(stated)
    return "rubrics", [rubric]


def _parts(text: str) -> tuple[str, str, str]:
    """The kind of assertion, its threshold and its value. Text that names no kind is the whole output."""
    if found := _ASSERTION.fullmatch(text):
        kind, stated, colon, value = found.groups("")
        if kind in _READ and (colon or kind != "grade"):
            return kind, stated, value.strip()
        positive = kind.removeprefix("not-")
        refused = positive in _OTHERS or (positive in _READ and kind != "grade")
        if colon and not refused and (meant := slip_of(kind, _READ[:-1])):
            raise ValueError(f"names no assertion. Did you mean {meant}?")
        # A later promptfoo has more assertions, and their names have this form.
        if refused or (colon and (kind in _ONLY_WITH_A_VALUE or re.fullmatch(r"[a-z]+(-[a-z\d]+)+", kind))):
            raise ValueError(
                f"is promptfoo's assertion {kind}, which has no check here. Use one of "
                f"{', '.join(_READ[:-1])}. If it is the reply itself, put 'equals:' before it"
            )
    return "equals", "", text


def _items(value: str) -> list[str]:
    items = [item.strip() for item in value.split(",") if item.strip()]
    if not items or any(item.startswith('"') for item in items):
        raise ValueError("must be texts separated by commas. Give a quoted one a column of its own")
    return items
