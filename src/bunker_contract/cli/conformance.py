"""`bunker-conformance`. It imports what it needs when it runs, so that --help stays quick."""

import sys
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import click

from ..engine.report import Line, Outcome, State, exit_code
from ..reports.console import ID_WIDTH, text_line, text_summary
from .common import CannotVerify, require_writable, write_atomically


@click.command(context_settings={"allow_interspersed_args": False})
@click.option(
    "--only",
    multiple=True,
    metavar="ID",
    help="Run only this scenario. Repeat it, or use commas or a shell pattern such as 'drop_*'.",
)
@click.option("--list", "only_list", is_flag=True, help="List the scenarios and run nothing.")
@click.option(
    "--format",
    "form",
    type=click.Choice(["text", "json", "junit"]),
    default="text",
    show_default=True,
    help="Of the report. Progress goes to stderr when stdout is taken.",
)
@click.option("--output", type=click.Path(path_type=Path), help="Write the report to this file.")
@click.option(
    "--patience",
    type=click.FloatRange(0, 3600),
    default=5,
    show_default=True,
    metavar="SECONDS",
    help="How long after its timeout a call may be answered.",
)
@click.argument("command", nargs=-1, metavar="[-- COMMAND...]")
def main(
    only: Sequence[str],
    only_list: bool,
    form: str,
    output: Path | None,
    patience: float,
    command: Sequence[str],
) -> None:
    """Put a CKBunker client through scenarios on fakes, and say whether it is safe.

    COMMAND starts its driver, which reads one JSON call a line and prints one answer a line.
    Without a command, it tests ckbunker_client. Exit 0: it conforms. 1: it does not. 2: it could
    not be run, or the driver does not support some calls.
    """
    import asyncio

    from ..conformance.catalogue import select
    from ..conformance.driver import CannotStart
    from ..conformance.runner import run
    from ..reports.formats import FORMATS

    try:
        scenarios = select([id_.strip() for ids in only for id_ in ids.split(",")])
    except ValueError as error:
        raise click.BadParameter(str(error), param_hint="--only") from None
    if only_list:
        for scenario in scenarios:
            click.echo(f"{scenario.id:{ID_WIDTH}} {scenario.description}")
        return
    if output:
        require_writable(output)

    stdout_is_taken = form != "text" and output is None

    def show(line: Line) -> None:
        click.echo(text_line(_brief(line)), err=stdout_is_taken)

    try:
        report = asyncio.run(run(command, scenarios, patience, show))
    except CannotStart as error:
        raise CannotVerify(str(error)) from None
    except KeyboardInterrupt:
        raise CannotVerify("interrupted") from None

    click.echo(f"\n{text_summary([report])}", err=stdout_is_taken)
    if form == "text":
        report.lines = list(map(_brief, report.lines))
    if output:
        write_atomically(output, click.unstyle(FORMATS[form]([report])) + "\n")
    elif stdout_is_taken:
        click.echo(FORMATS[form]([report]))
    sys.exit(exit_code([report]))


def _brief(line: Line) -> Line:
    """A pass on one line."""
    outcome = line.outcome
    if outcome.state is not State.PASS:
        return line
    seen = f"expected {outcome.expected}; seen {outcome.seen}"
    return replace(line, outcome=Outcome(State.PASS, seen))
