"""The reader takes every well-formed PSBT, and says what is wrong with any other."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from ckbunker_client import BunkerError, Cause, load_psbt
from ckbunker_client.verify import fields as keys
from ckbunker_client.verify.psbt import MAGIC, encode, parse
from ckbunker_client.verify.transaction import (
    compact_size,
    number,
    push,
    read_pushes,
    read_size,
    read_transaction,
    sized,
)
from tests.common import public_data

from .samples import PUBKEYS, X_ONLY, changed, le, unsigned, with_witnesses

V0 = unsigned("p2wpkh", "p2tr")
V2 = unsigned("p2wpkh", "p2tr", version=2)
TX = parse(V0).tx
FUNDING = parse(V0).inputs[0][keys.PREVIOUS_TX]


def refusal(raw):
    with pytest.raises(BunkerError) as caught:
        load_psbt(raw)
    return caught.value


def problem(raw):
    error = refusal(raw)
    assert error.cause is Cause.BAD_PSBT
    return error.detail.removeprefix("the PSBT is malformed: ")


@pytest.mark.parametrize("name", ["bip174.json", "bip370.json"])
def test_the_bips_vectors(name):
    vectors = public_data(name)
    causes = {
        "Network transaction, not PSBT format": Cause.RAW_TRANSACTION,
        "PSBT missing outputs": Cause.TRUNCATED,
    }
    for vector in vectors["invalid"]:
        assert refusal(vector["hex"]).cause is causes.get(vector["case"], Cause.BAD_PSBT), vector
    for vector in vectors["valid"]:
        psbt = parse(load_psbt(vector["base64"]))
        assert encode(psbt.globals, psbt.inputs, psbt.outputs).hex() == vector["hex"]


def test_bip_370s_lock_times():
    for vector in public_data("bip370.json")["timelock"]:
        if vector["locktime"] is None:
            assert "both a height lock and a time lock" in problem(vector["hex"])
        else:
            assert number(parse(load_psbt(vector["hex"])).tx.locktime) == vector["locktime"]


def test_both_versions_hold_the_same_transaction():
    assert parse(V2).tx == TX
    assert parse(V2).coins == parse(V0).coins
    assert parse(changed(V0, {keys.VERSION: le(0)}, "globals")).tx == TX


def test_what_version_2_leaves_out():
    bare = changed(changed(V2, {keys.SEQUENCE: None}), {keys.FALLBACK_LOCKTIME: None}, "globals")
    tx = parse(bare).tx
    assert (tx.inputs[0].sequence, tx.locktime) == (b"\xff" * 4, bytes(4))


HEIGHT, TIME = keys.REQUIRED_HEIGHT, keys.REQUIRED_TIME


@pytest.mark.parametrize(
    ("first", "second", "locktime"),
    [
        ({HEIGHT: 1}, {}, 1),
        ({HEIGHT: 255}, {HEIGHT: 256}, 256),
        ({HEIGHT: 499_999_999, TIME: 600_000_000}, {HEIGHT: 9, TIME: 600_000_001}, 499_999_999),
        ({HEIGHT: 9, TIME: 500_000_001}, {TIME: 500_000_000}, 500_000_001),
        ({HEIGHT: 9}, {TIME: 500_000_000}, None),
    ],
)
def test_the_inputs_decide_the_lock_time(first, second, locktime):
    raw = V2
    for index, locks in enumerate([first, second]):
        raw = changed(raw, {key: le(value) for key, value in locks.items()}, index=index)
    if locktime is None:
        assert problem(raw) == "its inputs need both a height lock and a time lock"
    else:
        assert number(parse(raw).tx.locktime) == locktime


# Place, type, key data and a good value. A byte more or less in the key spoils each.
GOOD_FIELDS = [
    ("globals", 0x01, bytes(78), bytes(4)),
    ("globals", 0x06, b"", b"\3"),
    ("inputs", 0x02, PUBKEYS[0], b"\x30"),
    ("inputs", 0x02, bytes(65), b"\x30"),
    ("inputs", 0x03, b"", le(1)),
    ("inputs", 0x04, b"", b""),
    ("inputs", 0x05, b"", b"\x51"),
    ("inputs", 0x06, bytes(65), bytes(8)),
    ("inputs", 0x07, b"", b""),
    ("inputs", 0x08, b"", b"\2\0\1\1"),
    ("inputs", 0x0A, bytes(20), b""),
    ("inputs", 0x0B, bytes(32), b""),
    ("inputs", 0x0C, bytes(20), b""),
    ("inputs", 0x0D, bytes(32), b""),
    ("inputs", 0x13, b"", bytes(64)),
    ("inputs", 0x14, bytes(64), bytes(65)),
    ("inputs", 0x15, bytes(65), b"\x51\xc0"),
    ("inputs", 0x16, X_ONLY, b"\1" + bytes(36)),
    ("inputs", 0x17, b"", X_ONLY),
    ("inputs", 0x18, b"", bytes(32)),
    ("outputs", 0x00, b"", b"\x51"),
    ("outputs", 0x01, b"", b"\x51"),
    ("outputs", 0x02, PUBKEYS[0], bytes(4)),
    ("outputs", 0x05, b"", X_ONLY),
    ("outputs", 0x06, b"", b"\0\xc0\1\x51"),
    ("outputs", 0x07, X_ONLY, bytes(5)),
]


def test_a_key_must_have_its_types_length():
    for place, kind, key_data, value in GOOD_FIELDS:
        key = bytes([kind]) + key_data
        good = changed(V2, {key: value}, place)
        assert load_psbt(good) == good
        for bad_key in {key + b"\0", key[:-1] or key + b"\0"}:
            assert "has the wrong length" in problem(changed(V2, {bad_key: value}, place)), key


@pytest.mark.parametrize(
    ("raw", "place", "changes", "words"),
    [
        (V0, "globals", {keys.UNSIGNED_TX: None}, "its unsigned transaction is missing"),
        (V0, "globals", {keys.VERSION: le(1)}, "its version is neither 0 nor 2"),
        (V0, "globals", {keys.VERSION: b"\0"}, "its version is invalid"),
        (V0, "globals", {keys.VERSION: le(2)}, "version 2 allows no unsigned transaction"),
        (V0, "globals", {keys.TX_VERSION: le(2)}, "version 0 allows no transaction version"),
        (V0, "inputs", {keys.SEQUENCE: le(0)}, "input 0: version 0 allows no sequence"),
        (V0, "outputs", {keys.SCRIPT: b""}, "output 0: version 0 allows no script"),
        (V2, "globals", {keys.VERSION: None}, "version 0 allows no transaction version"),
        (V2, "globals", {keys.INPUT_COUNT: None}, "its input count is missing"),
        (V2, "globals", {keys.OUTPUT_COUNT: b"\2\0"}, "its output count is invalid"),
        (V2, "globals", {keys.OUTPUT_COUNT: b""}, "its output count is invalid"),
        (V2, "inputs", {keys.OUTPUT_INDEX: None}, "input 0: its output index is missing"),
        (V2, "outputs", {keys.AMOUNT: None}, "output 0: its amount is missing"),
        (V2, "outputs", {keys.AMOUNT: le(1)}, "output 0: its amount is invalid"),
        (V2, "inputs", {HEIGHT: le(0)}, "input 0: its required height lock is invalid"),
        (V2, "inputs", {HEIGHT: le(500_000_000)}, "input 0: its required height lock is invalid"),
        (V2, "inputs", {HEIGHT: b"\1"}, "input 0: its required height lock is invalid"),
        (V2, "inputs", {TIME: le(499_999_999)}, "input 0: its required time lock is invalid"),
        (V2, "inputs", {TIME: le(1 << 30, 5)}, "input 0: its required time lock is invalid"),
        (V0, "inputs", {keys.SIGHASH: b"\1"}, "input 0: its sighash type is invalid"),
        (V0, "inputs", {keys.WITNESS_UTXO: bytes(10)}, "input 0: its witness UTXO is invalid"),
        (V0, "inputs", {keys.FINAL_WITNESS: b"junk"}, "input 0: its final witness is invalid"),
        (V0, "inputs", {b"\6" + PUBKEYS[0]: bytes(6)}, "input 0: its key path is invalid"),
        (V0, "inputs", {b"\6" + PUBKEYS[0]: b""}, "input 0: its key path is invalid"),
        (V0, "inputs", {b"\x13": bytes(66)}, "input 0: its Taproot signature is invalid"),
        (
            V0,
            "inputs",
            {b"\x16" + X_ONLY: b"\1" + bytes(32)},
            "input 0: its Taproot key path is invalid",
        ),
        (
            V0,
            "globals",
            {keys.UNSIGNED_TX: TX.encode([b"", b"\x51"])},
            "its unsigned transaction has a scriptSig",
        ),
        (
            V0,
            "globals",
            {keys.UNSIGNED_TX: with_witnesses(TX, [b"", b""], [[b"x"], []])},
            "its unsigned transaction cannot be read",
        ),
        (
            V0,
            "inputs",
            {keys.PREVIOUS_TX: FUNDING[:-1]},
            "input 0: its previous transaction cannot be read",
        ),
        (
            V0,
            "inputs",
            {keys.PREVIOUS_TX: FUNDING[:-1] + b"\1"},
            "input 0: its previous transaction does not hold the coin that it spends",
        ),
        (
            V2,
            "inputs",
            {keys.OUTPUT_INDEX: le(2)},
            "input 0: its previous transaction does not hold the coin that it spends",
        ),
        (
            V0,
            "inputs",
            {keys.WITNESS_UTXO: bytes(9)},
            "input 0: its witness UTXO contradicts its previous transaction",
        ),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_bad_field_is_named(raw, place, changes, words):
    assert problem(changed(raw, changes, place)) == words


def test_a_bad_field_is_found_after_an_unknown_one_and_in_any_input():
    raw = changed(V0, {b"\xf0any": b"thing", keys.SIGHASH: b""}, index=1)
    assert problem(raw) == "input 1: its sighash type is invalid"


def test_bad_framing_is_named():
    first_field = sized(keys.UNSIGNED_TX) + sized(TX.encode([b"", b""]))
    assert problem(MAGIC + first_field + V0[5:]) == "a key of type 0x00 is repeated"
    assert problem(V0 + b"\0") == "other data follows it"
    assert problem(MAGIC + b"\xfd\1\0" + V0[6:]) == "a length is not in its shortest form"
    with pytest.raises(BunkerError, match="it lacks the magic bytes"):
        parse(b"PSBT" + V0[4:])


def test_any_cut_is_truncated():
    raw = changed(unsigned("p2wpkh"), {b"\xf0": bytes(253)})
    for size in range(len(MAGIC), len(raw)):
        assert refusal(raw[:size]).cause is Cause.TRUNCATED, size
    for huge in (b"\xff" * 9, b"\xff" + le(1 << 32, 8), b"\xfe" + b"\xff" * 4):
        assert refusal(MAGIC + huge).cause is Cause.TRUNCATED
    endless = changed(V2, {keys.INPUT_COUNT: b"\xfe" + b"\xff" * 4}, "globals")
    assert refusal(endless).cause is Cause.TRUNCATED


def test_a_previous_transaction_may_have_a_witness_but_no_empty_one():
    funding = read_transaction(FUNDING)
    segwit = with_witnesses(funding.tx, funding.script_sigs, [[b"x"]])
    raw = changed(V0, {keys.PREVIOUS_TX: segwit, keys.WITNESS_UTXO: None})
    assert parse(raw).coins == parse(V0).coins
    assert read_transaction(segwit.replace(b"\1\1x", b"\0")) is None
    assert read_transaction(FUNDING + b"\0") is None


@pytest.mark.parametrize(
    ("size", "encoded"),
    [(252, "fc"), (253, "fdfd00"), (65_535, "fdffff"), (65_536, "fe00000100")],
)
def test_compact_sizes(size, encoded):
    assert compact_size(size).hex() == encoded
    assert read_size(bytes.fromhex(encoded), 0) == (size, len(encoded) // 2)


@pytest.mark.parametrize(
    ("size", "opcode"), [(0, "00"), (75, "4b"), (76, "4c4c"), (255, "4cff"), (256, "4d0001")]
)
def test_pushes(size, opcode):
    assert push(bytes(size)) == bytes.fromhex(opcode) + bytes(size)
    assert read_pushes(push(bytes(size)) * 2) == [bytes(size)] * 2


@pytest.mark.parametrize("script", ["51", "0201", "4c0101", "4c", "4d010001", "4e" + "00" * 78])
def test_a_script_that_is_not_plain_pushes(script):
    with pytest.raises(ValueError, match=r"^its script does not simply push data$"):
        read_pushes(bytes.fromhex(script))


@settings(max_examples=150)
@given(st.sampled_from([V0, V2]), st.integers(0, len(V2)), st.binary(max_size=9), st.integers(0, 9))
def test_any_bytes_are_read_faithfully_or_a_typed_error(raw, at, inserted, cut):
    raw = raw[:at] + inserted + raw[at + cut :]
    try:
        psbt = parse(load_psbt(raw))
    except BunkerError as error:
        assert error.cause in (Cause.BAD_PSBT, Cause.TRUNCATED, Cause.NEWLINES_TRANSLATED)
    else:
        assert encode(psbt.globals, psbt.inputs, psbt.outputs).strip() == raw.strip()
