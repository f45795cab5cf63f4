"""On every firmware, untold: a healthy deployment passes, and each drift is found and named."""

from dataclasses import replace
from functools import cache

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from bunker_contract.checks.plan import plan
from bunker_contract.config import PolicySource
from bunker_contract.config.wallet import WatchedWallet
from bunker_contract.strategies import policies
from coldcard_model import FIRMWARES, RELEASES_BETWEEN, load_policy, summarise
from fake_bunker import TWO_TIER, DescriptorAccount, FakeBunker, multisig_setup
from tests.common import PAYEES, USERS, run
from tests.common.deployments import PRIVATE, TAPROOT_PAYEE, expecting, validate

from .drifts import DRIFTS, HEALTHY

SHOWN = expecting(HEALTHY)
HIDDEN = expecting(HEALTHY | PRIVATE)
MK3 = "4.2.0"

on_each_firmware = pytest.mark.parametrize("firmware", FIRMWARES)


@cache
def hidden_checks():
    return {check.id: check for check in plan(HIDDEN)}


def running(policy, firmware, **setup):
    return FakeBunker(policy=policy, users=USERS, firmware=firmware, **setup)


@on_each_firmware
@pytest.mark.parametrize("hardware", [False, True], ids=["simulator", "hardware"])
async def test_the_healthy_deployment_passes(firmware, hardware):
    bunker = running(HEALTHY | {"set_sl": "not what the config has"}, firmware, hardware=hardware)
    result = await validate(SHOWN, bunker, passive=hardware)
    assert (result.code, result.warned) == (0, {})
    assert firmware in result.report.firmwares
    assert firmware in result.outcomes["firmware_fits"].seen


@on_each_firmware
async def test_hidden_it_passes_only_where_a_hash_proves_it(firmware):
    result = await validate(HIDDEN, running(HEALTHY | PRIVATE, firmware))
    assert result.failed == {}
    if firmware == MK3:
        assert list(result.held) == ["policy_matches"]
        assert "this firmware gives no hash" in result.held["policy_matches"]
    else:
        assert result.code == 0


@on_each_firmware
async def test_the_passive_checks_name_each_drift(firmware):
    checks = plan(SHOWN, passive=True)
    for name, drift in DRIFTS.items():
        result = await validate(SHOWN, running(drift.policy, firmware), passive=True, checks=checks)
        assert list(result.failed) == ["policy_matches"], name
        assert drift.words in result.failed["policy_matches"], name


@on_each_firmware
async def test_a_hidden_drift_never_passes_and_its_probe_shows_it(firmware):
    for name, drift in DRIFTS.items():
        checks = [hidden_checks()[drift.probe or "policy_matches"]]
        result = await validate(HIDDEN, running(drift.policy | PRIVATE, firmware), checks=checks)
        assert "hides the rules" in result.held["policy_matches"], name
        assert list(result.failed) == ([drift.probe] if drift.probe else []), name


async def test_hidden_budgets_that_were_removed_pass_every_probe_and_are_still_exit_2():
    rules = [{**rule, "per_period": None} for rule in TWO_TIER["rules"]]
    bunker = FakeBunker(policy=TWO_TIER | PRIVATE | {"rules": rules}, users=USERS)
    result = await validate(expecting(TWO_TIER | PRIVATE), bunker)
    assert (result.code, list(result.held)) == (2, ["policy_matches"])
    assert "reboot" in result.held["policy_matches"]
    assert "policy.hash" in result.held["policy_matches"]


@pytest.mark.parametrize("release", RELEASES_BETWEEN, ids=lambda release: release.release)
async def test_a_release_between_the_profiles_is_read_too(release):
    policy = load_policy(HEALTHY, USERS, [], release)
    bunker = running(HEALTHY, "5.4.5")
    status = bunker.device.hsm.status()
    status |= {"summary": summarise(policy, "XTN"), "policy_hash": policy.hash}
    bunker.device.hsm.status = lambda: status
    bunker.poll()
    result = await validate(SHOWN, bunker, passive=True)
    assert result.code == 0
    seen = result.outcomes["firmware_fits"].seen
    assert seen.startswith("the status fits none that is modelled (releases: ")
    assert release.dialect.releases in seen


@pytest.mark.parametrize("hardware", [False, True], ids=["simulator", "hardware"])
async def test_the_hash_of_a_share_is_known_at_both_widths_of_float(hardware):
    policy = {"rules": [{"min_pct_self_transfer": 41}], "allow_sl": 13} | PRIVATE
    bunker = running(policy, "5.6.1", hardware=hardware)
    assert (await validate(expecting(policy), bunker, passive=True)).code == 0


@on_each_firmware
async def test_each_firmwares_words_for_another_wallet_are_no_alarm(firmware):
    policy = {"rules": [{"wallet": "vault"}, {"wallet": "1", "max_amount": 5}], "allow_sl": 13}
    setup = {"multisig": [multisig_setup(firmware=firmware)]}
    bunker = running(policy, firmware, **setup)
    result = await validate(expecting(policy), bunker, only=["rule2_over_cap_rejects"])
    assert result.code == 0

    policy["rules"] = [{"wallet": "1"}, {"wallet": "vault", "max_amount": 5}]
    bunker = running(policy, firmware, **setup)
    vault = WatchedWallet(DescriptorAccount(bunker.descriptor("vault")), "XTN", "vault")
    only = ["rule2_auto_approves", "rule2_over_cap_rejects"]
    result = await validate(expecting(policy, wallet=vault), bunker, only=only)
    assert (result.code, bunker.device.hsm.approvals, bunker.device.hsm.refusals) == (0, 1, 1)


@pytest.mark.parametrize("firmware", [MK3, "5.6.1"])
async def test_no_probe_pays_taproot_where_the_firmware_may_not(firmware):
    rules = [{"whitelist": [TAPROOT_PAYEE], "users": ["carol"], "max_amount": 9}]
    policy = {"rules": rules, "allow_sl": 13}
    result = await validate(expecting(policy), running(policy, firmware))
    assert result.code == 0
    assert ("self-transfer" in result.outcomes["rule1_with_password_signs"].seen) == (
        firmware == MK3
    )
    assert ("rule1_without_password_rejects" in result.skipped) == (firmware == MK3)


async def test_no_probe_pays_an_address_that_the_firmware_holds_in_another_spelling():
    policy = {"rules": [{"whitelist": [PAYEES[0].upper()]}], "allow_sl": 13}
    result = await validate(expecting(policy), running(policy, MK3))
    assert (result.code, "self-transfer" in result.outcomes["rule1_auto_approves"].seen) == (
        0,
        True,
    )


@pytest.mark.parametrize(
    ("change", "code"),
    [
        ({"msg_paths": ["m/84h/1h/0h/0/*"]}, 0),
        ({"msg_paths": ["m/84h/1h/0h/0/7"]}, 0),
        ({"msg_paths": ["m/84h/1h/0h/0/7"], "allow_sl": 100}, 0),
        ({"msg_paths": ["m/84h/1h/0h/0/7", "m/1"]}, 1),
        ({"msg_paths": ["any"]}, 1),
        ({"msg_paths": []}, 1),
    ],
    ids=["siblings", "itself", "any locker", "one more", "any", "none"],
)
async def test_the_shorthand_allows_its_message_path_and_at_most_its_siblings(change, code):
    document = {key: TWO_TIER[key] for key in ("period", "rules", "msg_paths")}
    shorthand = expecting(document, source=PolicySource.SHORTHAND, message_path="m/84h/1h/0h/0/7")
    policy = TWO_TIER | {"set_sl": None} | change
    assert (await validate(shorthand, running(policy, "5.6.1"), passive=True)).code == code
    pinned = replace(shorthand, pinned_hashes=("0" * 64,))
    assert (await validate(pinned, running(policy, "5.6.1"), passive=True)).code == code
    hidden = await validate(shorthand, running(policy | PRIVATE, "5.6.1"), passive=True)
    assert hidden.code == 2 * code


async def test_only_the_shorthand_leaves_the_message_paths_open():
    deployment = expecting(TWO_TIER, message_path="m/84h/1h/0h/0/7")
    bunker = running(TWO_TIER | {"msg_paths": ["m/84h/1h/0h/0/7"]}, "5.6.1")
    assert (await validate(deployment, bunker, passive=True)).code == 1


async def test_the_shorthand_without_a_message_path_allows_none():
    shorthand = expecting(TWO_TIER | {"msg_paths": []}, source=PolicySource.SHORTHAND)
    result = await validate(shorthand, running(TWO_TIER, "5.6.1"), passive=True)
    assert "msg_paths: expected none" in result.failed["policy_matches"]


@pytest.mark.parametrize(
    ("in_config", "on_device", "firmware", "code", "words"),
    [
        ("123456", {}, "5.6.1", 0, "the hash proves the boot_to_hsm code"),
        ("123456", {"allow_sl": 7}, "6.6.0X", 0, "the hash proves the boot_to_hsm code"),
        ("654321", {}, "5.6.1", 1, "the running policy has another code"),
        ("000000", {}, "5.6.1", 0, "could not be compared"),
        ("123456", {"set_sl": "not what the config has"}, "5.6.1", 0, "could not be compared"),
        ("123456", {}, MK3, 0, "could not be compared"),
    ],
    ids=["same", "other locker reads", "another", "placeholder", "unknown locker", "no hash"],
)
async def test_the_hash_tells_the_boot_code(in_config, on_device, firmware, code, words):
    policy = {"rules": [{"max_amount": 5}], "allow_sl": 13, "boot_to_hsm": "123456"}
    deployment = expecting(policy | {"boot_to_hsm": in_config})
    result = await validate(deployment, running(policy | on_device, firmware), passive=True)
    said = str(result.outcomes["policy_matches"])
    assert (result.code, words in said) == (code, True)
    assert "123456" not in said
    assert "654321" not in said


async def test_a_check_that_was_asked_for_is_run_or_held_back():
    deployment = expecting(TWO_TIER | PRIVATE)
    bunker = running(TWO_TIER | PRIVATE, "5.6.1")
    result = await validate(deployment, bunker, only=["budget_headroom"])
    assert result.code == 2
    assert result.held == {"budget_headroom": "it was asked for, but budgets are not shown"}
    result = await validate(deployment, bunker, only=["warning_rejects"])
    assert (result.code, "refused" in result.outcomes["warning_rejects"].seen) == (0, True)


async def test_a_comma_in_a_users_name_is_no_alarm():
    users = {"Doe, J": USERS["alice"], "bob": USERS["bob"]}
    policy = {"rules": [{"users": list(users)}], "allow_sl": 13}
    bunker = FakeBunker(policy=policy, users=users)
    assert (await validate(expecting(policy), bunker, passive=True)).code == 0


async def test_a_taproot_wallet_passes_on_edge_and_fails_elsewhere():
    policy = {"rules": [{"max_amount": 5}], "msg_paths": ["any"], "allow_sl": 13}
    edge = running(policy, "6.6.0X")
    wallet = WatchedWallet(DescriptorAccount(edge.descriptor("p2tr")), "XTN", "")
    deployment = expecting(policy, wallet=wallet)
    result = await validate(deployment, edge)
    assert result.code == 0
    assert "the wallet's key at m/86h" in result.outcomes["message_signing"].seen
    result = await validate(deployment, running(policy, "5.6.1"), only=["rule1_auto_approves"])
    assert "did not reach the policy" in result.failed["rule1_auto_approves"]


@settings(max_examples=10)
@given(st.data())
def test_a_healthy_deployment_never_fails_before_or_after_a_reboot(data):
    firmware = data.draw(st.sampled_from(list(FIRMWARES)))
    policy = data.draw(policies(("alice", "bob", "carol"), firmware=firmware))
    bunker = running(policy, firmware)
    deployment = expecting(policy)
    assert run(validate(deployment, bunker)).failed == {}
    bunker.reboot()
    assert run(validate(deployment, bunker, passive=True)).failed == {}
