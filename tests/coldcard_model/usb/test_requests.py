"""Uploads, signatures and downloads, as ckcc-protocol asks for them."""

import hmac
from base64 import b64decode
from hashlib import sha256

import pytest
from ckcc.constants import AF_CLASSIC, AF_P2SH, AF_P2TR, AF_P2WPKH, AF_P2WPKH_P2SH
from ckcc.protocol import CCBusyError, CCUserRefused
from ckcc.utils import calc_local_pincode

from coldcard_model import FIRMWARES
from coldcard_model.bitcoin.messages import signer
from fake_bunker.coldcard import FakeColdcard
from tests.common import ANYTHING, MESSAGE_PATH, USERS

from .cable import Host

PREVIEW, SIGNED = 2, 4


@pytest.mark.parametrize("finalize", [False, True])
@pytest.mark.parametrize("firmware", FIRMWARES)
def test_a_psbt_of_several_blocks_is_signed_as_the_device_signs_it(firmware, finalize):
    host = Host(firmware=firmware)
    psbt = host.fake.psbt(9_000, inputs=8)
    direct = FakeColdcard(firmware=firmware).device.sign_psbt(psbt, finalize=finalize)
    assert host.sign(psbt, finalize=finalize) == direct.result()
    assert host.error("get_signed_txn") == "No active request"


def test_a_refusal_and_a_bad_psbt_come_with_the_poll():
    host = Host()
    host.request(host.fake.psbt(20_000))
    with pytest.raises(CCUserRefused):
        host.collect()
    host.request(host.fake.psbt(1, flaw="other_wallet"))
    reason = host.error("get_signed_txn")
    assert reason.startswith("None of the keys")
    assert len(reason) > 80


def test_a_preview_moves_no_counter_and_can_be_signed():
    host = Host()
    psbt = host.fake.psbt(20_000)
    story = host.sign(psbt, flags=PREVIEW)
    assert story.startswith(b"Sending 0.00020000 XTN\n")
    signature = b64decode(host.sign(psbt, flags=PREVIEW | SIGNED).removeprefix(story))
    assert signer(signature, story, "XTN") == FakeColdcard(policy=None).device.show_address(
        "m", "p2pkh"
    )
    assert (host.fake.device.hsm.approvals, host.fake.device.hsm.refusals) == (0, 0)


def test_a_credential_that_arrives_before_the_device_looks_counts_for_that_psbt():
    host = Host()
    host.cable.prompt = False
    host.request(host.fake.psbt(20_000))
    host.ask("user_auth", b"alice", host.fake.code().encode(), host.fake.totp_step)
    assert host.ask("get_signed_txn") is None
    with pytest.raises(CCBusyError):
        host.ask("sign_message", b"hello", MESSAGE_PATH)
    host.cable.port.work()
    assert host.collect().startswith(b"psbt\xff")


def test_a_password_is_proved_for_one_psbt():
    host = Host(users=USERS, policy={"rules": [{"users": ["carol"]}]})
    psbt = host.fake.psbt(1)
    token = hmac.digest(host.hash_password(b"correct horse"), sha256(psbt).digest(), "sha256")
    host.ask("user_auth", b"carol", token)
    assert host.sign(psbt).startswith(b"psbt\xff")


@pytest.mark.parametrize(("keys", "signs"), [("{}", True), ("12x{}y", True), ("1{}", False)])
def test_the_local_code_can_be_typed_with_key_presses(keys, signs):
    host = Host(policy={"rules": [{"local_conf": True}]})
    psbt = host.fake.psbt(1)
    code = calc_local_pincode(sha256(psbt).digest(), host.fake.device.hsm.next_local_code)
    host.press(keys.format(code))
    host.request(psbt)
    assert host.fake.device.hsm.approvals == signs


def test_outside_hsm_mode_the_person_decides():
    host = Host(policy=None)
    host.request(host.fake.psbt(1))
    host.press("1")
    assert host.ask("get_signed_txn") is None
    host.press("x")
    with pytest.raises(CCUserRefused):
        host.collect()
    host.request(host.fake.psbt(1))
    host.press("y")
    assert host.collect().startswith(b"psbt\xff")


def test_a_psbt_replaced_while_it_waits_is_not_signed():
    host = Host(policy=None)
    host.request(host.fake.psbt(1))
    host.upload_file(host.fake.psbt(2))
    host.press("y")
    assert host.error("get_signed_txn") == "Transaction modified"
    host.cable.prompt = False
    host.request(host.fake.psbt(1))
    host.upload_file(host.fake.psbt(2))
    host.cable.port.work()
    assert host.error("get_signed_txn") == "PSBT checksum mismatch"


@pytest.mark.parametrize(
    ("code", "header", "address"),
    [
        (AF_CLASSIC, 31, "mzYpQmSAGYWWyTLiLGbGaG8T3rHdjNcV11"),
        (AF_P2WPKH_P2SH, 35, "2NB84vJ7RpPfRKaQbByMUK4d49nge4GFyfM"),
        (AF_P2WPKH, 39, "tb1q6rz28mcfaxtmd6v789l9rrlrusdprr9pqcpvkl"),
    ],
)
def test_a_message_is_signed_for_each_kind_of_address(code, header, address):
    host = Host()
    host.ask("sign_message", b"hello", MESSAGE_PATH, code)
    shown, signature = host.ask("get_signed_msg")
    assert (shown, signer(signature, b"hello", "XTN")) == (address, address)
    assert signature[0] in (header, header + 1)


@pytest.mark.parametrize(
    ("firmware", "code", "reason"),
    [
        (
            "5.6.1",
            AF_P2SH,
            "Invalid address format: '8'\n\nChoose from p2pkh, p2wpkh, p2sh-p2wpkh.",
        ),
        ("6.6.0X", AF_P2TR, "Unsupported address format: 'p2tr'"),
        ("4.2.0", AF_P2SH, "Unknown/unsupported addr format"),
    ],
)
def test_a_message_for_another_kind_of_address_is_an_error(firmware, code, reason):
    assert Host(firmware=firmware).error("sign_message", b"hello", MESSAGE_PATH, code) == reason


def test_only_the_mk3_names_a_bad_message_while_it_is_busy():
    for firmware, expected in ("4.2.0", Exception), ("5.6.1", CCBusyError):
        host = Host(firmware=firmware, policy=None)
        host.ask("sign_message", b"hello")
        with pytest.raises(expected) as caught:
            host.ask("sign_message", b"x")
        assert ("too short" in str(caught.value)) == (firmware == "4.2.0")


def test_a_result_goes_to_whoever_polls_first_even_for_the_other_kind():
    host = Host(policy=ANYTHING)
    host.ask("sign_message", b"hello")
    assert host.error("get_signed_txn") == "too many values to unpack (expected 2)"
    host.request(host.fake.psbt(1))
    assert host.error("get_signed_msg") == "Confused usb.py:000"
    assert host.error("get_signed_txn") == "No active request"


def test_the_hundredth_refusal_is_answered_before_the_device_shuts_down():
    host = Host()
    host.fake.device.hsm.refusals = 99
    host.ask("sign_message", b"hello", "m/1")
    with pytest.raises(CCUserRefused):
        host.ask("get_signed_msg")
    assert '"refusals": 100' in host.ask("hsm_status")
    [shutdown] = host.cable.timers
    shutdown.run()
    assert not host.fake.device.powered


@pytest.mark.parametrize(
    ("arguments", "reason"),
    [
        ((0, 9, b"not psbt!"), "psbt"),
        ((0, 2**21 + 1, b"psbt\xff"), "psbt"),
        ((1, 300, b"x"), "alignment"),
        ((256, 300, b"x"), "offset"),
        ((0, 4, b"psbt\xff"), "long"),
    ],
)
def test_a_bad_upload_says_why(arguments, reason):
    assert Host().error("upload", *arguments) == reason


def test_the_mk3_takes_a_smaller_psbt():
    size = 384 * 1024
    host = Host(firmware="4.2.0")
    assert host.ask("upload", 0, size, b"psbt\xff") == 0
    assert host.error("upload", 0, size + 1, b"psbt\xff") == "psbt"


def test_a_request_must_name_the_upload():
    host = Host()
    size, digest = host.upload_file(host.fake.psbt(1))
    assert host.error("sign_transaction", size, bytes(32)) == "Checksum"
    assert host.error("sign_transaction", size - 1, digest) == "Checksum"
    assert host.error("sign_transaction", 50, digest) == "badlen"
    host.resync()
    assert host.error("sign_transaction", size, digest) == "Checksum"


def test_only_the_newest_firmware_guards_its_files():
    old = Host(firmware="5.4.5", policy=None)
    assert old.ask("upload", 256, 259, b"abc") == 256
    assert old.ask("download", 255, 5, 0) == b"\0abc\0"

    host = Host()
    assert host.error("download", 0, 10, 1) == "not allowed"
    size = len(host.sign(host.fake.psbt(1)))
    assert host.error("download", 0, 10, 0) == "not allowed: file no"
    assert host.error("download", 1, size, 1) == "not allowed: out of bounds"
    assert host.error("download", 0, 0, 1) == "len"
    assert host.error("download", 2**21, 1, 1) == "bad offset"
    host.upload_file(host.fake.psbt(1))
    assert host.error("download", 0, 10, 1) == "not allowed"


def test_a_defect_of_the_fake_is_reported_and_the_port_lives_on(monkeypatch):
    host = Host()
    monkeypatch.setattr(host.fake.device, "sign_psbt", lambda *_, **__: 1 / 0)
    host.request(host.fake.psbt(1))
    assert host.error("get_signed_txn") == "Confused usb.py:000"
    assert [type(fault) for fault in host.cable.faults] == [ZeroDivisionError]
    assert host.ask("block_chain") == "XTN"


def test_a_firmware_image_is_refused():
    host = Host(firmware="5.4.5", policy=None)
    block = bytes(128) + (0xCC001234).to_bytes(4, "little")
    assert host.error("upload", 0x3F00, 0x8000, block).endswith("does not model firmware upgrades")
