"""Checking never harms the device, and a busy one raises no false alarm."""

import asyncio

import pytest

from bunker_contract.checks.plan import plan
from bunker_contract.engine.check import State
from bunker_contract.engine.runner import Runner
from bunker_contract.engine.target import Target
from bunker_contract.testing.demo import fake_target
from coldcard_model.bitcoin import psbt as container
from fake_bunker import TWO_TIER, FakeBunker
from tests.common import offer_code, with_browser
from tests.common.deployments import Run, expecting, validate

EXPECTED = expecting(TWO_TIER)


def within_half(bunker):
    hsm = bunker.device.hsm
    return all(
        2 * spent <= rule.per_period
        for spent, rule in zip(hsm.spent, hsm.policy.rules, strict=True)
    )


@pytest.mark.parametrize(
    ("extra", "runs"), [({}, 1000), ({"priv_over_ux": True}, 100)], ids=["open", "private"]
)
async def test_run_after_run_leaves_the_device_alive_and_within_both_guards(extra, runs):
    deployment, bunker, codes = (
        expecting(TWO_TIER | extra),
        FakeBunker(policy=TWO_TIER | extra),
        set(),
    )
    checks = plan(deployment)
    async with fake_target(deployment, bunker) as first:
        for _ in range(runs):
            codes.add(
                Run(
                    await Runner(Target(deployment, first.client, clock=bunker.clock)).report(
                        checks
                    )
                ).code
            )
            assert bunker.device.hsm.refusals <= 50 and within_half(bunker)
            bunker.advance(60)
    assert (codes, bunker.device.powered, list(bunker.broadcasts)) == ({0, 2}, True, [])
    assert bunker.device.hsm.refusals >= 49


async def test_a_broken_policy_is_not_drained_by_the_probes_that_it_signs():
    bunker = FakeBunker(policy=TWO_TIER | {"rules": [{"per_period": 50_000}]})
    for _ in range(8):
        assert (await validate(EXPECTED, bunker)).code == 1
        assert within_half(bunker)


@pytest.mark.parametrize("spent", [240_000, 500_000])
async def test_a_spent_budget_holds_the_check_back_and_is_no_alarm(spent):
    bunker = FakeBunker()
    bunker.device.hsm.spend(0, spent)
    bunker.device.hsm.spend(1, 50_000)
    result = await validate(EXPECTED, bunker)
    assert (result.code, list(result.held)) == (2, ["rule1_with_totp_signs"])
    assert "would leave less than half" in result.held["rule1_with_totp_signs"]
    assert "self-transfer" in result.outcomes["rule2_auto_approves"].seen
    assert (bunker.device.hsm.spent, result.outcomes["budget_headroom"].state) == (
        [spent, 50_000],
        State.WARN,
    )


async def test_a_hidden_budget_that_is_spent_is_no_alarm():
    policy = TWO_TIER | {"priv_over_ux": True, "boot_to_hsm": "123456"}
    bunker = FakeBunker(policy=policy)
    bunker.reboot()
    result = await validate(expecting(policy), bunker)
    assert (result.failed, result.held["rule1_with_totp_signs"]) == (
        {},
        "the budget of rule #1 is spent",
    )


async def test_a_step_that_was_just_used_is_not_drift():
    bunker = FakeBunker()
    bunker.device.users["alice"].counter = bunker.totp_step
    assert (await validate(EXPECTED, bunker)).code == 0
    assert bunker.device.users["alice"].counter <= bunker.totp_step


@pytest.mark.looptime
@pytest.mark.parametrize("busy", [False, True], ids=["credential waiting", "signing"])
async def test_nothing_is_sent_while_someone_else_is_at_work(busy):
    async with with_browser() as (pair, tab):
        if busy:
            pair.bunker.inject("stall", seconds=50)
            signing = asyncio.create_task(pair.client.submit_psbt(pair.psbt(1)))
            await asyncio.sleep(1)
        else:
            await offer_code(pair, tab)
        result = await validate(EXPECTED, pair.bunker)
        assert (result.code, pair.bunker.device.hsm.approvals, pair.bunker.device.hsm.refusals) == (
            2,
            0,
            0,
        )
        assert ("someone else is signing" if busy else "alice is waiting") in result.held[
            "rule2_auto_approves"
        ]
        assert not busy or await signing


async def test_other_traffic_between_the_checks_is_no_alarm():
    bunker = FakeBunker()

    def traffic(line):
        bunker.device.sign_psbt(bunker.psbt(7)).result()

    async with fake_target(EXPECTED, bunker) as target:
        result = Run(await Runner(target).report(plan(EXPECTED), traffic))
    assert (result.failed, list(result.held)) == ({}, ["counters_match"])


async def test_a_user_without_a_secret_holds_only_their_checks_back():
    result = await validate(expecting(TWO_TIER, users={}), FakeBunker())
    assert set(result.held) == {"rule1_with_totp_signs", "over_top_cap_with_totp_rejects"}


async def test_headroom_warns_before_it_is_gone():
    bunker = FakeBunker(policy=TWO_TIER | {"allow_sl": 1})
    bunker.device.hsm.refusals = 60
    result = await validate(EXPECTED, bunker, passive=True)
    assert (result.code, [line.check for line in result.report.having(State.WARN)]) == (
        0,
        ["refusal_headroom", "locker_headroom"],
    )


def test_probes_are_on_fresh_coins_and_raise_no_warning():
    probes = [check.probe for check in plan(EXPECTED) if check.probe] * 2
    built = [probe.build(EXPECTED.wallet) for probe in probes]
    assert len({container.parse(psbt).tx.inputs[0].outpoint for psbt in built}) == len(probes) == 14
    assert not any(EXPECTED.wallet.review(psbt).warnings for psbt in built)
