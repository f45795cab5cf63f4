"""The PSBT builder, and the accounts that it spends from."""

from random import Random

import pytest
from embit.descriptor import Descriptor

from coldcard_model import FIRMWARES
from coldcard_model.bitcoin.descriptors import checksum
from fake_bunker import DescriptorAccount, FakeBunker, NotModelled, build_psbt, multisig_setup
from tests.common import ANYTHING, wally

FORMS = ("p2wsh", "p2sh-p2wsh", "p2sh")
BUNKER = FakeBunker(multisig=[multisig_setup(form, form) for form in FORMS])
KEY = BUNKER.descriptor().removeprefix("wpkh(").removesuffix(")")
OTHER_KEY = BUNKER.descriptor("p2tr").removeprefix("tr(").removesuffix(")")


@pytest.mark.parametrize("wallet", ["p2wpkh", "p2sh-p2wpkh", "p2pkh", "p2tr", *FORMS])
def test_addresses_are_embits(wallet):
    text = BUNKER.descriptor(wallet)
    for change in False, True:
        expected = Descriptor.from_string(text).derive(7, int(change))
        address = DescriptorAccount(text)(change, 7)
        assert address.script == expected.script_pubkey().data
        assert address.first_origin.path == tuple(expected.keys[0].derivation)


def test_a_checksum_is_verified():
    text = BUNKER.descriptor()
    assert DescriptorAccount(f"{text}#{checksum(text)}")(False, 0) == DescriptorAccount(text)(
        False, 0
    )
    with pytest.raises(ValueError, match="checksum is wrong"):
        DescriptorAccount(f"{text}#qqqqqqqq")(False, 0)


def test_sixty_taproot_inputs_fit_in_a_frame():
    assert len(BUNKER.psbt(1_000, 60, wallet="p2tr")) < 14_900


def test_a_taproot_payment_is_signed_on_edge():
    bunker = FakeBunker(policy=ANYTHING, firmware="6.6.0X")
    signed = bunker.device.sign_psbt(bunker.psbt(9_000, 2, wallet="p2tr")).result()
    assert wally.verified_signatures(signed) == 2


@pytest.mark.parametrize(
    ("descriptor", "feature"),
    [
        (f"wsh(and_v(v:pk({KEY}),older(5)))", "miniscript"),
        (f"tr({OTHER_KEY},pk({KEY}))", "Taproot script paths"),
    ],
    ids=["miniscript", "script path"],
)
def test_any_descriptor_builds_and_edge_says_what_is_not_modelled(descriptor, feature):
    psbt = build_psbt(DescriptorAccount(descriptor), 9_000)
    with pytest.raises(NotModelled, match=feature):
        FakeBunker(policy=ANYTHING, firmware="6.6.0X").device.sign_psbt(psbt)


@pytest.mark.parametrize("release", FIRMWARES)
def test_each_firmware_enrols_what_is_made_for_it(release):
    bunker = FakeBunker(firmware=release, multisig=[multisig_setup(firmware=release)])
    assert bunker.descriptor("vault") == BUNKER.descriptor("p2wsh")


def test_the_same_seed_gives_the_same_psbts_and_each_is_new():
    one, other = FakeBunker(random=Random(5)), FakeBunker(random=Random(5))
    assert one.psbt(1) == other.psbt(1) != one.psbt(1)


@pytest.mark.parametrize(
    "arguments", [{"sats": -1}, {"sats": 1, "inputs": 0}, {"sats": 1, "inputs": 10**9}]
)
def test_an_impossible_psbt_is_an_error(arguments):
    with pytest.raises(ValueError, match="a PSBT needs 1 to 10,000 inputs"):
        BUNKER.psbt(**arguments)
