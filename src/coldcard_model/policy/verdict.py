"""Whether a policy signs a transaction, and why not. Nothing here changes any state."""

from collections.abc import Collection, Iterator, Sequence
from typing import NamedTuple

from ..bitcoin.messages import BadSignature
from ..errors import Objection
from ..firmware import Firmware
from ..firmware.micropython import table_order
from ..firmware.problems import RefusalProblem, RuleProblem
from .policy import SINGLE_SIGNER, Policy, Rule
from .spend import Spend


class _ByRule(tuple[Objection, ...]):
    """One objection for each rule, listed as in a refusal."""

    def __str__(self) -> str:
        return ", ".join(f"rule #{number}: {each}" for number, each in enumerate(self, 1))


class Verdict(NamedTuple):
    """A policy's answer."""

    rule: int | None
    """The number of the rule that signs, from 1; None for a refusal."""
    objections: tuple[Objection, ...] = ()
    """Why each earlier rule said no."""
    veto: Objection | None = None
    """Why no rule was tried."""
    rejection: Objection | None = None
    """The refusal as a whole."""

    @property
    def reasons(self) -> tuple[str, ...]:
        """The objections in the firmware's words."""
        return tuple(map(str, self.objections))

    @property
    def refusal(self) -> str:
        """The `last_refusal` that the status would show. Empty if a rule signs."""
        return str(self.rejection or "")


def judge(
    policy: Policy,
    spend: Spend,
    users: Collection[str] = (),
    *,
    confirmed: bool = False,
    spent: Sequence[int] = (),
) -> Verdict:
    """The first rule without an objection signs.

    `users` have proved who they are, `confirmed` means that the keypad code was right, and
    `spent` is what each rule has signed in this period.
    """
    if veto := find_veto(policy, spend):
        rejection = policy.firmware.objection(RefusalProblem.REJECTED, why=veto)
        return Verdict(None, veto=veto, rejection=rejection)
    found: list[Objection] = []
    for index, rule in enumerate(policy.rules):
        spent_by_rule = spent[index] if spent else 0
        objection = next(objections(policy, rule, spend, users, confirmed, spent_by_rule), None)
        if objection is None:
            return Verdict(index + 1, tuple(found))
        found.append(objection)
    rejection = policy.firmware.objection(RefusalProblem.REJECTED, why=_ByRule(found))
    return Verdict(None, tuple(found), rejection=rejection)


def find_veto(policy: Policy, spend: Spend) -> Objection | None:
    """A reason to refuse that comes before any credential or rule is looked at."""
    firmware = policy.firmware
    warned = spend.warnings and not policy.warnings_ok
    if warned and (policy.rules or firmware.vetoes_warnings_first):
        return firmware.objection(RefusalProblem.WARNINGS, count=spend.warnings)
    if not policy.rules:
        return firmware.objection(RefusalProblem.NO_RULES)
    return None


def objections(
    policy: Policy,
    rule: Rule,
    spend: Spend,
    users: Collection[str],
    confirmed: bool,
    spent: int,
) -> Iterator[Objection]:
    """Each condition of a rule that fails. The device reports only the first."""
    firmware = policy.firmware
    sats = spend.sats_sent
    if rule.wallet and rule.wallet != (spend.wallet or SINGLE_SIGNER):
        problem = RuleProblem.WRONG_WALLET if spend.wallet else RuleProblem.NOT_MULTISIG
        yield firmware.objection(problem)
    if rule.max_amount is not None and sats > rule.max_amount:
        yield firmware.objection(RuleProblem.OVER_CAP)
    if rule.whitelist:
        yield from _whitelist_objections(rule, spend, firmware)
    if rule.local_conf and not confirmed:
        yield firmware.objection(RuleProblem.NEEDS_KEYPAD)
    if rule.users:
        present = len([name for name in rule.users if name in users])
        if present < rule.min_users:
            problem = RuleProblem.NEEDS_MORE_USERS if present else RuleProblem.NEEDS_USERS
            yield firmware.objection(problem, present=present, needed=rule.min_users)
    if rule.per_period is not None and spent + sats > rule.per_period:
        yield firmware.objection(RuleProblem.OVER_BUDGET)
    if rule.min_pct_self_transfer:
        yield from _self_transfer_objections(rule.min_pct_self_transfer, spend, firmware)
    if rule.patterns:
        yield from _pattern_objections(rule.patterns, spend, firmware)


def _whitelist_objections(rule: Rule, spend: Spend, firmware: Firmware) -> Iterator[Objection]:
    payouts = {
        index: payout
        for index, payout in enumerate(spend.outputs)
        if not payout.change and (payout.sats or not rule.ignores_zero_outputs)
    }
    if not rule.attested:
        payees = [payout.address for payout in payouts.values()]
        if not rule.listed.issuperset(payees):
            if len(payees) > 1:
                payees = table_order(payees)
            stranger = next(each for each in payees if each not in rule.listed)
            yield firmware.objection(RuleProblem.NOT_WHITELISTED, address=stranger)
        return
    for index, payout in payouts.items():
        attester = payout.attester
        if attester is None:
            yield firmware.objection(RuleProblem.NO_ATTESTATION, index=index)
        elif isinstance(attester, BadSignature):
            yield firmware.objection(attester.problem, header=attester.header)
        elif attester not in rule.listed:
            yield firmware.objection(RuleProblem.ATTESTER_NOT_WHITELISTED, index=index)


def _self_transfer_objections(
    minimum: float, spend: Spend, firmware: Firmware
) -> Iterator[Objection]:
    own_amounts = [coin.sats for coin in spend.inputs if coin.ours]
    own_in = sum(filter(None, own_amounts))
    own_out = sum(payout.sats for payout in spend.outputs if payout.ours)
    if None in own_amounts:
        yield firmware.objection(RuleProblem.OWN_AMOUNT_UNKNOWN)
    elif not own_in:
        yield firmware.objection(RuleProblem.NO_OWN_AMOUNT)
    elif (share := firmware.floats.percent(own_out, own_in)) < minimum:
        yield firmware.objection(RuleProblem.LOW_SELF_TRANSFER, minimum=minimum, share=share)


def _pattern_objections(
    patterns: tuple[str, ...], spend: Spend, firmware: Firmware
) -> Iterator[Objection]:
    if "EQ_NUM_INS_OUTS" in patterns and len(spend.inputs) != len(spend.outputs):
        yield firmware.objection(RuleProblem.UNEQUAL_COUNTS)
    own_inputs = sum(coin.ours for coin in spend.inputs)
    own_outputs = sum(payout.ours for payout in spend.outputs)
    if "EQ_NUM_OWN_INS_OUTS" in patterns and own_inputs != own_outputs:
        yield firmware.objection(RuleProblem.UNEQUAL_OWN_COUNTS)
    amounts = {payout.sats for payout in spend.outputs}
    if "EQ_OUT_AMOUNTS" in patterns and len(amounts) > 1:
        yield firmware.objection(RuleProblem.UNEQUAL_AMOUNTS)
