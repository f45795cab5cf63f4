"""Multisig inputs, change and addresses, on each firmware."""

from dataclasses import replace

import pytest

from coldcard_model import DeviceError, spend_of
from coldcard_model.bitcoin import psbt_fields as keys
from coldcard_model.bitcoin.chain import Form, address_of, locking_script
from coldcard_model.bitcoin.enrolment import read_wallet
from coldcard_model.bitcoin.keys import Origin
from coldcard_model.bitcoin.multisig import Wallet, multisig_address, script_keys
from coldcard_model.bitcoin.transaction import uint32
from coldcard_model.firmware.psbt_problems import ScriptProblem
from fake_bunker import multisig_setup
from fake_bunker.builders.accounts import stranger

from .kit import (
    COSIGNER,
    EDGE,
    KEYS,
    MULTISIG_FORMS,
    NEW,
    PARTLY,
    VAULT,
    WALLETS,
    add_input,
    answer,
    case,
    cases,
    change_from,
    drop_in,
    drop_out,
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
    put_out,
    reviewed,
    set_coin,
    signs,
    xpubs,
)

FIRST = VAULT.descriptor.address(False, 0)
NOT_CHANGE = signs(sent=59_000)
UNKNOWN = "Unknown multisig wallet"
SKIPPED = signs(0, edge_limited(0), sent=59_000)


def vault(*edits, wallet="p2wsh", **shape):
    return psbt(*edits, wallet=wallet, **shape)


def variant(wallet=VAULT, **changes):
    return Wallet("variant", replace(wallet.descriptor, **changes))


def with_impostor(wallet):
    """Another key under the first cosigner's fingerprint and path."""
    ours, cosigner, third = wallet.descriptor.keys
    impostor = cosigner._replace(xpub=stranger(9).extended_key(cosigner.origin.path, "XTN"))
    return variant(wallet, keys=(ours, impostor, third)).descriptor.address


def position(address):
    """Of the first cosigner's key in the script, from 1."""
    pubkeys = script_keys(address.witness_script or address.redeem_script)
    return 1 + [address.origins[key].fingerprint for key in pubkeys].index(COSIGNER)


def mismatch(derived, stated):
    return f"spk mismatch\n\ncalc:\n{derived.hex()}\n\npsbt:\n{stated.hex()}"


def on_edge(reason, index=0):
    return f"Input #{index}: {reason}\n\nwallet.py:410"


def false_cosigner(form, change):
    account = with_impostor(WALLETS[form])
    false, true = account(change, 0), WALLETS[form].descriptor.address(change, 0)
    wrong = f"pk#{position(false)} wrong, tried: "
    path = f"/_/_/_/_/{int(change)}/0"
    outside = "p2wsh" if form == "p2wsh" else "p2sh"
    if change:
        raw, start = vault(change_from(account), wallet=form), FALSE_CHANGE
        edge = f"Output#1: {outside} change output is fraudulent\n\n"
        edge += mismatch(true.script, false.script)
    else:
        raw, start = psbt(wallet=account), "Input #0: "
        edge = on_edge(mismatch(true.script, false.script))
    usual, mk3 = f"{start}{wrong}[397A4A50{path}]", f"{start}{wrong}(m=397A4A50)\nm{path}"
    return case(f"a false cosigner in {form}", raw, usual, mk3=mk3, edge=edge)


def script_edit(change):
    return lambda psbt: psbt.inputs[0].update(
        {keys.IN_WITNESS: change(psbt.inputs[0][keys.IN_WITNESS])}
    )


def swapped(script):
    return script[:1] + script[35:69] + script[1:35] + script[69:]


def as_redeem_script(side):
    def change(psbt):
        if side == "in":
            psbt.inputs[0][keys.IN_REDEEM] = psbt.inputs[0].pop(keys.IN_WITNESS)
        else:
            psbt.outputs[1][keys.OUT_REDEEM] = psbt.outputs[1].pop(keys.OUT_WITNESS)

    return change


FALSE_CHANGE = "Output#1: P2WSH or P2SH change output script: "
OTHER_COIN = b"\0\x20" + bytes(32)
ONE_OF_ONE = read_wallet(multisig_setup(threshold=1, signers=1), KEYS, "XTN", NEW)

test_inputs = cases(
    *(case(form, vault(wallet=form, inputs=2), signs(2)) for form in MULTISIG_FORMS),
    *(false_cosigner(form, change=False) for form in MULTISIG_FORMS),
    case("not enrolled", vault(), UNKNOWN, edge=SKIPPED, wallets=[]),
    case("another threshold", vault(), UNKNOWN, edge=SKIPPED, wallets=[variant(threshold=3)]),
    case("another kind", vault(), UNKNOWN, mk3=signs(), edge=SKIPPED, wallets=[WALLETS["p2sh"]]),
    case(
        "another account of a cosigner",
        vault(edit_paths("in", 0, lambda value: origin("m/48h/1h/1h/2h/0/0", COSIGNER), COSIGNER)),
        UNKNOWN,
        edge=SKIPPED,
    ),
    case(
        "a key too many",
        vault(put_in(keys.IN_PATH + pubkey("m/7"), origin("m/7", b"else"))),
        UNKNOWN,
        edge=SKIPPED,
    ),
    case(
        "another coin",
        vault(add_input("p2wsh", set_coin(script=OTHER_COIN))),
        "Input #1: spk mismatch",
        mk3=signs(2),
        edge=on_edge(mismatch(VAULT.descriptor.address(False, 1).script, OTHER_COIN), 1),
    ),
    case(
        "a hardened step",
        vault(edit_paths("in", 0, lambda value: value[:-1] + b"\x80", COSIGNER)),
        "Input #0: hard deriv",
        edge=on_edge("derivation indexes"),
    ),
    case(
        "a path that ends at the account",
        vault(edit_paths("in", 0, lambda value: value[:-8], COSIGNER)),
        f"Input #0: pk#{position(FIRST)} wrong, tried: [397A4A50]",
        mk3=f"Input #0: pk#{position(FIRST)} wrong, tried: (m=397A4A50)\n",
        edge=on_edge("derivation indexes"),
    ),
    case(
        "another index for one cosigner",
        vault(edit_paths("in", 0, lambda value: value[:-4] + uint32(1), COSIGNER)),
        f"Input #0: pk#{position(FIRST)} wrong, tried: [397A4A50/_/_/_/_/0/1]",
        mk3=f"Input #0: pk#{position(FIRST)} wrong, tried: (m=397A4A50)\nm/_/_/_/_/0/1",
        edge=on_edge("derivation indexes"),
    ),
    *(
        case(reason, vault(script_edit(change)), f"Input #0: {reason}", edge=signs())
        for change, reason in [
            (swapped, "BIP-67 violation"),
            (lambda script: script[:-2] + b"\0" + script[-2:], "bad len"),
            (lambda script: script[:35] + b"\x20" + script[36:], "data"),
            (lambda script: script[:70] + b"\4" + script[71:], "Y val"),
            (lambda script: script[:3] + bytes(32) + script[35:], "unexpected pubkey"),
        ]
    ),
    case(
        "miniscript",
        vault(script_edit(lambda script: script + b"\x68")),
        invalid("a script is not multisig"),
        edge="fake-bunker does not model miniscript inputs, only multi() and sortedmulti()",
    ),
    case(
        "the witness script as a redeem script",
        vault(add_input("p2wsh", as_redeem_script("in"))),
        "Need witness script for input #1",
    ),
    case(
        "wrapped, without its redeem script",
        vault(drop_in(keys.IN_REDEEM), wallet="p2sh-p2wsh"),
        signs(),
        edge=invalid("a P2SH-P2WSH input has no redeem script"),
    ),
    case(
        "of two wallets",
        vault(add_input(variant(threshold=3).descriptor.address), change=()),
        invalid("the inputs are of two multisig wallets"),
        edge=on_edge(
            mismatch(
                VAULT.descriptor.address(False, 1).script,
                variant(threshold=3).descriptor.address(False, 1).script,
            ),
            1,
        ),
        wallets=[VAULT, variant(threshold=3)],
    ),
    case(
        "of wallets with other signers",
        vault(add_input(ONE_OF_ONE.descriptor.address)),
        invalid("the inputs are of two multisig wallets"),
        edge=signs(1, edge_limited(1)),
        wallets=[VAULT, ONE_OF_ONE],
    ),
    case(
        "one of one",
        psbt(wallet=ONE_OF_ONE.descriptor.address, change=()),
        signs(),
        older=late("this firmware tells multisig from P2SH-P2WPKH by the number of keys"),
        wallets=[ONE_OF_ONE],
    ),
    case(
        "before a single key",
        vault(add_input("p2wpkh"), change=()),
        signs(2),
        edge=signs(1, edge_limited(1)),
    ),
    case(
        "after a single key",
        psbt(add_input("p2wsh"), change=()),
        signs(2),
        edge=signs(1, edge_limited(1)),
    ),
    case("signed by a cosigner", vault(presigned(COSIGNER)), signs()),
    case(
        "signed by us",
        vault(add_input("p2wsh", presigned(KEYS.fingerprint))),
        signs(),
        mk3=signs(1, limited(1)),
        edge=signs(1, edge_limited(1)),
    ),
    case(
        "signed by enough others",
        vault(add_input("p2wsh", presigned(COSIGNER, stranger(2).fingerprint))),
        signs(1, PARTLY),
        older=signs(2),
        edge=signs(2),
    ),
    case(
        "of others alone",
        psbt(add_input("p2wsh", edit_paths("in", 0, lambda value: b"else" + value[4:]))),
        signs(1, limited(1)),
        old=UNKNOWN,
        edge=signs(1, edge_limited(1)),
    ),
)


def false_address(form):
    true, false = (WALLETS[form].descriptor.address(True, index).script for index in (0, 1))
    outside = "p2wsh" if form == "p2wsh" else "p2sh"
    usual = (
        "P2WSH witness script has wrong hash" if form == "p2wsh" else "Change output is fraudulent"
    )
    edge = f"Output#1: {outside} change output is fraudulent\n\n{mismatch(true, false)}"
    raw = vault(wallet=form, flaw="change_fraud")
    return case(f"{form} to another address", raw, f"Output#1: {usual}", edge=edge)


def change_script(script):
    return put_out(keys.OUT_WITNESS, script)


CHANGE = VAULT.descriptor.address(True, 0)

test_change = cases(
    *(false_cosigner(form, change=True) for form in MULTISIG_FORMS),
    *map(false_address, MULTISIG_FORMS),
    case(
        "without a script",
        vault(drop_out(keys.OUT_WITNESS)),
        "Missing redeem/witness script for multisig output #1",
        mk3="Missing redeem/witness script for output #1",
        edge=signs(),
    ),
    case(
        "the witness script as a redeem script",
        vault(as_redeem_script("out")),
        invalid("a P2WSH output has no witness script"),
        edge=signs(),
    ),
    case(
        "wrapped, with another redeem script",
        vault(put_out(keys.OUT_REDEEM, OTHER_COIN), wallet="p2sh-p2wsh"),
        "Output#1: P2SH-P2WSH redeem script provided, and doesn't match",
        edge=signs(),
    ),
    case(
        "wrapped, without its redeem script",
        vault(drop_out(keys.OUT_REDEEM), wallet="p2sh-p2wsh"),
        NOT_CHANGE,
        mk3=signs(),
        edge=signs(),
    ),
    case(
        "of another kind",
        vault(change_from("p2sh")),
        NOT_CHANGE,
        mk3=signs(),
        edge="Output#1: p2sh change output is fraudulent\n\n"
        + mismatch(CHANGE.script, WALLETS["p2sh"].descriptor.address(True, 0).script),
    ),
    case("from a single key", psbt(change_from("p2wsh")), NOT_CHANGE),
    case(
        "an unknown cosigner",
        vault(edit_paths("out", 1, lambda value: b"else" + value[4:], COSIGNER)),
        f"{FALSE_CHANGE}pk#{position(CHANGE)} wrong, unknown XFP",
        edge=NOT_CHANGE,
    ),
    case(
        "a path above the account",
        vault(edit_paths("out", 1, lambda value: value[:-12], COSIGNER)),
        f"{FALSE_CHANGE}pk#{position(CHANGE)} wrong, too shallow",
        edge=NOT_CHANGE,
    ),
    *(
        case(reason, vault(change_script(script)), FALSE_CHANGE + reason, edge=signs())
        for script, reason in [
            (b"\x51" + CHANGE.witness_script[1:], "wrong M/N in script"),
            (b"\x54" + CHANGE.witness_script[1:], "M/N range"),
            (b"\x50" + CHANGE.witness_script[1:], "M/N range"),
            (CHANGE.witness_script[:-2] + b"\x60\xae", "M/N range"),
            (CHANGE.witness_script[:-2] + b"\x5f\xae", "bad len"),
            (CHANGE.witness_script[:-1], "need CHECKMULTISIG"),
        ]
    ),
)


def test_single_key_change_from_a_vault_is_change_except_on_edge():
    raw = make(change_from("p2wpkh"), wallet="p2wsh")
    assert [reviewed(raw, each).sats_sent for each in (NEW, EDGE)] == [9_000, 59_000]


def test_edge_takes_no_single_key_change_without_a_single_key_input():
    raw = make(change_from("p2wpkh"), wallet="p2wsh")
    expected = invalid("change goes to a single key, and no input is one's")
    assert answer(raw, EDGE, wallets=[]) == expected


def test_to_the_rules_of_edge_an_input_of_a_second_wallet_is_not_ours():
    raw = make(add_input("p2wsh"), add_input("p2wpkh", presigned()), add_input("stranger"))
    spends = [spend_of(reviewed(raw, firmware)) for firmware in (NEW, EDGE)]
    ours = [[coin.ours for coin in spend.inputs] for spend in spends]
    assert ours == [[True, True, True, False], [True, False, True, False]]


def test_one_cosigner_cannot_stand_for_two():
    """Two keys that both derive from one cosigner would let that cosigner spend alone."""
    ours, cosigner, _ = VAULT.descriptor.keys
    twice = variant(keys=(ours, cosigner, cosigner._replace(branches=((2,), (3,)))))
    raw = make(change_from(twice.descriptor.address), wallet="p2wsh")
    assert answer(raw, NEW).endswith("wrong, unknown XFP")
    assert answer(raw, EDGE) == NOT_CHANGE


def test_edge_takes_any_branch_that_all_signers_share_for_change():
    two_signers = WALLETS["p2wsh"].descriptor.keys[:2]
    wallet = variant(keys=two_signers)
    odd = variant(keys=tuple(key._replace(branches=((0,), (7,))) for key in two_signers))
    raw = make(wallet=odd.descriptor.address)
    assert answer(raw, EDGE, wallets=[wallet]) == signs()
    assert "2nd last component not 0 or 1" in answer(raw, NEW, wallets=[wallet])


def test_edge_derives_no_hardened_step_that_all_signers_share():
    def hardened(value):
        return value[:-1] + b"\x80"

    edits = [edit_paths("in", 0, hardened, key.origin.fingerprint) for key in VAULT.descriptor.keys]
    assert answer(make(*edits, wallet="p2wsh"), EDGE) == on_edge("derivation indexes")


def test_edge_lets_each_signer_have_branches_of_its_own():
    ours, cosigner, third = VAULT.descriptor.keys
    wallet = variant(keys=(ours._replace(branches=((2,), (3,))), cosigner, third))
    raw = make(wallet=wallet.descriptor.address)
    assert answer(raw, EDGE, wallets=[wallet]) == signs()
    assert answer(raw, EDGE, wallets=[VAULT]) == on_edge("derivation indexes")


def shown(address=FIRST, threshold=2, form=Form.P2WSH):
    script = address.witness_script
    origins = [address.origins[key] for key in script_keys(script)]
    return multisig_address([ONE_OF_ONE, VAULT], threshold, origins, script, form, "XTN", NEW)


def test_the_address_of_an_enrolled_script_is_shown_in_any_form():
    assert shown() == VAULT.address(False, 0, "XTN") == address_of(FIRST.script, "XTN")
    assert shown(form=Form.P2SH) == address_of(
        locking_script(Form.P2SH, FIRST.witness_script), "XTN"
    )
    assert VAULT.address(True, 0, "XRT") == address_of(CHANGE.script, "XRT")


def test_no_address_is_shown_for_another_script():
    with pytest.raises(DeviceError, match=r"^Multisig wallet with those fingerprints not found$"):
        shown(threshold=3)
    with pytest.raises(
        DeviceError, match=r"^pk#\d wrong, tried: \[397A4A50/_/_/_/_/0/0\]$"
    ) as caught:
        shown(with_impostor(VAULT)(False, 0))
    assert caught.value.problem is ScriptProblem.WRONG_KEY
    assert caught.value.fields["fingerprint"] == "397A4A50"


def test_a_wallet_without_xpubs_takes_keys_on_trust():
    blind = variant(keys=tuple(key._replace(xpub=None) for key in VAULT.descriptor.keys))
    raw = make(xpubs(), wallet=with_impostor(VAULT))
    assert [answer(raw, each, wallets=[blind]) for each in (NEW, EDGE)] == [signs()] * 2
    assert not blind.covers([Origin(COSIGNER, ())] * 3)
