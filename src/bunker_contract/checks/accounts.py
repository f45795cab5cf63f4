"""The last checks of a run: the answers that we got, held against the device's own counters."""

from collections import Counter

from ckbunker_client import HsmStatus, Result, SignStatus
from coldcard_model import Policy

from ..engine.endings import fail, hold, skip
from ..engine.ledger import Entry
from ..engine.target import Target

_SIGNED_DATA = ("psbt", "transaction", "signature")
_ROUNDING_SECONDS = 2


async def refusal_is_not_a_signature(target: Target) -> str:
    """Each request for which the device counted a refusal came back as one, with nothing signed."""
    refused = [entry.result for entry in target.ledger if entry.counted == (0, 1)]
    if not refused:
        skip("nothing was refused in this run")
    for result in refused:
        carries_signature = any(getattr(result, name, None) for name in _SIGNED_DATA)
        if result.status is not SignStatus.REJECTED or carries_signature:
            fail(
                "REJECTED, with no signature",
                f"the device counted a refusal and the client reported {result}",
                "Do not pay out through this client or proxy until you know why.",
            )
    return f"all {len(refused)} refusals that the device counted came back as REJECTED"


async def counters_match(target: Target) -> str:
    """Across each request, the counters and the budgets moved by what its answer says."""
    if not target.ledger:
        skip("nothing was sent in this run")
    total = Counter[str]()
    doubt = None
    for entry in target.ledger:
        if entry.after is None or (entry.result.may_have_signed and not entry.approved):
            doubt = "a request got no clear answer, so the counters cannot be compared"
            continue
        expected, seen = _moves(entry, entry.after, target.running.shown)
        if entry.crossed or (any(entry.counted or ()) and not any(expected.values())):
            doubt = (
                "other traffic moved the counters during a request: "
                f"we did {_worded(expected)}; they show {_worded(seen)}"
            )
        elif expected != seen:
            fail(
                f"{_worded(expected)}, for {entry.probe or 'a message'}",
                _worded(seen),
                "The device and the bunker disagree on what happened. Read the audit log.",
            )
        total.update(seen)
    if doubt:
        hold(doubt)
    return _worded(total)


def _moves(
    entry: Entry[Result], after: HsmStatus, shown: Policy | None
) -> tuple[dict[str, int], dict[str, int]]:
    """By counter: how far the answer says that it moved, and how far it did."""
    approvals, refusals = entry.counted or (0, 0)
    expected = {"approvals": int(entry.approved), "refusals": int(entry.refused)}
    seen = {"approvals": approvals, "refusals": refusals}
    if shown is None or _period_may_have_ended(entry):
        return expected, seen
    for number, rule in enumerate(shown.rules, 1):
        if rule.per_period is not None:
            name = f"rule #{number} sats"
            expected[name] = entry.sats_spent if entry.rule == number else 0
            seen[name] = _spent(after, number) - _spent(entry.before, number)
    return expected, seen


def _period_may_have_ended(entry: Entry[Result]) -> bool:
    seconds_left = entry.before.period_ends
    if seconds_left is None:
        seconds_left = 60 * (entry.before.period or 0)
    return seconds_left <= entry.seconds + _ROUNDING_SECONDS


def _spent(hsm: HsmStatus, number: int) -> int:
    return hsm.has_spent[number - 1] if hsm.has_spent else 0


def _worded(moves: dict[str, int]) -> str:
    return ", ".join(f"{name} {move:+,}" for name, move in moves.items())
