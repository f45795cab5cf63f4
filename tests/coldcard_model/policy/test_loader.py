"""What the policy tables leave open, as each firmware's source has it."""

import pytest
from embit import base58

from coldcard_model import (
    MAX_SATS,
    PolicyError,
    PolicyProblem,
    Rule,
    WhitelistOptions,
    after_reboot,
    load_policy,
    read_json,
    summarise,
)
from tests.coldcard_model.policies import EDGE, MK3, MK4, OLDER_MK4, load
from tests.common import PAYEES

XPUB = (
    "tpubDC8msFGeGuwnKG9Upg7DM2b4DaRqg3CUZa5g8v2SRQ6K4NSkxUgd7HsL2XVWbVm39yBA4LAxysQAm397zwQSQoQ"
    "gewGiYZqrA9DsP4zbQ1M"
)


def complaint(*rules, **settings):
    with pytest.raises(PolicyError) as caught:
        load(*rules, **settings)
    return caught.value


def test_an_error_is_a_value_with_fields():
    error = complaint({"max_amount": -1})
    assert error.problem is PolicyProblem.OUT_OF_RANGE
    assert error.fields == {"key": "max_amount", "low": 0, "high": MAX_SATS}


@pytest.mark.parametrize(
    ("rule", "text"),
    [
        ([], "rules: must be dict"),
        ({"whitelist_opts": []}, "whitelist_opts: must be dict"),
        ({"min_pct_self_transfer": "5"}, "min_pct_self_transfer: must be float"),
        ({"min_pct_self_transfer": -0.5}, "min_pct_self_transfer: must be in range: [0..100]"),
        ({"max_amount": float("inf")}, "max_amount: must be integer"),
        ({"users": [["alice"]]}, "Unknown user: ['alice']"),
        ({"whitelist": [5]}, "bad address value: 5"),
        ({"whitelist": [XPUB]}, f"bad address value: {XPUB}"),
        ({"wallet": "x" * 21}, "wallet: length must be 1..20"),
        # With several faults, the firmware's order decides.
        ({"zzz": 1, "max_amount": -1, "per_period": 0.5}, "per_period: must be integer"),
        ({"zzz": 1, "wallet": "gone", "users": ["bob", "bob"]}, "dup users"),
        ({"zzz": 1, "patterns": ["X"]}, "unknown pattern: X"),
    ],
)
def test_a_bad_rule(rule, text):
    assert str(complaint(rule)) == text


def test_every_unknown_key_is_named():
    text = str(complaint({"max_amount": 1, "aa": 1, "bb": 2}))
    assert text in ("Unknown item: aa, bb", "Unknown item: bb, aa")


def test_what_is_no_policy():
    with pytest.raises(PolicyError, match="the policy: must be dict"):
        load_policy([], [])
    assert str(complaint(msg_paths=[5])) == "msg_paths: invalid path (5)"
    assert str(complaint({"per_period": 0})) == "Needs period to be specified"


def test_the_limits_themselves_load():
    rule = {"max_amount": MAX_SATS, "per_period": 0, "min_pct_self_transfer": 100, "wallet": "1"}
    policy = load(rule, period=4320, notes="x" * 80, set_sl="x" * 414, allow_sl=100)
    assert policy.rules == (Rule(0, MAX_SATS, wallet="1", min_pct_self_transfer=100.0),)
    assert load({"min_pct_self_transfer": 0}, notes="x").rules[0].min_pct_self_transfer == 0


def test_loose_values_are_taken_as_the_firmware_takes_them():
    rule = {"max_amount": 1e3, "local_conf": "false", "users": 0, "whitelist": None}
    policy = load(rule, msg_paths=["ANY"], share_addrs=["P2SH"], notes="\ud800", period=None)
    assert policy.rules == (Rule(max_amount=1000, local_conf=True),)
    assert type(policy.rules[0].max_amount) is int
    assert (policy.msg_paths, policy.share_addrs, policy.notes) == (("any",), ("p2sh",), "?")
    assert (policy.warnings_ok, policy.rules[0].users) == (False, ())


def test_whitelist_options_may_have_unknown_keys():
    policy = load({"whitelist": PAYEES, "whitelist_opts": {"mode": "", "colour": "red"}})
    assert policy.rules[0].whitelist_opts == WhitelistOptions("BASIC", False)


def test_only_newer_firmware_tidies_a_whitelist():
    shouted = PAYEES[0].upper()
    assert load({"whitelist": [shouted, PAYEES[1]]}).rules[0].whitelist == tuple(PAYEES[:2])
    assert load({"whitelist": [shouted, XPUB]}, firmware=MK3).rules[0].whitelist == (shouted, XPUB)
    assert complaint({"whitelist": ["x"]}).source_file == "utils.py"
    assert complaint({"whitelist": ["x"]}, firmware=MK3).source_file == "hsm.py"


def test_any_base58_with_a_checksum_loads_if_it_is_shorter_than_an_xpub():
    longest, too_long = (base58.encode_check(bytes([first]) + bytes(24)) for first in (5, 200))
    assert (len(longest), len(too_long)) == (39, 40)
    assert load({"whitelist": [longest]}).rules[0].whitelist == (longest,)
    assert complaint({"whitelist": [too_long]}).problem is PolicyProblem.BAD_ADDRESS


def test_only_the_newest_firmware_minds_a_wallet_name_that_is_enrolled_twice():
    document = {"rules": [{"wallet": "vault"}]}
    assert load_policy(document, [], ["vault"] * 2, OLDER_MK4).rules[0].wallet == "vault"
    with pytest.raises(PolicyError, match="unknown or ambiguous MS wallet: vault"):
        load_policy(document, [], ["vault"] * 2, MK4)


def test_edge_has_its_own_word_for_sharing_multisig_addresses():
    policy = load(share_addrs=["msas"], firmware=EDGE)
    assert policy.shares_multisig_addresses
    assert "if path matches: (any miniscript)." in summarise(policy, "XTN")
    assert not load(share_addrs=["any"], firmware=EDGE).shares_multisig_addresses
    assert str(complaint(share_addrs=["msas"])) == "share_addrs: invalid path (msas)"


def test_the_mk3_does_not_trim_a_path():
    assert load(msg_paths=[" m/1 "]).msg_paths == ("m/1",)
    assert complaint(msg_paths=[" m/1 "], firmware=MK3).problem is PolicyProblem.BAD_PATH


def test_what_a_policy_shares():
    policy = load(msg_paths=["m/1"], share_xpubs=["m/2"], share_addrs=["m/3"])
    paths = ["m", "m/1", "m/2", "m/3"]
    assert list(filter(policy.signs_message, paths)) == ["m/1"]
    assert list(filter(policy.shares_xpub, paths)) == ["m", "m/2"]
    assert list(filter(policy.shares_address, paths)) == ["m/3"]


def test_the_mk3_saves_its_own_spelling_and_a_cap_of_zero():
    rule = {"max_amount": 0, "per_period": 5}
    policy = load(rule, period=1, share_addrs=["p2sh", "m/1h/*h"], firmware=MK3)
    assert policy.saved() == {"period": 1, "share_addrs": ["p2sh", "m/1'/*'"], "rules": [rule]}


def test_secrets_stay_out_of_the_repr_and_the_locker_out_of_the_saved_file():
    policy = load(set_sl="a secret for the locker", allow_sl=1, boot_to_hsm="765432")
    assert "secret" not in repr(policy) + policy.saved_text()
    assert "765432" not in repr(policy)


def test_hardware_has_narrower_floats():
    def on(firmware):
        return load({"min_pct_self_transfer": 41}, period=615, firmware=firmware)

    simulator, hardware = on(MK4), on(MK4.on_hardware())
    assert " = 10.3 hrs" in summarise(simulator, "XTN")
    assert " = 10.2 hrs" in summarise(hardware, "XTN")
    assert '"min_pct_self_transfer": 41.00000000000001}' in simulator.saved_text()
    assert '"min_pct_self_transfer": 41.0}' in hardware.saved_text()
    assert simulator.hash != hardware.hash == after_reboot(hardware).hash


def test_an_amount_with_a_fraction_loses_digits_on_hardware():
    document = read_json('{"rules": [{"max_amount": 16777217.0}]}')
    assert load_policy(document, []).rules[0].max_amount == 16_777_217
    on_hardware = load_policy(document, [], firmware=MK4.on_hardware())
    assert on_hardware.rules[0].max_amount == 16_777_216
