"""wallycore as the independent judge of signatures, and as a cosigner."""

import pytest

from ckbunker_client.verify.fields import PARTIAL_SIG, TAP_KEY_SIG
from ckbunker_client.verify.psbt import parse


def library():
    return pytest.importorskip("wallycore")


def verified_signatures(raw):
    """How many ECDSA and Taproot key-path signatures a PSBT has. Raises if one does not verify."""
    wally = library()
    psbt = wally.psbt_from_bytes(raw, 0)
    tx = wally.psbt_extract(psbt, wally.WALLY_PSBT_EXTRACT_NON_FINAL)
    count = 0
    for index, fields in enumerate(parse(raw).inputs):
        for key, signature in fields.items():
            if key[:1] not in (PARTIAL_SIG, TAP_KEY_SIG):
                continue
            script = wally.psbt_get_input_signing_script(psbt, index)
            code = wally.psbt_get_input_scriptcode(psbt, index, script)
            digest = wally.psbt_get_input_signature_hash(psbt, index, tx, code, 0)
            if key == TAP_KEY_SIG:
                wally.ec_sig_verify(script[2:], digest, wally.EC_FLAG_SCHNORR, signature[:64])
            else:
                compact = wally.ec_sig_from_der(signature[:-1])
                wally.ec_sig_verify(key[1:], digest, wally.EC_FLAG_ECDSA, compact)
            count += 1
    return count


def finalized(raw):
    """The final transaction of a fully signed PSBT."""
    wally = library()
    psbt = wally.psbt_from_bytes(raw, 0)
    wally.psbt_finalize(psbt, 0)
    return bytes(wally.tx_to_bytes(wally.psbt_extract(psbt, 0), wally.WALLY_TX_FLAG_USE_WITNESS))


def txid(transaction):
    wally = library()
    return bytes(wally.tx_get_txid(wally.tx_from_bytes(transaction, 0)))[::-1].hex()


def cosigned(raw, number=1):
    """Signed by one of `multisig_setup`'s invented cosigners."""
    wally = library()
    mnemonic = wally.bip39_mnemonic_from_bytes(None, bytes([number]) * 16)
    return signed_with_seed(raw, wally.bip39_mnemonic_to_seed512(mnemonic, None))


def signed_with_seed(raw, seed):
    wally = library()
    psbt = wally.psbt_from_bytes(raw, 0)
    master = wally.bip32_key_from_seed(seed, wally.BIP32_VER_TEST_PRIVATE, 0)
    wally.psbt_sign_bip32(psbt, master, wally.EC_FLAG_GRIND_R)
    return bytes(wally.psbt_to_bytes(psbt, 0))
