"""The commands other than signatures, as ckcc-protocol sends them."""

import json
from base64 import b32decode
from struct import pack

import pytest
from ckcc.constants import (
    AF_P2TR,
    AF_P2WPKH,
    AF_P2WSH,
    USER_AUTH_HMAC,
    USER_AUTH_SHOW_QR,
    USER_AUTH_TOTP,
)
from ckcc.protocol import CCBusyError
from embit.descriptor import Descriptor
from embit.networks import NETWORKS

from coldcard_model import FIRMWARES, NotModelled
from fake_bunker import TWO_TIER, multisig_setup

from .cable import Host

FORBIDDEN = "Not allowed in HSM mode"


def status(host):
    return json.loads(host.ask("hsm_status"))


@pytest.mark.parametrize("release", FIRMWARES)
def test_the_version_is_the_profiles(release):
    host = Host(firmware=release)
    _, version, _, _, model = host.firmware_version()
    assert (version, model) == (release, "mk3" if release == "4.2.0" else "mk4")
    host.is_simulator = True
    assert host.is_edge() == (release == "6.6.0X")


@pytest.mark.parametrize(
    "command", [b"rebo", b"enrl", b"hsms", b"nwur", b"rmur", b"pass", b"back", b"bagi", b"what"]
)
def test_hsm_mode_forbids_all_but_its_own_commands(command):
    assert Host().error(command) == FORBIDDEN


def test_an_unknown_command_is_refused_and_one_not_modelled_says_so():
    host = Host(policy=None)
    assert host.error(b"what") == "Unknown cmd"
    assert host.error(b"WHAT") == "Unknown SIMULATOR cmd"
    assert host.error("miniscript_ls") == "Unknown cmd"
    assert not host.cable.faults
    for command in (b"back", b"passphrase", b"EXECprint(1)", b"dfu_"):
        assert "does not model" in host.error(command)
    assert [type(fault) for fault in host.cable.faults] == [NotModelled] * 4


@pytest.mark.parametrize(("firmware", "answer"), [("5.6.1", "badlen"), ("5.4.5", "Checksum")])
def test_only_the_newest_firmware_minds_spare_bytes(firmware, answer):
    host = Host(firmware=firmware, policy=None)
    assert host.error(b"enrl" + bytes(37)) == answer
    assert host.error(b"enrl" + bytes(35)) == "buffer too small"


def test_keys_and_addresses_are_shared_only_on_the_policys_paths():
    host = Host(policy={"share_xpubs": ["m/84'/*'"], "share_addrs": ["m/84'/1'/0'/0/*"]})
    assert host.ask("get_xpub", "m") == host.master_xpub
    assert host.ask("get_xpub", "m/84h/1h").startswith("tpub")
    assert host.error("get_xpub", "m/84h/1") == FORBIDDEN
    assert host.error("get_xpub", "m/x") == "invalid characters in path"
    assert host.ask("show_address", "m/84h/1h/0h/0/0", AF_P2WPKH).startswith("tb1q6rz28m")
    assert host.error("show_address", "m/84h/1h/0h/1/0", AF_P2WPKH) == FORBIDDEN
    assert host.error("show_p2sh_address", 1, [[1]], bytes(40)) == FORBIDDEN


def test_only_edge_shows_a_taproot_address():
    path = "m/86h/0h/0h/0/0"
    assert (  # BIP-86's first vector
        Host(firmware="6.6.0X", chain="BTC", policy=None).ask("show_address", path, AF_P2TR)
        == "bc1p5cyxnuxmeuwuvkwfem96lqzszd02n6xdcjrs20cac6yqjjwudpxqkedrcr"
    )
    assert Host(policy=None).error("show_address", path, AF_P2TR) == "Assertion chains.py:000"
    assert Host(policy=None).error("show_address", path, 2) == "Unknown/unsupported addr format"


def test_an_address_stays_on_the_screen_until_a_key_is_pressed():
    host = Host(policy=None)
    host.ask("show_address", "m/1")
    with pytest.raises(CCBusyError):
        host.ask("sign_message", b"hello")
    host.press("y")
    host.ask("sign_message", b"hello")
    host.ask("show_address", "m/1")
    assert host.fake.device.prompt.subject == "address"

    mk3 = Host(firmware="4.2.0", policy=None)
    mk3.ask("sign_message", b"hello")
    with pytest.raises(CCBusyError):
        mk3.ask("show_address", "m/1")


def test_a_policy_is_installed_with_a_key_press_and_offered_again_after_a_reboot():
    host = Host(policy=None)
    assert host.error("hsm_start") == "No existing policy"
    assert host.error("get_storage_locker") == "need hsm"
    host.ask("hsm_start", *host.upload_file(json.dumps(TWO_TIER).encode()))
    assert status(host)["approval_wait"]
    host.press("y")
    assert host.ask("get_storage_locker") == TWO_TIER["set_sl"].encode()
    host.fake.reboot(approve=False)
    assert (status(host)["active"], status(host)["approval_wait"]) == (False, True)


@pytest.mark.parametrize(
    ("file", "reason"),
    [
        (b"{nope", "hsm_ux.py:000: JSON parse fail"),
        (b"[" * 100_000, "hsm_ux.py:000: JSON parse fail"),
        (b"null", "hsm_ux.py:000: 'NoneType' object has no attribute 'get'"),
        (b'{"period": 0}', "hsm.py:000: period: must be in range: [1..4320]"),
    ],
    ids=["junk", "deep", "null", "range"],
)
def test_a_bad_policy_says_why(file, reason):
    host = Host(policy=None, encrypt=False)
    assert host.error("hsm_start", *host.upload_file(file)) == f"HSM Policy invalid: {reason}"


def test_the_menu_switch_stops_hsm_commands_except_on_the_mk3():
    assert Host(hsm_commands=False).error("hsm_status") == "HSM commands disabled"
    assert status(Host(hsm_commands=False, firmware="4.2.0"))["active"]


def test_outside_hsm_mode_a_user_is_made_tried_and_deleted():
    host = Host(policy=None, users={})
    step = host.fake.totp_step
    assert host.ask("create_user", b"erin", USER_AUTH_TOTP, b"abcdefghij") == ""
    code = host.fake.code("erin").encode()
    assert host.error("create_user", b"erin", USER_AUTH_TOTP, b"abcdefghij") == "exists"
    assert host.error("create_user", b"fay", USER_AUTH_HMAC, bytes(10)) == "Assertion users.py:000"
    assert host.error("create_user", b"fay", 9, bytes(10)) == "Assertion users.py:000"
    assert [host.ask("user_auth", b"erin", code, step) for _ in range(2)] == ["", "replay"]
    host.ask("delete_user", b"erin")
    assert host.ask("user_auth", b"erin", code, step) == "unknown user"


def test_older_firmware_picks_a_secret_and_the_newest_cannot():
    assert Host(policy=None).error("create_user", b"erin", USER_AUTH_TOTP) == "badlen"
    host = Host(firmware="5.4.5", policy=None)
    secret = host.ask("create_user", b"erin", USER_AUTH_TOTP)
    assert b32decode(secret) == host.fake.device.users["erin"].secret
    password = host.ask("create_user", b"fay", USER_AUTH_HMAC)
    assert host.hash_password(password.encode()) == host.fake.device.users["fay"].secret
    assert host.ask("create_user", b"gus", USER_AUTH_TOTP | USER_AUTH_SHOW_QR) == ""


def test_a_wallet_is_enrolled_only_on_approval():
    host = Host(policy=None)
    file = multisig_setup("vault")
    check = 0
    for line in file.splitlines()[-3:]:
        check ^= int.from_bytes(bytes.fromhex(line[:8]), "little")
    for key, enrolled in ("x", 0), ("y", 1):
        host.ask("multisig_enroll", *host.upload_file(file.encode()))
        host.press(key)
        assert host.ask("multisig_check", 2, 3, check) == enrolled
    assert host.send_recv(pack("<4s3I", b"msck", 1, 3, check)) == 0
    assert status(host)["wallets"] == ["vault"]


def test_a_multisig_address_is_shown_only_for_an_enrolled_wallets_script():
    host = Host(multisig=[multisig_setup()], policy={"share_addrs": ["p2sh"]})
    wallet = Descriptor.from_string(host.fake.descriptor("vault")).derive(5, 0)
    keys = sorted(wallet.keys, key=lambda key: key.sec())
    paths = [[int.from_bytes(key.fingerprint, "little"), *key.derivation] for key in keys]
    script = wallet.witness_script().data
    shown = host.ask("show_p2sh_address", 2, paths, script, AF_P2WSH)
    assert shown == wallet.address(NETWORKS["test"])
    assert "not found" in host.error("show_p2sh_address", 1, paths, script, AF_P2WSH)
    assert "pk#1 wrong" in host.error("show_p2sh_address", 2, paths[::-1], script, AF_P2WSH)


def test_edge_keeps_wallets_by_name():
    host = Host(firmware="6.6.0X", policy=None)
    host.ask("miniscript_enroll", *host.upload_file(multisig_setup(firmware="6.6.0X").encode()))
    host.press("y")
    assert host.ask("miniscript_ls") == '["vault"]'
    wallet = Descriptor.from_string(json.loads(host.ask("miniscript_get", "vault"))["desc"])
    address = host.ask("miniscript_address", "vault", True, 7)
    assert address == wallet.derive(7, 1).address(NETWORKS["test"])
    assert host.error("miniscript_address", "other") == "Miniscript wallet not found"
    assert host.error("multisig_check", 2, 3, 1) == "Miniscript wallet not found"
    assert host.error(b"msxxvault") == "Unknown cmd"
    upload = host.upload_file(host.fake.psbt(1, wallet="vault"))
    assert host.error("sign_transaction", *upload, miniscript_name="other").endswith("not found")
    host.ask("miniscript_delete", "vault")
    host.press("y")
    assert host.ask("miniscript_ls") == "[]"


@pytest.mark.parametrize(("command", "state"), [("logout", (False, 1)), ("reboot", (True, 2))])
def test_the_power_goes_only_after_the_answer(command, state):
    host = Host(policy=None)
    device = host.fake.device
    host.ask(command)
    assert (device.powered, device.boots) == (True, 1)
    host.cable.timers[0].run()
    assert (device.powered, device.boots) == state
