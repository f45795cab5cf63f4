"""The answers of the `policy` commands, in lines for people."""

import textwrap
from collections.abc import Iterable, Iterator, Sequence

from ...analysis import BudgetStatus, Explanation, Exposure, Forecast, Lint, PolicyDiff, PsbtVerdict
from ...analysis.diff import Change
from ...analysis.exposure import CallerExposure, Limits
from ...analysis.requests.callers import Caller
from ...analysis.words import counted, duration, listed

_WIDTH = 100


def table(rows: Sequence[Sequence[str]], align: str) -> Iterator[str]:
    """Columns of equal width. `align` has a `<` or a `>` for each."""
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    layout = "  ".join(f"{{:{side}{width}}}" for side, width in zip(align, widths, strict=True))
    for row in rows:
        yield layout.format(*row).rstrip()


def notes(texts: Iterable[str]) -> Iterator[str]:
    """Each as a wrapped paragraph."""
    for text in texts:
        yield textwrap.fill(text, _WIDTH, initial_indent="note: ", subsequent_indent="      ")


def explanation_text(result: Explanation) -> Iterator[str]:
    """The summary and the hash, and what a reboot makes of them."""
    yield result.summary
    yield f"Policy hash: {result.policy_hash or 'none on this firmware'}"
    if result.reboot_changes_rules:
        yield f"\nAfter a reboot the rules change:\n{result.summary_after_reboot}"
    if result.policy_hash_after_reboot != result.policy_hash:
        yield f"Policy hash after a reboot: {result.policy_hash_after_reboot}"


def lint_text(result: Lint) -> Iterator[str]:
    """A line for each finding, then their number."""
    for code, text in result.findings:
        yield f"{code}: {text}"
    yield f"{len(result.findings)} finding(s), for {result.chain} on firmware {result.firmware}."


def psbt_text(result: PsbtVerdict) -> Iterator[str]:
    """What was assumed, each rule's objection, then the verdict."""
    if result.sats is None:
        yield f"Not signed: {result.reason}"
        return
    whose = f"multisig wallet {result.wallet}" if result.wallet else f"wallet {result.fingerprint}"
    sats = counted(result.sats, "sat")
    yield f"It sends {sats} on {result.chain}, assuming that the device holds {whose}."
    for warning in result.warnings:
        yield f"warning: {warning}"
    for number, reason in enumerate(result.rule_reasons, 1):
        yield f"rule #{number}: {reason}"
    if result.signed:
        yield f"Signed by rule #{result.rule}."
    else:
        yield f"Refused: {result.reason}."


def diff_text(result: PolicyDiff) -> Iterator[str]:
    """Each change with its example, then the verdict."""
    kinds = {"looser": result.looser, "tighter": result.tighter, "undecided": result.undecided}
    for kind, changes in kinds.items():
        for change in changes:
            yield from _change(kind, change)
    yield from notes(result.notes)
    tighter = f"tighter in {counted(len(result.tighter), 'way')}"
    if result.looser:
        yield f"NEW is LOOSER in {counted(len(result.looser), 'way')}, and {tighter}."
    elif result.undecided:
        yield "Cannot decide whether NEW is looser: review the rules above yourself."
    elif result.tighter:
        yield f"NEW is not looser. It is {tighter}."
    else:
        yield "NEW is not looser, and not tighter."


def _change(kind: str, change: Change) -> Iterator[str]:
    heading = f"{kind}: {change.topic}"
    if change.after_reboot:
        heading += ", after a reboot has forgotten a cap of 0"
    yield heading
    yield textwrap.indent(change.text, "  ") + "\n"


def exposure_text(result: Exposure) -> Iterator[str]:
    """A table of callers, and another if a reboot changes it."""
    yield "The most that can leave, in sats:\n"
    yield from _exposure_table(result.callers)
    if result.after_reboot:
        yield "\nAfter a reboot, which forgets a cap of 0:\n"
        yield from _exposure_table(result.after_reboot)
    yield ""
    yield from notes(result.notes)


def _exposure_table(callers: Sequence[CallerExposure]) -> Iterator[str]:
    rows: list[Sequence[str]] = [("Someone who has", "goes to", "an hour", "a day", "a week")]
    telling = [each for each in callers if _adds_something(each, callers)]
    for each in telling:
        caller = Caller(each.users, each.confirmed)
        who = "only the bunker" if caller == Caller() else str(caller)
        rows.append((who, "any address", *_limits(each.sats_anywhere)))
        if each.sats != each.sats_anywhere:
            rows.append(("", "any or listed", *_limits(each.sats)))
        if each.fee_percent:
            rows.append(("", f"fees, {each.fee_percent:g}% a time", *["no limit"] * 3))
    yield from table(rows, "<<>>>")
    if len(telling) < len(callers):
        yield "\nAny other set of users can take no more than the sets above that it includes."


def _adds_something(exposure: CallerExposure, callers: Sequence[CallerExposure]) -> bool:
    """Whether it is one user alone, or no smaller set gets the same rules to sign."""
    caller = Caller(exposure.users, exposure.confirmed)
    if len(caller.users) + caller.confirmed <= 1:
        return True
    alike = (Caller(each.users, each.confirmed) for each in callers if each.rules == exposure.rules)
    return not any(other != caller and caller.includes(other) for other in alike)


def _limits(limits: Limits) -> list[str]:
    spans = (limits.hour, limits.day, limits.week)
    return ["no limit" if sats is None else f"{sats:,}" for sats in spans]


def budget_text(result: BudgetStatus) -> Iterator[str]:
    """A line for each budget, when they renew, and what else is running out."""
    for budget in result.budgets:
        left = "an unknown part" if budget.left is None else f"{budget.left:,}"
        yield f"rule #{budget.rule}: {left} of {counted(budget.limit, 'sat')} left"
    if result.unknown:
        yield f"Unknown: {result.unknown}."
    elif not result.budgets:
        yield "No rule has a budget."
    elif result.renews_in is not None:
        yield f"The budgets renew in {duration(result.renews_in)}."
    elif not result.wrap.stuck:
        yield "No period is open. The next payment under a budget opens one."
    if result.refusals_left is not None:
        yield f"The device shuts down after {counted(result.refusals_left, 'more refusal')}."
    if result.wrap.warning:
        yield f"warning: {result.wrap.warning}"


def forecast_text(result: Forecast) -> Iterator[str]:
    """The answer, and what would change it."""
    yield f"{result.answer.capitalize()}: {result.reason}"
    if not result and result.approvers:
        yield f"It would be signed now with {listed(map(str, result.approvers), 'or with')}."
    if result.retry_in is not None:
        yield f"It would be signed once the budgets renew, in {duration(result.retry_in)}."
    if result.warning:
        yield f"warning: {result.warning}"
