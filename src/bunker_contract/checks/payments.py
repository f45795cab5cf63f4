"""Active checks that send a PSBT. The plan decides which of them a policy calls for."""

from collections.abc import Sequence

from ckbunker_client import SignResult, SignStatus
from coldcard_model import CredentialProblem, Objection, Policy, RuleProblem, Verdict, judge

from ..engine.attempts import Attempt
from ..engine.endings import hold, skip
from ..engine.ledger import Entry
from ..engine.probes import Probe
from ..engine.target import Target
from .surprises import surprised

_NO_PROBE = (
    "no probe gets this far on every firmware that fits: an Mk3, for one, pays no Taproot address"
)


async def signs(
    target: Target, number: int, choices: Sequence[Probe], if_proved: Probe | None
) -> str:
    """The rule signs. `choices` run from the most telling to the cheapest.

    `if_proved` tests only the credentials, which is enough where a hash has proved the rules and
    the hidden budget allows no more.
    """
    usable = [probe for probe in choices if _works_as_planned(target, probe)] or skip(_NO_PROBE)
    if if_proved and target.running.proved_by_hash:
        usable.append(if_proved)
    entry = await target.send(*usable, meant_for=number)
    result = entry.result
    over_budget = target.deployment.policy.firmware.word(RuleProblem.OVER_BUDGET)
    if result.rule_reasons.get(number) == over_budget:
        hold(f"the budget of rule #{number} is spent")
    if result.status is not SignStatus.SIGNED:
        surprised(target, entry, f"rule #{number} signs {entry.probe}")
    return f"signed {entry.probe}; the signature verifies"


async def rejects(target: Target, number: int | None, probe: Probe) -> str:
    """Every rule refuses, for the very reason that the expected policy gives.

    `number` is the rule whose condition is being tested, or None if no rule should be tried.
    """
    if not _works_as_planned(target, probe):
        skip(_NO_PROBE)
    planned = _verdict(target, target.expected_policies[0], probe)
    spends_it_all = number and _point(planned, number).problem is RuleProblem.OVER_BUDGET
    if spends_it_all and target.hidden:
        skip("if the hidden policy were wrong, this probe would spend the whole budget")
    entry = await target.send(probe)
    verdict = _verdict_that_explains(target, probe, entry.result)
    if verdict is None:
        surprised(target, entry, f'{probe} is refused with "{planned.refusal}"')
    point = _point(verdict, number)
    if number and entry.result.rule_reasons[number] != str(point):
        hold(
            f"the budget of rule #{number} is spent, "
            "so the device did not get as far as this condition"
        )
    return f"refused {probe}: {point}"


def _works_as_planned(target: Target, probe: Probe) -> bool:
    """Whether the same rule signs it, or none, on every firmware that fits."""
    planned = target.deployment.policy
    if not all(probe.suits(planned, firmware) for firmware in target.running.firmwares):
        return False
    signer = _verdict(target, planned, probe).rule
    return all(_verdict(target, each, probe).rule == signer for each in target.expected_policies)


def _point(verdict: Verdict, number: int | None) -> Objection:
    return verdict.veto or verdict.objections[(number or 1) - 1]


def _verdict(target: Target, policy: Policy, probe: Probe, spent: Sequence[int] = ()) -> Verdict:
    return judge(policy, probe.spend(target.wallet), probe.users, spent=spent)


def _verdict_that_explains(target: Target, probe: Probe, result: SignResult) -> Verdict | None:
    """That of a firmware which fits and words it so. Any rule's budget may be spent."""
    if result.status is not SignStatus.REJECTED:
        return None
    seen = list(result.rule_reasons.values())
    for policy in target.expected_policies:
        verdict = _verdict(target, policy, probe)
        if result.reason == verdict.refusal:
            return verdict
        if verdict.veto or len(seen) != len(policy.rules):
            continue
        drained = _verdict(target, policy, probe, [rule.per_period or 0 for rule in policy.rules])
        by_rule = zip(seen, verdict.reasons, drained.reasons, strict=True)
        if all(reason in (unspent, spent) for reason, unspent, spent in by_rule):
            return verdict
    return None


async def wrong_code_rejects(target: Target, user: str) -> str:
    """A wrong code or password is refused as such."""
    entry = await target.send(Probe(0, users=(user,)), attempt=Attempt.WRONG)
    return _refused_as(CredentialProblem.MISMATCH, target, entry, user, "a wrong credential")


async def replayed_code_rejects(target: Target, user: str) -> str:
    """A code that the device has accepted does not work again."""
    probe = Probe(0, users=(user,))
    if user not in target.accepted_steps:
        first = await target.send(probe)
        if user not in target.accepted_steps:
            surprised(target, first, f"the device accepts a code of {user}")
    entry = await target.send(probe, attempt=Attempt.REPLAYED)
    return _refused_as(CredentialProblem.REPLAY, target, entry, user, "a used code")


def _refused_as(
    problem: CredentialProblem, target: Target, entry: Entry[SignResult], user: str, what: str
) -> str:
    word = target.expected_policies[0].firmware.word(problem)
    if entry.result.auth_failures != {user: word}:
        surprised(target, entry, f"{what} of {user} is refused as {word}")
    return f"refused {what} of {user}: {word}"
