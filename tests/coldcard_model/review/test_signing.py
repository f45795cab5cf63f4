"""Signatures, which wallycore judges."""

from dataclasses import replace
from random import Random

import pytest

from coldcard_model import DeviceError
from coldcard_model.bitcoin import curve
from coldcard_model.bitcoin import psbt_fields as keys
from coldcard_model.bitcoin.chain import Form, locking_script
from coldcard_model.bitcoin.keys import Keyring
from coldcard_model.bitcoin.psbt import parse
from coldcard_model.bitcoin.transaction import read_body, uint32
from coldcard_model.device.signing import sign
from coldcard_model.firmware.psbt_problems import SigningProblem
from fake_bunker import MNEMONIC
from tests.common import wally

from .kit import (
    EDGE,
    KEYS,
    MK3,
    MULTISIG_FORMS,
    NEW,
    OLD,
    SINGLE_FORMS,
    add_input,
    answer,
    drop_in,
    edit,
    edit_paths,
    flag,
    make,
    origin,
    put_global,
    reviewed,
    set_coin,
    set_tx,
    signed,
)

EVERY_FORM = (*SINGLE_FORMS, *MULTISIG_FORMS)


def cannot_finalize(detail):
    return f"PSBT output failed ({detail})"


def is_valid(raw, index):
    """By wallycore, with the other inputs' signatures taken out."""
    others = [n for n in range(len(parse(raw).inputs)) if n != index]
    alone = edit(raw, *(drop_in(keys.PARTIAL_SIG, keys.TAP_KEY_SIG, index=n) for n in others))
    try:
        return wally.verified_signatures(alone) == 1
    except ValueError:
        return False


@pytest.mark.parametrize("firmware", [MK3, OLD, NEW, EDGE], ids=repr)
@pytest.mark.parametrize("form", EVERY_FORM)
def test_each_form_is_signed_and_finalized_as_wally_does_it(form, firmware):
    raw = make(set_tx(locktime=77), wallet=form, inputs=2)
    multisig = form in MULTISIG_FORMS
    raw = wally.cosigned(raw) if multisig else raw
    partial = signed(raw, firmware)
    assert wally.verified_signatures(partial) == (4 if multisig else 2)
    if multisig and firmware is MK3:
        expected = cannot_finalize("this firmware cannot finalize a multisig input")
        assert answer(raw, firmware, finalize=True) == expected
    else:
        assert signed(raw, firmware, finalize=True) == wally.finalized(partial)


@pytest.mark.parametrize("value", [0x01, 0x81, 0x03, 0x83])
@pytest.mark.parametrize("form", ["p2wpkh", "p2pkh", "p2wsh", "p2tr"])
def test_each_sighash_flag(form, value):
    raw = make(flag(value, 1), wallet=form, inputs=3, change=[1_000, 49_000])
    result = signed(raw, EDGE)
    assert wally.verified_signatures(result) == 3
    fields = parse(result).inputs[1]
    [signature] = [v for k, v in fields.items() if k[:1] in (keys.PARTIAL_SIG, keys.TAP_KEY_SIG)]
    assert signature[-1] == value
    assert (keys.SIGHASH in fields) is (value != 1 or form == "p2tr")


@pytest.mark.parametrize("edits", [[], [flag(0)]])
def test_taproot_is_signed_with_the_default_flag_and_finalized(edits):
    raw = make(*edits, wallet="p2tr", inputs=4)  # keys of both parities
    partial = signed(raw, EDGE)
    assert wally.verified_signatures(partial) == 4
    fields = parse(partial).inputs[0]
    assert len(fields[keys.TAP_KEY_SIG]) == 64
    assert keys.SIGHASH not in fields
    assert signed(raw, EDGE, finalize=True) == wally.finalized(partial)


def test_schnorr_signatures_follow_the_random_source():
    raw = make(wallet="p2tr")
    results = [sign(reviewed(raw, EDGE), KEYS, finalize=False, random=Random(n)) for n in (1, 1, 2)]
    assert results[0] == results[1] != results[2]


@pytest.mark.parametrize(("first", "second"), [("p2tr", "p2wpkh"), ("p2wpkh", "p2tr")])
def test_edge_signs_the_later_of_taproot_and_segwit_wrongly(first, second):
    raw = make(add_input(second), wallet=first, change=())
    result = signed(raw, EDGE)
    assert [is_valid(result, 0), is_valid(result, 1)] == [True, False]
    mended = replace(EDGE, psbt=replace(EDGE.psbt, mixes_up_digests=False))
    assert wally.verified_signatures(signed(raw, mended)) == 2


def test_the_mk3_signs_a_legacy_input_with_a_witness_utxo_wrongly():
    def with_witness_utxo(psbt):
        [coin] = read_body(psbt.inputs[0][keys.PREVIOUS_TX])[1]
        psbt.inputs[0][keys.WITNESS_UTXO] = coin.encode()

    raw = make(with_witness_utxo, wallet="p2pkh")
    results = [edit(signed(raw, each), drop_in(keys.WITNESS_UTXO)) for each in (MK3, OLD)]
    assert [is_valid(result, 0) for result in results] == [False, True]


@pytest.mark.parametrize(("firmware", "as_legacy"), [(NEW, False), (EDGE, True)], ids=repr)
def test_a_wrapped_key_that_is_not_the_coins_is_signed_as_plain_p2sh_on_edge(firmware, as_legacy):
    raw = make(set_coin(script=locking_script(Form.P2SH, b"other")), wallet="p2sh-p2wpkh")
    [each] = reviewed(raw, firmware).inputs
    assert (each.form, each.segwit) == (
        (Form.P2SH, False) if as_legacy else (Form.P2SH_P2WPKH, True)
    )


@pytest.mark.parametrize(("form", "firmware"), [("p2wpkh", NEW), ("p2tr", EDGE)])
def test_a_corrupt_keyring_signs_wrongly(form, firmware):
    corrupt = Keyring(MNEMONIC)
    corrupt.corrupt = True
    result = sign(reviewed(make(wallet=form), firmware), corrupt, finalize=False, random=Random())
    assert not is_valid(result, 0)


def attempts_needed(firmware, lengths, monkeypatch):
    """`lengths` are those of R and S in the signatures that the curve gives, one after another."""
    tried = []

    def scripted(secret, digest, attempt):
        tried.append(attempt)
        r, s = lengths[attempt]
        return bytes([0x30, r + s + 4, 2, r]) + bytes(r) + bytes([2, s]) + bytes(s)

    monkeypatch.setattr(curve, "sign_ecdsa", scripted)
    signed(make(), firmware)
    return len(tried)


@pytest.mark.parametrize(
    ("lengths", "on_mk3", "on_mk4"),
    [
        ([(32, 32)], 1, 1),
        ([(33, 32), (32, 32)], 2, 2),
        ([(33, 31), (31, 32)], 1, 2),
        ([(33, 32)] * 12 + [(32, 32)], 10, 13),
    ],
)
def test_the_mk3_grinds_for_length_and_the_mk4_for_a_low_r(lengths, on_mk3, on_mk4, monkeypatch):
    assert [attempts_needed(each, lengths, monkeypatch) for each in (MK3, NEW)] == [on_mk3, on_mk4]


def test_which_inputs_come_back_with_a_sighash_field():
    raw = make(add_input("stranger"), add_input("stranger", drop_in(keys.IN_PATH)), flag(1))

    def flags(firmware):
        return [fields.get(keys.SIGHASH) for fields in parse(signed(raw, firmware)).inputs]

    assert flags(MK3) == [uint32(1)] * 3
    assert flags(OLD) == [None, uint32(1), None]
    assert flags(NEW) == flags(EDGE) == [None] * 3


@pytest.mark.parametrize(
    ("before", "value", "after"),
    [(None, 1, 0), (None, 0x81, 1), (None, 3, 4), (None, 0x83, 5), (0, 0x81, 0), (0xFF, 1, 0xFC)],
)
def test_version_2_notes_what_can_still_be_changed(before, value, after):
    stated = [] if before is None else [put_global(keys.MODIFIABLE, bytes([before]))]
    result = parse(signed(make(flag(value), *stated, version=2), OLD))
    assert result.globals[keys.MODIFIABLE] == bytes([after])


def test_a_late_failure_is_a_problem_of_its_own():
    raw = make(edit_paths("in", 0, lambda value: origin("m/84h/1h/0h/0/1")))
    with pytest.raises(DeviceError) as caught:
        signed(raw)
    assert caught.value.problem is SigningProblem.CANNOT_SIGN
