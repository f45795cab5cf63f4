"""Probes are what they claim to be, and the planner's shortcuts agree with the model."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from bunker_contract.engine.prober import Prober
from bunker_contract.engine.probes import OwnPsbt, Probe
from bunker_contract.engine.rule_index import RuleIndex
from bunker_contract.strategies import addresses, amounts, rules
from coldcard_model import FIRMWARES, MAX_SATS, RuleProblem, judge, objections, spend_of
from coldcard_model.bitcoin import psbt as container
from fake_bunker import TWO_TIER
from tests.common import PAYEES
from tests.common.deployments import TAPROOT_PAYEE, expecting

WALLET = expecting(TWO_TIER).wallet
MK3 = FIRMWARES["4.2.0"]
NAMES = ("alice", "bob")


def loaded(*rules, **settings):
    return expecting({"period": 60, "rules": list(rules), **settings}).policy


@pytest.mark.parametrize(
    "probe",
    [
        Probe(0),
        Probe(1),
        Probe(7, PAYEES[1], inputs=2, change=(7, 9), fee=0),
        Probe(5, change=(), fee=0),
    ],
    ids=str,
)
@pytest.mark.parametrize("firmware", FIRMWARES.values(), ids=FIRMWARES)
def test_a_probes_spend_is_what_the_device_sees_in_its_psbt(probe, firmware):
    assert probe.spend(WALLET) == spend_of(WALLET.review(probe.build(WALLET), firmware))


@pytest.mark.parametrize("firmware", FIRMWARES.values(), ids=FIRMWARES)
def test_every_firmware_warns_once_of_the_warned_probe(firmware):
    probe = Probe(0, warned=True)
    assert len(WALLET.review(probe.build(WALLET), firmware).warnings) == 1
    assert probe.spend(WALLET).warnings == 1


def test_each_build_spends_fresh_coins():
    built = [container.parse(Probe(1).build(WALLET)) for _ in range(3)]
    assert len({psbt.tx.inputs[0].outpoint for psbt in built}) == 3


def test_a_taproot_payee_suits_an_mk3_only_if_warnings_are_ignored():
    def own(probe):
        return Probe(1, own=OwnPsbt(b"", probe.spend(WALLET)))

    taproot = Probe(1, TAPROOT_PAYEE)
    for probe in taproot, own(taproot):
        assert not probe.suits(loaded(), MK3)
        assert probe.suits(loaded(warnings_ok=True), MK3)
        assert probe.suits(loaded(), FIRMWARES["5.4.5"])
    assert all(each.suits(loaded(), MK3) for each in (Probe(1), Probe(1, PAYEES[0]), own(Probe(1))))


probes = st.builds(
    Probe,
    sats=amounts() | st.just(0),
    to=st.none() | addresses(),
    users=st.sampled_from([(), NAMES[:1], NAMES]),
    inputs=st.sampled_from([1, 2]),
    change=st.sampled_from([(50_000,), (1_000, 1_000), (10**9,)]),
)


@settings(max_examples=25)
@given(st.lists(rules(NAMES), min_size=1, max_size=5), st.lists(probes, min_size=4, max_size=4))
def test_the_index_names_the_rules_that_the_model_lets_sign(drawn, some_probes):
    policy = loaded(*drawn)
    index = RuleIndex(policy, WALLET)
    for probe in some_probes:
        spend = probe.spend(WALLET)
        signers = sum(
            1 << place
            for place, rule in enumerate(policy.rules)
            if not list(objections(policy, rule, spend, probe.users, False, 0))
        )
        assert index.signers(probe) == signers


def test_the_index_takes_no_attester_for_a_payee_and_a_budget_to_the_last_sat():
    attested = {"whitelist": PAYEES[:1], "whitelist_opts": {"mode": "ATTEST"}}
    index = RuleIndex(loaded(attested, {"per_period": 5}), WALLET)
    assert index.signers(Probe(5, PAYEES[0])) == 0b10
    assert index.signers(Probe(0)) == 0b11


def test_a_self_transfer_has_shapes_of_its_own_and_no_payee():
    prober = Prober(loaded({"patterns": ["EQ_OUT_AMOUNTS"], "whitelist": PAYEES[:1]}), WALLET)
    unequal = Probe(0, change=(50_000, 50_001), fee=0)
    assert prober.refused_by(1, RuleProblem.UNEQUAL_AMOUNTS, [()], [0]) == unequal
    assert prober.signed_by(1, ())[-1] == Probe(0)


def test_an_earlier_rule_that_signs_it_spoils_a_refusal():
    prober = Prober(loaded({"max_amount": 9}, {"users": ["alice"]}), WALLET)
    assert prober.refused_by(2, RuleProblem.NEEDS_USERS, [()]) == Probe(10)


def test_a_rule_is_probed_where_no_other_would_sign_for_it():
    prober = Prober(loaded({"max_amount": 50}, {"max_amount": 90}, {"max_amount": 70}), WALLET)
    assert prober.signed_by(2, ()) == [Probe(71)]
    assert prober.signed_by(1, ()) == [Probe(1), Probe(0)]
    assert prober.signed_by(3, ()) == []


def test_no_amount_is_past_all_the_bitcoin_there_is():
    policy = loaded({"max_amount": MAX_SATS}, {"per_period": MAX_SATS - 1, "max_amount": 0})
    assert Prober(policy, WALLET).amounts == [1, MAX_SATS]


def test_a_payee_that_every_firmware_can_pay_comes_first():
    prober = Prober(loaded({"whitelist": [TAPROOT_PAYEE, PAYEES[0]]}), WALLET)
    assert prober.signed_by(1, ())[0] == Probe(1, PAYEES[0])


@pytest.mark.parametrize(
    ("rule", "probe"),
    [
        ({"patterns": ["EQ_NUM_INS_OUTS"]}, Probe(1, inputs=2, change=(100_000,), fee=0)),
        ({"patterns": ["EQ_OUT_AMOUNTS"]}, Probe(1, change=(1,), fee=0)),
        ({"min_pct_self_transfer": 99.9}, Probe(1, change=(100_000,), fee=0)),
    ],
    ids=str,
)
def test_a_probe_takes_the_shape_that_its_rule_asks_for(rule, probe):
    policy = loaded(rule)
    assert Prober(policy, WALLET).signed_by(1, ())[0] == probe
    assert judge(policy, probe.spend(WALLET)).rule == 1


def test_the_cheapest_of_the_shapes_is_taken():
    # Only a payment without change gets past the first rule below its cap.
    policy = loaded({"max_amount": 90, "min_pct_self_transfer": 10}, {"max_amount": 5}, {})
    assert Prober(policy, WALLET).signed_by(3, ()) == [Probe(6, change=(), fee=0)]


def test_a_refusal_comes_from_the_first_group_that_gets_that_far():
    prober = Prober(loaded({"users": ["alice"], "per_period": 5}), WALLET)
    found = prober.refused_by(1, RuleProblem.OVER_BUDGET, [(), ("alice",)], [6])
    assert found == Probe(6, users=("alice",))
    assert prober.refused_by(1, RuleProblem.OVER_CAP, [(), ("alice",)]) is None
