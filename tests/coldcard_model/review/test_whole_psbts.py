"""Generated, damaged and other people's PSBTs, through the whole device."""

import json
from base64 import b64decode
from collections import Counter
from contextlib import suppress
from random import Random

import pytest
from hypothesis import given, settings

from bunker_contract import loopback
from bunker_contract.strategies import psbts
from coldcard_model import DeviceError, NotModelled, Refused
from coldcard_model.bitcoin import messages, paths
from coldcard_model.bitcoin import psbt_fields as keys
from coldcard_model.bitcoin.chain import Form
from coldcard_model.bitcoin.psbt import parse
from coldcard_model.bitcoin.transaction import TxOut
from coldcard_model.firmware.psbt_problems import PsbtProblem
from coldcard_model.review.story import tell
from fake_bunker import FakeBunker, Payment, multisig_setup
from tests.common import ANYTHING, FIXTURES, public_data, wally

from .kit import (
    ACCOUNTS,
    EDGE,
    KEYS,
    MK3,
    MULTISIG_FORMS,
    NEW,
    OLD,
    answer,
    drop_in,
    edit,
    edit_paths,
    make,
    origin,
    put_global,
    put_out,
    reviewed,
    signed,
)


def lenient():
    wallets = [multisig_setup(form, form) for form in MULTISIG_FORMS]
    return FakeBunker(policy=ANYTHING | {"warnings_ok": True}, multisig=wallets)


@settings(max_examples=25)
@given(psbts(lenient()))
def test_wally_verifies_every_signature(raw):
    assert wally.verified_signatures(signed(raw)) == len(parse(raw).inputs)


@settings(max_examples=25)
@given(psbts(flawed=True))
def test_no_flawed_psbt_is_signed(raw):
    with pytest.raises((DeviceError, Refused)):
        FakeBunker(policy=ANYTHING).device.sign_psbt(raw).result()


@pytest.mark.parametrize("firmware", [MK3, OLD, NEW, EDGE], ids=repr)
def test_a_damaged_psbt_gets_an_answer_and_never_a_crash(firmware):
    random = Random(firmware.release)
    lean = drop_in(keys.PREVIOUS_TX)  # or most damage would only change its id
    sound = [make(lean, wallet=form) for form in ("p2wpkh", "p2sh-p2wpkh", "p2wsh", "p2tr")]
    sound += [make(wallet="p2sh"), make(lean, version=2)]
    answers = Counter()
    for _ in range(500):
        data = bytearray(random.choice(sound))
        for _ in range(random.randint(1, 2)):
            at = random.randrange(5, len(data))
            damage = random.choice([b"\0", b"\1", b"\xff", random.randbytes(1)])
            data[at : at + random.choice([1, 1, 1, 0, 5])] = damage
        answers[answer(bytes(data), firmware, finalize=random.random() < 0.3)[:7]] += 1
        with suppress(DeviceError, NotModelled):
            assert tell(reviewed(bytes(data), firmware)).endswith("\n")
    assert min(answers[start] for start in ("signs 1", "Invalid", "PSBT pa", "Output#")) > 0


def test_the_schnorr_signatures_of_the_real_edge_are_over_our_digest():
    """Replaying a recording cannot compare them, since they are random."""
    recording = json.loads((FIXTURES / "firmware/6.6.0X/taproot/flaws.json").read_text())
    replies = [reply for step in recording["steps"] for reply in step["replies"]]
    theirs = [
        b64decode(each["local_download"]["data"]) for each in replies if "local_download" in each
    ]
    assert len(theirs) == 2
    for raw in theirs:
        ours = signed(edit(raw, drop_in(keys.TAP_KEY_SIG)), EDGE)
        assert wally.verified_signatures(raw) == wally.verified_signatures(ours) == 1


def problem_of(vector, firmware=NEW):
    with pytest.raises(DeviceError) as caught:
        reviewed(bytes.fromhex(vector["hex"]), firmware)
    return caught.value.problem


def each_vector(*groups):
    by_index = {index: problem for problem, indexes in groups for index in indexes}
    return [by_index[index] for index in range(len(by_index))]


# Worked out from the source of 5.6.1. It overlooks some faults, and then misses its own key.
INVALID_174 = each_vector(
    (PsbtProblem.UNREADABLE, [0, 1, 3, 5, 6, 8, 9, 11, 12, 13, 15, 16, 17, 18, 19]),
    (PsbtProblem.INVALID, [4, 10]),
    (PsbtProblem.NO_KEY_PATHS, [2, 14]),
    (PsbtProblem.OTHER_WALLET, [7]),
)
UNSIGNABLE_174 = [PsbtProblem.NO_KEY_PATHS, *[PsbtProblem.OTHER_WALLET] * 3]
INVALID_370 = each_vector((PsbtProblem.INVALID, range(24)), (PsbtProblem.UNREADABLE, [14, 15]))


@pytest.mark.parametrize(
    ("name", "kind", "expected"),
    [
        ("bip174.json", "invalid", INVALID_174),
        ("bip174.json", "fails_signer_checks", UNSIGNABLE_174),
        ("bip370.json", "invalid", INVALID_370),
    ],
)
def test_each_invalid_vector_of_the_bips(name, kind, expected):
    assert [problem_of(vector) for vector in public_data(name)[kind]] == expected


@pytest.mark.parametrize("name", ["bip174.json", "bip370.json"])
def test_the_valid_vectors_get_as_far_as_the_search_for_our_key(name):
    vectors = public_data(name)
    not_ours = (PsbtProblem.NO_KEY_PATHS, PsbtProblem.OTHER_WALLET, PsbtProblem.XPUBS_NOT_OURS)
    for vector in vectors["valid"] + vectors.get("timelock", []):
        if "0 inputs" in vector["case"]:  # the firmware's reader insists on one
            assert problem_of(vector) is PsbtProblem.UNREADABLE
        else:
            assert problem_of(vector) in not_ours, vector["case"]


def test_change_under_a_false_path_is_found_only_after_the_approval():
    bunker = FakeBunker()
    raw = make(edit_paths("out", 1, lambda value: origin("m/84h/1h/0h/1/7")))
    with pytest.raises(DeviceError, match="Output#1: Deception regarding change output"):
        bunker.device.sign_psbt(raw).result()
    assert (bunker.device.hsm.approvals, bunker.device.hsm.spent) == (1, [0, 9_000])


def test_an_attestation_counts_only_for_its_own_output():
    attester = FakeBunker(policy=ANYTHING).device.sign_message("who am I", "m/7").result()[1]
    rule = {"whitelist": [attester], "whitelist_opts": {"mode": "ATTEST"}}
    device = FakeBunker(policy={"rules": [rule]}).device

    def attested(sats):
        txout = TxOut(sats, Payment(0).to).encode()
        signature = messages.sign(KEYS, paths.parse("m/7"), txout, Form.P2WPKH, NEW)
        return make(put_out(keys.ATTESTATION, signature, 0))

    assert device.sign_psbt(attested(9_000)).result()
    with pytest.raises(Refused):
        device.sign_psbt(attested(900)).result()
    expected = "Rejected: rule #1: non-whitelisted attestation key for output 0"
    assert device.hsm.last_refusal == expected


def test_to_the_mk3_a_taproot_address_on_the_whitelist_is_only_a_script():
    script = ACCOUNTS["p2tr"](False, 0).script
    address = reviewed(make()).address_of(script)
    policy = {"rules": [{"whitelist": [address]}], "warnings_ok": True}
    raw = make(pay=[Payment(9_000, address)])
    assert FakeBunker(policy=policy).device.sign_psbt(raw).result()
    mk3 = FakeBunker(policy=policy, firmware="4.2.0").device
    with pytest.raises(Refused):
        mk3.sign_psbt(raw).result()
    assert mk3.hsm.last_refusal.endswith(f"non-whitelisted address: {script.hex()}")


async def test_what_is_not_modelled_says_so_and_fails_the_test():
    proof = make(put_global(keys.PROOF_MESSAGE, b"hello"), pay=[Payment(0, b"\x6a")], change=())
    with pytest.raises(ExceptionGroup) as caught:
        async with loopback() as pair:
            result = await pair.client.submit_psbt(proof)
    assert result.reason == "fake-bunker does not model BIP-322 messages and proofs of reserves"
    assert caught.group_contains(NotModelled)
