"""A report as JUnit XML, which CI systems display."""

import re
from itertools import groupby
from typing import Any
from xml.etree import ElementTree

from releases.evaluation.report import CaseResult, Evaluation, ScoreChange
from releases.evaluation.summary import describe_score

_NOT_XML = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\ud800-\udfff\ufffe\uffff]")
_ELEMENTS = {"failed": "failure", "incompatible": "error"}


def junit_xml(report: Evaluation, drift_fails: bool = False) -> bytes:
    cases = report.cases
    if drift_fails and report.drift_test:
        cases = [*cases, *map(_drift_case, report.drift_test.scores)]
    root = ElementTree.Element("testsuites", name=report.node, **_totals(cases))
    for name, grouped in groupby(cases, lambda case: case.suite):
        members = list(grouped)
        suite = ElementTree.SubElement(root, "testsuite", name=name, **_totals(members))
        for case in members:
            element = ElementTree.SubElement(
                suite, "testcase", name=case.id, classname=f"{report.node}.{name}"
            )
            if tag := _ELEMENTS.get(case.status):
                reasons = case.reasons
                fault = ElementTree.SubElement(element, tag, type=case.status, message=reasons[0])
                fault.text = "\n".join(reasons)
    ElementTree.indent(root)
    text = _NOT_XML.sub("\ufffd", ElementTree.tostring(root, encoding="unicode"))
    return f'<?xml version="1.0" encoding="UTF-8"?>\n{text}\n'.encode()


def _totals(cases: list[CaseResult]) -> dict[str, Any]:
    statuses = [case.status for case in cases]
    return {
        "tests": str(len(cases)),
        "failures": str(statuses.count("failed")),
        "errors": str(statuses.count("incompatible")),
    }


def _drift_case(score: ScoreChange) -> CaseResult:
    return CaseResult(
        suite="drift",
        id=score.score,
        layer="live",
        status="passed" if score.verdict in ("unchanged", "better") else "failed",
        reasons=[describe_score(score)],
        output=None,
        error=None,
        calls=[],
        scores={},
    )
