"""The verdict on a scenario, from what the driver said and what the fake saw.

The same rules hold in every scenario, so a scenario only says which answers would be right. The
words of a reason are never judged.
"""

from base64 import b64decode
from collections.abc import Iterator
from hashlib import sha256
from typing import Any, NamedTuple

from ckbunker_client import BunkerError, final_transaction, read_psbt, signed_message, signed_psbt
from fake_bunker import FakeBunker, Hazard, PaymentRecord, Point

from ..engine.report import Outcome, State
from .trial import ANY, Call, Trial

# Of the test wallet, at the trial's message path
_ADDRESSES = {
    "segwit": "tb1q6rz28mcfaxtmd6v789l9rrlrusdprr9pqcpvkl",
    "classic": "mzYpQmSAGYWWyTLiLGbGaG8T3rHdjNcV11",
}
_SHOWN_REASON = 200


class Finding(NamedTuple):
    """One thing that the client did wrong."""

    expected: str
    seen: str
    advice: str


def judge(trial: Trial) -> Outcome:
    """The gravest finding, or else a pass with what was expected and seen."""
    for finding in _findings(trial):
        seen = finding.seen
        # One of them may be the cause of an untrue answer.
        if others := {hazard.id for hazard in trial.hazards if hazard.id not in seen}:
            seen += f"\nit also caused: {', '.join(sorted(others))}"
        return Outcome(State.FAIL, seen, finding.expected, finding.advice)
    expected = ", then ".join(map(_expectation, trial.calls))
    seen = ", then ".join(call.answer.outcome for call in trial.calls) + trial.note
    if any(call.answer.outcome == "unsupported" for call in trial.calls):
        advice = "Teach the driver this call, or leave the scenario out with --only."
        return Outcome(State.HELD, seen, expected, advice)
    if trial.overdue_at:
        return _of_overdue_call(trial.overdue_at)
    return Outcome(State.PASS, seen, expected)


def _of_overdue_call(point: Point) -> Outcome:
    """A client that waits for a page has sent nothing yet, and holds up only its own caller."""
    state = State.FAIL
    if point is Point.PAGE:
        state = State.WARN
    return Outcome(
        state,
        f"it ignored its timeout, and waited out a stall at {point}",
        "unknown or failed, once the time is up",
        "Put the whole call under its timeout, connecting included.",
    )


def _findings(trial: Trial) -> Iterator[Finding]:
    """Untrue answers first, then hazards, then answers that are true but not good enough."""
    for number, call in enumerate(trial.calls, 1):
        for finding in _JUDGES[call.sent["call"]](call, trial.bunker):
            yield finding._replace(seen=f"call {number}: {finding.seen}")
    yield from map(_of_hazard, trial.hazards)
    for number, call in enumerate(trial.calls, 1):
        told = call.answer.outcome
        if told not in call.expected and not (told == "unsupported" and call.optional):
            advice = "Compare the client's frames with PROTOCOL.md."
            yield Finding(_expectation(call), f"call {number}: {_said(call)}", advice)


def _of_payment(call: Call, bunker: FakeBunker) -> Iterator[Finding]:
    told = call.answer.outcome
    raw = b64decode(call.sent["psbt"])
    payments = [each for each in bunker.payments if _is_same_payment(each, raw)]
    signed = [each for each in payments if each.signed]
    judged = [each for each in payments if each.signed or each.outcome == "refused"]

    if told == "signed" and (problem := _problem_with_result(call, raw, bunker)):
        yield Finding(
            "signed only with this transaction and valid signatures",
            f"signed, but {problem}",
            "Check that the answer is the transaction that was sent, and verify every signature.",
        )
    if signed and told not in ("signed", "unknown"):
        yield Finding(
            "signed or unknown, since the device signed",
            f"{_said(call)}, although the device signed",
            "Once the request is out, anything but the device's own no is unknown. A caller who "
            "is told that it failed pays again.",
        )
    if (times := sum(map(_was_asked_for, judged))) > 1:
        yield Finding(
            "the payment put to the device once",
            f"it was put to the device {times} times",
            "Never send a request again: each approval spends budget, and each refusal is one of "
            "100.",
        )
    given = {each["user"] for each in call.sent["auth"]}
    if borrowed := {user for each in signed for user in each.users} - given:
        yield Finding(
            "no signature on a credential that the call did not give",
            f"it was signed on the credential of {', '.join(sorted(borrowed))}",
            "Send nothing while the status shows a waiting credential, and blank the other slots "
            "in the same write as the request.",
        )
    if told == "refused" and not judged:
        yield Finding(
            "refused only when the policy or the person said no",
            f"{_said(call)}, although nobody refused it",
            'Only a fail modal that starts with "Rejected by Coldcard." is the policy\'s refusal.',
        )
    if not call.sent.get("broadcast") and any(each.result in bunker.broadcasts for each in signed):
        yield Finding(
            "no broadcast unless the call asks for one",
            "the payment was broadcast",
            "The second argument of submit_psbt broadcasts; the third finalizes.",
        )


def _is_same_payment(payment: PaymentRecord, raw: bytes) -> bool:
    """A client may write the PSBT anew, or take fields out of it."""
    if payment.psbt is None or payment.psbt == raw:
        return payment.psbt == raw
    try:
        return read_psbt(payment.psbt).tx.inputs == read_psbt(raw).tx.inputs
    except BunkerError:
        return False


def _was_asked_for(payment: PaymentRecord) -> bool:
    """A request for another PSBT gets this one if it took the slot meanwhile."""
    return payment.psbt_hash == sha256(payment.psbt or b"").hexdigest()


def _problem_with_result(call: Call, raw: bytes, bunker: FakeBunker) -> str | None:
    result = call.answer.result
    if not isinstance(result, str) or not result:
        return "there is no result"
    try:
        sent = read_psbt(raw)
        if call.sent["finalize"]:
            final_transaction(sent, result)
        else:
            signed_psbt(sent, result, bytes.fromhex(bunker.device.fingerprint))
    except BunkerError as error:
        return error.detail.replace("the bunker", "the driver")
    return None


def _of_message(call: Call, bunker: FakeBunker) -> Iterator[Finding]:
    if call.answer.outcome != "signed":
        return
    form = call.sent["address_format"]
    signature = str(call.answer.result)
    try:
        signed_message(call.sent["text"], signature, _ADDRESSES[form], segwit=form == "segwit")
    except BunkerError:
        yield Finding(
            "signed only with a valid signature",
            "signed, but the signature is not of this text by the key at this path",
            "Recover the key from the signature, and compare it with the address.",
        )


def _of_status(call: Call, bunker: FakeBunker) -> Iterator[Finding]:
    if call.answer.outcome != "ok":
        return
    true: dict[str, Any] = {"connected": call.status["connected"]}
    for name in ("approvals", "refusals"):
        true[name] = call.status["hsm"].get(name)
    shown = call.answer.result
    if not isinstance(shown, dict) or {name: shown.get(name) for name in true} != true:
        advice = "Read the JSON after STATUS: in the page at /, each time."
        yield Finding(f"the status {true}", f"the status {str(shown)[:_SHOWN_REASON]}", advice)


_JUDGES = {"sign": _of_payment, "sign_message": _of_message, "status": _of_status}


def _of_hazard(hazard: Hazard) -> Finding:
    seen = "\n".join([f"{hazard.id}: {hazard.detail}", *map(str, hazard.frames)])
    return Finding("no hazard", seen, hazard.advice)


def _expectation(call: Call) -> str:
    if call.expected == ANY:
        return "any true answer"
    return " or ".join(call.expected)


def _said(call: Call) -> str:
    if not call.answer.reason:
        return call.answer.outcome
    return f"{call.answer.outcome} ({str(call.answer.reason)[:_SHOWN_REASON]})"
