"""The container and the shape of a PSBT, on each firmware."""

import pytest

from coldcard_model import DeviceError
from coldcard_model.bitcoin import psbt_fields as keys
from coldcard_model.bitcoin.psbt import parse
from coldcard_model.bitcoin.transaction import FINAL_SEQUENCE, TxOut, sized, uint32
from coldcard_model.firmware.psbt_problems import PsbtProblem
from fake_bunker import Payment

from .kit import (
    EDGE,
    MK3,
    NEW,
    OLD,
    case,
    cases,
    drop_in,
    drop_out,
    invalid,
    make,
    psbt,
    pubkey,
    put_global,
    put_in,
    put_out,
    reviewed,
    set_sequences,
    set_tx,
    signed,
    signs,
    unreadable,
)

NO_V2 = unreadable("this firmware reads no PSBT of version 2")
NO_GLOBALS = unreadable("this firmware takes no other global field")
REPEATS = unreadable("a key repeats")
KEY_DATA = unreadable("a key has data that its type does not take")
NO_PROOFS = "fake-bunker does not model BIP-322 messages and proofs of reserves"
IDLE = "Bad Locktime: Locktime has no effect! None of the nSequences decremented."
FULL_FEE = "Network fee bigger than 10% of total amount (it is 100%)."
UNKNOWN = b"\x77z"
PROOF = {"pay": [Payment(0, b"\x6a")], "change": ()}


def twice(put, key=UNKNOWN):
    entry = sized(key) + sized(b"value")
    return lambda: make(put(key, b"value")).replace(entry, entry * 2)


def repeated(place):
    return f"Duplicate key. Key for unknown value already provided in {place}."


def only_one_input_of_nothing(psbt):
    psbt.tx.outputs = psbt.outputs = []
    psbt.tx.inputs[0] = psbt.tx.inputs[0]._replace(script_sig=bytes(20))


def sized_wrongly(name, edit):
    return case(name, psbt(edit), signs(), edge=invalid(f"a {name} has the wrong size"))


test_reading = cases(
    case("plain", psbt(), signs()),
    case(
        "no magic", lambda: b"q" + make()[1:], unreadable("it does not start with the PSBT magic")
    ),
    case("cut short", psbt(flaw="truncated"), unreadable("it ends too early")),
    case("junk after the end", lambda: make() + b"junk", signs()),
    case("unknown global", psbt(put_global(UNKNOWN, b"")), signs(), mk3=NO_GLOBALS),
    case("stated version 0", psbt(put_global(keys.VERSION, uint32(0))), signs(), mk3=NO_GLOBALS),
    case(
        "stated version 2",
        psbt(put_global(keys.VERSION, uint32(2))),
        invalid("the version does not fit the fields"),
        mk3=NO_GLOBALS,
    ),
    case("input key twice", twice(put_in), REPEATS, mk3=signs(), edge=repeated("input")),
    case("output key twice", twice(put_out), REPEATS, mk3=signs(), edge=repeated("output")),
    case(
        "global key twice",
        twice(put_global),
        REPEATS,
        mk3=NO_GLOBALS,
        edge=repeated("global namespace"),
    ),
    case(
        "final script twice",
        twice(put_in, keys.FINAL_SCRIPT),
        REPEATS,
        mk3=signs(),
        edge=repeated("input"),
    ),
    case(
        "data on a bare key",
        lambda: make(put_in(UNKNOWN, b"")).replace(b"\2\x77z", b"\2\4z"),
        KEY_DATA,
    ),
    case(
        "a long length that could be short",
        lambda: make(put_in(UNKNOWN, b"")).replace(b"\2\x77z", b"\xfd\2\0\x77z"),
        unreadable("a length is not in its shortest form"),
        mk3=signs(),
    ),
    case("a value of 253 bytes", psbt(put_in(UNKNOWN, bytes(253))), signs()),
    case("a value of 65,536 bytes", psbt(put_in(UNKNOWN, bytes(65_536))), signs()),
    case(
        "a short number",
        psbt(put_in(keys.SIGHASH, b"\1\0\0")),
        unreadable("a number has fewer than four bytes"),
    ),
    case("a long number", psbt(put_in(keys.SIGHASH, b"\1\0\0\0\7")), signs()),
    case(
        "a field of version 2",
        psbt(put_in(keys.SEQUENCE, uint32(1))),
        invalid("version 0 with a field of version 2"),
        mk3=signs(),
    ),
)

test_version_2 = cases(
    case("plain", psbt(version=2), signs(), mk3=NO_V2),
    *(
        case(detail, psbt(edit, version=2), invalid(detail), mk3=NO_V2)
        for edit, detail in [
            (put_global(keys.VERSION, uint32(0)), "the version does not fit the fields"),
            (drop_in(keys.PREVIOUS_TXID), "version 2 without a whole field 0x0e"),
            (put_out(keys.OUT_AMOUNT, bytes(7)), "version 2 without a whole field 0x03"),
            (drop_out(keys.OUT_SCRIPT), "version 2 without an output's script"),
            (put_in(keys.NEEDS_TIME, uint32(499_999_999)), "a time lock is a height"),
            (put_in(keys.NEEDS_HEIGHT, uint32(0)), "a height lock is out of range"),
            (put_in(keys.NEEDS_HEIGHT, uint32(500_000_000)), "a height lock is out of range"),
        ]
    ),
)

test_the_transaction = cases(
    case("version 1", psbt(set_tx(version=1)), signs()),
    case(
        "version 0",
        psbt(set_tx(version=0)),
        invalid("transaction version 0"),
        older=unreadable("unknown transaction version"),
    ),
    case(
        "version 3",
        psbt(set_tx(version=3)),
        signs(),
        older=unreadable("unknown transaction version"),
    ),
    case("version 4", psbt(set_tx(version=4)), unreadable("unknown transaction version")),
    case("no outputs", psbt(only_one_input_of_nothing), invalid("there are no outputs")),
    case(
        "a proof without its message",
        psbt(**PROOF),
        invalid("a lone empty OP_RETURN needs a BIP-322 message"),
        older=invalid("the transaction is too short"),
        edge=NO_PROOFS,
    ),
    case(
        "a proof",
        psbt(put_global(keys.PROOF_MESSAGE, b"hello"), **PROOF),
        NO_PROOFS,
        mk3=NO_GLOBALS,
        old=invalid("the transaction is too short"),
    ),
    case(
        "62 bytes",
        psbt(pay=[Payment(0, b"\x6a\0")], change=()),
        FULL_FEE,
        mk3=invalid("the transaction is too short"),
    ),
    case("an idle lock time", psbt(flaw="idle_locktime"), signs(1, IDLE), mk3=signs()),
    case(
        "a lock time that one input enables",
        psbt(set_tx(locktime=5), set_sequences(FINAL_SEQUENCE, 0), inputs=2),
        signs(2),
    ),
    case("final, without a lock time", psbt(set_sequences(FINAL_SEQUENCE)), signs()),
)

test_sizes_that_only_edge_knows = cases(
    sized_wrongly("Taproot signature", put_in(keys.TAP_KEY_SIG, bytes(63))),
    sized_wrongly("Taproot script signature", put_in(keys.TAP_SCRIPT_SIG + bytes(63), bytes(64))),
    sized_wrongly("Taproot leaf", put_in(keys.TAP_LEAF_SCRIPT + bytes(34), b"\xc0")),
    sized_wrongly("Taproot internal key", put_in(keys.IN_INTERNAL_KEY, bytes(33))),
    sized_wrongly("Taproot internal key", put_out(keys.OUT_INTERNAL_KEY, bytes(33))),
    case(
        "signature",
        psbt(put_in(keys.PARTIAL_SIG + pubkey("m/7"), bytes(74))),
        "Transaction looks completely signed already?",
        edge=invalid("a signature has the wrong size"),
    ),
    case(
        "MuSig2",
        psbt(put_in(b"\x1a" + bytes(33), bytes(33))),
        signs(),
        edge="fake-bunker does not model MuSig2",
    ),
)


@pytest.mark.parametrize(
    ("firmware", "kept"), [(MK3, True), (OLD, False), (NEW, False), (EDGE, True)], ids=repr
)
def test_only_some_keep_the_proprietary_output_fields_of_others(firmware, kept):
    theirs = keys.PROPRIETARY + b"\3bdk\0"
    raw = make(put_out(theirs, b"1"), put_out(keys.ATTESTATION, b"2"), put_in(theirs, b"3"))
    result = parse(signed(raw, firmware), EDGE)
    assert (theirs in result.outputs[1]) is kept
    assert result.outputs[1][keys.ATTESTATION] == b"2"
    assert result.inputs[0][theirs] == b"3"


def test_an_error_is_a_problem_with_fields():
    with pytest.raises(DeviceError) as caught:
        reviewed(make(flaw="fatal_fee"))
    assert caught.value.problem is PsbtProblem.FEE_TOO_HIGH
    assert caught.value.fields == {"limit": 10, "percent": 20.0}


def test_version_2_is_the_same_transaction_as_version_0():
    assert parse(make(version=2, inputs=2)).tx == parse(make(inputs=2)).tx
    assert parse(make()).tx.outputs[0] == TxOut(9_000, Payment(0).to)
