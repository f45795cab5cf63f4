"""A run's results for a person at a terminal."""

from collections import Counter
from textwrap import indent

import click

from ..engine.report import Line, Report, State, exit_code
from ..text import printable

ID_WIDTH = 31
VERDICTS = ("every check passed", "a check failed", "could not verify")
"""By exit code."""

_VERDICT_COLOURS = ("green", "red", "magenta")
_COLOURS = {
    State.PASS: "green",
    State.WARN: "yellow",
    State.FAIL: "red",
    State.HELD: "magenta",
    State.SKIP: "bright_black",
}
_COUNTED_AS = {
    State.PASS: "passed",
    State.WARN: "with a warning",
    State.FAIL: "failed",
    State.HELD: "held back",
    State.SKIP: "skipped",
}


def text_line(line: Line) -> str:
    """One check. An outcome of several lines goes below it."""
    state = line.outcome.state
    label = click.style(state.upper(), fg=_COLOURS[state], bold=state is State.FAIL)
    detail = printable(str(line.outcome))
    if "\n" in detail:
        return f"  {label}  {line.check}\n{indent(detail, ' ' * 8)}"
    return f"  {label}  {line.check:{ID_WIDTH}} {detail}"


def text_heading(name: str) -> str:
    """The line above a bunker's checks."""
    return click.style(printable(name), bold=True)


def text_report(report: Report) -> str:
    """One bunker's checks under its name."""
    return "\n".join([text_heading(report.bunker), *map(text_line, report.lines)])


def text_summary(reports: list[Report]) -> str:
    """The last line: the verdict, and how many checks ended in each way."""
    code = exit_code(reports)
    verdict = click.style(VERDICTS[code].capitalize(), fg=_VERDICT_COLOURS[code], bold=True)
    counts = Counter(line.outcome.state for report in reports for line in report.lines)
    totals = [f"{counts[state]} {words}" for state, words in _COUNTED_AS.items() if counts[state]]
    return f"{verdict}: {', '.join(totals)}"


def as_text(reports: list[Report]) -> str:
    """Every bunker's checks, and the summary."""
    return "\n\n".join([*map(text_report, reports), text_summary(reports)])
