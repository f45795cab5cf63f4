"""Reading the summaries of every release, and telling which firmwares fit."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from bunker_contract.analysis.summary.differences import differences
from bunker_contract.analysis.summary.fitting import (
    EVERY_FIRMWARE,
    loaded_by_each,
    with_hash,
)
from bunker_contract.analysis.summary.reader import read_status
from bunker_contract.strategies import policies
from coldcard_model import FIRMWARES, after_reboot, summarise
from tests.coldcard_model.policies import MK3, MK4, load, table
from tests.common import PAYEES

ANY_HASH = "0" * 64
MK3_RELEASES = "Mk3, or up to 5.0.6"


def summary(wallet="(non multisig)", path="m/1h", values="values", shared="(any path)", payee=None):
    """Written out by hand, as the releases' sources have it."""
    return (
        f"\nTransactions:\n- Rule #1: Any amount {wallet} will be approved provided it goes to: "
        f"{payee or PAYEES[0]}\n\nMessage signing:\n- Allowed if path matches: {path}\n"
        "\nOther policy:\n- MicroSD card will receive log entries.\n"
        f"- Address {values} will be shared, if path matches: {shared}.\n"
    )


@pytest.mark.parametrize("release", FIRMWARES)
def test_every_real_summary_is_read_and_its_firmware_fits(release):
    firmware = FIRMWARES[release]
    for row in table(release):
        if "summary" in row:
            reading = read_status(row["summary"], row["policy_hash"])
            assert firmware in reading.firmwares
            [expected] = loaded_by_each(row["policy"], [reading.policy.firmware])
            assert differences(expected, reading.policy) == []


OLD = {"values": "values values"}
OLDEST = OLD | {"path": "m/1'"}
EDGE = {"wallet": "(singlesig only)"}
MINISCRIPT = {"wallet": 'from miniscript wallet "vault"'}
MULTISIG = {"wallet": 'from multisig wallet "vault"'}


@pytest.mark.parametrize(
    ("words", "policy_hash", "releases"),
    [
        (OLDEST, None, [MK3_RELEASES]),
        (OLDEST, ANY_HASH, ["5.0.7 to 5.2.2, or 6.0.0X to 6.2.1X"]),
        (OLD | {"payee": PAYEES[0].upper()}, ANY_HASH, ["5.3.0 to 5.4.1"]),
        (OLD, ANY_HASH, ["5.3.0 to 5.4.1", "5.4.2 to 5.4.3"]),
        ({"shared": "(any P2SH)"}, ANY_HASH, ["5.4.4 to 5.6.1"]),
        (OLDEST | EDGE, ANY_HASH, ["6.2.2X"]),
        (OLD | MINISCRIPT, ANY_HASH, ["6.3.3X to 6.3.5X"]),
        (OLD | MULTISIG | {"shared": "msas OR (any P2SH)"}, ANY_HASH, ["6.3.3X to 6.3.5X"]),
        (MINISCRIPT | {"shared": "(any miniscript)"}, ANY_HASH, ["6.4.0X to 6.6.0X"]),
        (EDGE, ANY_HASH, ["6.4.0X to 6.6.0X"]),
        (EDGE, None, []),
    ],
)
def test_each_wording_tells_its_releases(words, policy_hash, releases):
    reading = read_status(summary(**words), policy_hash)
    assert reading.releases == releases
    assert reading.policy.msg_paths == ("m/1h",)


@pytest.mark.parametrize(
    "text",
    [
        summary() + "- Anyone may spend on Sundays.\n",
        summary(wallet="(on Sundays)"),
        summary(path="m/1'"),
        summary(**EDGE, shared="(any P2SH)"),
        summary().replace("#1", "#2"),
        "",
    ],
)
def test_a_text_that_no_release_gives_is_not_read(text):
    assert read_status(text, None) is None


@pytest.mark.parametrize("firmware", [MK4, MK4.on_hardware()], ids=repr)
def test_the_hours_or_the_hash_tell_the_width_of_floats(firmware):
    for policy in (
        load(period=615, firmware=firmware),
        load({"min_pct_self_transfer": 41}, firmware=firmware),
    ):
        reading = read_status(summarise(policy, "BTC"), policy.hash)
        assert {each.hardware for each in reading.firmwares} == {firmware.hardware}
        assert reading.policy.firmware == firmware


@pytest.mark.parametrize("shown", ["0.0015 BTC", "1.5 mXTN", "1500 bits", "150000 sats"])
def test_amounts_in_any_unit(shown):
    notes = "Up to 1 BTC per txn\nTransactions:\n- No logging."
    text = summarise(load({"max_amount": 150_000}, notes=notes), "BTC").replace("0.0015 BTC", shown)
    assert read_status(text, None).document == {"notes": notes, "rules": [{"max_amount": 150_000}]}


def test_odd_values():
    document = {"rules": [{"users": ["Doe, J"], "min_pct_self_transfer": 0.002}]}
    [policy] = loaded_by_each(document, [MK4])
    running = read_status(summarise(policy, "BTC"), policy.hash).policy
    assert running.rules[0].users == ("Doe, J",)
    assert differences(policy, running) == []


@pytest.mark.parametrize("min_users", [1, 2, 3])
@pytest.mark.parametrize("users", [("Doe, J", "Doe", "bob"), ("bob", "aa OR bb", "J, Doe")])
def test_the_devices_users_tell_where_a_name_ends(users, min_users):
    [policy] = loaded_by_each({"rules": [{"users": [*users], "min_users": min_users}]}, [MK4])
    running = read_status(summarise(policy, "BTC"), policy.hash, (*users, "carol")).policy
    assert running.rules == policy.rules


def test_one_user_cannot_pass_for_two():
    [policy] = loaded_by_each({"rules": [{"users": ["alice", "bob, carol"]}]}, [MK4])
    users = ("alice", "bob", "carol", "bob, carol")
    running = read_status(summarise(policy, "BTC"), policy.hash, users).policy
    assert running.rules == policy.rules


@settings(max_examples=25)
@given(st.sampled_from(EVERY_FIRMWARE), st.data())
def test_any_policy_is_read_back_on_any_firmware(firmware, data):
    document = data.draw(policies(["alice", "bob", "carol"], firmware=firmware))
    [policy] = loaded_by_each(document, [firmware])
    reading = read_status(summarise(policy, "XTN"), policy.hash)
    assert firmware in reading.firmwares
    assert differences(policy, reading.policy) == []


def test_a_hash_tells_the_spelling_of_paths_also_after_a_reboot():
    document = {"msg_paths": ["m/1h"], "set_sl": "x" * 16, "allow_sl": 1}
    policy = load(**document)
    loaded = loaded_by_each(document)
    through_ckbunker = load(**document | {"allow_sl": 13})
    for installed in policy, after_reboot(policy), through_ckbunker, after_reboot(through_ckbunker):
        fitting = [each.firmware for each in with_hash(loaded, installed.hash)]
        assert fitting == [each for each in EVERY_FIRMWARE if each.hardened_mark == "h"]
    assert with_hash(loaded, load(**document | {"allow_sl": 2}).hash) == []
    assert with_hash(loaded, load(**document, firmware=MK3).hash) == []
