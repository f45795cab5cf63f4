"""What a run found. It imports nothing else of ours, so any runner or report format can use it."""

from dataclasses import dataclass, field
from enum import StrEnum


class State(StrEnum):
    """How a check ended."""

    PASS = "pass"
    WARN = "warn"
    FAIL = "fail"
    HELD = "held"
    """It could not be verified: a guard stopped it, or something that it needs is missing."""
    SKIP = "skip"
    """It does not apply, or what it builds on has failed already."""


@dataclass(frozen=True)
class Outcome:
    """How a check ended, and what it saw. A failure also says what was expected and what to do."""

    state: State
    seen: str
    expected: str = ""
    advice: str = ""

    def __str__(self) -> str:
        if self.expected:
            return f"expected: {self.expected}\nseen: {self.seen}\nwhat to do: {self.advice}"
        if self.advice:
            return f"{self.seen} ({self.advice})"
        return self.seen


@dataclass(frozen=True)
class Line:
    """One check's place in a report."""

    check: str
    outcome: Outcome
    seconds: float = 0


@dataclass(frozen=True)
class RuleBudget:
    """The period budget of the rule with this number, in sats."""

    rule: int
    limit: int
    left: int


@dataclass
class Report:
    """The checks of one bunker, and what its device showed when it was last read."""

    bunker: str
    lines: list[Line] = field(default_factory=list)
    figures: dict[str, int] = field(default_factory=dict)
    """`approvals`, `refusals`, `refusals_left`, `sl_reads` and `sl_reads_left`, if shown."""
    budgets: list[RuleBudget] = field(default_factory=list)
    """Empty if no rule has a budget, or the policy is hidden."""
    period_ends: int | None = None
    """Seconds until the budgets renew. None if no period is running, or it is hidden or stuck."""
    firmwares: list[str] = field(default_factory=list)
    """The modelled releases that fit what the device showed."""

    def having(self, *states: State) -> list[Line]:
        """The lines that ended in one of these states."""
        return [line for line in self.lines if line.outcome.state in states]


def exit_code(reports: list[Report]) -> int:
    """1 if a check failed, else 2 if one was held back or a report verified nothing, else 0."""
    if any(report.having(State.FAIL) for report in reports):
        return 1
    for report in reports:
        if report.having(State.HELD) or not report.having(State.PASS, State.WARN):
            return 2
    return 0
