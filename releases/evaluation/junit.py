"""Results as JUnit XML, which CI systems display."""

import re
from collections import Counter
from itertools import groupby
from typing import Any, Literal, NamedTuple
from xml.etree.ElementTree import Element, SubElement, indent, tostring

from releases.evaluation.report import Evaluation
from releases.evaluation.summary import describe_score

_NOT_XML = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\ud800-\udfff\ufffe\uffff]")
# The element for each status but `passed`.
_ELEMENTS: dict[str, Literal["failure", "error", "skipped"]] = {
    "failed": "failure",
    "incompatible": "error",
    "unanswered": "error",
    "skipped": "error",
    "unchecked": "skipped",
}


class TestCase(NamedTuple):
    suite: str
    id: str
    status: str
    reasons: list[str]


def report_cases(report: Evaluation, drift_fails: bool) -> list[TestCase]:
    cases = [TestCase(case.suite, case.id, case.status, case.reasons) for case in report.cases]
    for score in report.drift_test.scores if drift_fails and report.drift_test else ():
        status = "passed" if score.verdict in ("unchanged", "better") else "failed"
        cases.append(TestCase("drift", score.score, status, [describe_score(score)]))
    return cases


def junit_xml(subject: str, cases: list[TestCase]) -> bytes:
    root = Element("testsuites", name=subject, **_totals(cases))
    for name, grouped in groupby(cases, lambda case: case.suite):
        members = list(grouped)
        suite = SubElement(root, "testsuite", name=name, **_totals(members))
        for case in members:
            element = SubElement(suite, "testcase", name=case.id, classname=f"{subject}.{name}")
            if tag := _ELEMENTS.get(case.status):
                fault = SubElement(element, tag, type=case.status, message=case.reasons[0])
                fault.text = "\n".join(case.reasons)
    indent(root)
    text = _NOT_XML.sub("\ufffd", tostring(root, encoding="unicode"))
    return f'<?xml version="1.0" encoding="UTF-8"?>\n{text}\n'.encode()


def _totals(cases: list[TestCase]) -> dict[str, Any]:
    found = Counter(_ELEMENTS.get(case.status) for case in cases)
    return {"tests": str(len(cases)), "failures": str(found["failure"]), "errors": str(found["error"])}
