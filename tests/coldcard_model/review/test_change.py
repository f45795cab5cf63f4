"""Single-key change and its paths, on each firmware."""

import pytest

from coldcard_model.bitcoin import psbt_fields as keys
from coldcard_model.bitcoin.chain import Form, locking_script

from .kit import (
    ACCOUNTS,
    EDGE,
    NEW,
    OLD,
    SINGLE_FORMS,
    STRANGER,
    add_input,
    answer,
    case,
    cases,
    change_at,
    change_from,
    drop_in,
    drop_out,
    edit_paths,
    invalid,
    make,
    origin,
    psbt,
    pubkey,
    put_in,
    put_out,
    set_coin,
    set_output,
    signs,
)

FRAUD = "Output#1: Change output is fraudulent"
DECEPTION = "Output#1: Deception regarding change output. BIP-32 path doesn't match actual address."
NOT_CHANGE = signs(sent=59_000)
CHANGE = "m/84h/1h/0h/1/0"
UNKNOWN_WITH_PATH = invalid("a Taproot or unknown output has a key path of ours")
TAPROOT = ACCOUNTS["p2tr"](False, 9).script
UNKNOWN_COIN = add_input("stranger", drop_in(keys.PREVIOUS_TX, keys.WITNESS_UTXO))


def edge_fraud(form, reason=""):
    return f"Output#1: {form} change output is fraudulent\n\n{reason}"


SPARE_KEY = put_out(keys.OUT_PATH + pubkey("m/7"), origin("m/7", STRANGER.fingerprint))

test_change = cases(
    *(
        case(f"to {form}", psbt(wallet=form, change=[1_000, 2_000]), signs())
        for form in SINGLE_FORMS
    ),
    case("unmarked", psbt(drop_out(keys.OUT_PATH)), NOT_CHANGE),
    case("another wallet's", psbt(change_from("stranger")), NOT_CHANGE),
    case("P2WPKH to another key", psbt(flaw="change_fraud"), FRAUD, edge=edge_fraud("p2wpkh")),
    case(
        "P2PKH to another key",
        psbt(flaw="change_fraud", wallet="p2pkh"),
        FRAUD,
        edge=edge_fraud("p2pkh"),
    ),
    case(
        "wrapped, to another address",
        psbt(flaw="change_fraud", wallet="p2sh-p2wpkh"),
        FRAUD,
        mk3=signs(),
        edge=edge_fraud("p2sh-p2wpkh", "spk mismatch"),
    ),
    case(
        "wrapped, with another script",
        psbt(put_out(keys.OUT_REDEEM, b"\0\x14" + bytes(20)), wallet="p2sh-p2wpkh"),
        FRAUD,
        edge=signs(),
    ),
    case(
        "wrapped, without its script",
        psbt(drop_out(keys.OUT_REDEEM), wallet="p2sh-p2wpkh"),
        "Missing redeem script for output #1",
        mk3="Missing redeem/witness script for output #1",
        edge=signs(),
    ),
    case(
        "wrapped, with two keys",
        psbt(SPARE_KEY, wallet="p2sh-p2wpkh"),
        NOT_CHANGE,
        mk3=invalid("a single-key output has several keys"),
    ),
    case(
        "P2WSH with the script of one key",
        psbt(set_output(1, script=b"\0\x20" + bytes(32)), wallet="p2sh-p2wpkh"),
        FRAUD,
        mk3=NOT_CHANGE,
        edge=NOT_CHANGE,
    ),
    case("two keys", psbt(SPARE_KEY), invalid("a single-key output has several keys")),
    case(
        "a path to another key",
        psbt(edit_paths("out", 1, lambda value: origin("m/84h/1h/0h/1/7"))),
        DECEPTION,
    ),
    case(
        "P2PK",
        psbt(set_output(1, script=locking_script(Form.P2PK, pubkey(CHANGE)))),
        signs(),
        older="Output#1: P2PK change output is fraudulent",
        edge=edge_fraud("p2pk"),
    ),
    case(
        "P2PK to another key",
        psbt(set_output(1, script=locking_script(Form.P2PK, pubkey("m/7")))),
        "Output#1: P2PK change output is fraudulent",
        edge=edge_fraud("p2pk"),
    ),
    case(
        "Taproot with an ordinary key path",
        psbt(set_output(1, script=TAPROOT)),
        NOT_CHANGE,
        mk3=UNKNOWN_WITH_PATH,
        edge=invalid("a Taproot script has the key path of another kind of script"),
    ),
    case(
        "OP_RETURN with a key path",
        psbt(set_output(1, script=b"\x6a\1x")),
        NOT_CHANGE,
        mk3=UNKNOWN_WITH_PATH,
    ),
    case(
        "negative",
        psbt(set_output(0, sats=-1), set_output(1, sats=59_001)),
        invalid("an output is negative"),
        mk3=signs(sent=-1),
    ),
)


@pytest.mark.parametrize(
    ("edits", "expected"),
    [
        ([set_output(1, script=TAPROOT)], edge_fraud("p2tr")),
        ([put_out(keys.OUT_TAP_PATH + pubkey("m/7")[1:], b"\0" + origin("m/7"))], NOT_CHANGE),
        ([edit_paths("out", 1, lambda value: b"\0" + origin("m/86h/1h/0h/1/7"))], DECEPTION),
    ],
)
def test_taproot_change_on_edge(edits, expected):
    assert answer(make(*edits, wallet="p2tr"), EDGE) == expected


def trouble(oddity, path, usual="m/84h/1h/0h/{0~1}/{0~200}"):
    expected = f" not {usual} expected" if usual else ""
    return f"Troublesome Change Outs: Output#1: {oddity}: {path}{expected}"


def odd_change(oddity, path):
    warning = trouble(oddity, path)
    in_primes = warning.replace("h/", "'/").replace("h not m", "' not m")
    return case(path, psbt(change_at(path)), signs(1, warning), mk3=signs(1, in_primes))


def spending_at(path, index=0):
    script = locking_script(Form.P2WPKH, pubkey(path))
    entry = put_in(keys.IN_PATH + pubkey(path), origin(path), index)
    return drop_in(keys.IN_PATH, index=index), entry, set_coin(index, script=script)


test_change_paths = cases(
    odd_change("has wrong path length (4 not 5)", "m/84h/1h/0h/1"),
    odd_change("has different hardening pattern", "m/84h/1h/0h/1/0h"),
    odd_change("goes to diff path prefix", "m/84h/1h/1h/1/0"),
    odd_change("2nd last component not 0 or 1", "m/84h/1h/0h/2/0"),
    odd_change("last component beyond reasonable gap", "m/84h/1h/0h/1/201"),
    case("at the end of the gap", psbt(change_at("m/84h/1h/0h/0/201"), inputs=2), signs(2)),
    case("inputs two steps deep", psbt(*spending_at("m/0/0")), signs()),
    case(
        "inputs of several depths",
        psbt(*spending_at("m/0/0/0", 1), change_at("m/9"), inputs=2),
        signs(2),
    ),
    case(
        "change like the second input",
        psbt(*spending_at("m/84h/1h/5h/0/0"), inputs=2),
        signs(2, trouble("goes to diff path prefix", CHANGE, "m/84h/1h/5h/{0~1}/{0~201}")),
        mk3=signs(
            2, trouble("goes to diff path prefix", "m/84'/1'/0'/1/0", "m/84'/1'/5'/{0~1}/{0~201}")
        ),
        edge=signs(2),
    ),
)


@pytest.mark.parametrize(
    ("spent", "change", "expected"),
    [
        (["m/1/0h/5h"], "m/1/1h/205h", None),
        (["m/1/0h/5"], "m/1/2h/0", ("2nd last component not 0 or 1", "m/1/{0~1}'/{0~205}")),
        (
            ["m/1/0/5h"],
            "m/1/0/206h",
            ("last component beyond reasonable gap", "m/1/{0~1}/{0~205}'"),
        ),
        (["m/1/0/0", "m/2/0/0"], "m/3/0/0", ("goes to diff path prefix", None)),
        (["m/1/0/0", "m/1/0/0h"], "m/3/0/0", ("goes to diff path prefix", None)),
    ],
)
def test_what_edge_expects_of_a_change_path(spent, change, expected):
    inputs = [edit for index, path in enumerate(spent) for edit in spending_at(path, index)]
    warnings = [trouble(expected[0], change, expected[1])] if expected else []
    raw = make(*inputs, change_at(change), inputs=len(spent))
    assert answer(raw, EDGE) == signs(len(spent), *warnings)


def test_only_edge_checks_change_paths_when_the_fee_is_unknown():
    raw = make(UNKNOWN_COIN, change_at("m/7"))
    assert ["Troublesome" in answer(raw, each) for each in (OLD, NEW, EDGE)] == [False, False, True]
