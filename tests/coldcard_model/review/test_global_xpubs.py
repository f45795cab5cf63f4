"""The wallet that a PSBT names by its xpubs, on each firmware."""

from dataclasses import replace

import pytest

from coldcard_model.bitcoin.enrolment import read_wallet
from coldcard_model.bitcoin.multisig import Wallet
from coldcard_model.firmware.psbt_problems import PsbtProblem
from coldcard_model.review.review import EnrolmentNeeded
from fake_bunker import multisig_setup

from .kit import (
    EDGE,
    KEYS,
    MULTISIG_FORMS,
    NEW,
    VAULT,
    WALLETS,
    add_input,
    answer,
    case,
    cases,
    edge_limited,
    edit_paths,
    invalid,
    make,
    psbt,
    reviewed,
    signs,
    xpubs,
)


def vault(*edits, wallet="p2wsh", **shape):
    return psbt(*edits, wallet=wallet, **shape)


def variant(wallet=VAULT, **changes):
    return Wallet("variant", replace(wallet.descriptor, **changes))


ONE_OF_ONE = read_wallet(multisig_setup(threshold=1, signers=1), KEYS, "XTN", NEW)


def test_only_edge_looks_past_another_s_script_for_the_wallet_of_the_xpubs():
    theirs = edit_paths("in", 0, lambda value: b"else" + value[4:])
    raw = make(
        theirs,
        add_input("p2wsh"),
        xpubs(),
        wallet=variant(threshold=3).descriptor.address,
        change=(),
    )
    wallets = [VAULT, variant(threshold=1)]
    assert answer(raw, NEW, wallets=wallets) == NO_MATCH
    assert answer(raw, EDGE, wallets=wallets) == signs(1, edge_limited(0))


def bad_xpub(detail, change, **options):
    raw = vault(xpubs(change=change, **options))
    return case(detail, raw, invalid(detail), edge=signs(), wallets=[VAULT])


NO_MATCH = "XPUBs in PSBT do not match any existing wallet"
ENROL = "MS enroll not allowed in HSM mode"

test_global_xpubs = cases(
    *(case(f, vault(xpubs(), wallet=f), signs(), wallets=[WALLETS[f]]) for f in MULTISIG_FORMS),
    case("of a single signer", psbt(xpubs(ONE_OF_ONE)), signs()),
    case(
        "without ours",
        psbt(xpubs(variant(keys=VAULT.descriptor.keys[1:]))),
        "My XFP not involved",
    ),
    case("by threshold", vault(xpubs()), signs(), wallets=[variant(threshold=3), VAULT]),
    case(
        "by kind, which only Edge does",
        vault(xpubs()),
        invalid("the inputs are of two multisig wallets"),
        mk3=signs(),
        edge=signs(),
        wallets=[WALLETS["p2sh"], VAULT],
    ),
    case(
        "of the only wallet, with another threshold",
        vault(xpubs()),
        invalid("the inputs are of two multisig wallets"),
        edge=NO_MATCH,
        wallets=[variant(threshold=3)],
    ),
    case(
        "with a script of another size first",
        psbt(add_input("p2wsh"), xpubs(variant(keys=VAULT.descriptor.keys[:2])), change=()),
        signs(2),
        edge=signs(1, edge_limited(1)),
    ),
    case("of no enrolled wallet", vault(xpubs()), NO_MATCH, wallets=[ONE_OF_ONE]),
    case("with none enrolled", vault(xpubs()), ENROL, wallets=[]),
    case(
        "unreadable, with none enrolled",
        vault(xpubs(change=lambda raw: raw[:-1])),
        invalid("an xpub cannot be read"),
        wallets=[],
    ),
    bad_xpub("an xpub cannot be read", lambda raw: raw[:-32] + bytes(32)),
    bad_xpub("an xpub is of another chain", lambda raw: b"\x04\x88\xb2\x1e" + raw[4:]),
    bad_xpub("an xpub does not fit its path", lambda raw: raw[:4] + b"\5" + raw[5:]),
    bad_xpub("an xpub is not the enrolled one", lambda raw: raw[:13] + bytes(32) + raw[45:]),
    bad_xpub(
        "an xpub is not the enrolled one", lambda raw: raw[:4] + b"\5" + raw[5:], extra_steps=(0,)
    ),
)


def test_a_wallet_that_a_person_could_enrol_is_an_error_of_its_own():
    with pytest.raises(EnrolmentNeeded) as caught:
        reviewed(make(xpubs(), wallet="p2wsh"), wallets=[])
    assert caught.value.problem is PsbtProblem.NEEDS_ENROLMENT
