"""A backtest says what the device would have done."""

from datetime import UTC, datetime, timedelta
from random import Random

import pytest

from bunker_contract.analysis import PastPayment, backtest_policy
from bunker_contract.analysis.offline import load
from bunker_contract.analysis.requests.destinations import ordinary_payment
from coldcard_model import DEFAULT_FIRMWARE, Budgets, judge
from fake_bunker import TWO_TIER, FakeBunker, Payment
from tests.common import PAYEES

from ..simulation import USERS, random_policy

START = datetime(2026, 3, 1, tzinfo=UTC)
DAY = 86_400
TAPROOT = "tb1p0mmfkl70wtvnvwp8jht32r98zz57qgy8nzgamn7z2ap05hqn7atsj3g4u3"


def paid(seconds, sats, address="", users=()):
    return PastPayment(START + timedelta(seconds=seconds), sats, address, users)


def rules_of(result):
    return [each.rule for each in result.payments]


def test_it_agrees_with_a_device_that_is_sent_real_psbts():
    policy = {
        "period": 10,
        "allow_sl": 13,
        "rules": [
            {"whitelist": PAYEES[:1], "per_period": 20_000},
            {"max_amount": 9_000, "per_period": 15_000},
        ],
    }
    bunker = FakeBunker(policy=policy)
    random = Random(1)
    payments = []
    refusals = []
    now = 0
    for _ in range(40):
        wait = random.choice([0, 1, 100, 299, 300])
        now += wait
        bunker.advance(wait)
        payments.append(paid(now, random.choice([5_000, 9_000, 9_001]), random.choice(PAYEES)))
        bunker.device.sign_psbt(bunker.psbt([Payment(payments[-1].sats, payments[-1].address)]))
        refusals.append((bunker.device.hsm.last_rule, bunker.device.hsm.last_refusal))
    result = backtest_policy(policy, payments)
    assert [(each.rule, each.reason) for each in result.payments] == refusals
    assert set(rules_of(result)) == {1, 2, None}


@pytest.mark.parametrize("seed", range(25))
def test_sharing_verdicts_between_payments_changes_none(seed):
    random = Random(seed)
    document = random_policy(random)
    policy = load(document)
    payments = []
    for number in range(80):
        sats = random.choice([0, 1, 999, 1000, 1001, 2000, 2001, 4000])
        users = tuple(random.sample(USERS, random.randint(0, 2)))
        payments.append(paid(number * 20, sats, random.choice(PAYEES), users))
    budgets = Budgets(policy)
    for number, outcome in enumerate(backtest_policy(document, payments).payments):
        budgets.roll(number * 20)
        spend = ordinary_payment(outcome.sats, outcome.address, None, policy.firmware)
        verdict = judge(policy, spend, outcome.users, spent=budgets.spent)
        assert (outcome.rule, outcome.reason or "") == (verdict.rule, verdict.refusal)
        if verdict.rule:
            budgets.spend(verdict.rule - 1, outcome.sats, number * 20)


def test_the_period_runs_from_the_first_spend():
    payments = [paid(100, 10_000)] * 5 + [paid(DAY + 99, 1), paid(DAY + 100, 1)]
    result = backtest_policy(TWO_TIER, payments)
    assert rules_of(result) == [2] * 5 + [None, 2]
    assert (result.signed, result.refused) == (6, 1)
    assert (result.sats_signed, result.sats_refused) == (50_001, 1)
    assert [(peak.rule, peak.sats, peak.time) for peak in result.peaks] == [
        (1, 0, None),
        (2, 50_000, payments[0].time),
    ]


def test_slices_carry_the_spending_until_the_period_ends():
    result = backtest_policy(TWO_TIER, [paid(3600, 7_000), paid(20 * DAY, 20_000)])
    assert [each.spent[1] for each in result.slices] == [7_000, 7_000] + [0] * 19
    assert (result.slices[0].start, result.slices[0].signed) == (START, 1)
    assert result.slices[-1].refused == 1


@pytest.mark.parametrize(("refusals", "number"), [(99, None), (100, 100), (150, 100)])
def test_the_hundredth_refusal_is_named_and_the_count_goes_on(refusals, number):
    payments = [paid(second, 10_001) for second in range(refusals)] + [paid(500, 1_000)]
    result = backtest_policy(TWO_TIER, payments)
    assert (result.shutdown and result.shutdown.number) == number
    assert (result.signed, result.refused) == (1, refusals)


def test_a_list_with_the_newest_first_is_played_from_its_end():
    payments = [paid(9, 1_000), paid(0, 40_000), paid(0, 30_000)]
    result = backtest_policy({"period": 60, "rules": [{"per_period": 50_000}]}, payments)
    assert [(each.number, each.rule) for each in result.payments] == [(3, 1), (2, None), (1, 1)]


def test_a_period_that_is_open_at_the_tick_wrap_never_ends_on_hardware():
    payments = [paid(day * DAY, 10_000) for day in range(30)]
    simulated = backtest_policy(TWO_TIER, payments)
    assert f"{simulated.open_at_wrap:%d %H:%M}" == "13 10:15"
    assert simulated.refused == 0
    assert "--hardware counts it" in simulated.notes[-1]
    real = backtest_policy(TWO_TIER, payments, firmware=DEFAULT_FIRMWARE.on_hardware())
    assert rules_of(real) == [2] * 17 + [None] * 13


def test_a_period_that_is_over_before_the_wrap_renews_on_hardware():
    payments = [paid(0, 10_000)] * 5 + [paid(13 * DAY, 10_000)]
    result = backtest_policy(TWO_TIER, payments, firmware=DEFAULT_FIRMWARE.on_hardware())
    assert (result.refused, result.open_at_wrap) == (0, None)
    earlier = START - timedelta(days=12)
    assert backtest_policy(TWO_TIER, payments, booted=earlier).open_at_wrap is not None


def test_an_address_that_the_mk3_cannot_pay_does_not_stand_for_its_neighbours():
    policy = {"rules": [{"whitelist": [TAPROOT, *PAYEES]}]}
    payments = [paid(0, 1_000, address) for address in (TAPROOT, *PAYEES)]
    assert rules_of(backtest_policy(policy, payments, firmware="4.2.0")) == [None, 1, 1, 1]


def test_whole_numbers_that_may_be_btc_are_noted():
    (note,) = backtest_policy(TWO_TIER, [paid(0, sats) for sats in (0, 2, 293, 294)]).notes[1:]
    assert note == "2 amounts would be too small to relay. Is the column in BTC?"


def test_addresses_users_and_firmware():
    policy = {"rules": [{"whitelist": [PAYEES[0], TAPROOT], "users": ["alice", "bob b"]}]}
    both = ("alice", "bob b")
    payments = [
        paid(0, 1_000, PAYEES[0].upper(), both),
        paid(0, 1_000, TAPROOT, both),
        paid(0, 1_000, "", both),
    ]
    result = backtest_policy(policy, payments)
    assert rules_of(result) == [1, 1, None]
    assert result.notes == ("A payment without an `address` is taken to be on no whitelist.",)
    mk3 = backtest_policy(policy, payments, firmware="4.2.0")
    assert mk3.payments[1].reason == "Rejected: has 1 warning(s)"
    lenient = backtest_policy(policy | {"warnings_ok": True}, payments, firmware="4.2.0")
    assert "non-whitelisted address: 51207ef69b7f" in lenient.payments[1].reason
    spaced = backtest_policy(TWO_TIER, [paid(0, 20_000, users=("Bob alice",))])
    assert (rules_of(spaced), "'Bob'" in spaced.notes[0]) == ([1], True)


@pytest.mark.parametrize(
    ("rule", "option", "note"),
    [
        ({"local_conf": True}, {"confirmed": True}, "--confirmed"),
        ({"wallet": "vault"}, {"wallet": "vault"}, "--wallet"),
        ({"min_pct_self_transfer": 0.001}, None, "no attestation, self-transfer or pattern"),
        ({"patterns": ["EQ_OUT_AMOUNTS"]}, None, "no attestation, self-transfer or pattern"),
        ({"max_amount": 0}, None, "A reboot forgets its caps of 0"),
    ],
)
def test_what_a_row_cannot_say_is_noted(rule, option, note):
    result = backtest_policy({"rules": [rule]}, [paid(0, 1_000)])
    assert (result.signed, note in result.notes[0]) == (0, True)
    if option:
        assert backtest_policy({"rules": [rule]}, [paid(0, 1)], **option).signed == 1


@pytest.mark.parametrize(
    ("payments", "options", "cause"),
    [
        ([], {}, "no payments"),
        ([paid(0, -1)], {}, "negative"),
        ([paid(0, 1)], {"booted": datetime(2027, 1, 1)}, "the boot is after the first payment"),
    ],
)
def test_bad_input(payments, options, cause):
    with pytest.raises(ValueError, match=cause):
        backtest_policy(TWO_TIER, payments, **options)
