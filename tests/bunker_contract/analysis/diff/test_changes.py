"""Edits that people make to a policy, and what each means."""

from functools import partial
from random import Random

import pytest

from bunker_contract.analysis import diff_policies, lint_policy, policy_exposure
from bunker_contract.analysis.diff import access, new_payments
from bunker_contract.analysis.offline import load
from bunker_contract.analysis.periods import budgets_in, greatest_advantage, renewals_to_overtake
from fake_bunker import FakeBunker, Payment

from ..simulation import A, B
from .test_properties import check_example

ALICE = {"users": ["alice"], "max_amount": 100_000, "per_period": 500_000}
ANYONE = {"max_amount": 10_000, "per_period": 50_000}
SMALL = {"max_amount": 10_000}
TAPROOT = "tb1p0mmfkl70wtvnvwp8jht32r98zz57qgy8nzgamn7z2ap05hqn7atsj3g4u3"
THREE = {"users": ["alice", "bob", "carol"]}


def policy(*rules, **settings):
    return {"period": 60, "rules": list(rules)} | settings


def topics(old, new, **options):
    """Of the looser changes and of the tighter. Each example is played on the model."""
    result = diff_policies(old, new, **options)
    assert not result.undecided
    for changes, narrower, wider in ((result.looser, old, new), (result.tighter, new, old)):
        for change in changes:
            if change.payment or change.series:
                check_example(change, load(narrower), load(wider))
    return [{change.topic for change in changes} for changes in (result.looser, result.tighter)]


@pytest.mark.parametrize(
    ("old", "new", "ways"),
    [
        ([ANYONE], [ANYONE | {"max_amount": 10_001}], {"amount"}),
        ([ANYONE], [ANYONE | {"per_period": 50_001}], {"budget"}),
        ([ANYONE], [ANYONE, ANYONE], {"budget"}),
        ([ANYONE], [{"max_amount": 10_000}], {"budget"}),
        ([ANYONE], [ANYONE, {"max_amount": 600}], {"budget"}),
        ([], [ANYONE], {"payments"}),
        ([ALICE], [ALICE | {"users": ["alice", "bob"], "min_users": 1}], {"users"}),
        ([THREE], [THREE | {"min_users": 2}], {"users"}),
        ([{"local_conf": True}], [{}], {"keypad"}),
        ([{"whitelist": [A]}], [{"whitelist": [A, B]}], {"payees"}),
        ([{"whitelist": [A]}], [{}], {"payees", "zero-value outputs"}),
        ([{"whitelist": [A]}, {"whitelist": [B]}], [{"whitelist": [A, B]}], {"payees"}),
        ([{"wallet": "1"}, {"wallet": "vault"}], [{}], {"wallet"}),
        ([{"min_pct_self_transfer": 99}], [{"min_pct_self_transfer": 98.9}], {"self-transfer"}),
        ([{"patterns": ["EQ_OUT_AMOUNTS"]}], [{}], {"patterns"}),
        (
            [{"whitelist": [A]}],
            [{"whitelist": [A], "whitelist_opts": {"allow_zeroval_outs": True}}],
            {"zero-value outputs"},
        ),
        (
            [{"max_amount": 1_000, "whitelist": [A]}],
            [{"max_amount": 2_000, "whitelist": [A, B]}],
            {"amount", "payees"},
        ),
        ([ALICE, ANYONE], [ALICE, ANYONE | {"max_amount": 20_000}], {"amount and users"}),
        # Money that may go only to the cold wallet does not hide a larger budget for the rest.
        (
            [{"whitelist": [A]}, ANYONE],
            [{"whitelist": [A]}, ANYONE | {"per_period": 60_000}],
            {"budget"},
        ),
        # Nor does a small cap that can be repeated hide the budget for large payments.
        ([SMALL, ALICE], [SMALL, ALICE | {"per_period": 500_001}], {"budget"}),
        ([SMALL, ALICE], [SMALL, ALICE | {"per_period": None}], {"budget"}),
        # Only someone who has both secrets gains.
        (
            [ALICE | {"users": ["alice", "bob"], "min_users": 1}],
            [ALICE, ALICE | {"users": ["bob"]}],
            {"budget"},
        ),
        # Only someone who is content with both addresses gains.
        (
            [ANYONE | {"whitelist": [A, B]}],
            [ANYONE | {"whitelist": [A, B], "per_period": 1}, ANYONE | {"whitelist": [A, B]}],
            {"budget"},
        ),
    ],
)
def test_rules_that_are_only_looser(old, new, ways):
    assert topics(policy(*old), policy(*new)) == [ways, set()]
    assert topics(policy(*new), policy(*old)) == [set(), ways]


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ([ALICE, ANYONE], [ANYONE, ALICE]),
        ([{}], [{}, ALICE]),
        ([SMALL, ALICE], [ALICE, SMALL]),
        ([SMALL], [SMALL, ANYONE]),
        ([ANYONE], [ANYONE | {"per_period": 20_000}, ANYONE | {"per_period": 30_000}]),
        ([{"per_period": 5_000}], [{"per_period": 5_000, "max_amount": 9_000}]),
        ([{"whitelist": [A, B]}], [{"whitelist": [B, A.upper()]}]),
        (
            [THREE | {"min_users": 2}],
            [
                {"users": ["alice", "bob"]},
                {"users": ["bob", "carol"]},
                {"users": ["carol", "alice"]},
            ],
        ),
    ],
)
def test_other_words_for_the_same(old, new):
    assert topics(policy(*old), policy(*new)) == [set(), set()]


def test_a_split_whitelist_loses_the_batch_and_doubles_the_budget():
    split = policy(ANYONE | {"whitelist": [A]}, ANYONE | {"whitelist": [B]})
    assert topics(policy(ANYONE | {"whitelist": [A, B]}), split) == [{"budget"}, {"payees"}]


@pytest.mark.parametrize(
    ("period", "budget", "looser", "tighter"),
    [
        (59, 60_000, {"period"}, set()),
        (61, 60_000, set(), {"period"}),
        (30, 30_000, set(), {"budget"}),
        (120, 120_000, {"budget"}, set()),
        (30, 31_000, {"period"}, {"budget"}),
        # The same rate, and yet three budgets fit where the old policy has two.
        (54, 54_000, {"period"}, {"budget"}),
        (54, 41_000, {"period"}, {"budget"}),
        (54, 40_000, set(), {"budget"}),
    ],
)
def test_periods(period, budget, looser, tighter):
    old = policy({"max_amount": 1_000, "per_period": 60_000})
    new = policy({"max_amount": 1_000, "per_period": budget}, period=period)
    assert topics(old, new) == [looser, tighter]


def test_the_arithmetic_of_periods_against_counting():
    random = Random(0)
    for _ in range(200):
        period, other, budget, other_budget = (random.randint(2, 9) for _ in range(4))
        ahead = [
            span
            for span in range(1, 800)
            if budget * budgets_in(span, period) > other_budget * budgets_in(span, other)
        ]
        assert bool(ahead) == (budget * greatest_advantage(period, other) > other_budget)
        renewals = renewals_to_overtake(budget, period, other_budget, other, handicap=0)
        assert renewals == (budgets_in(ahead[0], period) - 1 if ahead else None)


@pytest.mark.parametrize("first", [{"whitelist": [B]}, {"local_conf": True}])
@pytest.mark.parametrize("second", [{}, {"whitelist": [A]}])
def test_a_burst_opens_its_period_past_a_rule_without_a_budget(first, second):
    rules = first, ANYONE | second
    assert topics(policy(*rules), policy(*rules, period=30)) == [{"period"}, set()]


def test_a_burst_of_large_payments_pays_for_opening_its_period():
    rules = SMALL, {"per_period": 15_000}
    (change,) = diff_policies(policy(*rules), policy(*rules, period=30)).looser
    check_example(change, load(policy(*rules)), load(policy(*rules, period=30)))
    assert (change.series.rounds[0].sats, change.series.smallest) == (10_001, 10_001)


def test_a_series_is_signed_by_a_device_and_the_old_one_stops_it():
    old = policy(ANYONE, allow_sl=13)
    new = old | {"period": 45}
    (change,) = diff_policies(old, new).looser

    def refusals(document):
        bunker = FakeBunker(policy=document)
        now = 0
        for time, (spend, _) in change.series:
            bunker.advance(time - now)
            now = time
            paid = [Payment(each.sats, each.address) for each in spend.outputs if not each.change]
            bunker.device.sign_psbt(bunker.psbt(paid))
        return bunker.device.hsm.refusals

    assert (refusals(new), refusals(old)) == (0, 5)


def test_a_cap_of_zero_is_looser_after_a_reboot_except_on_the_mk3():
    old = policy({"max_amount": 10_000})
    new = policy({"max_amount": 0})
    result = diff_policies(old, new)
    assert [(change.topic, change.after_reboot) for change in result.looser] == [("amount", True)]
    assert [change.after_reboot for change in result.tighter] == [False]
    assert diff_policies(old, new, firmware="4.2.0").is_looser is False
    assert diff_policies(new, policy({})).is_looser


def test_an_address_that_the_firmware_cannot_pay_is_no_change():
    old = policy({"whitelist": [A]})
    new = policy({"whitelist": [A, TAPROOT]})
    assert diff_policies(old, new).is_looser
    assert diff_policies(old, new, firmware="4.2.0").is_looser is False


@pytest.mark.parametrize(
    ("old", "new", "topic"),
    [
        ({}, {"warnings_ok": True}, "warnings"),
        ({}, {"msg_paths": ["m/1"]}, "msg_paths"),
        ({"msg_paths": ["m/1/0", "m/1/1"]}, {"msg_paths": ["m/1/*"]}, "msg_paths"),
        ({"msg_paths": ["m/1/*"]}, {"msg_paths": ["m/1/*", "m/1/0h"]}, "msg_paths"),
        ({"msg_paths": ["m/0h/*", "m/1h/0"]}, {"msg_paths": ["any"]}, "msg_paths"),
        ({}, {"share_xpubs": ["m/84'"]}, "share_xpubs"),
        ({}, {"share_addrs": ["m/0/*"]}, "share_addrs"),
        ({"share_addrs": ["any"]}, {"share_addrs": ["any", "p2sh"]}, "share_addrs"),
        ({"must_log": True}, {}, "must_log"),
        ({}, {"never_log": True}, "never_log"),
        ({"must_log": True}, {"never_log": True}, "never_log"),
        ({"priv_over_ux": True}, {}, "priv_over_ux"),
        ({"allow_sl": 1}, {"allow_sl": 2}, "allow_sl"),
        ({}, {"allow_sl": 1}, "allow_sl"),
        ({"boot_to_hsm": "123456"}, {}, "boot_to_hsm"),
        ({"boot_to_hsm": "never"}, {"boot_to_hsm": "123456"}, "boot_to_hsm"),
    ],
)
def test_settings(old, new, topic):
    assert topics(policy(ANYONE, **old), policy(ANYONE, **new)) == [{topic}, set()]


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ({"msg_paths": ["m/1'/*"]}, {"msg_paths": ["m/1h/7", "m/1p/*"]}),
        ({}, {"share_xpubs": ["m"]}),
        ({}, {"warnings_ok": True, "period": 5, "notes": "no rule uses these"}),
    ],
)
def test_settings_that_change_nothing(old, new):
    assert topics(policy(**old), policy(**new)) == [set(), set()]


def test_secrets_that_changed_are_noted_and_not_shown():
    old = policy(set_sl="the first secret here", allow_sl=1, boot_to_hsm="314159")
    new = policy(set_sl="the other secret here", allow_sl=1, boot_to_hsm="271828")
    result = diff_policies(old, new)
    assert (result.is_looser, len(result.notes)) == (False, 2)
    assert not any(secret in repr(result) for secret in ("secret here", "314159", "271828"))


def test_thirty_users_and_many_changed_rules_are_decided():
    users = [f"user{number}" for number in range(30)]
    quorum = {"users": users, "min_users": 15, "per_period": 10**6}
    each = [ANYONE | {"users": [name]} for name in users[:6]]
    narrowed = [rule | {"whitelist": [A]} for rule in each]
    old = policy(quorum, *each)
    assert diff_policies(old, policy(quorum | {"min_users": 16}, *narrowed)).is_looser is False


def test_a_search_that_is_cut_short_proves_nothing(monkeypatch):
    monkeypatch.setattr(access, "MOST_STEPS", 0)
    result = diff_policies(policy(ANYONE), policy(ANYONE, ANYONE))
    assert (result.is_looser, "combinations of budgets" in result.undecided[0].text) == (None, True)
    monkeypatch.setattr(new_payments, "MOST_CALLERS", 1)
    pairs = [{"users": [name, "carol"]} for name in ("alice", "bob")] + [
        {"users": ["alice", "bob"]}
    ]
    result = diff_policies(policy(*pairs), policy(THREE | {"min_users": 2}))
    assert (result.is_looser, "sets of its users" in result.undecided[0].text) == (None, True)


def test_wider_conditions_that_no_transaction_can_use_are_undecided():
    # One sat cannot be shared between two addresses.
    old = policy({"whitelist": [A]}, {"whitelist": [B]})
    result = diff_policies(old, policy(*old["rules"], {"whitelist": [A, B], "max_amount": 1}))
    assert (result.is_looser, "no transaction was found" in result.undecided[0].text) == (
        None,
        True,
    )


@pytest.mark.parametrize(
    "question", [partial(diff_policies, policy()), lint_policy, policy_exposure]
)
def test_too_many_rules_are_refused(question):
    with pytest.raises(ValueError, match="has 251 rules, and at most 250"):
        question(policy(*[{}] * 251))
