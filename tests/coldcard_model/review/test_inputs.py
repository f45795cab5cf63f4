"""Single-key and Taproot inputs, on each firmware."""

import pytest

from coldcard_model import DeviceError
from coldcard_model.bitcoin import psbt_fields as keys
from coldcard_model.bitcoin.chain import Form, locking_script
from coldcard_model.bitcoin.curve import uncompressed
from coldcard_model.bitcoin.psbt import parse
from coldcard_model.bitcoin.transaction import Transaction, TxOut, read_body, txid_of, uint32
from coldcard_model.review.history import AmountHistory

from .kit import (
    ACCOUNTS,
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
    presigned,
    psbt,
    pubkey,
    put_in,
    reviewed,
    set_coin,
    signed,
    signs,
)

NOT_OURS = "None of the keys involved in this transaction belong to this Coldcard"
NO_PATHS = "PSBT does not contain any key path information."
EDGE_NO_PATHS = "PSBT inputs do not contain any key path information."
MISSING = "Missing own UTXO(s). Cannot determine value being signed"
MK3_MISSING = "Missing UTXO(s). Cannot determine value being signed"
ALL_SIGNED = "Transaction looks completely signed already?"
NO_FEE = "Unable to calculate fee: Some input(s) haven't provided UTXO(s): 1"
UNVERIFIED = "Unable to calculate fee: Some input(s) provided unverified witness UTXO(s): 1"
ZERO = "Zero XFP: Assuming XFP of zero should be replaced by correct XFP"
FIRST = "m/84h/1h/0h/0/0"
NO_UTXO = drop_in(keys.PREVIOUS_TX, keys.WITNESS_UTXO)
NO_CHANGE = {"change": ()}


def zero_fingerprint(value):
    return value.replace(KEYS.fingerprint, bytes(4))


def witness_utxo_only(psbt):
    fields = psbt.inputs[0]
    fields[keys.WITNESS_UTXO] = read_body(fields.pop(keys.PREVIOUS_TX))[1][0].encode()


def key_at(path, form=Form.P2WPKH, key=None):
    key = key or pubkey(path)
    coin = set_coin(script=locking_script(form, key))
    return drop_in(keys.IN_PATH), put_in(keys.IN_PATH + key, origin(path)), coin


def spend_output(number):
    def change(psbt):
        txin = psbt.tx.inputs[0]
        psbt.tx.inputs[0] = txin._replace(outpoint=txin.outpoint[:32] + uint32(number))

    return change


def second_of_a_segwit_parent(psbt):
    fields = psbt.inputs[0]
    inputs, [coin], _ = read_body(fields[keys.PREVIOUS_TX])
    parent = Transaction(2, inputs, [TxOut(1, b""), coin], 0)
    fields[keys.PREVIOUS_TX] = parent.encode(witnesses=[[b"witness"]])
    psbt.tx.inputs[0] = psbt.tx.inputs[0]._replace(outpoint=txid_of(parent.encode()) + uint32(1))


def repeat_input(index):
    def change(psbt):
        psbt.inputs.append(psbt.inputs[index])
        psbt.tx.inputs.append(psbt.tx.inputs[index])

    return change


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

test_coins = cases(
    case("no UTXO", psbt(flaw="missing_utxo"), MISSING, mk3=MK3_MISSING),
    case("only the previous transaction", psbt(drop_in(keys.WITNESS_UTXO)), signs()),
    case("only a witness UTXO", psbt(witness_utxo_only), signs()),
    case("wrapped, only a witness UTXO", psbt(witness_utxo_only, wallet="p2sh-p2wpkh"), signs()),
    case(
        "legacy, only a witness UTXO",
        psbt(add_input("p2pkh", witness_utxo_only)),
        "Legacy input #1 requires non-witness UTXO",
        older=signs(2),
        edge=signs(2),
    ),
    case(
        "a witness UTXO that contradicts the previous transaction",
        psbt(put_in(keys.WITNESS_UTXO, TxOut(1, ACCOUNTS["p2wpkh"](False, 0).script).encode())),
        signs(),
        older="Outputs worth more than inputs!",
        edge="Outputs worth more than inputs!",
    ),
    case(
        "a witness UTXO that is cut short",
        psbt(drop_in(keys.PREVIOUS_TX), put_in(keys.WITNESS_UTXO, bytes(8) + b"\1")),
        invalid("an output ends too early"),
    ),
    case(
        "another previous transaction",
        psbt(put_in(keys.PREVIOUS_TX, bytes(60))),
        invalid("a previous transaction has the wrong id"),
    ),
    case("a segwit parent", psbt(second_of_a_segwit_parent, wallet="p2pkh"), signs()),
    case(
        "an output that the parent lacks",
        psbt(spend_output(1), wallet="p2pkh"),
        invalid("a previous transaction lacks the output that is spent"),
    ),
    case("negative", psbt(add_input("p2wpkh", set_coin(sats=-1))), invalid("an input is negative")),
    case(
        "one worth nothing",
        psbt(add_input("p2wpkh", sats=0)),
        signs(2),
        mk3=invalid("an input is worth nothing"),
    ),
    case(
        "all worth nothing",
        psbt(set_coin(sats=0)),
        invalid("the inputs are worth nothing"),
        mk3=invalid("an input is worth nothing"),
    ),
    case("twice", psbt(add_input("p2wpkh"), repeat_input(1)), "Duplicate inputs", older=signs(3)),
    case(
        "a short redeem script",
        psbt(put_in(keys.IN_REDEEM, bytes(21))),
        invalid("an input's script is too short"),
    ),
    case(
        "a short witness script",
        psbt(put_in(keys.IN_WITNESS, bytes(29))),
        invalid("an input's script is too short"),
    ),
    case("a spare witness script", psbt(put_in(keys.IN_WITNESS, bytes(30))), signs()),
)

test_inputs_of_others = cases(
    case(
        "with their key paths",
        psbt(add_input("stranger"), add_input("stranger")),
        signs(1, limited("1, 2")),
        older=signs(),
        edge=signs(1, edge_limited("1, 2")),
    ),
    case(
        "without key paths",
        psbt(add_input("stranger", drop_in(keys.IN_PATH))),
        signs(1, limited(1)),
        edge=signs(1, edge_limited(1)),
    ),
    case(
        "without a UTXO, before one of ours",
        psbt(add_input("stranger", NO_UTXO), add_input("p2wpkh")),
        signs(2, NO_FEE, limited(1)),
        mk3=MK3_MISSING,
        edge=signs(2, NO_FEE, edge_limited(1)),
    ),
    *(
        case(
            f"with an amount that nothing proves: {name}",
            psbt(add_input(wallet, drop_in(keys.IN_PATH), *edits, witness_utxo_only)),
            signs(1, UNVERIFIED, limited(1)),
            older=signs(1, limited(1)),
            edge=signs(1, edge_limited(1)),
        )
        for name, wallet, edits in [
            ("P2PKH", "p2pkh", []),
            ("P2SH", "p2sh", []),
            ("a false wrapper", "p2sh-p2wpkh", [put_in(keys.IN_REDEEM, b"\0\x14" + bytes(20))]),
        ]
    ),
    case("signed", psbt(add_input("stranger", presigned())), signs(1, PARTLY)),
    case("ours, signed", psbt(add_input("p2wpkh", presigned())), signs(1, PARTLY)),
    case(
        "ours, signed, without a UTXO",
        psbt(add_input("p2wpkh", presigned(), NO_UTXO)),
        signs(1, NO_FEE),
        mk3=MK3_MISSING,
        old=signs(1, NO_FEE, PARTLY),
    ),
    case(
        "signed, without key paths",
        psbt(add_input("stranger", presigned(), drop_in(keys.IN_PATH))),
        signs(1, PARTLY),
        edge=invalid("a signed input has no key path"),
    ),
    case("all signed", psbt(presigned()), ALL_SIGNED),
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


@pytest.mark.parametrize(("repeated", "noticed"), [(99, True), (100, False)])
def test_only_the_first_hundred_inputs_are_watched_for_duplicates(repeated, noticed):
    raw = make(repeat_input(repeated), inputs=101, fee=0, change=())
    try:
        reviewed(raw)
    except DeviceError as error:
        assert (str(error), noticed) == ("Duplicate inputs", True)
    else:
        assert not noticed


def claiming(sats, wallet, *edits):
    """Input 1 is the same coin each time, under another amount."""
    coin = put_in(keys.WITNESS_UTXO, TxOut(sats, ACCOUNTS[wallet](False, 1).script).encode())
    return make(add_input(wallet, drop_in(keys.PREVIOUS_TX), coin, *edits))


CHANGED = "Input#1: Expected 0.000001 but PSBT claims 0.00000101 XTN"


@pytest.mark.parametrize(
    ("wallet", "edits", "noticed_by"),
    [
        ("p2wpkh", [], [MK3, OLD, NEW, EDGE]),
        ("p2sh-p2wpkh", [], [MK3, OLD, NEW, EDGE]),
        ("p2pkh", [], [MK3]),
        ("stranger", [], [MK3, OLD]),
        ("p2wpkh", [presigned()], [MK3]),
        ("p2wsh", [presigned(KEYS.fingerprint)], [MK3, OLD, NEW]),
    ],
)
def test_a_segwit_coin_cannot_come_back_with_another_amount(wallet, edits, noticed_by):
    def notices(firmware):
        history = AmountHistory()
        for sats in 100, 100, 101:
            last = answer(claiming(sats, wallet, *edits), firmware, history=history)
            assert sats == 101 or not last.startswith("Input#")
        return last == CHANGED

    assert [each for each in (MK3, OLD, NEW, EDGE) if notices(each)] == noticed_by


def test_the_history_holds_128_coins_and_30_after_a_reboot():
    def remembered(history, number):
        return history.remember(uint32(number), 2) == 1

    def filled(count):
        history = AmountHistory()
        for number in range(count):
            history.remember(uint32(number), 1)
        return history

    assert remembered(filled(128), 0)
    assert remembered(filled(129), 1)
    assert not remembered(filled(129), 0)
    rebooted = filled(100)
    rebooted.power_cycle()
    assert [remembered(rebooted, number) for number in (99, 70, 69)] == [True, True, False]
