"""Taproot is named wherever it is the trouble, though the device's own words do not name it."""

import pytest
from embit.psbt import PSBT

from bunker_contract.analysis import would_sign
from fake_bunker import TWO_TIER, FakeBunker


def combined(inputs, outputs):
    """A payment of 1,000 sats with an input from each of these wallets, and change to another."""
    bunker = FakeBunker()
    psbt = PSBT.parse(bunker.psbt(1_000, wallet=outputs, change=[50_000 * len(inputs)]))
    parts = [bunker.psbt(1_000 // len(inputs), wallet=each) for each in inputs]
    psbt.inputs = [PSBT.parse(part).inputs[0] for part in parts]
    return psbt


@pytest.mark.parametrize(
    ("inputs", "outputs", "firmware", "signed", "words"),
    [
        (["p2wpkh"], "p2tr", "5.6.1", False, "does not know Taproot change"),
        (["p2wpkh", "p2tr"], "p2wpkh", "5.6.1", False, "Taproot inputs, which firmware 5.6.1"),
        (["p2tr", "p2wpkh"], "p2wpkh", "5.4.5", False, "Taproot inputs, which firmware 5.4.5"),
        (["p2wpkh", "p2tr"], "p2wpkh", "4.2.0", False, "Taproot inputs, which firmware 4.2.0"),
        (["p2wpkh", "p2tr"], "p2wpkh", "6.6.0X", None, "both Taproot and segwit"),
    ],
)
def test_taproot_beside_other_coins(inputs, outputs, firmware, signed, words):
    verdict = would_sign(TWO_TIER, combined(inputs, outputs), firmware=firmware)
    assert signed in (None, verdict.signed)
    assert words in " ".join([verdict.reason or "", *verdict.warnings])


def test_a_taproot_coin_without_its_key_path():
    psbt = combined(["p2tr"], "p2tr")
    psbt.inputs[0].taproot_bip32_derivations.clear()
    assert "Taproot inputs" in would_sign(TWO_TIER, psbt).reason


def test_nothing_is_said_of_taproot_where_it_works():
    verdict = would_sign(TWO_TIER, combined(["p2tr"], "p2tr"), firmware="6.6.0X")
    assert (verdict.rule, verdict.sats, verdict.warnings) == (2, 1_000, ())
