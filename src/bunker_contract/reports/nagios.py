"""A run's results as the output of a Nagios or Icinga plugin."""

import re
from collections.abc import Iterator

from ..engine.report import Report, State, exit_code
from ..text import printable
from .console import VERDICTS

_STATUSES = ("OK", "WARNING", "CRITICAL", "UNKNOWN")


def nagios_code(reports: list[Report]) -> int:
    """0 if all is well, 1 with a warning, 2 if a check failed, 3 if the run could not verify."""
    if code := exit_code(reports):
        return code + 1
    return int(any(report.having(State.WARN) for report in reports))


def as_nagios(reports: list[Report]) -> str:
    """A status line with performance data, then a line for each check that needs attention."""
    notable = [
        (report, line)
        for report in reports
        for line in report.having(State.FAIL, State.HELD, State.WARN)
    ]
    failed = [line.check for _, line in notable if line.outcome.state is State.FAIL]
    head = f"HSM {_STATUSES[nagios_code(reports)]} - {VERDICTS[exit_code(reports)]}"
    if named := failed or [line.check for _, line in notable]:
        head += ": " + ", ".join(named)
    if figures := " ".join(_performance_data(reports)):
        head += f" | {figures}"
    details = [_plain(f"{report.bunker} {line.check}: {line.outcome}") for report, line in notable]
    return "\n".join([head, *details])


def _performance_data(reports: list[Report]) -> Iterator[str]:
    for report in reports:
        prefix = ""
        if len(reports) > 1:
            prefix = re.sub("[^A-Za-z0-9]", "_", report.bunker) + "_"
        for name, value in report.figures.items():
            yield f"{prefix}{name}={value}"
        for budget in report.budgets:
            yield f"{prefix}rule{budget.rule}_sats_left={budget.left};;;0;{budget.limit}"


def _plain(text: str) -> str:
    """On one line, and without the bar that would start performance data."""
    return " ".join(printable(text).replace("|", "/").split())
