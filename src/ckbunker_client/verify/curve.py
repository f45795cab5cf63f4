"""Every call that the client makes into libsecp256k1."""

import warnings

from btclib_secp256k1 import dsa, recovery, ssa
from embit.util import secp256k1 as embit_curve

# Our callers build their PSBTs with embit, which does not tell them.
if embit_curve.ecdsa_verify.__module__.endswith("py_secp256k1"):
    warnings.warn(
        "embit has fallen back to pure Python, so its keys and signatures are about 60 times "
        "slower: it has no libsecp256k1 for this platform",
        RuntimeWarning,
        stacklevel=1,
    )


def ecdsa_verifies(pubkey: bytes, digest: bytes, der: bytes) -> bool:
    """Whether the signature is valid, with the low S that nodes require."""
    try:
        return dsa.verify(digest, pubkey, der)
    except ValueError:
        return False


def schnorr_verifies(x_only_key: bytes, digest: bytes, signature: bytes) -> bool:
    """Whether the 64 bytes are a valid BIP-340 signature."""
    try:
        return ssa.verify(digest, x_only_key, signature)
    except ValueError:
        return False


def recover_pubkey(digest: bytes, signature: bytes, recovery_id: int) -> bytes:
    """The compressed key that made a compact signature. Raises ValueError."""
    return recovery.recover(digest, signature, recovery_id)
