"""The coins of single-key inputs, and the inputs of others, on each firmware."""

import pytest

from coldcard_model import DeviceError
from coldcard_model.bitcoin import psbt_fields as keys
from coldcard_model.bitcoin.transaction import Transaction, TxOut, read_body, txid_of, uint32
from coldcard_model.review.history import AmountHistory
from coldcard_model.review.inputs import input_addresses

from .kit import (
    ACCOUNTS,
    EDGE,
    KEYS,
    MK3,
    NEW,
    OLD,
    PARTLY,
    add_input,
    answer,
    case,
    cases,
    drop_in,
    edge_limited,
    invalid,
    limited,
    make,
    presigned,
    psbt,
    put_in,
    reviewed,
    set_coin,
    signs,
)

MISSING = "Missing own UTXO(s). Cannot determine value being signed"
MK3_MISSING = "Missing UTXO(s). Cannot determine value being signed"
ALL_SIGNED = "Transaction looks completely signed already?"
NO_FEE = "Unable to calculate fee: Some input(s) haven't provided UTXO(s): 1"
UNVERIFIED = "Unable to calculate fee: Some input(s) provided unverified witness UTXO(s): 1"
NO_UTXO = drop_in(keys.PREVIOUS_TX, keys.WITNESS_UTXO)


def witness_utxo_only(psbt):
    fields = psbt.inputs[0]
    fields[keys.WITNESS_UTXO] = read_body(fields.pop(keys.PREVIOUS_TX))[1][0].encode()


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


def test_the_addresses_of_the_inputs_that_give_their_coin():
    raw = make(add_input("p2wpkh", NO_UTXO), add_input("p2sh-p2wsh"), add_input("p2tr"))
    expected = [
        ACCOUNTS[form](False, n) for n, form in [(0, "p2wpkh"), (2, "p2sh-p2wsh"), (3, "p2tr")]
    ]
    assert input_addresses(raw, EDGE) == expected
    with pytest.raises(DeviceError, match=r"^Invalid PSBT$"):
        input_addresses(make(put_in(keys.WITNESS_UTXO, b"")), EDGE)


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
