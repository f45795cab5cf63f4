"""Each condition of a rule, at its boundary."""

import pytest

from coldcard_model import Coin, Payout, RefusalProblem, RuleProblem, Spend, judge, objections
from coldcard_model.bitcoin.messages import BadSignature
from tests.coldcard_model.policies import EDGE, MK3, MK4, OLDER_MK4, load
from tests.common import PAYEES

LISTED, STRANGER, OTHER = PAYEES
ONE_COIN = (Coin(1000),)


def change(sats):
    return Payout(sats, change=True, ours=True)


def spend(*outputs, inputs=ONE_COIN, **rest):
    return Spend(inputs, outputs or (Payout(100, STRANGER), change(900)), **rest)


def objection(rule, payment=None, firmware=MK4, **context):
    """The text of the rule's objection, or None if it signs."""
    verdict = judge(load(rule, period=60, firmware=firmware), payment or spend(), **context)
    assert (verdict.rule, len(verdict.reasons)) in [(1, 0), (None, 1)]
    return next(iter(verdict.reasons), None)


def test_the_first_rule_without_an_objection_signs():
    policy = load({"max_amount": 99}, {"users": ["bob"]}, {}, {})
    verdict = judge(policy, spend())
    assert (verdict.rule, verdict.veto, verdict.refusal) == (3, None, "")
    assert [each.problem for each in verdict.objections] == [
        RuleProblem.OVER_CAP,
        RuleProblem.NEEDS_USERS,
    ]


def test_a_refusal_lists_every_rule():
    verdict = judge(load({"max_amount": 99}, {"local_conf": True}), spend())
    assert verdict.rule is None
    assert verdict.rejection.problem is RefusalProblem.REJECTED
    assert verdict.refusal == (
        "Rejected: rule #1: amount exceeded, rule #2: local operator didn't confirm"
    )


@pytest.mark.parametrize(
    ("firmware", "without_rules"),
    [(MK4, "has 2 warning(s)")]
    + [(each, "no txn signing allowed") for each in (MK3, OLDER_MK4, EDGE)],
)
def test_vetoes(firmware, without_rules):
    warned = spend(warnings=2)
    verdict = judge(load({}, firmware=firmware), warned)
    assert (verdict.rule, verdict.objections, verdict.veto.fields) == (None, (), {"count": 2})
    assert verdict.refusal == "Rejected: has 2 warning(s)"
    assert judge(load({}, warnings_ok=True, firmware=firmware), warned).rule == 1
    assert str(judge(load(firmware=firmware), warned).veto) == without_rules
    assert judge(load(firmware=firmware), spend()).veto.problem is RefusalProblem.NO_RULES


def test_a_cap_counts_every_output_but_change():
    payment = spend(Payout(60), Payout(40, ours=True), change(800))
    assert objection({"max_amount": 100}, payment) is None
    assert objection({"max_amount": 99}, payment) == "amount exceeded"
    assert objection({"max_amount": 0}, spend(change(900))) is None
    assert objection({"max_amount": 0}) == "amount exceeded"


def test_each_rule_has_its_own_budget():
    policy = load({"per_period": 150}, {"per_period": 100}, period=60)
    assert judge(policy, spend(), spent=[50, 0]).rule == 1
    assert judge(policy, spend(), spent=[51, 0]).rule == 2
    assert judge(policy, spend(), spent=[51, 1]).reasons == ("would exceed period spending",) * 2
    assert objection({"per_period": 100}) is None
    assert objection({"per_period": 0}) == "would exceed period spending"


@pytest.mark.parametrize(
    ("wanted", "wallet", "on_mk4", "on_edge"),
    [
        ("1", None, None, None),
        ("vault", "vault", None, None),
        (None, "vault", None, None),
        ("1", "vault", "wrong wallet", "wrong miniscript wallet"),
        ("cold", "vault", "wrong wallet", "wrong miniscript wallet"),
        ("vault", None, "not multisig", "singlesig only"),
    ],
)
def test_wallet(wanted, wallet, on_mk4, on_edge):
    assert objection({"wallet": wanted}, spend(wallet=wallet)) == on_mk4
    assert objection({"wallet": wanted}, spend(wallet=wallet), EDGE) == on_edge


def test_users():
    rule = {"users": ["alice", "bob", "carol"], "min_users": 2}
    assert objection(rule, users=["dave"]) == "need user(s) confirmation"
    assert objection(rule, users=["dave", "bob"]) == "need more users to confirm (got 1 of 2)"
    assert objection(rule, users=["carol", "bob"]) is None
    everyone = {"users": ["alice", "bob", "carol"]}
    assert objection(everyone, users=["carol", "bob"]) == "need more users to confirm (got 2 of 3)"


def test_the_keypad():
    assert objection({"local_conf": True}) == "local operator didn't confirm"
    assert objection({"local_conf": True}, confirmed=True) is None


def test_a_whitelist():
    rule = {"whitelist": [LISTED]}
    lenient = rule | {"whitelist_opts": {"allow_zeroval_outs": True}}
    unlisted = f"non-whitelisted address: {STRANGER}"
    assert objection(rule, spend(Payout(1, LISTED), change(5))) is None
    assert objection(rule, spend(Payout(1, LISTED), Payout(0, STRANGER))) == unlisted
    assert objection(lenient, spend(Payout(1, LISTED), Payout(0, STRANGER))) is None
    assert objection(lenient, spend(Payout(1, STRANGER, attester=LISTED))) == unlisted


@pytest.mark.parametrize(
    ("attester", "text"),
    [
        (LISTED, None),
        (None, "missing attestation for output 2"),
        (OTHER, "non-whitelisted attestation key for output 2"),
        (BadSignature(RuleProblem.ATTESTATION_HEADER, 43), "unsupported recovery id: 43"),
    ],
)
def test_attestation(attester, text):
    rule = {"whitelist": [LISTED], "whitelist_opts": {"mode": "ATTEST"}}
    vouched_for = Payout(1, STRANGER, attester=LISTED)
    payment = spend(change(5), vouched_for, Payout(1, LISTED, attester=attester))
    assert objection(rule, payment) == text


def test_self_transfer():
    rule = {"min_pct_self_transfer": 75}
    inputs = [Coin(600), Coin(400), Coin(None, ours=False), Coin(5000, ours=False)]
    assert objection(rule, spend(change(700), Payout(50, ours=True), inputs=inputs)) is None
    assert objection(rule, spend(change(749), Payout(251), inputs=inputs)) == (
        "does not meet self transfer threshold, expected: 75.00, actual: 74.90"
    )
    assert objection(rule, spend(inputs=[Coin(5, ours=False)])) == "divide by zero"
    assert objection(rule, spend(inputs=[Coin(5), Coin(None)])).startswith("unsupported types")


def test_hardware_cannot_see_a_few_sats_leave_a_large_self_transfer():
    rule = {"min_pct_self_transfer": 100}
    payment = spend(change(10**9 - 20), Payout(20), inputs=[Coin(10**9)])
    assert objection(rule, payment).startswith("does not meet self transfer threshold")
    assert objection(rule, payment, MK4.on_hardware()) is None


@pytest.mark.parametrize(
    ("pattern", "payment", "text"),
    [
        ("EQ_NUM_INS_OUTS", spend(Payout(1), Payout(2), inputs=[Coin(2)] * 2), None),
        ("EQ_NUM_INS_OUTS", spend(), "unequal number of inputs and outputs"),
        ("EQ_NUM_OWN_INS_OUTS", spend(inputs=[Coin(9), *[Coin(9, ours=False)] * 2]), None),
        ("EQ_NUM_OWN_INS_OUTS", spend(Payout(1)), "unequal number of own inputs and outputs"),
        ("EQ_OUT_AMOUNTS", spend(Payout(5), change(5), change(5)), None),
        ("EQ_OUT_AMOUNTS", spend(), "not all output amounts are equal"),
    ],
)
def test_patterns(pattern, payment, text):
    assert objection({"patterns": [pattern]}, payment) == text


def test_every_objection_can_be_had_in_the_order_of_the_device():
    rule = {
        "patterns": ["EQ_OUT_AMOUNTS", "EQ_NUM_INS_OUTS"],
        "min_pct_self_transfer": 99,
        "per_period": 1,
        "users": ["bob"],
        "local_conf": True,
        "whitelist": [LISTED],
        "max_amount": 1,
        "wallet": "vault",
    }
    policy = load(rule, period=1)
    found = list(objections(policy, policy.rules[0], spend(), (), False, 0))
    assert [each.problem.name for each in found] == [
        "NOT_MULTISIG",
        "OVER_CAP",
        "NOT_WHITELISTED",
        "NEEDS_KEYPAD",
        "NEEDS_USERS",
        "OVER_BUDGET",
        "LOW_SELF_TRANSFER",
        "UNEQUAL_COUNTS",
        "UNEQUAL_AMOUNTS",
    ]
    assert len({*found, *found}) == len(found)
