"""wallycore as the independent judge of signatures, and as a cosigner."""

import pytest

from ckbunker_client.verify.psbt import parse


def verified_signatures(raw):
    """How many partial signatures a PSBT has. Raises if one does not verify."""
    wally = _wally()
    psbt = wally.psbt_from_bytes(raw, 0)
    tx = wally.psbt_extract(psbt, wally.WALLY_PSBT_EXTRACT_NON_FINAL)
    count = 0
    for index in range(wally.psbt_get_num_inputs(psbt)):
        script = wally.psbt_get_input_signing_script(psbt, index)
        code = wally.psbt_get_input_scriptcode(psbt, index, script)
        digest = wally.psbt_get_input_signature_hash(psbt, index, tx, code, 0)
        for pubkey, signature in _signatures(raw, index).items():
            wally.ec_sig_verify(
                pubkey, digest, wally.EC_FLAG_ECDSA, wally.ec_sig_from_der(signature[:-1])
            )
            count += 1
    return count


def finalized(raw):
    wally = _wally()
    psbt = wally.psbt_from_bytes(raw, 0)
    wally.psbt_finalize(psbt, 0)
    return bytes(wally.tx_to_bytes(wally.psbt_extract(psbt, 0), wally.WALLY_TX_FLAG_USE_WITNESS))


def cosigned(raw, number=1):
    """Signed by one of `multisig_setup`'s invented cosigners."""
    wally = _wally()
    seed = wally.bip39_mnemonic_to_seed512(
        wally.bip39_mnemonic_from_bytes(None, bytes([number]) * 16), None
    )
    psbt = wally.psbt_from_bytes(raw, 0)
    wally.psbt_sign_bip32(
        psbt,
        wally.bip32_key_from_seed(seed, wally.BIP32_VER_TEST_PRIVATE, 0),
        wally.EC_FLAG_GRIND_R,
    )
    return bytes(wally.psbt_to_bytes(psbt, 0))


def _signatures(raw, index):
    return {key[1:]: value for key, value in parse(raw).inputs[index].items() if key[0] == 2}


def _wally():
    return pytest.importorskip("wallycore")
