"""Running checks against a target. The command line and pytest both come through here."""

from collections.abc import Callable, Iterable
from time import perf_counter

from ckbunker_client import BunkerError

from ..analysis.live.budgets import budget_status
from . import causes
from .check import Check
from .endings import Ended
from .report import Line, Outcome, Report, RuleBudget, State
from .target import Target

_COUNTERS = ("approvals", "refusals", "sl_reads")


class Runner:
    """Runs each check once, after those that it depends on. `show` gets each line as it ends."""

    def __init__(self, target: Target, show: Callable[[Line], None] = lambda line: None) -> None:
        self.target = target
        self.lines: dict[str, Line] = {}
        self._show = show

    async def applies(self, check: Check) -> bool:
        """False for a check of a hidden policy, if this one is not hidden."""
        for earlier in check.after:
            await self.verify(earlier)
        return self.target.hidden or not check.only_if_hidden

    async def verify(self, check: Check) -> Outcome:
        """The check's outcome, from running it now or before."""
        if check.id not in self.lines:
            unmet = await self._unmet_need(check)
            started = perf_counter()
            outcome = unmet or await self._run(check)
            self.add(Line(check.id, outcome, perf_counter() - started))
        return self.lines[check.id].outcome

    def add(self, line: Line) -> None:
        """Put a line into the report, and show it."""
        self.lines[line.check] = line
        self._show(line)

    async def report(self, checks: Iterable[Check]) -> Report:
        """Run those that apply."""
        for check in checks:
            if await self.applies(check):
                await self.verify(check)
        return self.report_so_far()

    def report_so_far(self) -> Report:
        """It holds the checks that were only needed as well, so that none can fail unseen."""
        report = Report(self.target.name, list(self.lines.values()))
        status = self.target.last_status
        if status is None or not status.hsm.active or not self.target.in_hsm_mode:
            return report
        budgets = budget_status(status)
        figures = {name: getattr(status.hsm, name) for name in _COUNTERS}
        figures["refusals_left"] = budgets.refusals_left
        figures["sl_reads_left"] = budgets.locker_reads_left
        report.figures = {name: value for name, value in figures.items() if value is not None}
        report.budgets = [
            RuleBudget(each.rule, each.limit, each.left)
            for each in budgets.budgets
            if each.left is not None
        ]
        report.period_ends = budgets.renews_in
        report.firmwares = self.target.running.releases
        return report

    async def _unmet_need(self, check: Check) -> Outcome | None:
        outcomes = [(need.id, await self.verify(need)) for need in check.needs]
        for name, outcome in outcomes:
            if outcome.state is State.HELD:
                return Outcome(State.HELD, f"it needs {name}")
            if outcome.state is not State.PASS:
                return Outcome(State.SKIP, f"it needs {name}")
        return None

    async def _run(self, check: Check) -> Outcome:
        try:
            return Outcome(State.PASS, await check.run(self.target))
        except Ended as ended:
            if check.asked_for and ended.outcome.state is State.SKIP:
                return Outcome(State.HELD, f"it was asked for, but {ended.outcome.seen}")
            return ended.outcome
        except BunkerError as error:
            outcome = causes.outcome_of(error)
            # Each further check would wait as long, for the same answer.
            self.target.halted = f"an earlier check got no answer: {outcome.seen}"
            return outcome
