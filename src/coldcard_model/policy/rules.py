"""Whether a policy signs a reviewed transaction. Nothing here changes any state."""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass

from ..bitcoin import messages
from ..bitcoin.chain import address_of
from ..bitcoin.psbt import ATTESTATION
from ..firmware import DEFAULT_FIRMWARE, Firmware
from ..firmware.micropython import fixed, table_order
from ..review.findings import Output, Review
from .policy import SINGLE_SIGNER, Policy, Rule

OVER_CAP = "amount exceeded"
OVER_BUDGET = "would exceed period spending"
NEEDS_USERS = "need user(s) confirmation"
NEEDS_KEYPAD = "local operator didn't confirm"


@dataclass(frozen=True)
class Verdict:
    rule: int | None
    """The number of the rule that signs, from 1; None for a refusal."""
    reasons: tuple[str, ...] = ()
    """Why each earlier rule said no."""
    veto: str | None = None
    """Why no rule was tried."""

    @property
    def refusal(self) -> str:
        by_rule = ", ".join(
            f"rule #{number}: {reason}" for number, reason in enumerate(self.reasons, 1)
        )
        return f"Rejected: {self.veto or by_rule}"


def veto(policy: Policy, found: Review) -> str | None:
    """A refusal that comes before credentials are looked at."""
    if found.warnings and not policy.warnings_ok:
        return f"has {len(found.warnings)} warning(s)"
    return None if policy.rules else "no txn signing allowed"


def judge(
    policy: Policy,
    found: Review,
    users: Collection[str] = (),
    *,
    confirmed: bool = False,
    spent: Sequence[int] = (),
    firmware: Firmware = DEFAULT_FIRMWARE,
) -> Verdict:
    """`users` have proved who they are, `confirmed` is the keypad code, and `spent` is by rule."""
    if reason := veto(policy, found):
        return Verdict(None, veto=reason)
    reasons: list[str] = []
    for index, rule in enumerate(policy.rules):
        reason = next(objections(rule, found, users, confirmed, spent[index] if spent else 0), None)
        if reason is None:
            return Verdict(index + 1, tuple(reasons))
        reasons.append(reason)
    return Verdict(None, tuple(reasons))


def objections(
    rule: Rule, found: Review, users: Collection[str], confirmed: bool, spent: int
) -> Iterator[str]:
    """Each condition of the rule that fails. The device reports only the first."""
    if rule.wallet and rule.wallet != (found.wallet.name if found.wallet else SINGLE_SIGNER):
        yield "wrong wallet" if found.wallet else "not multisig"
    if rule.max_amount is not None and found.sats_sent > rule.max_amount:
        yield OVER_CAP
    if rule.whitelist:
        yield from _whitelist_objections(rule, found)
    if rule.local_conf and not confirmed:
        yield NEEDS_KEYPAD
    if (present := sum(name in users for name in rule.users)) < rule.min_users:
        yield (
            f"need more users to confirm (got {present} of {rule.min_users})"
            if present
            else NEEDS_USERS
        )
    if rule.per_period is not None and spent + found.sats_sent > rule.per_period:
        yield OVER_BUDGET
    if rule.min_pct_self_transfer:
        yield from _share_objections(rule.min_pct_self_transfer, found)
    if rule.patterns:
        yield from _pattern_objections(rule.patterns, found)


def _whitelist_objections(rule: Rule, found: Review) -> Iterator[str]:
    payments = {
        index: output
        for index, output in enumerate(found.outputs)
        if not output.change and (output.txout.sats or not rule.ignores_zero_outputs)
    }
    if rule.attested:
        yield from filter(
            None, (_attestation_objection(rule, found, *each) for each in payments.items())
        )
        return
    payees = [
        address_of(each.txout.script, found.chain) or each.txout.script.hex()
        for each in payments.values()
    ]
    if not rule.listed.issuperset(payees):
        yield "non-whitelisted address: " + next(
            each for each in table_order(payees) if each not in rule.listed
        )


def _attestation_objection(rule: Rule, found: Review, index: int, output: Output) -> str | None:
    if ATTESTATION not in output.fields:
        return f"missing attestation for output {index}"
    try:
        attester = messages.signer(output.fields[ATTESTATION], output.txout.encode(), found.chain)
    except ValueError as error:
        return str(error)
    return (
        None if attester in rule.listed else f"non-whitelisted attestation key for output {index}"
    )


def _share_objections(minimum: float, found: Review) -> Iterator[str]:
    # "Ours" is only a claim of our fingerprint: an output need not be change to count.
    own_in = sum(each.spent.sats for each in found.inputs if each.ours and each.spent)
    own_out = sum(each.txout.sats for each in found.outputs if each.ours)
    if any(each.ours and not each.spent for each in found.inputs):
        yield "unsupported types for __add__: 'int', 'NoneType'"
    elif not own_in:
        yield "divide by zero"
    elif (share := own_out / own_in * 100) < minimum:
        yield f"does not meet self transfer threshold, expected: {fixed(minimum, 2)}, actual: {fixed(share, 2)}"


def _pattern_objections(patterns: tuple[str, ...], found: Review) -> Iterator[str]:
    if "EQ_NUM_INS_OUTS" in patterns and len(found.inputs) != len(found.outputs):
        yield "unequal number of inputs and outputs"
    own_inputs, own_outputs = (
        sum(each.ours for each in found.inputs),
        sum(each.ours for each in found.outputs),
    )
    if "EQ_NUM_OWN_INS_OUTS" in patterns and own_inputs != own_outputs:
        yield "unequal number of own inputs and outputs"
    if "EQ_OUT_AMOUNTS" in patterns and len({each.txout.sats for each in found.outputs}) > 1:
        yield "not all output amounts are equal"
