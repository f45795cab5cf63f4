"""A run shares the bunker: what it does with the turn, with TOTP steps, and beside others."""

import asyncio
from dataclasses import replace

import pytest

from bunker_contract import loopback
from bunker_contract.checks.plan import plan
from bunker_contract.engine.attempts import right_credential, wrong_credential
from bunker_contract.engine.probes import Probe
from bunker_contract.engine.report import RuleBudget
from bunker_contract.engine.runner import Runner
from bunker_contract.engine.target import Target
from bunker_contract.testing.demo import fake_target
from ckbunker_client import BunkerError, Cause, Code, Password, Totp
from ckbunker_client.wire.frames import submit, upload
from coldcard_model import TICK_WRAP_SECONDS
from fake_bunker import ALICE_SECRET, TWO_TIER, FakeBunker, HazardId
from tests.common import USERS, offer_code, with_browser
from tests.common.deployments import PRIVATE, Run, expecting, run_on, secrets_of, validate

EXPECTED = expecting(TWO_TIER, users=secrets_of("alice"))
AUTO = "rule2_auto_approves"
WITH_TOTP = "rule1_with_totp_signs"


async def test_a_passive_run_asks_the_device_nothing_and_needs_neither_turn_nor_secret():
    async with loopback() as pair, pair.new_client() as holder:
        taken = asyncio.Event()

        async def keep_the_turn():
            async with holder.turn():
                taken.set()
                await asyncio.Event().wait()

        keeping = asyncio.create_task(keep_the_turn())
        await taken.wait()
        pair.bunker.unplug()  # a question to the device would find that out
        target = Target(EXPECTED, pair.client, passive=True)
        assert (await run_on(target)).code == 0
        assert target.credentials == {}
        keeping.cancel()


async def test_a_full_run_begins_with_a_fresh_status():
    bunker = FakeBunker()
    bunker.unplug()
    result = await validate(EXPECTED, bunker)
    assert (list(result.failed), result.report.figures) == (["device_attached"], {})


@pytest.mark.looptime
async def test_two_runs_and_a_monitor_pass_beside_a_worker():
    policy = TWO_TIER | {"rules": [{"users": ["carol"], "max_amount": 99}, TWO_TIER["rules"][1]]}
    policy["rules"].reverse()
    deployment = expecting(policy)
    async with loopback(policy=policy, users=USERS, poll_seconds=None) as pair:
        pair.bunker.inject("latency")

        async def check(*, passive=False):
            async with pair.new_client() as client:
                return (await run_on(Target(deployment, client, passive=passive))).code

        async def pay():
            return [bool(await pair.client.submit_psbt(pair.psbt(7))) for _ in range(6)]

        async def watch():
            return [await check(passive=True) for _ in range(4)]

        results = await asyncio.gather(check(), check(), watch(), pay())
    assert results == [0, 0, [0] * 4, [True] * 6]
    assert pair.bunker.hazards == []
    amounts = [payment.sats for payment in pair.bunker.payments]
    last_of_the_worker = len(amounts) - amounts[::-1].index(7)
    assert set(amounts[amounts.index(7) : last_of_the_worker]) != {7}, "they took turns"


async def test_the_only_hazard_is_the_replayed_code():
    for extra in {}, PRIVATE:
        bunker = FakeBunker(policy=TWO_TIER | extra | {"set_sl": "another locker key"}, users=USERS)
        await validate(expecting(TWO_TIER | extra), bunker)
        assert [hazard.id for hazard in bunker.hazards] == [HazardId.REUSED_TOTP_STEP]


async def test_a_step_that_a_worker_used_is_waited_out_without_the_turn():
    async with loopback() as pair, pair.new_client() as worker:
        assert await worker.submit_psbt(pair.psbt(20_000), auth=pair.credential())
        sleep = pair.bunker.clock.sleep
        paid = []

        async def pay_meanwhile(seconds):
            if seconds > 20:
                paid.append(bool(await worker.submit_psbt(pair.psbt(1), timeout=1)))
            await sleep(seconds)

        pair.bunker.clock.sleep = pay_meanwhile
        result = await run_on(Target(EXPECTED, pair.client), only=[WITH_TOTP])
    assert (result.code, paid, pair.bunker.device.hsm.refusals) == (0, [True], 0)


async def test_a_step_that_a_stranger_used_costs_one_refusal_and_is_no_drift():
    bunker = FakeBunker()
    used = bunker.device.users["alice"].counter = bunker.totp_step
    async with fake_target(EXPECTED, bunker) as target:
        result = await run_on(target, only=[WITH_TOTP, "replayed_code_rejects"])
    assert (result.code, bunker.device.hsm.refusals) == (0, 2)
    assert bunker.device.users["alice"].counter == bunker.totp_step == used + 1
    assert target.steps_of_others == {"alice": used}


async def test_no_wait_for_a_step_that_the_guards_would_not_use():
    bunker = FakeBunker()
    bunker.device.hsm.refusals = 48
    started = bunker.clock.time()
    only = [WITH_TOTP, "rule1_without_totp_rejects", "over_top_cap_with_totp_rejects"]
    result = await validate(EXPECTED, bunker, only=only)
    assert (list(result.held), bunker.clock.time()) == ([only[-1]], started)


async def test_a_code_that_the_policy_refused_after_accepting_it_can_be_replayed():
    checks = plan(EXPECTED, only=["over_top_cap_with_totp_rejects", "replayed_code_rejects"])
    bunker = FakeBunker()
    result = await validate(EXPECTED, bunker, checks=checks[::-1])
    assert (result.code, bunker.device.hsm.approvals, bunker.device.hsm.refusals) == (0, 0, 2)


async def test_a_code_is_replayed_with_its_own_step_after_time_has_passed():
    bunker = FakeBunker()
    async with fake_target(EXPECTED, bunker) as target:
        await run_on(target, only=[WITH_TOTP])
        bunker.advance(300)
        assert (await run_on(target, only=["replayed_code_rejects"])).code == 0


async def test_payments_between_the_checks_are_no_alarm():
    bunker = FakeBunker()
    async with fake_target(EXPECTED, bunker) as target:
        runner = Runner(target, lambda line: bunker.device.sign_psbt(bunker.psbt(7)).result())
        checks = plan(EXPECTED, only=[AUTO, WITH_TOTP, "counters_match"])
        result = Run(await runner.report(checks))
    assert result.code == 0
    assert result.outcomes["counters_match"].seen == (
        "approvals +2, refusals +0, rule #1 sats +10,001, rule #2 sats +1"
    )


@pytest.mark.parametrize(("left", "compared"), [(12, False), (13, True), (5, False)])
async def test_budgets_are_not_compared_if_the_period_may_have_ended(left, compared):
    bunker = FakeBunker()
    bunker.device.hsm.spend(1, 500)
    bunker.advance(86_400 - left)
    async with fake_target(EXPECTED, bunker) as target:
        honest = target.client.submit_psbt

        async def slow(*args, **options):
            bunker.advance(10)
            return await honest(*args, **options)

        target.client.submit_psbt = slow
        result = await run_on(target, only=[AUTO, "counters_match"])
    assert result.code == 0
    assert ("sats" in result.outcomes["counters_match"].seen) == compared


@pytest.mark.looptime
async def test_beside_a_browsers_slow_signature_passive_passes_and_a_full_run_sends_nothing():
    async with with_browser() as (pair, tab):
        pair.bunker.inject("stall", seconds=500)
        await offer_code(pair, tab)
        await tab.send(upload(psbt := pair.psbt(1)))
        await tab.send(submit(psbt))
        await asyncio.sleep(1)
        passive = await run_on(Target(EXPECTED, pair.client, passive=True))
        full = await run_on(Target(EXPECTED, pair.client))
    assert passive.code == 0
    assert passive.skipped == {
        "no_credentials_waiting": "someone else is signing, so credentials may be on their way"
    }
    assert (full.code, full.failed) == (2, {})
    assert "someone else's request" in full.held["session"]
    assert len(pair.bunker.payments) == 1


async def test_a_credential_that_is_gone_a_moment_later_is_no_alarm():
    async with with_browser() as (pair, tab):
        await offer_code(pair, tab)
        pauses = []

        async def take_it_back(seconds):
            pauses.append(seconds)
            if len(pauses) == 2:
                await tab.act("auth_offer_guess", 0, 0, "")

        pair.bunker.clock.sleep = take_it_back
        assert (await run_on(Target(EXPECTED, pair.client, passive=True))).code == 0
    assert pauses == [0.1, 0.4]


@pytest.mark.looptime
async def test_a_slow_signature_is_named_and_ends_the_probes():
    bunker = FakeBunker()
    bunker.inject("stall", seconds=130)
    result = await validate(EXPECTED, bunker, only=[AUTO, "rule1_without_totp_rejects"])
    assert result.code == 2
    assert result.held[AUTO].startswith("the bunker is slow or busy, and timeout_seconds")
    assert len(bunker.payments) == 1


@pytest.mark.looptime
async def test_a_bunker_that_never_answers_fails():
    bunker = FakeBunker()
    bunker.inject("stall", at="page")
    assert list((await validate(EXPECTED, bunker, passive=True)).failed) == ["session"]


@pytest.mark.parametrize(("cause", "code"), [(Cause.NO_TURN, 2), (Cause.UNREACHABLE, 1)])
async def test_a_turn_that_fails_is_tried_once(cause, code):
    tries = []

    def no_turn(**options):
        tries.append(options)
        raise BunkerError(cause, "why")

    async with fake_target(EXPECTED) as target:
        target.client.turn = no_turn
        result = await run_on(target, only=[WITH_TOTP, AUTO])
    assert result.code == code
    assert tries == [{"auth": [Totp("alice", ALICE_SECRET)], "timeout": 180}]
    assert result.held[AUTO].startswith("an earlier check got no answer: ")
    assert "why" in result.held[AUTO]


async def test_a_bunker_that_goes_just_after_its_answer_leaves_the_counters_unverified():
    bunker = FakeBunker()
    async with fake_target(EXPECTED, bunker) as target:
        honest = target.client.submit_psbt

        async def last_answer(*args, **options):
            result = await honest(*args, **options)
            bunker.stop_bunker()
            return result

        target.client.submit_psbt = last_answer
        result = await run_on(target, only=[AUTO, "counters_match"])
    assert (result.failed, list(result.held)) == ({}, ["counters_match"])


async def test_sending_an_own_psbt_is_announced():
    said = []
    deployment = replace(EXPECTED, fixtures={"small": FakeBunker().psbt(9)})
    async with loopback() as pair:
        await run_on(Target(deployment, pair.client, announce=said.append), only=[AUTO])
    assert said == ["sending 9 sats without credentials (your own PSBT: a signature on it is real)"]


async def test_the_report_has_the_devices_figures_after_the_last_probe():
    bunker = FakeBunker()
    report = (await validate(EXPECTED, bunker, only=[AUTO, "rule2_over_cap_rejects"])).report
    assert report.bunker == "the embedded fake"
    assert report.figures == {
        "approvals": 1,
        "refusals": 1,
        "sl_reads": 1,
        "refusals_left": 99,
        "sl_reads_left": 12,
    }
    assert report.budgets == [RuleBudget(1, 500_000, 500_000), RuleBudget(2, 50_000, 49_999)]
    assert (report.period_ends, report.firmwares) == (86_400, ["5.4.5", "5.6.1", "6.6.0X"])
    assert all(0 < line.seconds < 60 for line in report.lines)


async def test_a_period_that_is_stuck_at_the_tick_wrap_has_no_end_in_the_report():
    bunker = FakeBunker(hardware=True)
    bunker.advance(TICK_WRAP_SECONDS - 60)
    bunker.device.hsm.spend(1, 5)
    bunker.advance(90_000)
    result = await validate(EXPECTED, bunker, passive=True)
    assert "will not renew until a reboot" in result.warned["tick_wrap"]
    assert (result.code, result.report.period_ends) == (0, None)


async def test_a_hidden_policy_gives_no_figure_that_it_hides():
    policy = TWO_TIER | PRIVATE
    report = (await validate(expecting(policy), FakeBunker(policy=policy), passive=True)).report
    assert report.figures == {"approvals": 0, "refusals": 0, "refusals_left": 100}
    assert (report.budgets, report.period_ends) == ([], None)


async def test_the_status_is_there_only_after_the_session_check():
    async with fake_target(EXPECTED) as target:
        with pytest.raises(RuntimeError, match=r"^a check that reads the status must need the"):
            await target.send(Probe(1, users=("alice",)))


def test_a_wrong_code_is_none_that_the_device_would_take():
    class Unlucky(Totp):
        def guess(self, step):
            return str(100 - step) * 6

    assert wrong_credential(Totp("alice", ALICE_SECRET), 100).code == "000000"
    assert wrong_credential(Unlucky("alice", ALICE_SECRET), 100) == Code("alice", "333333", 100)
    password = Password("carol", "correct horse")
    assert right_credential(password, 100) is password
    assert wrong_credential(password, 100).password != password.password
