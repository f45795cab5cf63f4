"""Ending an active check whose request was not answered as expected, with the real cause."""

from typing import NoReturn

from ckbunker_client import Cause, Result, SignStatus

from ..engine import causes
from ..engine.endings import Ended, fail, hold
from ..engine.ledger import Entry
from ..engine.target import NO_CARD, Target
from .policy_match import REINSTALL


def surprised(target: Target, entry: Entry[Result], expected: str) -> NoReturn:
    """Fail the check, or hold it back if the answer says nothing about the deployment."""
    result = entry.result
    if entry.refused:
        _refused(target, entry, expected)
    if result.status is SignStatus.SIGNED:
        target.note_surprise()
        fail(expected, str(result), REINSTALL)
    if result.status is SignStatus.WS_ERROR:
        raise Ended(causes.unreachable(result.cause, str(result)))
    if held := causes.held_back(result.cause, result.reason):
        raise Ended(held)
    if entry.approved:
        _approved_then_failed(entry, expected)
    if result.may_have_signed:
        fail(expected, str(result), "It may have been signed. Read the device's audit log.")
    fail(
        expected,
        str(result),
        "The request did not reach the policy. Check the bunker's log and the config's wallet.",
    )


def _refused(target: Target, entry: Entry[Result], expected: str) -> NoReturn:
    result = entry.result
    if entry.crossed:
        # The bunker reports the device's last refusal, whoever caused it.
        hold("other traffic crossed this check, so the reason for the refusal may not be ours")
    seen = str(result)
    if entry.probe is None:
        seen += f" ({entry.last_refusal})"
    if target.halted == NO_CARD:
        fail(expected, seen, "Put a MicroSD card into the device: the policy has must_log.")
    if result.cause is Cause.AUTH:
        fail(
            expected,
            f"the user's secret has drifted from the device's: {result.reason}",
            "The secret was rotated or the user replaced. "
            "Correct the secret here, or enrol the user again.",
        )
    target.note_surprise()
    fail(expected, seen, REINSTALL)


def _approved_then_failed(entry: Entry[Result], expected: str) -> NoReturn:
    advice = "Check the bunker's log, and the device's audit log."
    if entry.result.cause is Cause.CHANGE_FRAUD:
        advice = (
            "The device checks its change keys only after the policy has approved. Compare the "
            "key's path in the wallet's descriptor with the device's, hardened steps included."
        )
    seen = (
        f"the policy approved it, which counts as an approval and spent {entry.sats_spent:,} "
        f"sat(s) of any budget, and then it failed: {entry.result}"
    )
    fail(expected, seen, advice)
