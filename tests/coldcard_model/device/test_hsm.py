"""A policy at work: counters, credentials, the keypad and the log."""

from hashlib import sha256

import pytest

from coldcard_model import TICK_WRAP_SECONDS, DeviceError, RefusalProblem, Refused, summarise
from coldcard_model.device.users import Offer, local_code
from fake_bunker import FakeBunker, Payment
from tests.common import PAYEES, USERS


def bunker_with(*rules, firmware="5.6.1", hardware=False, **settings):
    policy = {"allow_sl": 2, **settings, "rules": list(rules)}
    return FakeBunker(policy=policy, users=USERS, firmware=firmware, hardware=hardware)


def refusal(bunker, psbt):
    """The reason, or None if the PSBT is signed."""
    try:
        bunker.device.sign_psbt(psbt).result()
    except Refused:
        return bunker.device.hsm.last_refusal
    assert bunker.device.hsm.last_refusal is None
    return None


def offer(bunker, user, code=None):
    token = (code or bunker.code(user)).encode()
    bunker.device.hsm.offer(user, Offer(token, bunker.totp_step))


def test_the_status_follows_the_payments():
    bunker = bunker_with({"users": ["bob"], "per_period": 9}, {"per_period": 100}, period=1)
    hsm = bunker.device.hsm
    assert (hsm.last_rule, hsm.last_users, hsm.seconds_left) == (None, [], None)
    assert (hsm.last_refusal, hsm.typed_code) == (None, "")
    assert refusal(bunker, bunker.psbt(60)) is None
    assert (hsm.last_rule, hsm.last_users, hsm.spent) == (2, [], [0, 60])
    bunker.advance(20)
    assert refusal(bunker, bunker.psbt(41)).endswith("rule #2: would exceed period spending")
    assert (hsm.last_rule, hsm.seconds_left) == (None, 40)
    offer(bunker, "bob")
    status = hsm.status()
    assert status == {
        "approvals": 1,
        "refusals": 1,
        "last_refusal": hsm.last_refusal,
        "policy_hash": hsm.policy.hash,
        "period": 1,
        "period_ends": 40,
        "has_spent": [0, 60],
        "summary": summarise(hsm.policy, "XTN"),
        "sl_reads": 1,  # the bunker's
        "uptime": 20,
        "users": ["alice", "bob", "carol", "dave"],
        "pending_auth": 1,
    }
    assert refusal(bunker, bunker.psbt(9)) is None
    assert (hsm.last_rule, hsm.last_users, hsm.offers, hsm.approvals) == (1, ["bob"], {}, 2)
    bunker.advance(40)
    assert hsm.spent == [0, 0]
    assert refusal(bunker, bunker.psbt(100)) is None


def test_a_private_status_and_the_mk3s():
    private = bunker_with({}, priv_over_ux=True).device.hsm
    assert private.status().keys() == {"approvals", "refusals", "last_refusal", "policy_hash"}
    assert "policy_hash" not in bunker_with({}, firmware="4.2.0").device.hsm.status()


def test_one_wrong_credential_refuses_even_what_needs_none():
    bunker = bunker_with({})
    offer(bunker, "alice", "000000")
    assert refusal(bunker, bunker.psbt(1)) == "User 'alice' gave wrong auth value: mismatch"
    assert refusal(bunker, bunker.psbt(1)) is None


def test_a_veto_drops_a_code_without_using_it_up():
    bunker = bunker_with({"users": ["alice"]})
    offer(bunker, "alice")
    assert refusal(bunker, bunker.psbt(1000, flaw="big_fee")) == "Rejected: has 1 warning(s)"
    assert refusal(bunker, bunker.psbt(1)) == "Rejected: rule #1: need user(s) confirmation"
    offer(bunker, "alice")
    assert refusal(bunker, bunker.psbt(1)) is None


def test_a_keypad_code_is_for_one_psbt_and_one_try():
    bunker = bunker_with({"local_conf": True})
    hsm = bunker.device.hsm
    psbt = bunker.psbt(1)
    unconfirmed = "Rejected: rule #1: local operator didn't confirm"

    def right_code():
        return local_code(sha256(psbt).digest(), hsm.status()["next_local_code"])

    assert refusal(bunker, psbt) == unconfirmed
    code = hsm.typed_code = right_code()
    assert refusal(bunker, bunker.psbt(2)) == unconfirmed
    assert hsm.typed_code == ""
    hsm.typed_code = code
    assert refusal(bunker, psbt) == unconfirmed
    hsm.typed_code = right_code()
    assert refusal(bunker, psbt) is None
    assert (hsm.refusals, len(hsm.next_local_code)) == (3, 20)


def test_a_whitelist_sees_the_psbts_addresses():
    bunker = bunker_with({"max_amount": 0}, {"whitelist": PAYEES[:1]})
    assert refusal(bunker, bunker.psbt([Payment(1, PAYEES[0])])) is None
    assert refusal(bunker, bunker.psbt([Payment(1, PAYEES[1])])).endswith(PAYEES[1])


def test_the_log_of_a_payment():
    bunker = bunker_with({"local_conf": True}, warnings_ok=True)
    hsm = bunker.device.hsm
    psbt = bunker.psbt(1000, flaw="big_fee")
    digest = sha256(psbt).digest()
    offer(bunker, "alice")
    offer(bunker, "bob")
    hsm.typed_code = local_code(digest, hsm.next_local_code)
    refusal(bunker, psbt)
    refusal(bunker, bunker.psbt(1))
    approved, refused = bunker.device.audit_log
    assert approved.path == f"psbt/{digest.hex()[-16:]}.log"
    assert approved.text == (
        f"Transaction signing requested:\nSHA256(PSBT) = {digest.hex()}\n"
        f"-vvv-\n{bunker.device.preview(psbt)}\n-^^^-\n"
        "Txn has warnings, but policy is to accept anyway.\n"
        "Local operator gave correct code.\n"
        "These users gave correct auth codes: bob, alice\n"
        "\nAPPROVED: Acceptable by rule #1\n\n===\n\n"
    )
    assert refused.outcome == ["\nREFUSED: Rejected: rule #1: local operator didn't confirm"]


def test_messages_and_their_log():
    device = bunker_with(msg_paths=["m/1h"], firmware="4.2.0").device
    device.hsm.approve_message("hello", "m/1h", "ADDRESS")
    with pytest.raises(Refused) as caught:
        device.hsm.approve_message("hello", "m/1", "ADDRESS")
    assert caught.value.reason.problem is RefusalProblem.MESSAGE_PATH
    digest = sha256(b"hello").hexdigest()
    assert device.audit_log[0].path == f"messages/{digest[-16:]}.log"
    assert device.audit_log[0].text == (
        f"Message signing requested:\nSHA256(msg) = {digest}\n\n"
        "5 bytes to be signed by m/1' => ADDRESS\n"
        "\nAPPROVED: Message signing allowed\n\n===\n\n"
    )
    hsm = bunker_with().device.hsm
    with pytest.raises(Refused):
        hsm.approve_message("hello", "m/1", "ADDRESS")
    assert (hsm.last_refusal, hsm.refusals) == ("Message signing not permitted", 1)


def test_without_a_card():
    strict, lax, silent = (
        bunker_with({}, **{key: True}) for key in ("must_log", "warnings_ok", "never_log")
    )
    strict.device.card.inserted = lax.device.card.inserted = False
    offer(strict, "alice")
    assert refusal(strict, strict.psbt(1)) == "Could not log details, and must_log is set"
    assert list(strict.device.hsm.offers) == ["alice"]
    for bunker in lax, silent:
        assert (refusal(bunker, bunker.psbt(1)), bunker.device.audit_log) == (None, [])


def test_limits_on_credentials_and_locker_reads():
    bunker = bunker_with()
    hsm = bunker.device.hsm
    with pytest.raises(DeviceError, match=r"^badlen$"):
        offer(bunker, "a", "123456")
    for number in range(30):
        offer(bunker, f"{number:02}", "123456")
    with pytest.raises(DeviceError, match=r"^toomany$"):
        offer(bunker, "00", "123456")
    hsm.locker_reads = 1
    hsm.count_locker_read()
    with pytest.raises(DeviceError, match=r"^consumed$"):
        hsm.count_locker_read()
    assert hsm.locker_reads == 2
    with pytest.raises(DeviceError, match=r"^not allowed$"):
        bunker_with(allow_sl=None).device.hsm.count_locker_read()


def test_a_boot_into_hsm_mode_uses_the_budgets_up():
    bunker = bunker_with({"per_period": 100}, period=1, boot_to_hsm="123456")
    bunker.reboot()
    assert (bunker.device.hsm.spent, bunker.device.hsm.seconds_left) == ([100], 60)


def test_on_hardware_a_budget_that_is_open_at_the_wrap_renews_only_with_a_reboot():
    bunker = bunker_with({"per_period": 100}, period=60, hardware=True)
    for _ in range(2):  # the count starts again at each boot
        bunker.advance(TICK_WRAP_SECONDS - 600)
        assert refusal(bunker, bunker.psbt(100)) is None
        bunker.advance(86_400)
        assert bunker.device.hsm.status()["period_ends"] > 3600
        assert refusal(bunker, bunker.psbt(1)).endswith("would exceed period spending")
        bunker.reboot()


@pytest.mark.parametrize("hardware", [False, True])
def test_on_hardware_the_boot_code_works_again_once_the_uptime_is_negative(hardware):
    bunker = bunker_with(boot_to_hsm="123456", hardware=hardware)
    bunker.advance(7 * 86_400)
    bunker.device.type_code("123456")
    assert (bunker.device.hsm is None) == hardware
