"""Single-key change, the fee, output scripts and sighash flags, on each firmware."""

import pytest

from coldcard_model.bitcoin import psbt_fields as keys
from coldcard_model.bitcoin.chain import Form, locking_script
from fake_bunker import Payment

from .kit import (
    ACCOUNTS,
    EDGE,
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
    change_at,
    change_from,
    drop_in,
    drop_out,
    edge_limited,
    edit_paths,
    flag,
    invalid,
    late,
    limited,
    make,
    origin,
    presigned,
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
NOT_UNDERSTOOD = "Output?: Sending to a script that is not well understood."
NOT_RELAYED = "OP_RETURN: TX may not be relayed by some nodes."
CAUTION = "Caution: Some inputs have unusual SIGHASH values not used in typical cases."
ONLY_ALL = "Can only do SIGHASH_ALL"
TAPROOT = ACCOUNTS["p2tr"](False, 9).script
NO_FEE = "Unable to calculate fee: Some input(s) haven't provided UTXO(s): 1"
UNKNOWN_COIN = add_input("stranger", drop_in(keys.PREVIOUS_TX, keys.WITNESS_UTXO))
MK3_MISSING = "Missing UTXO(s). Cannot determine value being signed"


def edge_fraud(form, reason=""):
    return f"Output#1: {form} change output is fraudulent\n\n{reason}"


def crashes(firmware):
    return (
        f"fake-bunker does not model how firmware {firmware.release} crashes on showing this output"
    )


def data(size, sats=0):
    return Payment(sats, b"\x6a\x4c" + bytes([size]) + bytes(size))


def paying(*payments):
    return psbt(pay=[Payment(9_000), *payments])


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


def too_high(percent):
    return f"Network fee bigger than 10% of total amount (it is {percent}%)."


def big(percent):
    return signs(1, f"Big Fee: Network fee is more than 5% of total value ({percent}%).")


# The outputs come to 59,000 sats.
test_fee = cases(
    case("none", psbt(fee=0), signs()),
    case("one sat too few", psbt(flaw="overspend"), "Outputs worth more than inputs!"),
    case("just under 5%", psbt(fee=2_949), signs()),
    case("5%", psbt(fee=2_950), big("5.0")),
    case("just under 10%", psbt(fee=5_899), big("10.0")),
    case("10%", psbt(fee=5_900), too_high(10)),
    case("everything", psbt(pay=[Payment(0)], change=()), too_high(100)),
)


@pytest.mark.parametrize(
    ("fee", "in_simulator", "on_hardware"),
    [
        (49_999_999, "signs 1, sends 1000000000", "signs 1, sends 1000000000 | Big Fee"),
        (99_999_999, "signs 1, sends 1000000000 | Big Fee", "Network fee bigger than 10%"),
    ],
)
def test_32_bit_floats_round_a_fee_up_to_its_limit(fee, in_simulator, on_hardware):
    raw = make(pay=10**9, change=(), fee=fee)
    assert answer(raw, NEW).split(":")[0] == in_simulator
    assert answer(raw, NEW.on_hardware()).startswith(on_hardware)


test_scripts = cases(
    case(
        "Taproot",
        paying(Payment(1, TAPROOT)),
        signs(sent=9_001),
        mk3=signs(1, NOT_UNDERSTOOD, sent=9_001),
    ),
    case(
        "two unknown",
        paying(Payment(1, b"\x51"), Payment(1, b"\x52")),
        signs(1, "Output?: Sending to 2 not well understood script(s).", sent=9_002),
        mk3=signs(1, NOT_UNDERSTOOD, NOT_UNDERSTOOD, sent=9_002),
    ),
    case(
        "empty",
        paying(Payment(1, b"")),
        signs(1, "Output?: Sending to 1 not well understood script(s).", sent=9_001),
        mk3=crashes(MK3),
        old=invalid("an output has no script"),
        edge=invalid("an output has no script"),
    ),
    case(
        "worth nothing",
        paying(Payment(0)),
        signs(1, "Zero Value: Non-standard zero value output(s)."),
        mk3=signs(),
    ),
    case("80 bytes of data", paying(data(80)), signs()),
    case(
        "81 bytes of data",
        paying(data(81)),
        signs(1, NOT_RELAYED + "\nOP_RETURN > 80 bytes"),
        mk3=signs(),
    ),
    case(
        "data twice",
        paying(data(1), data(2)),
        signs(1, NOT_RELAYED + "\nMultiple OP_RETURN outputs: 2"),
        mk3=signs(),
    ),
    case(
        "data twice, once long",
        paying(data(1), data(81)),
        signs(1, NOT_RELAYED + "\nMultiple OP_RETURN outputs: 2\nOP_RETURN > 80 bytes"),
        mk3=signs(),
    ),
    case("a bare OP_RETURN", paying(Payment(0, b"\x6a")), signs(), mk3=crashes(MK3)),
    *(
        case(
            f"OP_RETURN {script.hex()}",
            paying(Payment(0, b"\x6a" + script)),
            signs(),
            mk3=crashes(MK3),
            old=crashes(OLD),
            edge=crashes(EDGE),
        )
        for script in (b"\x5d\1x", b"\x4d\1")
    ),
    case(
        "unchecked when the fee is unknown",
        psbt(UNKNOWN_COIN, pay=[Payment(9_000), Payment(0)], fee=50_000),
        signs(1, NO_FEE, limited(1)),
        mk3=MK3_MISSING,
        edge=signs(1, NO_FEE, edge_limited(1)),
    ),
)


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


NONE = "Sighash NONE is not allowed as funds could be going anywhere."
SINGLE = "Sighash SINGLE is not allowed as some outputs could be changed."

test_sighash_flags = cases(
    case("ALL", psbt(flag(1)), signs()),
    case("ALL, anyone can pay", psbt(flag(0x81)), signs(1, CAUTION), mk3=ONLY_ALL),
    *(case(f"NONE {n:x}", psbt(flag(n)), NONE, mk3=ONLY_ALL) for n in (2, 0x82)),
    *(
        case(
            f"SINGLE {n:x}",
            psbt(flag(n)),
            SINGLE,
            mk3=ONLY_ALL,
            old=signs(1, CAUTION),
            edge=signs(1, CAUTION),
        )
        for n in (3, 0x83)
    ),
    case(
        "SINGLE without its output",
        psbt(flag(3, 2), inputs=3),
        SINGLE,
        mk3=ONLY_ALL,
        old=late("SIGHASH_SINGLE input 2 has no output"),
        edge=late("SIGHASH_SINGLE input 2 has no output"),
    ),
    case("unknown", psbt(flag(0x41)), "Unsupported sighash flag 0x41", mk3=ONLY_ALL),
    case(
        "DEFAULT outside Taproot",
        psbt(flag(0)),
        "Unsupported sighash flag 0x0",
        mk3=ONLY_ALL,
        edge=invalid("SIGHASH_DEFAULT is only for Taproot"),
    ),
    case(
        "on a self-transfer",
        psbt(flag(0x81), pay=0),
        "Only sighash ALL is allowed for pure consolidation transactions.",
        mk3=ONLY_ALL,
        edge="Only sighash ALL/DEFAULT is allowed for pure consolidation transactions.",
    ),
    case(
        "unknown, on another's input",
        psbt(add_input("stranger", flag(0x41))),
        signs(1, limited(1)),
        mk3=ONLY_ALL,
        old=signs(),
        edge="Unsupported sighash flag 0x41",
    ),
    case(
        "NONE, on an input of ours that is signed",
        psbt(add_input("p2wpkh", flag(2), presigned())),
        NONE,
        mk3=ONLY_ALL,
        edge=signs(1, PARTLY),
    ),
)
