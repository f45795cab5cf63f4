"""A run's results for programs and CI servers: JSON and JUnit XML."""

import json
from dataclasses import asdict
from typing import Any
from xml.etree import ElementTree

from ..engine.report import Line, Report, State, exit_code
from ..text import printable

# A held-back check is an error, so that a run which verified nothing is not green.
_JUNIT_TAGS = {State.FAIL: "failure", State.HELD: "error", State.SKIP: "skipped"}
_JUNIT_TOTALS = {State.FAIL: "failures", State.HELD: "errors", State.SKIP: "skipped"}


def as_json(reports: list[Report]) -> str:
    """The exit code, and for each bunker its figures and checks."""
    bunkers = [_json_report(report) for report in reports]
    return json.dumps({"exit_code": exit_code(reports), "bunkers": bunkers}, indent=2)


def _json_report(report: Report) -> dict[str, Any]:
    return {
        "name": report.bunker,
        "device": report.figures,
        "budgets": [asdict(budget) for budget in report.budgets],
        "period_ends": report.period_ends,
        "firmwares": report.firmwares,
        "checks": [
            {"id": line.check, **asdict(line.outcome), "seconds": round(line.seconds, 3)}
            for line in report.lines
        ],
    }


def as_junit(reports: list[Report]) -> str:
    """A test suite for each bunker and a test case for each check, in ASCII."""
    root = ElementTree.Element("testsuites")
    for report in reports:
        name = printable(report.bunker)
        suite = ElementTree.SubElement(root, "testsuite", name=name, tests=str(len(report.lines)))
        for state, total in _JUNIT_TOTALS.items():
            suite.set(total, str(len(report.having(state))))
        suite.extend([_test_case(name, line) for line in report.lines])
    ElementTree.indent(root)
    return ElementTree.tostring(root).decode()


def _test_case(suite_name: str, line: Line) -> ElementTree.Element:
    seconds = f"{line.seconds:.3f}"
    case = ElementTree.Element("testcase", classname=suite_name, name=line.check, time=seconds)
    if tag := _JUNIT_TAGS.get(line.outcome.state):
        note = ElementTree.SubElement(case, tag, message=printable(line.outcome.seen))
    else:
        note = ElementTree.SubElement(case, "system-out")
    note.text = printable(str(line.outcome))
    return case
