"""Checks that ask for a signature. The plan decides which of them a policy calls for."""

from typing import NoReturn

from ckbunker_client import Cause, Result, SignResult, SignStatus
from coldcard_model.bitcoin import paths
from coldcard_model.policy.rules import OVER_BUDGET

from ..engine.check import expect, fail, hold, skip
from ..engine.probes import Probe
from ..engine.target import Target, counted_between
from .passive import REINSTALL


async def message_signs(target: Target, path: str) -> str:
    result = await target.sign_message(path)
    if result.status is not SignStatus.SIGNED:
        _unexpected(target, f"a signature by {path}", result)
    wallet = target.deployment.wallet
    pubkey = wallet.pubkey_at(paths.parse(path), target.status.xfp or "") if wallet else None
    if pubkey is None:
        return f"signed by {result.address}; the wallet's public keys do not reach {path}, so the key was not compared"
    advice = (
        "The device has the right fingerprint and another key. Do not use it until you know why."
    )
    expect(
        result.pubkey == pubkey,
        f"the wallet's key at {path}",
        f"a signature by {result.address}",
        advice,
    )
    return f"signed by {result.address}, the wallet's key at {path}"


async def message_rejects(target: Target, path: str) -> str:
    result = await target.sign_message(path)
    reason = target.status.hsm.last_refusal or ""
    if not (result.status is SignStatus.REJECTED and reason.startswith("Message signing not")):
        _unexpected(
            target, f"no message signature by {path}, which msg_paths does not allow", result
        )
    return f"{path}: {reason}"


async def signs(target: Target, number: int, choices: list[Probe], if_proved: Probe | None) -> str:
    """`choices` run from the most telling to the cheapest. `if_proved` tests only the credentials."""
    await target.refresh()
    affordable = [each for each in choices if not target.objection_to(each, number)]
    if not affordable and if_proved and not target.hidden and not target.running_policy:
        affordable = [if_proved]
    probe = (affordable or choices)[0]
    result = await target.send(probe, number)
    if result.rule_reasons.get(number) == OVER_BUDGET:
        hold(f"the budget of rule #{number} is spent")
    if result.status is not SignStatus.SIGNED:
        _unexpected(target, f"rule #{number} signs {probe}", result)
    return f"signed {probe}; the signature verifies"


async def rejects(target: Target, number: int | None, probe: Probe) -> str:
    """Every rule must give the very reason that the expected policy gives."""
    rules = target.deployment.policy.rules
    fresh = target.prober.verdict(probe)
    if number and fresh.reasons[number - 1] == OVER_BUDGET and not target.running_policy:
        skip("if the hidden policy were wrong, this probe would spend the whole budget")
    result = await target.send(probe)
    drained = target.prober.verdict(probe, [rule.per_period or 0 for rule in rules])
    seen = list(result.rule_reasons.values())
    allowed = zip(fresh.reasons, drained.reasons, strict=True)
    explained = len(seen) == len(rules) > 0 and all(
        each in pair for each, pair in zip(seen, allowed, strict=False)
    )
    if result.status is not SignStatus.REJECTED or not (
        result.reason == fresh.refusal or (explained and not fresh.veto)
    ):
        _unexpected(target, f'{probe} is refused with "{fresh.refusal}"', result)
    if number and seen[number - 1] != fresh.reasons[number - 1]:
        hold(
            f"the budget of rule #{number} is spent, so the device did not get as far as this condition"
        )
    return f"refused {probe}: {fresh.reasons[number - 1] if number else fresh.veto}"


async def wrong_code_rejects(target: Target, user: str) -> str:
    result = await target.send(Probe(0, users=(user,)), manner="wrong")
    return _auth_refusal(target, result, user, "mismatch", "a wrong credential")


async def replayed_code_rejects(target: Target, user: str) -> str:
    probe = Probe(0, users=(user,))
    if user not in target.accepted_steps:
        first = await target.send(probe)
        if user not in target.accepted_steps:
            _unexpected(target, f"the device accepts a code of {user}", first)
    return _auth_refusal(
        target, await target.send(probe, manner="replayed"), user, "replay", "a used code"
    )


async def refusal_is_not_a_signature(target: Target) -> str:
    """The device's own counter says which requests it refused, whatever the client made of the answers."""
    refused = target.ledger.refused if target.ledger else []
    if not refused:
        skip("nothing was refused in this run")
    for result in refused:
        clean = not result and not any(
            getattr(result, name, None) for name in ("psbt", "transaction", "signature")
        )
        seen = f"the device counted a refusal and the client reported {result}"
        advice = "Do not pay out through this client or proxy until you know why."
        expect(
            result.status is SignStatus.REJECTED and clean,
            "REJECTED, with no signature",
            seen,
            advice,
        )
    return f"all {len(refused)} refusals that the device counted came back as REJECTED"


async def counters_match(target: Target) -> str:
    if (ledger := target.ledger) is None:
        skip("nothing was sent in this run")
    before, after = ledger.before.hsm, (await target.refresh()).hsm
    if ledger.unsure or not after.active or (after.uptime or 0) < (before.uptime or 0):
        hold(
            "a request got no clear answer, or the device restarted, so the counters cannot be compared"
        )
    approvals, refusals = counted_between(before, after)
    moves = {"approvals": (ledger.approvals, approvals), "refusals": (ledger.refusals, refusals)}
    elapsed = (after.uptime or 0) - (before.uptime or 0)
    period_seconds = before.period_ends or 60 * (before.period or 0)
    if (
        target.running_policy and elapsed + 2 < period_seconds
    ):  # or the period may have ended meanwhile
        for number, rule in enumerate(target.running_policy.rules, 1):
            start, end = (
                each.has_spent[number - 1] if each.has_spent else 0 for each in (before, after)
            )
            if rule.per_period is not None:
                moves[f"rule #{number} sats"] = ledger.sats.get(number, 0), end - start
    wanted, seen = (
        ", ".join(f"{name} {pair[side]:+,}" for name, pair in moves.items()) for side in (0, 1)
    )
    others = sum(moves[name][1] - moves[name][0] for name in ("approvals", "refusals")) > 0
    short = any(moved < ours for ours, moved in moves.values())
    if others and not short:
        hold(f"other traffic moved the counters too: we did {wanted}; they show {seen}")
    expect(
        wanted == seen,
        wanted,
        seen,
        "The device and the bunker disagree on what happened. Read the audit log.",
    )
    return seen


def _auth_refusal(target: Target, result: SignResult, user: str, problem: str, what: str) -> str:
    if result.auth_failures != {user: problem}:
        _unexpected(target, f"{what} of {user} is refused as {problem}", result)
    return f"refused {what} of {user}: {problem}"


def _unexpected(target: Target, expected: str, result: Result) -> NoReturn:
    refused = result.status is SignStatus.REJECTED
    if (
        refused and target.crossed
    ):  # the bunker reports the device's last refusal, which may be someone else's
        hold("other traffic crossed this check, so the reason for the refusal may not be ours")
    seen, advice = str(result), REINSTALL
    if refused and not isinstance(result, SignResult):
        seen += f" ({target.status.hsm.last_refusal})"
    if target.halted and refused:
        advice = "Put a MicroSD card into the device: the policy has must_log."
    elif result.cause is Cause.AUTH:
        seen = f"the user's secret has drifted from the device's: {result.reason}"
        advice = "The secret was rotated or the user replaced. Correct the secret here, or enrol the user again."
    elif refused or result.status is SignStatus.SIGNED:
        target.distrusted = True
    else:
        advice = "The request did not reach the policy. Check the bunker's log and the wallet in the config."
    fail(expected, seen, advice)
