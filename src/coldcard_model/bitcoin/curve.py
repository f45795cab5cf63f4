"""Every call to secp256k1 that the model makes. Keys go in and out in their serialised forms.

The library would verify each signature that it makes. That is left to whoever asked for it.
"""

from hashlib import sha256

from btclib_secp256k1 import dsa, keys, recovery, ssa

_ORDER = 0xFFFFFFFF_FFFFFFFF_FFFFFFFF_FFFFFFFE_BAAEDCE6_AF48A03B_BFD25E8C_D0364141
_TAP_TWEAK = sha256(b"TapTweak").digest() * 2


def public_key(secret: bytes) -> bytes:
    """The compressed public key of a secret."""
    return keys.pubkey_from_prvkey(secret)


def is_public_key(pubkey: bytes) -> bool:
    """Whether these bytes name a point on the curve."""
    return keys.pubkey_verify(pubkey)


def uncompressed(pubkey: bytes) -> bytes:
    """The 65-byte form of a public key."""
    return keys.reserialize(pubkey, compressed=False)


def add_to_secret(secret: bytes, tweak: bytes) -> bytes:
    """The sum of two secrets."""
    return ((int.from_bytes(secret) + int.from_bytes(tweak)) % _ORDER).to_bytes(32)


def add_to_public_key(pubkey: bytes, tweak: bytes) -> bytes:
    """The public key of `add_to_secret`, without the secret. Raises ValueError."""
    return keys.pubkey_tweak_add(pubkey, tweak)


def taproot_output_key(internal_key: bytes) -> bytes:
    """BIP-86: the x-only key in the address of an x-only key. Raises ValueError."""
    return add_to_public_key(b"\2" + internal_key, _tap_tweak(internal_key))[1:]


def taproot_secret(secret: bytes, pubkey: bytes) -> bytes:
    """The secret of `taproot_output_key`."""
    if pubkey[0] == 3:  # an x-only key stands for the point whose y is even
        secret = keys.prvkey_negate(secret)
    return add_to_secret(secret, _tap_tweak(pubkey[1:]))


def sign_ecdsa(secret: bytes, digest: bytes, attempt: int) -> bytes:
    """A DER signature. Each attempt has another nonce, as in Bitcoin Core."""
    entropy = attempt.to_bytes(32, "little") if attempt else None
    return dsa.sign(digest, secret, entropy, verify=False)


def sign_schnorr(secret: bytes, digest: bytes, entropy: bytes) -> bytes:
    """A BIP-340 signature."""
    return ssa.sign(digest, secret, entropy, verify=False)


def sign_recoverable(secret: bytes, digest: bytes) -> tuple[bytes, int]:
    """A compact signature and its recovery id."""
    return recovery.sign(digest, secret, verify=False)


def recover_pubkey(compact: bytes, recovery_id: int, digest: bytes) -> bytes:
    """The key that made a compact signature. Raises ValueError if none did."""
    return recovery.recover(digest, compact, recovery_id)


def agree_on_point(secret: bytes, their_point: bytes) -> tuple[bytes, bytes]:
    """Our public point and the shared one (ECDH), each as x and y. Raises ValueError."""
    ours = keys.pubkey_from_prvkey(secret, compressed=False)
    shared = keys.pubkey_tweak_mul(b"\4" + their_point, secret, compressed=False)
    return ours[1:], shared[1:]


def _tap_tweak(internal_key: bytes) -> bytes:
    return sha256(_TAP_TWEAK + internal_key).digest()
