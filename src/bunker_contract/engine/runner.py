"""Running checks against a target. The command line and pytest both come through here."""

from collections.abc import Callable, Iterable
from time import perf_counter

from ckbunker_client import BunkerError, Cause

from ..checks.passive import POLICY
from .check import Check, Ended, Stage
from .report import Line, Outcome, Report, State, exit_code  # noqa: F401
from .target import Target

_ADVICE = {
    Cause.LOGIN_REQUIRED: "This is CKBunker's login wall. Give a logged-in browser's cookie, or run it with --local.",
    Cause.ACCESS_GATE: "Give a service token under `access` in the config, or use the private address.",
    Cause.UPGRADE_BLOCKED: "Let the proxy in front of the bunker pass WebSocket upgrades.",
    Cause.TLS: "For a private CA, set ca_file in the config.",
    Cause.PROXY: "Check that the proxy is running and can reach the bunker.",
    Cause.NOT_A_BUNKER: "Check the url in the config.",
    Cause.REDIRECTED: "Put the final address in the config.",
}
_DOWN = "The bunker seems down. Check that it runs; it exits when the device's locker reads are used up."


class Runner:
    def __init__(self, target: Target) -> None:
        self.target = target
        self.lines: dict[str, Line] = {}

    async def applies(self, check: Check) -> bool:
        if check.stage is not Stage.SESSION:
            await self.verify(POLICY)  # the guards must know whether the policy can be seen
        return self.target.hidden or not check.only_if_hidden

    async def verify(self, check: Check) -> Outcome:
        """Each check runs once, after those that it needs."""
        if check.id not in self.lines:
            unmet = [
                (need, state)
                for need in check.needs
                if (state := (await self.verify(need)).state) is not State.PASS
            ]
            started = perf_counter()
            if unmet:
                need, state = unmet[0]
                outcome = Outcome(
                    State.HELD if state is State.HELD else State.SKIP, f"it needs {need.id}"
                )
            else:
                outcome = await self._run(check)
            self.lines[check.id] = Line(check.id, outcome, perf_counter() - started)
        return self.lines[check.id].outcome

    async def report(
        self, checks: Iterable[Check], show: Callable[[Line], None] = lambda line: None
    ) -> Report:
        """It holds the checks that were needed as well, so that none can fail unseen."""
        report = Report(self.target.name)
        for check in checks:
            if await self.applies(check):
                await self.verify(check)
            for line in list(self.lines.values())[len(report.lines) :]:
                report.lines.append(line)
                show(line)
        if self.target.has_status:
            counters = {
                name: getattr(self.target.status.hsm, name)
                for name in ("approvals", "refusals", "sl_reads")
            }
            report.figures = {name: value for name, value in counters.items() if value is not None}
        return report

    async def _run(self, check: Check) -> Outcome:
        try:
            return Outcome(State.PASS, await check.run(self.target))
        except Ended as ended:
            return ended.outcome
        except BunkerError as error:
            self.target.halted = "the bunker stopped answering"
            return Outcome(
                State.FAIL, str(error), "a bunker that answers", _ADVICE.get(error.cause, _DOWN)
            )
