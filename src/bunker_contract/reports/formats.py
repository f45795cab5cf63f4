"""A run's results for people, CI servers and monitors. What the bunker said stays text in each format."""

import json
import re
from collections import Counter
from collections.abc import Callable
from time import time

import click

from ..engine.check import Check, Stage, State
from ..engine.runner import Line, Report, exit_code
from ..text import printable

_COLOURS = {
    State.PASS: "green",
    State.WARN: "yellow",
    State.FAIL: "red",
    State.HELD: "magenta",
    State.SKIP: "bright_black",
}
_VERDICTS = ("every check passed", "a check failed", "could not verify")
_ID_WIDTH = 31


def text_line(line: Line) -> str:
    state = line.outcome.state
    label = click.style(state.upper(), fg=_COLOURS[state], bold=state is State.FAIL)
    detail = printable(str(line.outcome)).replace("\n", "\n        ")
    return (
        f"  {label}  {line.check}\n        {detail}"
        if "\n" in detail
        else f"  {label}  {line.check:{_ID_WIDTH}} {detail}"
    )


def text_heading(name: str) -> str:
    return click.style(printable(name), bold=True)


def text_report(report: Report) -> str:
    return "\n".join([text_heading(report.bunker), *map(text_line, report.lines)])


def text_summary(reports: list[Report]) -> str:
    counts = Counter(line.outcome.state for report in reports for line in report.lines)
    words = zip(State, ("passed", "with a warning", "failed", "held back", "skipped"), strict=True)
    code = exit_code(reports)
    verdict = click.style(
        _VERDICTS[code].capitalize(), fg=("green", "red", "magenta")[code], bold=True
    )
    return f"{verdict}: " + ", ".join(
        f"{counts[state]} {word}" for state, word in words if counts[state]
    )


def text_plan(checks: list[Check]) -> str:
    lines, paid, totals = [], set(), {False: Counter[str](), True: Counter[str]()}
    for check in checks:
        cost = {name: amount for name, amount in vars(check.cost).items() if amount}
        notes = [str(check.probe)] if check.probe else []
        if check.probe and check.stage is not Stage.CODES:
            cost = {} if check.probe in paid else cost
            paid.add(check.probe)
        totals[check.only_if_hidden].update(cost)
        notes += ["only if the policy is hidden"] if check.only_if_hidden else []
        lines.append(
            f"  {check.id:{_ID_WIDTH}} {_cost(cost):28} {printable('; '.join(notes))}".rstrip()
        )
    hidden = f"; if the policy is hidden, also {_cost(totals[True])}" if totals[True] else ""
    return "\n".join(
        [*lines, f"Cost on a healthy device: {_cost(totals[False])}{hidden}. Nothing was sent."]
    )


def _cost(cost: dict[str, int]) -> str:
    return (
        ", ".join(
            f"{amount:,} {name[:-1] if amount == 1 else name}" for name, amount in cost.items()
        )
        or "free"
    )


def as_text(reports: list[Report]) -> str:
    return "\n\n".join([*map(text_report, reports), text_summary(reports)])


def as_json(reports: list[Report]) -> str:
    bunkers = [
        {
            "name": report.bunker,
            "device": report.figures,
            "checks": [
                {"id": line.check, **vars(line.outcome), "seconds": round(line.seconds, 3)}
                for line in report.lines
            ],
        }
        for report in reports
    ]
    return json.dumps({"exit_code": exit_code(reports), "bunkers": bunkers}, indent=2)


def as_junit(reports: list[Report]) -> str:
    """A held-back check is an error, so that a run which verified nothing is not green."""
    from xml.etree import ElementTree

    tags = {State.FAIL: "failure", State.HELD: "error", State.SKIP: "skipped"}
    totals = {State.FAIL: "failures", State.HELD: "errors", State.SKIP: "skipped"}
    root = ElementTree.Element("testsuites")
    for report in reports:
        name = printable(report.bunker)
        counts = {total: str(len(report.having(state))) for state, total in totals.items()}
        suite = ElementTree.SubElement(
            root, "testsuite", counts, name=name, tests=str(len(report.lines))
        )
        for line in report.lines:
            case = ElementTree.SubElement(
                suite, "testcase", classname=name, name=line.check, time=f"{line.seconds:.3f}"
            )
            tag = tags.get(line.outcome.state)
            note = ElementTree.SubElement(
                case, tag or "system-out", {"message": printable(line.outcome.seen)} if tag else {}
            )
            note.text = printable(str(line.outcome))
    ElementTree.indent(root)
    return ElementTree.tostring(root).decode()  # ASCII, with character references


def as_prometheus(reports: list[Report]) -> str:
    samples: dict[str, list[str]] = {
        "exit_code": [f" {exit_code(reports)}"],
        "timestamp_seconds": [f" {time():.0f}"],
    }
    for report in reports:
        bunker = "bunker=" + json.dumps(printable(report.bunker), ensure_ascii=False)
        for line in report.lines:
            labels = f'{bunker},check="{line.check}",state="{line.outcome.state}"'
            samples.setdefault("check", []).append(f"{{{labels}}} 1")
        for name, value in report.figures.items():
            samples.setdefault(f"device_{name}", []).append(f"{{{bunker}}} {value}")
    families = (
        [f"# TYPE hsm_validate_{name} gauge", *(f"hsm_validate_{name}{sample}" for sample in rest)]
        for name, rest in samples.items()
    )
    return "\n".join(line for family in families for line in family)


def nagios_code(reports: list[Report]) -> int:
    return (int(any(report.having(State.WARN) for report in reports)), 2, 3)[exit_code(reports)]


def as_nagios(reports: list[Report]) -> str:
    def plain(text: str) -> str:  # a bar would start the performance data
        return " ".join(printable(text).replace("|", "/").split())

    notable = [
        (report, line)
        for report in reports
        for line in report.having(State.FAIL, State.HELD, State.WARN)
    ]
    failed = [line.check for _, line in notable if line.outcome.state is State.FAIL]
    names = ", ".join(failed or [line.check for _, line in notable])
    head = f"HSM {('OK', 'WARNING', 'CRITICAL', 'UNKNOWN')[nagios_code(reports)]} - {_VERDICTS[exit_code(reports)]}"
    figures = " ".join(
        f"{re.sub('[^A-Za-z0-9]', '_', report.bunker) + '_' if len(reports) > 1 else ''}{name}={value}"
        for report in reports
        for name, value in report.figures.items()
    )
    details = [plain(f"{report.bunker} {line.check}: {line.outcome}") for report, line in notable]
    return "\n".join(
        [head + (f": {names}" if names else "") + (f" | {figures}" if figures else ""), *details]
    )


FORMATS: dict[str, Callable[[list[Report]], str]] = {
    "text": as_text,
    "json": as_json,
    "junit": as_junit,
    "prometheus": as_prometheus,
    "nagios": as_nagios,
}
