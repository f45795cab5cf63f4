"""Key paths and kinds of script, Taproot included, on each firmware."""

import pytest

from coldcard_model.bitcoin import psbt_fields as keys
from coldcard_model.bitcoin.chain import Form, locking_script
from coldcard_model.bitcoin.curve import uncompressed
from coldcard_model.bitcoin.psbt import parse
from coldcard_model.bitcoin.transaction import uint32

from .kit import (
    EDGE,
    KEYS,
    MK3,
    NEW,
    OLD,
    PARTLY,
    SINGLE_FORMS,
    STRANGER,
    add_input,
    answer,
    case,
    cases,
    drop_in,
    edge_limited,
    edit_paths,
    invalid,
    late,
    limited,
    make,
    origin,
    psbt,
    pubkey,
    put_in,
    set_coin,
    signed,
    signs,
)

NOT_OURS = "None of the keys involved in this transaction belong to this Coldcard"
NO_PATHS = "PSBT does not contain any key path information."
EDGE_NO_PATHS = "PSBT inputs do not contain any key path information."
ALL_SIGNED = "Transaction looks completely signed already?"
ZERO = "Zero XFP: Assuming XFP of zero should be replaced by correct XFP"
FIRST = "m/84h/1h/0h/0/0"
NO_UTXO = drop_in(keys.PREVIOUS_TX, keys.WITNESS_UTXO)
NO_CHANGE = {"change": ()}


def zero_fingerprint(value):
    return value.replace(KEYS.fingerprint, bytes(4))


def key_at(path, form=Form.P2WPKH, key=None):
    key = key or pubkey(path)
    coin = set_coin(script=locking_script(form, key))
    return drop_in(keys.IN_PATH), put_in(keys.IN_PATH + key, origin(path)), coin


test_key_paths = cases(
    case("none", psbt(flaw="no_key_paths"), NO_PATHS, edge=EDGE_NO_PATHS),
    case(
        "another wallet's",
        psbt(flaw="other_wallet"),
        f"{NOT_OURS} (need 73C5DA0A, found 397A4A50)",
        older=f"{NOT_OURS} (need 73C5DA0A, found 397A4A50).",
        edge=f"{NOT_OURS} (need 73C5DA0A).",
    ),
    case(
        "a zero fingerprint",
        psbt(edit_paths("in", 0, zero_fingerprint), edit_paths("out", 1, zero_fingerprint)),
        signs(1, ZERO),
    ),
    case(
        "a key of 34 bytes",
        psbt(put_in(keys.IN_PATH + b"\2" * 34, origin("m/1"))),
        invalid("a public key is malformed"),
    ),
    case(
        "a key that starts with 4",
        psbt(put_in(keys.IN_PATH + b"\4" * 33, origin("m/1"))),
        invalid("a public key is malformed"),
    ),
    case(
        "a ragged path",
        psbt(edit_paths("in", 0, lambda value: value + b"\0")),
        invalid("a key path is malformed"),
    ),
    case("eleven steps", psbt(*key_at("m" + "/1" * 11), **NO_CHANGE), signs()),
    case("twelve steps", psbt(*key_at("m" + "/1" * 12)), invalid("a key path is malformed")),
    case("one step", psbt(*key_at("m/1")), signs()),
    case(
        "the master key",
        psbt(*key_at("m")),
        signs(),
        older=invalid("a key path is empty"),
        edge=invalid("an input is to be signed with the master key"),
    ),
    case(
        "a path to another key",
        psbt(edit_paths("in", 0, lambda value: value[:-4] + uint32(9))),
        late("input 0 has a path that leads to another key"),
    ),
    case(
        "a key of another coin",
        psbt(add_input("p2wpkh", set_coin(script=b"\0\x14" + bytes(20)))),
        "Input #1: pubkey vs. address wrong",
    ),
    case(
        "a spare key of ours",
        psbt(put_in(keys.IN_PATH + pubkey("m/84h/1h/0h/0/5"), origin("m/84h/1h/0h/0/5"))),
        signs(),
        edge=late("a single-key input has several keys of ours"),
    ),
    case(
        "the coin's key listed as another's",
        psbt(
            edit_paths("in", 0, lambda value: STRANGER.fingerprint + value[4:]),
            put_in(keys.IN_PATH + pubkey("m/7"), origin("m/7")),
        ),
        signs(),
        older=signs(0),
        edge=invalid("the key of a coin is listed as another's"),
    ),
)

test_kinds_of_script = cases(
    *(case(form, psbt(wallet=form, inputs=2), signs(2)) for form in SINGLE_FORMS),
    case(
        "P2PK",
        psbt(add_input("p2pkh", *key_at(FIRST, Form.P2PK))),
        signs(2),
        older="Input #1: pubkey wrong",
        edge="Input #1: pubkey wrong",
    ),
    case(
        "P2PK, uncompressed",
        psbt(*key_at(FIRST, Form.P2PK, uncompressed(pubkey(FIRST))), wallet="p2pkh", **NO_CHANGE),
        signs(),
        older="Input #0: pubkey wrong",
        edge="Input #0: pubkey wrong",
    ),
    case(
        "unknown",
        psbt(set_coin(script=b"\x51")),
        "Unhandled scriptPubKey: 51",
        mk3=invalid("an input is of an unknown kind, which it cannot spend"),
    ),
    case(
        "empty",
        psbt(set_coin(script=b"")),
        "Unhandled scriptPubKey: ",
        mk3=invalid("an input is of an unknown kind, which it cannot spend"),
        old=invalid("a coin has no script"),
        edge=invalid("a coin has no script"),
    ),
    case(
        "OP_RETURN",
        psbt(set_coin(script=b"\x6a"), **NO_CHANGE),
        NOT_OURS,
        mk3=invalid("an input is of an unknown kind, which it cannot spend"),
        old=signs(0, limited(0)),
        edge=signs(0, edge_limited(0)),
    ),
    case(
        "Taproot with an ordinary key path",
        psbt(flaw="taproot_input"),
        "Install EDGE firmware to spend taproot.",
        mk3=invalid("an input is Taproot, which it cannot spend"),
        edge=invalid("a Taproot script has the key path of another kind of script"),
    ),
    case(
        "wrapped, without its script",
        psbt(add_input("p2sh-p2wpkh", drop_in(keys.IN_REDEEM))),
        "Missing redeem/witness script for input #1",
    ),
    case(
        "wrapped, with two keys",
        psbt(
            put_in(keys.IN_PATH + pubkey("m/7"), origin("m/7", STRANGER.fingerprint)),
            wallet="p2sh-p2wpkh",
            **NO_CHANGE,
        ),
        invalid("a P2SH-P2WPKH input has several keys"),
        older=late("this firmware tells multisig from P2SH-P2WPKH by the number of keys"),
        edge=signs(0, edge_limited(0)),
    ),
)


def tap_path(change):
    return edit_paths("in", 0, change)


def tap_key(key):
    entry = put_in(keys.IN_TAP_PATH + key, b"\0" + origin("m/86h/1h/0h/0/0"))
    return drop_in(keys.IN_TAP_PATH), entry


@pytest.mark.parametrize("firmware", [MK3, OLD, NEW], ids=repr)
def test_a_firmware_without_taproot_sees_no_key_paths_and_we_say_why(firmware):
    why = f"its inputs are Taproot, which firmware {firmware.release} cannot spend; only Edge can"
    assert answer(make(wallet="p2tr"), firmware) == f"{NO_PATHS} ({why})"


@pytest.mark.parametrize(
    ("edits", "expected"),
    [
        ([], signs()),
        ([drop_in(keys.IN_INTERNAL_KEY)], signs()),
        ([put_in(keys.IN_PATH + pubkey("m/7"), origin("m/7"))], signs()),
        ([tap_path(zero_fingerprint)], signs(1, ZERO)),
        ([put_in(keys.TAP_KEY_SIG, bytes(64))], ALL_SIGNED),
        ([add_input("p2tr", put_in(keys.TAP_KEY_SIG, bytes(65)))], signs(1, PARTLY)),
        (
            [put_in(keys.IN_TAP_PATH + pubkey("m/7")[1:], b"\1" + bytes(32) + origin("m/7"))],
            "fake-bunker does not model Taproot script paths",
        ),
        (
            [put_in(keys.TAP_MERKLE_ROOT, bytes(32))],
            invalid("a Taproot input of one key has a script tree"),
        ),
        (
            [tap_path(lambda value: b"\1" + bytes(32) + value[1:])],
            invalid("a Taproot internal key is in a leaf"),
        ),
        (tap_key(pubkey("m/7")[1:]), invalid("a Taproot key is not that of its coin")),
        (tap_key(bytes(32)), invalid("a Taproot key is not on the curve")),
        (tap_key(bytes(33)), invalid("a Taproot key path is malformed")),
        ([tap_path(lambda value: b"")], invalid("a Taproot key path is malformed")),
        (
            [put_in(keys.IN_INTERNAL_KEY, pubkey("m/7")[1:])],
            late("the Taproot internal key is not the one with the path"),
        ),
        (
            [add_input("stranger", NO_UTXO)],
            late("a Taproot signature covers every coin, and input 1 has none"),
        ),
    ],
)
def test_taproot_on_edge(edits, expected):
    assert answer(make(*edits, wallet="p2tr"), EDGE) == expected


@pytest.mark.parametrize(("firmware", "rewritten"), [(NEW, True), (EDGE, False)], ids=repr)
def test_a_zero_fingerprint_is_written_back_as_ours_except_on_edge(firmware, rewritten):
    result = parse(signed(make(edit_paths("in", 0, zero_fingerprint)), firmware))
    expected = origin(FIRST, KEYS.fingerprint if rewritten else bytes(4))
    assert result.inputs[0][keys.IN_PATH + pubkey(FIRST)] == expected


def test_other_fingerprints_are_listed_in_the_order_of_a_micropython_set():
    others = [put_in(keys.IN_PATH + pubkey(f"m/{n}"), origin("m/1", uint32(n))) for n in (3, 2)]
    raw = make(drop_in(keys.IN_PATH), *others)
    assert answer(raw, NEW) == f"{NOT_OURS} (need 73C5DA0A, found 02000000, 03000000)"
