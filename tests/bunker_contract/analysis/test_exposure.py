"""The figures of an exposure are what a greedy thief gets from the model."""

from random import Random

import pytest
from embit.psbt import PSBT, DerivationPath
from embit.script import Script

from bunker_contract.analysis import policy_exposure
from bunker_contract.analysis.exposure import Limits
from bunker_contract.analysis.offline import load
from coldcard_model import FIRMWARES
from fake_bunker import TWO_TIER, FakeBunker, Payment

from .simulation import (
    ENDLESS,
    PAYEE_CHOICES,
    SHAPES,
    UNIT,
    A,
    greedy_takings,
    payment,
    random_policy,
)

NO_LIMIT = Limits(None, None, None)


def test_two_tiers_add_up_and_burst():
    result = policy_exposure(TWO_TIER)
    assert result.of().sats == Limits(100_000, 100_000, 400_000)
    assert result.of("alice").sats == Limits(1_100_000, 1_100_000, 4_400_000)
    assert result.after_reboot == ()


@pytest.mark.parametrize("seed", range(12))
def test_against_a_greedy_thief(seed):
    document = random_policy(Random(seed)) | {"period": [25, 30, 45, 61][seed % 4]}
    spends = [
        payment(UNIT, [payee], wallet, shape)
        for payee in PAYEE_CHOICES
        for wallet in (None, "vault")
        for shape in (*SHAPES, (21, [1] * 20))
    ]
    for each in policy_exposure(document).callers[::3]:
        taken = greedy_takings(load(document), (each.users, each.confirmed), spends, 3600)[-1]
        assert taken == (ENDLESS if each.sats.hour is None else each.sats.hour)


def test_a_whitelist_is_told_apart_and_the_keypad_is_a_caller():
    rules = [{"whitelist": [A]}, {"per_period": 1_000}, {"local_conf": True}]
    result = policy_exposure({"period": 60, "rules": rules})
    assert (result.of().sats, result.of().sats_anywhere) == (
        NO_LIMIT,
        Limits(2_000, 25_000, 169_000),
    )
    assert result.of(confirmed=True).sats_anywhere == NO_LIMIT


def test_a_cap_of_zero_still_signs_fees_and_is_gone_after_a_reboot():
    result = policy_exposure({"rules": [{"max_amount": 0}]})
    assert (result.of().sats, result.of().fee_percent) == (Limits(0, 0, 0), 5)
    assert result.after_reboot[0].sats == NO_LIMIT


@pytest.mark.parametrize(
    ("policy", "percent"),
    [
        ({"rules": [{"users": ["alice"]}]}, 0),
        ({"rules": [{"min_pct_self_transfer": 99.5}]}, 0.5),
        ({"rules": [{"max_amount": 1_000}], "warnings_ok": True}, 100),
    ],
)
def test_fees(policy, percent):
    assert policy_exposure(policy).of().fee_percent == percent


def test_a_device_lets_fees_go_uncounted():
    bunker = FakeBunker()
    bunker.device.sign_psbt(bunker.psbt(0, change=[100_000_000], fee=4_999_999))
    assert (bunker.device.hsm.last_rule, bunker.device.hsm.spent) == (2, [0, 0])


@pytest.mark.parametrize("release", [each for each in FIRMWARES if each != "4.2.0"])
def test_a_device_counts_a_falsely_labelled_output_as_returned(release):
    policy = {"rules": [{"min_pct_self_transfer": 99}], "allow_sl": 13}
    bunker = FakeBunker(policy=policy, firmware=release)
    psbt = PSBT.parse(bunker.psbt([Payment(1_000_000, b"\x00\x20" + bytes(32))]))
    thief, change = psbt.outputs
    for scope in (psbt.inputs[0], change):
        for key, origin in scope.bip32_derivations.items():
            thief.bip32_derivations[key] = DerivationPath(origin.fingerprint, origin.derivation)
    thief.witness_script = Script(b"\x51")
    bunker.device.sign_psbt(psbt.serialize())
    assert bunker.device.hsm.last_rule == 1
    assert policy_exposure(policy).of().sats == NO_LIMIT


def test_many_users_are_listed_in_part():
    users = [f"user{number:02}" for number in range(30)]
    result = policy_exposure({"rules": [{"users": users, "min_users": 2}]})
    assert len(result.callers) == 33
    assert (result.of("user07").sats.day, result.of("user00", "user01").sats.day) == (0, None)
    assert "more than 10 users" in result.notes[-1]
