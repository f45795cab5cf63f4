"""Every call that the client makes into libsecp256k1."""

import warnings

from embit.util import secp256k1

if secp256k1.ecdsa_verify.__module__.endswith("py_secp256k1"):
    warnings.warn(
        "embit has fallen back to pure Python, which is about 60 times slower: it has no "
        "libsecp256k1 for this platform",
        RuntimeWarning,
        stacklevel=1,
    )


def ecdsa_verifies(pubkey: bytes, digest: bytes, der: bytes) -> bool:
    """Whether the signature is valid, with the low S that nodes require."""
    try:
        signature = secp256k1.ecdsa_signature_parse_der(der)
        return bool(secp256k1.ecdsa_verify(signature, digest, secp256k1.ec_pubkey_parse(pubkey)))
    except (ValueError, IndexError):
        return False


def schnorr_verifies(x_only_key: bytes, digest: bytes, signature: bytes) -> bool:
    """Whether the 64 bytes are a valid BIP-340 signature."""
    try:
        point, _ = secp256k1.xonly_pubkey_from_pubkey(secp256k1.ec_pubkey_parse(b"\2" + x_only_key))
    except ValueError:
        return False
    return bool(secp256k1.schnorrsig_verify(signature, digest, point))


def recover_pubkey(digest: bytes, signature: bytes, recovery_id: int) -> bytes:
    """The compressed key that made a compact signature. Raises ValueError.

    libsecp256k1 aborts the process unless `recovery_id` is 0 to 3.
    """
    recoverable = secp256k1.ecdsa_recoverable_signature_parse_compact(signature, recovery_id)
    return bytes(secp256k1.ec_pubkey_serialize(secp256k1.ecdsa_recover(recoverable, digest)))
