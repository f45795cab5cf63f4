"""Every way in which a deployment goes wrong ends in exit 1, and is named."""

from copy import deepcopy
from dataclasses import dataclass, field, replace

import pytest
from hypothesis import given, settings

from bunker_contract import loopback
from bunker_contract.checks.plan import plan
from bunker_contract.config.deployment import Secret
from bunker_contract.engine.check import State
from bunker_contract.engine.runner import Runner
from bunker_contract.engine.target import Target
from bunker_contract.strategies import policies
from bunker_contract.testing.demo import fake_target
from ckbunker_client import SignStatus
from fake_bunker import TWO_TIER, FakeBunker, User, VirtualClock, app, policy, rule
from tests.common import PAYEES, USERS, run
from tests.common.deployments import Run, expecting, validate
from tests.common.standins import answering

HEALTHY = policy(
    rule(users=["alice", "bob", "carol"], min_users=2, max_amount=1_000_000, per_period=50_000_000),
    rule(users=["alice"], max_amount=100_000, per_period=5_000_000),
    rule(whitelist=PAYEES[:1], max_amount=50_000, per_period=2_000_000),
    rule(max_amount=10_000, per_period=500_000),
    period=1440,
    msg_paths=["m/84'/1'/0'/0/*"],
)


@dataclass
class Fault:
    words: str
    """What the passive checks must say."""
    probe: str | None
    """The active check that shows it under priv_over_ux; None if no probe can."""
    rules: list = field(default_factory=lambda: deepcopy(HEALTHY["rules"]))
    settings: dict = field(default_factory=dict)

    @property
    def policy(self):
        return HEALTHY | self.settings | {"rules": self.rules}


def changed(number, words, probe, **changes):
    fault = Fault(f"rule #{number} {words}", probe)
    fault.rules[number - 1] |= changes
    return fault


def arranged(words, probe, *rules):
    return Fault(
        words,
        probe,
        [HEALTHY["rules"][each - 1] if isinstance(each, int) else each for each in rules],
    )


FAULTS = {
    "rule 1 removed": arranged("rule #1 is missing", "rule1_without_totp_rejects", 2, 3, 4),
    "rule 2 removed": arranged("rule #2 is missing", "rule1_without_totp_rejects", 1, 3, 4),
    "rule 3 removed": arranged("rule #3 is missing", "rule1_without_totp_rejects", 1, 2, 4),
    "rule 4 removed": arranged("rule #4 is missing", "rule1_without_totp_rejects", 1, 2, 3),
    "rules 1 and 2 swapped": arranged(
        "rule #1 is out of order", "rule1_one_user_short_rejects", 2, 1, 3, 4
    ),
    "rules 2 and 3 swapped": arranged(
        "rule #2 is out of order", "rule1_without_totp_rejects", 1, 3, 2, 4
    ),
    "rules 3 and 4 swapped": arranged(
        "rule #3 is out of order", "rule1_without_totp_rejects", 1, 2, 4, 3
    ),
    "open rule first": arranged(
        "rule #1 on the device is not expected", "rule1_without_totp_rejects", {}, 1, 2, 3, 4
    ),
    "open rule last": arranged(
        "rule #5 on the device is not expected", "rule1_without_totp_rejects", 1, 2, 3, 4, {}
    ),
    "back door": arranged(
        "rule #3 on the device is not expected",
        "rule1_without_totp_rejects",
        1,
        2,
        {"whitelist": PAYEES[2:]},
        3,
        4,
    ),
    **{
        f"rule {number} {key} +1": changed(
            number,
            f"{key}: expected {each[key]:,}, running {each[key] + 1:,}",
            None
            if key == "per_period"
            else f"rule{number}_over_cap_rejects"
            if number < 4
            else "rule1_without_totp_rejects",
            **{key: each[key] + 1},
        )
        for number, each in enumerate(HEALTHY["rules"], 1)
        for key in ("max_amount", "per_period")
    },
    "cap removed": changed(
        4,
        "max_amount: expected 10,000, running none",
        "rule1_without_totp_rejects",
        max_amount=None,
    ),
    "only user dropped": changed(
        2, "users: expected alice, running none", "rule2_without_totp_rejects", users=[]
    ),
    "one of three dropped": changed(
        1, "users: expected alice, bob, carol", "rule1_user3_signs", users=["alice", "bob"]
    ),
    "user swapped": changed(
        2, "users: expected alice, running bob", "rule2_other_users1_rejects", users=["bob"]
    ),
    "user added": changed(
        2,
        "users: expected alice, running",
        "rule2_other_users1_rejects",
        users=["alice", "bob"],
        min_users=1,
    ),
    "min_users lowered": changed(
        1, "min_users: expected 2, running 1", "rule1_one_user_short_rejects", min_users=1
    ),
    "whitelist widened": changed(
        3, f"whitelist: {PAYEES[1]} was added", None, whitelist=PAYEES[:2]
    ),
    "whitelist removed": changed(
        3, "whitelist: expected", "rule3_outside_whitelist_rejects", whitelist=[]
    ),
    "period shortened": Fault("period: expected 1,440, running 60", None, settings={"period": 60}),
    "warnings_ok": Fault(
        "warnings_ok: expected off, running on", "warning_rejects", settings={"warnings_ok": True}
    ),
    "any message path": Fault(
        "running any", "message_path_rejects", settings={"msg_paths": ["any"]}
    ),
    "no message path": Fault("msg_paths: expected", "message_signing", settings={"msg_paths": []}),
    "logging off": Fault("never_log: expected off", None, settings={"never_log": True}),
    "xpubs shared": Fault("share_xpubs: expected none", None, settings={"share_xpubs": ["any"]}),
    "boot_to_hsm": Fault("boot_to_hsm: expected none", None, settings={"boot_to_hsm": "123456"}),
}
PRIVATE = {"priv_over_ux": True}


@pytest.mark.parametrize("fault", FAULTS.values(), ids=FAULTS)
async def test_the_passive_checks_name_a_changed_policy(fault):
    bunker = FakeBunker(policy=fault.policy, users=USERS)
    for passive in True, False:
        result = await validate(expecting(HEALTHY), bunker, passive=passive)
        assert (result.code, fault.words in result.failed["policy_matches"]) == (1, True), (
            result.failed
        )
        assert (bunker.device.hsm.approvals + bunker.device.hsm.refusals == 0) == passive


@pytest.mark.parametrize("fault", FAULTS.values(), ids=FAULTS)
async def test_under_priv_over_ux_the_probes_show_what_they_can(fault):
    bunker, expected = (
        FakeBunker(policy=fault.policy | PRIVATE, users=USERS),
        expecting(HEALTHY | PRIVATE),
    )
    passive = await validate(expected, bunker, passive=True)
    assert (passive.code, "hides the rules" in passive.held["policy_matches"]) == (2, True)
    if fault.probe:
        assert (await validate(expected, bunker)).code == 1
        bunker = FakeBunker(policy=fault.policy | PRIVATE, users=USERS)
        alone = await validate(
            expected, bunker, checks=[check for check in plan(expected) if check.id == fault.probe]
        )
        assert list(alone.failed) == [fault.probe]
    else:
        assert not (await validate(expected, bunker)).failed


ANOTHER_SEED = "legal winner thank year wave sausage worth useful legal winner thank yellow"


@pytest.mark.parametrize(
    ("setup", "event", "check", "words"),
    [
        ({"mnemonic": ANOTHER_SEED}, None, "wallet_fingerprint", "the wrong fingerprint"),
        ({"chain": "BTC"}, None, "chain", "the wrong chain, BTC"),
        ({"policy": None}, None, "hsm_active", "HSM mode is off"),
        ({"policy": TWO_TIER | PRIVATE}, None, "policy_matches", "priv_over_ux is on"),
        ({"mode": "setup"}, None, "setup_mode_off", "set-up mode was left on"),
        ({"mode": "login"}, None, "session", "login wall"),
        ({}, lambda bunker: bunker.unplug(), "device_attached", "detached"),
        ({}, lambda bunker: bunker.server().exit("killed"), "session", "seems down"),
        ({}, lambda bunker: bunker.inject("stripped_upgrade"), "session", "upgrade_blocked"),
        (
            {},
            lambda bunker: setattr(bunker.device.hsm, "refusals", 80),
            "refusal_headroom",
            "80 refusals",
        ),
        (
            {},
            lambda bunker: bunker.device.offer_credential("alice", b"123456", 1),
            "no_credentials_waiting",
            "on the device",
        ),
    ],
)
async def test_each_broken_state_is_told_apart(setup, event, check, words):
    bunker = FakeBunker(**setup)
    if event:
        event(bunker)
    result = await validate(expecting(TWO_TIER), bunker, passive=True)
    assert (result.code, list(result.failed), words in result.failed[check]) == (1, [check], True)


async def test_a_rotated_secret_is_drift():
    result = await validate(
        expecting(TWO_TIER), FakeBunker(users={"alice": User("totp", USERS["bob"].secret)})
    )
    assert (result.code, "secret has drifted" in result.failed["rule1_with_totp_signs"]) == (
        1,
        True,
    )


@pytest.mark.parametrize(("skew", "words"), [(3600, "ahead of"), (-3600, "behind")])
async def test_a_skewed_clock_is_named_and_no_code_is_sent(skew, words):
    deployment, bunker = expecting(TWO_TIER), FakeBunker()
    async with loopback(bunker) as pair:
        clock = VirtualClock(bunker.clock.time() + skew)
        async with pair.new_client(clock=clock) as client:
            result = Run(
                await Runner(Target(deployment, client, clock=clock)).report(plan(deployment))
            )
    assert (list(result.failed), f"3,600 s {words}" in result.failed["clock_agrees"]) == (
        ["clock_agrees"],
        True,
    )
    assert bunker.device.users["alice"].counter == 0


async def test_a_missing_card_is_named_and_costs_one_refusal():
    bunker = FakeBunker(policy=TWO_TIER | {"must_log": True})
    bunker.eject_sd()
    result = await validate(expecting(TWO_TIER | {"must_log": True}), bunker)
    assert ("MicroSD" in result.failed["message_signing"], bunker.device.hsm.refusals) == (True, 1)


@pytest.mark.parametrize(
    ("status", "headers", "text", "state"),
    [
        (
            302,
            {"Location": "https://team.invalid/cdn-cgi/access/login/bunker?kid=1"},
            "",
            State.PASS,
        ),
        (403, {"CF-Ray": "1"}, "", State.PASS),
        (401, {}, "", State.WARN),
        (200, {}, 'window.WEBSOCKET_URL = "/websocket/A";', State.FAIL),
        (302, {"Location": "/login"}, "", State.FAIL),
        (302, {"Location": "/login?next=/cdn-cgi/access/login"}, "", State.FAIL),
        (302, {"Location": "https://elsewhere.invalid/"}, "", State.FAIL),
        (502, {}, "", State.FAIL),
        (301, {"Location": "/again"}, "", State.HELD),
    ],
)
async def test_the_public_hostname(status, headers, text, state):
    requests = []
    async with answering(status, headers, text, requests) as url:
        secret = Secret("token", value="a service token")
        deployment = expecting(
            TWO_TIER,
            public_url=url.replace("//", "//user:pw@"),
            headers={"CF-Secret": secret},
            cookie=secret,
        )
        result = await validate(deployment, FakeBunker(), passive=True)
    assert result.outcomes["public_url_gated"].state is state
    assert requests and not any(
        name in sent for sent in requests for name in ("CF-Secret", "Cookie", "Authorization")
    )


async def test_the_fake_itself_on_a_public_hostname_is_exposed():
    for mode in "local", "login":
        async with app.serve(FakeBunker(mode=mode)) as url:
            result = await validate(expecting(TWO_TIER, public_url=url), FakeBunker(), passive=True)
        assert "is exposed" in result.failed["public_url_gated"]


@settings(max_examples=50)
@given(policies(("alice", "bob", "carol")))
def test_a_healthy_deployment_never_fails_before_or_after_a_reboot(policy):
    bunker = FakeBunker(policy=policy, users=USERS)
    for _ in "before", "after":
        assert run(validate(expecting(policy), bunker)).failed == {}
        bunker.reboot()


@pytest.mark.parametrize("extra", [{}, PRIVATE], ids=["open", "private"])
async def test_the_healthy_policy_of_the_matrix_passes_whole(extra):
    bunker = FakeBunker(policy=HEALTHY | extra | {"set_sl": "not what the config has"}, users=USERS)
    result = await validate(expecting(HEALTHY | extra), bunker)
    assert (result.code, [line.check for line in result.report.having(State.WARN)]) == (0, [])


@pytest.mark.parametrize(
    "rules",
    [
        TWO_TIER["rules"][1:],
        [{"max_amount": 100_000}, TWO_TIER["rules"][1]],
        [{"max_amount": 100_000}, *TWO_TIER["rules"]],
    ],
    ids=["missing", "weakened", "shadowed"],
)
async def test_the_suite_bites_when_the_second_factor_rule_is(rules):
    result = await validate(expecting(TWO_TIER), FakeBunker(policy=TWO_TIER | {"rules": rules}))
    assert (
        'refused with "Rejected: rule #1: need user(s) confirmation'
        in result.failed["rule1_without_totp_rejects"]
    )


async def test_the_suite_bites_when_a_client_takes_a_refusal_for_success():
    async with fake_target(deployment := expecting(TWO_TIER)) as target:
        honest = target.client.submit_psbt

        async def credulous(*args, **options):
            return replace(await honest(*args, **options), status=SignStatus.SIGNED)

        target.client.submit_psbt = credulous
        result = Run(await Runner(target).report(plan(deployment)))
    assert (
        "the device counted a refusal and the client reported SIGNED"
        in result.failed["refusal_is_not_a_signature"]
    )
    assert {"rule1_without_totp_rejects", "counters_match"} <= result.failed.keys()


async def test_the_suite_bites_when_the_device_forgets_used_steps_or_spending(monkeypatch):
    bunker = FakeBunker()
    bunker.device.hsm.spend = lambda rule, sats: None
    monkeypatch.setattr(
        type(bunker.device.users["alice"]), "counter", property(lambda _: 0, lambda *_: None)
    )
    assert list((await validate(expecting(TWO_TIER), bunker)).failed) == [
        "replayed_code_rejects",
        "counters_match",
    ]
