"""The commands that talk to a bunker."""

import json
import sys
from pathlib import Path
from typing import TYPE_CHECKING

import click

from ..text import printable
from .common import (
    CannotVerify,
    bunker_option,
    config_option,
    require_writable,
    url_option,
    write_atomically,
)

if TYPE_CHECKING:
    from ..config.deployment import Deployment
    from ..engine.check import Check
    from ..engine.runner import Report
    from ..engine.target import Target


@click.command()
def demo() -> None:
    """Run the contract on an embedded fake, with real signatures."""
    import asyncio

    from ..checks.plan import plan
    from ..engine.runner import exit_code
    from ..testing.demo import demo_deployment, fake_target

    async def run_demo() -> "list[Report]":
        async with fake_target(deployment := demo_deployment()) as target:
            return await _run_all([(target, plan(deployment))], show=True)

    sys.exit(exit_code(asyncio.run(run_demo())))


@click.command()
@config_option
@url_option
@bunker_option
@click.option(
    "--passive",
    is_flag=True,
    help="Only the checks that cost the device nothing. Use this for cron.",
)
@click.option(
    "--only",
    multiple=True,
    metavar="ID",
    help="Only this check, and those it needs. May be repeated.",
)
@click.option("--dry-run", is_flag=True, help="Show the plan and its cost, and connect to nothing.")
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
    """Check a live deployment. Exit 0: passed. 1: a check failed. 2: could not verify."""
    import asyncio
    import traceback

    from ..config.config_file import ConfigError
    from ..config.deployment import load_deployments
    from ..engine.check import Outcome, State
    from ..engine.runner import Line, Report, exit_code
    from ..engine.target import Target
    from ..reports import formats

    show = form == "text" or output is not None
    try:
        if output:
            require_writable(output)
        plans = [
            (each, _select(each, passive, only)) for each in load_deployments(config, url, bunker)
        ]
        if dry_run:
            for deployment, checks in plans:
                click.echo(
                    formats.text_heading(deployment.name or "Plan")
                    + "\n"
                    + formats.text_plan(checks)
                )
            return
        work = [
            (Target(each, each.client(), passive=passive, announce=_progress), checks)
            for each, checks in plans
        ]
        reports = asyncio.run(_run_all(work, show=show))
    except (ConfigError, CannotVerify) as error:
        # A monitor must hear of this too, or it would go on showing the last good run.
        reports = [Report(str(config), [Line("config", Outcome(State.HELD, str(error)))])]
        click.echo(f"Error: {printable(str(error))}", err=True)
        output = None if isinstance(error, CannotVerify) or dry_run else output
    except (
        Exception
    ) as error:  # a defect of ours is no verdict on the deployment, so it must not exit 1
        reports = [
            Report(
                str(config), [Line("hsm_validate", Outcome(State.HELD, f"it crashed: {error!r}"))]
            )
        ]
        traceback.print_exc()
    if output:
        write_atomically(output, click.unstyle(formats.FORMATS[form](reports)) + "\n")
    elif form != "text":
        click.echo(formats.FORMATS[form](reports))
    sys.exit(formats.nagios_code(reports) if form == "nagios" else exit_code(reports))


@click.command()
@click.option("--url", required=True)
@click.option("--output", type=click.Path(path_type=Path), default="config.yaml", show_default=True)
@click.option("--proxy", help="Such as socks5h://127.0.0.1:9050.")
@click.option("--ca-file", type=click.Path(path_type=Path))
@click.option(
    "--cookie-env",
    metavar="NAME",
    help="The environment variable with a logged-in browser's cookie.",
)
def init(
    url: str, output: Path, proxy: str | None, ca_file: Path | None, cookie_env: str | None
) -> None:
    """Write a commented config, and a policy file beside it, from what the bunker shows."""
    from ckbunker_client import BunkerError, SyncBunkerClient

    from ..config.config_file import ConfigError
    from ..config.deployment import Secret
    from ..config.scaffold import scaffold

    require_writable(output)
    policy_file = output.with_name(f"{output.stem}-policy.json")
    for path in output, policy_file:
        if path.exists():
            raise CannotVerify(f"{path} exists; move it away or choose another --output")
    try:
        cookie = Secret("--cookie-env", cookie_env).read() if cookie_env else None
        with SyncBunkerClient(
            url, proxy=proxy, ca_file=ca_file, cookie=cookie, timeout=30
        ) as client:
            status = client.status()
    except (ValueError, ConfigError) as error:
        raise CannotVerify(str(error)) from None
    except BunkerError as error:
        raise click.ClickException(printable(str(error))) from None
    if not status.hsm.active:
        raise click.ClickException(
            "the Coldcard is " + ("not in HSM mode" if status.connected else "detached")
        )
    connection = {
        "url": url,
        "proxy": proxy,
        "ca_file": str(ca_file.resolve()) if ca_file else None,
        "cookie_env": cookie_env,
    }
    text, policy = scaffold(connection, status, policy_file.name)
    if policy:
        write_atomically(policy_file, json.dumps(policy, indent=2) + "\n")
    write_atomically(output, text)
    rest = (
        f"and {policy_file}. Review both"
        if policy
        else f"but the policy is hidden. Save it as {policy_file}"
    )
    click.echo(f"Wrote {output} {rest}, then: hsm-validate run --passive --config {output}")


@click.command()
@config_option
@url_option
@bunker_option
@click.option(
    "--output", type=click.Path(path_type=Path), default="recording.json", show_default=True
)
def record(config: Path, url: str | None, bunker: str | None, output: Path) -> None:
    """Run the checks, save the conversation without its secrets, and compare the fake with it.

    It costs what `run` costs. Exit 0: the fake agrees. 1: it differs. 2: nothing could be recorded.
    """
    import asyncio
    from dataclasses import replace

    from ..config.config_file import ConfigError
    from ..config.deployment import load_deployments
    from ..engine.target import Target
    from ..recordings.record import RecordingClient, recording_of
    from .offline import compare

    require_writable(output)
    try:
        deployment, *others = load_deployments(config, url, bunker)
        if others:
            raise ConfigError(f"{config} has several bunkers: choose one with --bunker")
        deployment = replace(
            deployment, fixtures={}
        )  # a signature on real coins must not end up in a file
        target = Target(deployment, deployment.client(RecordingClient), announce=_progress)
        asyncio.run(_run_all([(target, _select(deployment, False, ()))], show=True))
        recording = recording_of(target)
    except (ConfigError, ValueError) as error:
        raise CannotVerify(str(error)) from None
    write_atomically(output, json.dumps(recording, indent=1) + "\n")
    click.get_current_context().invoke(compare, recordings=(output,))


def _select(deployment: "Deployment", passive: bool, only: tuple[str, ...]) -> "list[Check]":
    from ..checks.plan import plan

    checks = plan(deployment, passive=passive)
    if unknown := set(only) - {check.id for check in checks}:
        raise CannotVerify(
            f"--only: the plan has no check {min(unknown)}; --dry-run lists the checks"
        )
    return [check for check in checks if check.id in only or not only]


def _progress(text: str) -> None:
    click.secho(f"        {text}", err=True, dim=True)


async def _run_all(work: "list[tuple[Target, list[Check]]]", *, show: bool) -> "list[Report]":
    """Side by side. The first is shown as it goes and the others afterwards, so that the output keeps its order."""
    import asyncio

    from ..engine.runner import Runner
    from ..reports.formats import text_heading, text_line, text_report, text_summary

    async def run_one(target: "Target", checks: "list[Check]", live: bool) -> "Report":
        try:
            return await Runner(target).report(
                checks, lambda line: click.echo(text_line(line)) if live else None
            )
        finally:
            await target.client.close()

    if show:
        click.echo(text_heading(work[0][0].name))
    reports = await asyncio.gather(
        *(run_one(*each, live=show and each is work[0]) for each in work)
    )
    if show:
        for report in reports[1:]:
            click.echo("\n" + text_report(report))
        click.echo("\n" + text_summary(reports))
    return reports
