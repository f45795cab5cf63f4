"""Running plans from a terminal: side by side, shown as they go, and safe to interrupt."""

import asyncio
import signal
import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import AsyncExitStack, contextmanager
from typing import NamedTuple

import click

from ckbunker_client import BunkerError

from ..engine import causes
from ..engine.check import Check
from ..engine.report import Line, Outcome, Report, State
from ..engine.runner import Runner
from ..engine.target import Target
from ..reports.console import text_heading, text_line, text_report, text_summary
from .common import say_progress

INTERRUPTED = Line("interrupted", Outcome(State.HELD, "the run was stopped before its end"))


class Job(NamedTuple):
    """The checks for one bunker."""

    target: Target
    checks: Sequence[Check]
    keeps_turn: bool = False
    """Hold the turn from the first check to the last, so that nobody comes between."""


async def run_jobs(jobs: Sequence[Job], *, show: bool) -> list[Report]:
    """Run them and close their clients. With `show`, print the reports.

    The first is printed as it goes and the others afterwards, so that the output keeps its order.
    """
    runners = [Runner(job.target) for job in jobs]
    if show:
        click.echo(text_heading(jobs[0].target.name))
        runners[0] = Runner(jobs[0].target, lambda line: click.echo(text_line(line)))
    tasks = [asyncio.create_task(_run(*pair)) for pair in zip(jobs, runners, strict=True)]
    with _on_signal(lambda: _stop(tasks)):
        await asyncio.wait(tasks)
        # This waits for the answer to a request that was cut short, and takes credentials back.
        await asyncio.gather(*(job.target.client.close() for job in jobs))
    for runner, task in zip(runners, tasks, strict=True):
        if task.cancelled():
            runner.add(INTERRUPTED)
        else:
            task.result()
    reports = [runner.report_so_far() for runner in runners]
    if show:
        for report in reports[1:]:
            click.echo("\n" + text_report(report))
        click.echo("\n" + text_summary(reports))
    return reports


async def _run(job: Job, runner: Runner) -> None:
    async with AsyncExitStack() as stack:
        if job.keeps_turn:
            try:
                await stack.enter_async_context(job.target.client.turn())
            except BunkerError as error:
                runner.add(Line("turn", causes.outcome_of(error)))
                return
        await runner.report(job.checks)


def _stop(tasks: Sequence[asyncio.Task[None]]) -> None:
    say_progress("stopping as soon as the bunker has answered what was sent")
    for task in tasks:
        if not task.cancelling():
            task.cancel()


@contextmanager
def _on_signal(stop: Callable[[], None]) -> Iterator[None]:
    """Ctrl-C, or a supervisor's SIGTERM, would otherwise close a socket in mid-request."""
    loop = asyncio.get_running_loop()
    earlier = {}
    if threading.current_thread() is threading.main_thread():
        for number in signal.SIGINT, signal.SIGTERM:
            earlier[number] = signal.signal(number, lambda *_: loop.call_soon_threadsafe(stop))
    try:
        yield
    finally:
        for number, handler in earlier.items():
            signal.signal(number, handler)
