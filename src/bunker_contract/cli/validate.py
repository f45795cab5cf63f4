"""`run` and `demo`: the checks, on a live deployment and on the fake."""

import sys
from pathlib import Path
from typing import TYPE_CHECKING

import click

from .common import (
    CannotVerify,
    bunker_option,
    config_option,
    firmware_option,
    require_writable,
    say_progress,
    url_option,
    write_atomically,
)

if TYPE_CHECKING:
    from coldcard_model import Firmware

    from ..config import Deployment
    from ..engine.check import Check
    from ..engine.report import Report

    Plans = list[tuple[Deployment, list[Check]]]


@click.command()
@firmware_option
def demo(firmware: "Firmware | None") -> None:
    """Run the contract on an embedded fake, with real signatures."""
    import asyncio

    from coldcard_model import DEFAULT_FIRMWARE
    from fake_bunker import FakeBunker

    from ..checks.plan import plan
    from ..engine.report import exit_code
    from ..testing.demo import demo_deployment, fake_target
    from .execution import Job, run_jobs

    async def run_demo() -> "list[Report]":
        deployment = demo_deployment()
        bunker = FakeBunker(firmware=(firmware or DEFAULT_FIRMWARE).release)
        async with fake_target(deployment, bunker) as target:
            return await run_jobs([Job(target, plan(deployment))], show=True)

    sys.exit(exit_code(asyncio.run(run_demo())))


@click.command()
@config_option
@url_option
@bunker_option
@click.option(
    "--passive",
    is_flag=True,
    help="Only look: no device traffic, no turn and no user's secret. Use this for cron.",
)
@click.option(
    "--only",
    multiple=True,
    metavar="ID",
    help="Only this check, and those it needs. May be repeated.",
)
@click.option(
    "--dry-run",
    is_flag=True,
    help="Show the plan and its cost, connect to nothing, and exit as on a healthy device.",
)
@click.option(
    "--format",
    "form",
    type=click.Choice(["text", "json", "junit", "prometheus", "nagios"]),
    default="text",
)
@click.option(
    "--output", type=click.Path(path_type=Path), help="Write the report to this file, atomically."
)
def run(
    config: Path,
    url: str | None,
    bunker: str | None,
    passive: bool,
    only: tuple[str, ...],
    dry_run: bool,
    form: str,
    output: Path | None,
) -> None:
    """Check a live deployment. Exit 0: proved. 1: a check failed. 2: could not verify."""
    import traceback

    from ..checks.plan import plan
    from ..config import ConfigError, load_deployments
    from ..text import printable

    if output:
        require_writable(output)
    # A monitor must hear of an error too, or it would go on showing the last good run.
    try:
        deployments = load_deployments(config, url, bunker)
        plans = [(each, plan(each, passive=passive, only=only)) for each in deployments]
        if dry_run:
            _dry_run(plans, passive=passive)
            return
        reports = _live_run(plans, passive=passive, show=form == "text" or output is not None)
    except ConfigError as error:
        if dry_run:
            raise CannotVerify(str(error)) from None
        click.echo(f"Error: {printable(str(error))}", err=True)
        reports = [_report_of_error(config, "config", str(error))]
    except click.ClickException:
        raise
    except Exception as error:  # a defect of ours is no verdict, so it must not exit 1
        traceback.print_exc()
        reports = [_report_of_error(config, "hsm_validate", f"it crashed: {error!r}")]
    _deliver(reports, form, None if dry_run else output)


def _dry_run(plans: "Plans", *, passive: bool) -> None:
    from ..engine.target import Target
    from ..reports.console import text_heading
    from ..reports.plan import text_plan

    for deployment, checks in plans:
        click.echo(text_heading(deployment.name or "Plan"))
        click.echo(text_plan(checks))
    for deployment, checks in plans:
        Target(deployment, deployment.client(), passive=passive)  # it reads the secrets
        for check in checks:
            if check.obstacle and not check.only_if_hidden:
                raise CannotVerify(f"the run could not verify {check.id}: {check.obstacle}")


def _live_run(plans: "Plans", *, passive: bool, show: bool) -> "list[Report]":
    import asyncio

    from ..engine.target import Target
    from .execution import Job, run_jobs

    jobs = []
    for deployment, checks in plans:
        target = Target(deployment, deployment.client(), passive=passive, announce=say_progress)
        jobs.append(Job(target, checks))
    return asyncio.run(run_jobs(jobs, show=show))


def _report_of_error(config: Path, check: str, problem: str) -> "Report":
    from ..engine.report import Line, Outcome, Report, State

    return Report(str(config), [Line(check, Outcome(State.HELD, problem))])


def _deliver(reports: "list[Report]", form: str, output: Path | None) -> None:
    from ..engine.report import exit_code
    from ..reports.formats import FORMATS
    from ..reports.nagios import nagios_code

    if output:
        write_atomically(output, click.unstyle(FORMATS[form](reports)) + "\n")
    elif form != "text":
        click.echo(FORMATS[form](reports))
    if form == "nagios":
        sys.exit(nagios_code(reports))
    sys.exit(exit_code(reports))
