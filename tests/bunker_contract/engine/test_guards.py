"""Checking never harms the device: the limits themselves, and runs that press against them."""

from dataclasses import replace

import pytest
from msgspec.structs import replace as changed

from bunker_contract import loopback
from bunker_contract.checks.plan import plan
from bunker_contract.engine import guards
from bunker_contract.engine.ledger import Entry
from bunker_contract.engine.probes import Probe
from bunker_contract.engine.target import Target
from bunker_contract.testing.demo import fake_target
from ckbunker_client import HsmStatus, SignResult, SignStatus, Slot, Status
from fake_bunker import TWO_TIER, FakeBunker, VirtualClock
from tests.common import USERS
from tests.common.deployments import PRIVATE, expecting, run_on, secrets_of, validate

EXPECTED = expecting(TWO_TIER, users=secrets_of("alice"))
HIDDEN = expecting(TWO_TIER | PRIVATE, users=secrets_of("alice"))
USER_RULE, AUTO_RULE = TWO_TIER["rules"]
IDLE = Status(connected=True, hsm=HsmStatus(active=True, chain="XTN"), xfp="73C5DA0A")


@pytest.mark.parametrize(
    ("refusals", "with_credentials", "allowed"),
    [
        (49, False, True),
        (50, False, False),
        (48, True, True),
        (49, True, False),
        (None, False, False),
    ],
)
def test_no_request_can_take_the_refusals_past_fifty(refusals, with_credentials, allowed):
    reason = guards.too_many_refusals(refusals, with_credentials=with_credentials)
    refused = (
        f"the device has {refusals} refusals and checks never take it past 50; "
        "a reboot resets the count"
    )
    assert reason == (None if allowed else refused)


@pytest.mark.parametrize(
    ("skew", "reason"),
    [
        (None, None),
        (30, None),
        (-30, None),
        (31, "the clock is skewed: ours is 31 s ahead of the bunker's Date"),
        (-31, "the clock is skewed: ours is 31 s behind the bunker's Date"),
    ],
)
def test_clocks_may_differ_by_one_step(skew, reason):
    assert guards.skewed_clock(changed(IDLE, clock_skew=skew)) == reason


@pytest.mark.parametrize(
    ("change", "reason"),
    [
        ({}, None),
        ({"busy_signing": True}, "someone else is signing"),
        (
            {"pending_auth": (Slot("al", "x"), Slot("bo", "x"))},
            "a credential of al, bo is waiting on the bunker",
        ),
        ({"hsm": HsmStatus(pending_auth=1)}, "a credential is waiting on the device"),
    ],
)
def test_someone_else_at_work(change, reason):
    assert guards.others_at_work(changed(IDLE, **change)) == reason


def test_the_device_must_still_be_the_one_that_was_looked_at():
    assert guards.changed_device(IDLE, changed(IDLE, busy_signing=True)) is None
    assert guards.changed_device(IDLE, changed(IDLE, connected=False)) == (
        "CKBunker has lost the device: it dropped it, or the device is off or unplugged"
    )
    others = [{"active": False}, {"chain": "BTC"}, {"summary": "x"}, {"policy_hash": "x"}]
    statuses = [changed(IDLE, hsm=changed(IDLE.hsm, **each)) for each in others]
    assert {guards.changed_device(IDLE, each) for each in (*statuses, changed(IDLE, xfp="0"))} == {
        "the device has restarted, or its policy has changed, since this run began"
    }


def test_every_missing_secret_is_named():
    assert guards.missing_secrets(["a", "b", "c"], ["b"]) == "the config has no secret for a, c"


@pytest.mark.parametrize(
    ("rules", "spent", "sats", "should_sign", "stopped_by"),
    [
        ([{"per_period": 100}], [], 50, True, None),
        ([{"per_period": 100}], [], 51, False, "rule #1 has spent 0 of"),
        ([{"per_period": 100}], [49], 1, True, None),
        ([{"per_period": 100}], [50], 1, False, "rule #1 has spent 50 of"),
        ([{"per_period": 100}], [90], 0, True, None),
        ([{}], [0], 99, True, None),
        # It is refused now, and harmless if the period ends first.
        ([{"per_period": 100}], [95], 10, False, None),
        ([{"per_period": 100}], [95], 10, True, "rule #1 has spent 95 of"),
        ([{"per_period": 100}], [95], 60, False, "rule #1 has spent 0 of"),
        # The first rule's budget is spent, so the second pays.
        ([{"per_period": 100}, {"per_period": 15}], [95, 0], 10, False, "rule #2 has spent 0 of"),
        ([{"per_period": 100, "users": ["alice"]}], [0], 60, False, "rule #1 has spent 0 of"),
        ([{"per_period": 100, "users": ["alice"]}], [45], 10, False, "rule #1 has spent 45 of"),
        ([{"per_period": 100, "users": ["alice"]}], [95], 60, False, "rule #1 has spent 0 of"),
    ],
)
def test_half_of_a_shown_budget_stays(rules, spent, sats, should_sign, stopped_by):
    running = expecting({"period": 60, "rules": rules}).policy
    probe = Probe(sats, users=("alice",))
    spend = probe.spend(EXPECTED.wallet)
    reason = guards.over_shown_budget(running, spent, probe, spend, should_sign=should_sign)
    assert (reason and reason[: len(stopped_by or "")]) == stopped_by


@pytest.mark.parametrize(
    ("cap", "approvals", "ours", "sats", "worst"),
    [
        (10, 0, [], 50, None),
        (10, None, [], 50, None),
        (10, 4, [], 10, None),
        (10, 4, [], 11, 40),
        (10, 5, [(1, 3)], 7, None),
        (10, 5, [(1, 3)], 8, 43),
        (10, 5, [(2, 3)], 10, None),
        (10, 20, [], 1, 100),
        (0, 20, [], 50, None),
        (None, 1, [], 1, 100),
    ],
)
def test_a_hidden_budget_is_taken_at_its_worst(cap, approvals, ours, sats, worst):
    expected = expecting({"period": 60, "rules": [{"per_period": 100, "max_amount": cap}]}).policy
    signed = SignResult(status=SignStatus.SIGNED)
    ledger = [Entry(signed, IDLE.hsm, IDLE.hsm, 0, Probe(paid), rule) for rule, paid in ours]
    reason = guards.over_hidden_budget(expected, 1, HsmStatus(approvals=approvals), ledger, sats)
    assert reason == (
        worst
        and f"rule #1 hides its spending, which may be up to {worst} of its budget of 100 sats, "
        f"and {sats} more would leave less than half"
    )


def within_half(bunker):
    hsm = bunker.device.hsm
    by_rule = zip(hsm.spent, hsm.policy.rules, strict=True)
    return all(2 * spent <= rule.per_period for spent, rule in by_rule)


@pytest.mark.parametrize("extra", [{}, PRIVATE], ids=["shown", "hidden"])
async def test_run_after_run_leaves_the_device_alive_and_within_both_limits(extra):
    policy = TWO_TIER | extra | {"rules": [USER_RULE | {"per_period": 45_000}, AUTO_RULE]}
    deployment = expecting(policy, users=secrets_of("alice"))
    bunker = FakeBunker(policy=policy)
    bunker.device.hsm.refusals = 33
    checks = plan(deployment)
    async with loopback(bunker) as pair:
        codes = [
            (await run_on(Target(deployment, pair.client), checks=checks)).code for _ in range(6)
        ]
    assert (codes[0], codes[-1], 1 in codes) == (0, 2, False)
    assert bunker.device.hsm.refusals == 50
    assert within_half(bunker)
    assert not bunker.broadcasts


async def test_a_broken_policy_is_not_drained_by_the_probes_that_it_signs():
    bunker = FakeBunker(policy=TWO_TIER | {"rules": [{"per_period": 50_000}]})
    for _ in range(2):
        assert (await validate(EXPECTED, bunker)).code == 1
        assert within_half(bunker)


BARRED = "the hidden policy has failed a check, so there is no telling what this would spend"
OPEN_TO_ALL = {"rules": [{"per_period": 500_000}]}


@pytest.mark.parametrize(
    ("deployment", "running", "surprise", "spent"),
    [
        (HIDDEN, OPEN_TO_ALL, "rule1_without_totp_rejects", 10_001),
        (HIDDEN, OPEN_TO_ALL | {"msg_paths": []}, "message_signing", 0),
        (EXPECTED, OPEN_TO_ALL, "policy_matches", 0),
        (replace(HIDDEN, pinned_hashes=("0" * 64,)), OPEN_TO_ALL, "policy_matches", 0),
    ],
    ids=["signed", "refused", "hidden unexpectedly", "changed since pinned"],
)
async def test_no_probe_pays_after_a_surprise_under_a_hidden_policy(
    deployment, running, surprise, spent
):
    bunker = FakeBunker(policy=TWO_TIER | PRIVATE | running)
    only = [surprise, "over_top_cap_with_totp_rejects", "wrong_code_rejects"]
    result = await validate(deployment, bunker, only=only)
    assert list(result.failed) == [surprise]
    assert result.held["over_top_cap_with_totp_rejects"] == BARRED
    assert "wrong_code_rejects" not in result.held, "a self-transfer spends nothing"
    assert bunker.device.hsm.spent == [spent]


async def test_no_probe_pays_under_a_summary_that_cannot_be_read():
    bunker = FakeBunker()
    bunker.device.hsm._summary += "- Anyone may sign anything.\n"
    result = await validate(EXPECTED, bunker, only=["rule1_with_totp_signs"])
    assert result.held == {"rule1_with_totp_signs": BARRED}


@pytest.mark.parametrize("skew", [3600, -3600])
@pytest.mark.parametrize("user", ["alice", "carol", None])
async def test_no_code_is_sent_on_a_skewed_clock(skew, user):
    policy = {"rules": [{"users": [user] if user else []}], "allow_sl": 13}
    async with loopback(policy=policy, users=USERS) as pair:
        clock = VirtualClock(pair.bunker.clock.time() + skew)
        async with pair.new_client(clock=clock) as client:
            result = await run_on(Target(expecting(policy), client))
    problem = guards.skewed_clock(changed(IDLE, clock_skew=skew))
    advice = "Fix the wrong clock. A TOTP step from the future locks its user out until then."
    if user:
        expected = "clocks within 30 s of each other"
        report = f"expected: {expected}\nseen: {problem}\nwhat to do: {advice}"
        assert result.failed == {"clock_agrees": report}
    else:
        assert result.warned == {"clock_agrees": f"{problem} ({advice})"}
    held_back = {f"no TOTP code is sent while {problem}"} if user == "alice" else set()
    assert set(result.held.values()) == held_back
    assert pair.bunker.device.users["alice"].counter == 0


async def test_nothing_is_sent_to_a_device_that_changed_during_the_run():
    bunker = FakeBunker()
    async with fake_target(EXPECTED, bunker) as target:
        await target.read_status()
        bunker.reboot()
        result = await run_on(target, only=["message_signing", "rule2_auto_approves"])
    assert [reason[:24] for reason in result.held.values()] == ["the device has restarted"] * 2
    assert bunker.device.hsm.approvals == 0
