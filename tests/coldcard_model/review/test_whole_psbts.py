"""The PSBT review and the signer, beyond what the recordings hold."""

from random import Random

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from bunker_contract import loopback
from bunker_contract.strategies import psbts
from coldcard_model.bitcoin import messages
from coldcard_model.bitcoin import psbt as container
from coldcard_model.bitcoin.chain import Form
from coldcard_model.bitcoin.paths import parse
from coldcard_model.errors import DeviceError, Refused
from fake_bunker import FakeBunker, NotModelled, Payment, multisig_setup
from tests.common import ANYTHING, PAYEES, public_data, wally
from tests.common.edits import edited, with_input_field, with_sequences

FORMS = ("p2wsh", "p2sh-p2wsh", "p2sh")
WALLETS = [multisig_setup(form, form) for form in FORMS]


def lenient():
    return FakeBunker(policy=ANYTHING | {"warnings_ok": True}, multisig=WALLETS)


@given(psbts(lenient()))
def test_wally_verifies_every_signature(psbt):
    signed = lenient().device.sign_psbt(psbt).result()
    assert wally.verified_signatures(signed) == len(container.parse(psbt).inputs)


@pytest.mark.parametrize("anyone_can_pay", [False, True])
@pytest.mark.parametrize("wallet", ["p2wpkh", "p2sh-p2wpkh", "p2pkh", *FORMS])
async def test_the_final_transaction_is_wallys(wallet, anyone_can_pay):
    async with loopback(lenient()) as pair:
        psbt = pair.psbt(9_000, 2, wallet=wallet)
        psbt = (
            with_input_field(psbt, container.SIGHASH, b"\x81\0\0\0", 1) if anyone_can_pay else psbt
        )
        psbt = wally.cosigned(psbt) if wallet in FORMS else psbt
        partial, final = (
            await pair.client.submit_psbt(psbt),
            await pair.client.submit_psbt(psbt, finalize=True),
        )
    assert wally.verified_signatures(partial.psbt) == (4 if wallet in FORMS else 2)
    assert final.transaction == wally.finalized(partial.psbt)


@given(psbts(flawed=True))
def test_no_flawed_psbt_is_signed(psbt):
    with pytest.raises((DeviceError, Refused)):
        FakeBunker(policy=ANYTHING).device.sign_psbt(psbt).result()


@settings(max_examples=400)
@given(psbts(lenient()), st.randoms(use_true_random=True), st.booleans())
def test_a_mutated_psbt_gets_a_defined_answer(psbt, random, finalize):
    data = bytearray(psbt)
    for _ in range(random.randint(1, 3)):
        at = random.randrange(5, len(data))
        data[at : at + random.choice([1, 1, 1, 0, 5])] = random.choice(
            [b"\0", b"\1", b"\xff", random.randbytes(1)]
        )
    device = lenient().device
    try:
        assert device.preview(bytes(data)).endswith("\n")
        assert device.sign_psbt(bytes(data), finalize=finalize).result()
    except DeviceError as error:
        assert str(error)


@pytest.mark.parametrize("name", ["bip174.json", "bip370.json"])
def test_the_bips_vectors(name):
    """They are of other wallets, so a vector that parses gets as far as the search for our key."""
    vectors = public_data(name)

    def answer(vector):
        with pytest.raises(DeviceError) as caught:
            lenient().device.sign_psbt(bytes.fromhex(vector["hex"])).result()
        return str(caught.value)

    malformed = ("PSBT parse failed", "Invalid PSBT", "badlen")
    for kind in ("invalid", "fails_signer_checks", "workflow"):
        assert all(answer(vector) for vector in vectors.get(kind, ()) if "hex" in vector)
    turned_down = [
        vector["case"]
        for vector in vectors["valid"] + vectors.get("timelock", [])
        if answer(vector) in malformed
    ]
    # The firmware's reader insists on an input.
    assert [case for case in turned_down if "0 inputs" not in case] == []


def test_the_preview_tells_of_locks_and_hides_small_outputs():
    bunker = lenient()
    psbt = bunker.psbt([Payment(1_000 + number) for number in range(12)], 3)
    text = bunker.device.preview(with_sequences(psbt, 5, 7, 1 << 22 | 200, locktime=1_800_000_000))
    assert text.index("0.00001011 XTN") < text.index("0.00001002 XTN")
    assert ".. plus 2 smaller output(s), not shown here, which total: 0.00002001 XTN" in text
    assert text.endswith(
        "TX LOCKTIMES\n\n- Abs Locktime: This tx can only be spent after 2027-01-15 08:00:00 UTC (MTP)\n\n"
        "- Block height RTL: 2 inputs have relative block height timelock.\n\n 0.  5 blocks\n 1.  7 blocks\n\n"
        "- Time-based RTL: Input 2. has relative time-based timelock of:\n 1d 4h 26m 40s\n\n"
    )


def test_change_under_a_false_path_is_found_only_after_the_approval():
    def repath(psbt):
        [key] = psbt.outputs[1]
        psbt.outputs[1][key] = psbt.outputs[1][key][:-4] + b"\7\0\0\0"

    bunker = FakeBunker()
    with pytest.raises(DeviceError, match="Output#1: Deception regarding change output"):
        bunker.device.sign_psbt(edited(bunker.psbt(9_000), repath)).result()
    assert (bunker.device.hsm.approvals, bunker.device.hsm.spent) == (1, [0, 9_000])


def test_an_attestation_counts_only_for_its_own_output():
    bunker = FakeBunker(policy=ANYTHING)
    attester = bunker.device.sign_message("who am I", "m/7").result()[1]
    bunker.reset(
        {"policy": {"rules": [{"whitelist": [attester], "whitelist_opts": {"mode": "ATTEST"}}]}}
    )

    def attest(psbt, sats):
        txout = psbt.tx.outputs[0]._replace(sats=sats)
        psbt.outputs[0][container.ATTESTATION] = messages.sign(
            bunker.device.keys, parse("m/7"), txout.encode(), Form.P2WPKH
        )

    psbt = bunker.psbt([Payment(9_000, PAYEES[0])])
    assert bunker.device.sign_psbt(edited(psbt, lambda each: attest(each, 9_000))).result()
    with pytest.raises(Refused):
        bunker.device.sign_psbt(edited(psbt, lambda each: attest(each, 900))).result()
    assert (
        bunker.device.hsm.last_refusal
        == "Rejected: rule #1: non-whitelisted attestation key for output 0"
    )


async def test_what_is_not_modelled_says_so_and_fails_the_test():
    with pytest.raises(ExceptionGroup) as caught:
        async with loopback() as pair:
            proof = pair.psbt([Payment(0, b"\x6a")], change=())
            result = await pair.client.submit_psbt(
                edited(proof, lambda psbt: psbt.globals.update({b"\x09": b"hello"}))
            )
    assert result.reason == "fake-bunker does not model BIP-322 messages and proofs of reserves"
    assert caught.group_contains(NotModelled)


def test_the_same_seed_gives_the_same_psbts_and_each_is_new():
    one, other = FakeBunker(random=Random(5)), FakeBunker(random=Random(5))
    assert one.psbt(1) == other.psbt(1) != one.psbt(1)


@pytest.mark.parametrize(
    "arguments", [{"sats": -1}, {"sats": 1, "inputs": 0}, {"sats": 1, "inputs": 10**9}]
)
def test_an_impossible_psbt_is_an_error(arguments):
    with pytest.raises(ValueError, match="a PSBT needs 1 to 10,000 inputs"):
        FakeBunker().psbt(**arguments)
