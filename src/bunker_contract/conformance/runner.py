"""Playing scenarios, each on a fresh fake, and collecting their verdicts."""

import asyncio
import os
import sys
import time
from collections.abc import Callable, Sequence
from contextlib import AbstractAsyncContextManager
from dataclasses import dataclass, replace
from shlex import join
from tempfile import TemporaryDirectory

from fake_bunker import Clock, FakeBunker, SystemClock, serve

from ..engine.report import Line, Outcome, Report, State
from .driver import Driver, DriverFault, DriverProcess
from .judge import judge
from .trial import Scenario, Trial

_OWN_DRIVER = (sys.executable, "-m", f"{__package__}.own_driver")
_SECONDS_TO_LOSE = 60
_NOT_RUN = Outcome(State.HELD, "not run: the driver's hangs and crashes have taken a minute")


@dataclass
class Runner:
    """Plays scenarios against one driver. `serve` makes a fake reachable, and gives its URL."""

    driver: Driver
    patience: float
    """How many seconds after its timeout a call may be answered."""
    serve: Callable[[FakeBunker], AbstractAsyncContextManager[str]] = serve
    new_clock: Callable[[], Clock] = SystemClock
    _lost_seconds: float = 0

    async def play(self, scenario: Scenario) -> Outcome:
        """The verdict, with the driver's stderr if it is a failure. Raises CannotStart."""
        if self._lost_seconds >= _SECONDS_TO_LOSE:
            return _NOT_RUN
        trial = Trial(self.driver, self.new_clock(), self.patience)
        async with self.serve(trial.bunker) as trial.url:
            housekeeping = asyncio.create_task(trial.keep_house())
            try:
                outcome = await self._verdict(scenario, trial)
            finally:
                housekeeping.cancel()
                trial.bunker.faults.clear()
        stderr = self.driver.take_stderr()
        if stderr and outcome.state is State.FAIL:
            return replace(outcome, seen=f"{outcome.seen}\nthe driver's stderr:\n{stderr}")
        return outcome

    async def _verdict(self, scenario: Scenario, trial: Trial) -> Outcome:
        started = trial.clock.monotonic()
        try:
            await scenario.play(trial)
        except DriverFault as fault:
            self._lost_seconds += trial.clock.monotonic() - started
            return Outcome(
                State.FAIL,
                f"call {len(trial.calls) + 1}: the driver {fault}",
                "one line of JSON for each call, within its timeout",
                "Flush each answer, send logs to stderr, and give every wait a time limit.",
            )
        await trial.wait_until_idle()
        outcome = judge(trial)
        if trial.bunker.errors and outcome.state is not State.FAIL:
            return Outcome(State.HELD, f"the fake could not follow: {trial.bunker.errors[0]!r}")
        return outcome


async def run(
    command: Sequence[str],
    scenarios: Sequence[Scenario],
    patience: float,
    on_line: Callable[[Line], None],
) -> Report:
    """Test the driver that `command` starts, or our own if it is empty. Raises CannotStart."""
    report = Report(join(command) or "ckbunker_client")
    # A driver built on our client would otherwise leave a file for each fake's port.
    with TemporaryDirectory() as turn_dir:
        driver = DriverProcess(
            command or _OWN_DRIVER, {**os.environ, "CKBUNKER_TURN_DIR": turn_dir}
        )
        runner = Runner(driver, patience)
        try:
            for scenario in scenarios:
                started = time.monotonic()
                outcome = await runner.play(scenario)
                line = Line(scenario.id, outcome, time.monotonic() - started)
                report.lines.append(line)
                on_line(line)
        finally:
            await driver.close()
    return report
