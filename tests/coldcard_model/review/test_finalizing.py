"""Final transactions, against those of wallycore."""

from dataclasses import replace

import pytest

from coldcard_model.bitcoin import curve
from coldcard_model.bitcoin import psbt_fields as keys
from coldcard_model.bitcoin.chain import Form, locking_script
from coldcard_model.bitcoin.multisig import Wallet
from coldcard_model.bitcoin.psbt import parse
from coldcard_model.bitcoin.sighash import Sighashes
from coldcard_model.bitcoin.transaction import read_body, sized, txid_of, uint32
from coldcard_model.review.history import AmountHistory
from tests.common import wally

from .kit import (
    A_SIGNATURE,
    EDGE,
    MK3,
    NEW,
    OLD,
    PARTLY,
    WALLETS,
    add_input,
    answer,
    case,
    cases,
    drop_in,
    edit,
    make,
    origin,
    presigned,
    psbt,
    pubkey,
    put_in,
    set_coin,
    signed,
    signs,
)

FIRST = "m/84h/1h/0h/0/0"


def cannot_finalize(detail):
    return f"PSBT output failed ({detail})"


def test_version_2_is_finalized_like_version_0():
    assert signed(make(version=2), finalize=True) == signed(make(), finalize=True)


def test_the_signatures_of_an_unsorted_wallet_are_in_the_order_of_its_script():
    sorted_keys = WALLETS["p2wsh"].descriptor.keys
    for order in sorted_keys, sorted_keys[::-1]:
        wallet = Wallet("any", replace(WALLETS["p2wsh"].descriptor, keys=order, is_sorted=False))
        raw = wally.cosigned(make(wallet=wallet.descriptor.address))
        partial = signed(raw, EDGE, wallets=[wallet])
        assert signed(raw, EDGE, finalize=True, wallets=[wallet]) == wally.finalized(partial)


@pytest.mark.parametrize("firmware", [MK3, OLD, NEW, EDGE], ids=repr)
def test_legacy_and_segwit_inputs_are_finalized_together(firmware):
    raw = make(add_input("p2pkh"), add_input("p2sh-p2wpkh"))
    assert signed(raw, firmware, finalize=True) == wally.finalized(signed(raw, firmware))


@pytest.mark.parametrize(
    ("edits", "wallet"),
    [([put_in(keys.IN_REDEEM, bytes(22))], "p2wpkh"), ([drop_in(keys.IN_REDEEM)], "p2sh-p2wsh")],
    ids=["a stray redeem script", "a missing one"],
)
def test_only_the_redeem_script_of_a_wrapped_input_becomes_its_script(edits, wallet):
    raw = edit(wally.cosigned(make(wallet=wallet)), *edits)
    assert read_body(signed(raw, finalize=True))[0][0].script_sig == b""


@pytest.mark.parametrize(
    ("size", "push"),
    [(75, "4b"), (76, "4c4c"), (255, "4cff"), (256, "4d0001"), (65_535, "4dffff"), (65_536, None)],
)
def test_a_signature_of_any_length_that_came_with_the_psbt_is_pushed(size, push):
    key = pubkey("m/44h/1h/0h/0/1")
    raw = make(add_input("p2pkh", put_in(keys.PARTIAL_SIG + key, bytes(size))))
    if push:
        script_sig = read_body(signed(raw, finalize=True))[0][1].script_sig
        assert script_sig == bytes.fromhex(push) + bytes(size) + sized(key)
    else:
        expected = cannot_finalize("a signature or script is too long to push")
        assert answer(raw, NEW, finalize=True) == expected


def test_an_uncompressed_key_is_finalized_only_outside_segwit():
    key = curve.uncompressed(pubkey(FIRST))

    def finalizing(form):
        coin = set_coin(script=locking_script(form, key))
        raw = make(drop_in(keys.IN_PATH), put_in(keys.IN_PATH + key, origin(FIRST)), coin)
        return answer(raw, NEW, finalize=True)

    assert finalizing(Form.P2PKH) == signs()
    assert finalizing(Form.P2WPKH) == cannot_finalize("a segwit key is not compressed")


def test_a_third_signature_is_left_out():
    raw = wally.cosigned(wally.cosigned(make(wallet="p2wsh")), 2)
    assert signed(raw, OLD, finalize=True) == wally.finalized(signed(raw, OLD))


@pytest.mark.parametrize(("signers", "push"), [(7, b"\x4c\xf1"), (8, b"\x4d\x13\x01")])
def test_a_long_redeem_script_gets_the_right_push(signers, push):
    key = WALLETS["p2sh"].descriptor.keys[0]
    others = [
        key._replace(origin=key.origin._replace(fingerprint=uint32(n)), branches=((n + 1,),) * 2)
        for n in range(1, signers)
    ]
    wallet = Wallet("wide", replace(WALLETS["p2sh"].descriptor, keys=(key, *others), threshold=1))
    final = signed(
        make(wallet=wallet.descriptor.address, change=()), finalize=True, wallets=[wallet]
    )
    script = wallet.descriptor.address(False, 0).redeem_script
    assert read_body(final)[0][0].script_sig.endswith(push + script)


def test_a_bare_key_is_unlocked_by_its_signature_alone():
    script = locking_script(Form.P2PK, pubkey("m/44h/1h/0h/0/0"))
    raw = make(set_coin(script=script), wallet="p2pkh")
    [signature] = keys.entries(parse(signed(raw)).inputs[0], keys.PARTIAL_SIG).values()
    assert read_body(signed(raw, finalize=True))[0][0].script_sig == sized(signature)
    digest = Sighashes(parse(raw).tx, [None], mixed_up=False).legacy(0, script, 1)
    library = wally.library()
    library.ec_sig_verify(script[1:-1], digest, 1, library.ec_sig_from_der(signature[:-1]))


LACKS = cannot_finalize("input 1 lacks a signature")
NO_MULTISIG = cannot_finalize("this firmware cannot finalize a multisig input")

test_what_cannot_be_finalized = cases(
    case("another's input", psbt(add_input("stranger")), LACKS, mk3=signs(), finalize=True),
    case(
        "another's legacy input",
        psbt(add_input("p2pkh", drop_in(keys.IN_PATH))),
        LACKS,
        finalize=True,
    ),
    case(
        "too few signatures",
        psbt(wallet="p2wsh"),
        cannot_finalize("input 0 lacks a signature"),
        mk3=NO_MULTISIG,
        finalize=True,
    ),
    case(
        "an input signed by all its signers",
        psbt(add_input("p2sh", presigned())),
        LACKS,
        finalize=True,
    ),
    case(
        "a signed input without its coin",
        psbt(add_input("p2wpkh", presigned(), drop_in(keys.PREVIOUS_TX, keys.WITNESS_UTXO))),
        signs(1, "Unable to calculate fee: Some input(s) haven't provided UTXO(s): 1"),
        mk3="Missing UTXO(s). Cannot determine value being signed",
        old=signs(1, "Unable to calculate fee: Some input(s) haven't provided UTXO(s): 1", PARTLY),
        edge=cannot_finalize("input 1 has no coin"),
        finalize=True,
    ),
)


def test_edge_cannot_finalize_another_s_taproot_input():
    raw = make(add_input("p2tr", drop_in(keys.IN_TAP_PATH)), wallet="p2tr")
    assert answer(raw, EDGE, finalize=True) == LACKS


def test_only_edge_finalizes_a_segwit_input_that_came_signed_rightly():
    raw = make(add_input("p2wpkh", presigned()))
    key = pubkey("m/84h/1h/0h/0/1")
    stack = sized(A_SIGNATURE) + sized(key)
    mk3, new, edge = (signed(raw, each, finalize=True) for each in (MK3, NEW, EDGE))
    assert [read_body(each)[0][1].script_sig for each in (mk3, new, edge)] == [b"", stack, b""]
    assert mk3.endswith(b"\0" + bytes(4)) and A_SIGNATURE not in mk3
    assert edge.endswith(b"\2" + stack + bytes(4))


def test_multisig_change_is_remembered_when_it_is_finalized():
    history = AmountHistory()
    final = signed(wally.cosigned(make(wallet="p2wsh")), finalize=True, history=history)
    assert [history.remember(txid_of(final) + uint32(n), 1) for n in (0, 1)] == [1, 50_000]
    final = signed(make(), finalize=True, history=history)
    assert history.remember(txid_of(final) + uint32(1), 1) == 1
