"""Every call to secp256k1 that the model makes. Keys go in and out in their serialised forms."""

import warnings
from hashlib import sha256

from embit.util import secp256k1

_ORDER = 0xFFFFFFFF_FFFFFFFF_FFFFFFFF_FFFFFFFE_BAAEDCE6_AF48A03B_BFD25E8C_D0364141
_TAP_TWEAK = sha256(b"TapTweak").digest() * 2

if secp256k1.ec_pubkey_parse.__module__.endswith("py_secp256k1"):
    warnings.warn(
        "embit has fallen back to pure Python, which is about 60 times slower. "
        "Install libsecp256k1 for this platform.",
        RuntimeWarning,
        stacklevel=1,
    )


def public_key(secret: bytes) -> bytes:
    """The compressed public key of a secret."""
    return _serialize(secp256k1.ec_pubkey_create(secret))


def is_public_key(pubkey: bytes) -> bool:
    """Whether these bytes name a point on the curve."""
    try:
        secp256k1.ec_pubkey_parse(pubkey)
    except ValueError:
        return False
    return True


def uncompressed(pubkey: bytes) -> bytes:
    """The 65-byte form of a public key."""
    return _serialize(secp256k1.ec_pubkey_parse(pubkey), secp256k1.EC_UNCOMPRESSED)


def add_to_secret(secret: bytes, tweak: bytes) -> bytes:
    """The sum of two secrets."""
    return ((int.from_bytes(secret) + int.from_bytes(tweak)) % _ORDER).to_bytes(32)


def add_to_public_key(pubkey: bytes, tweak: bytes) -> bytes:
    """The public key of `add_to_secret`, without the secret. Raises ValueError."""
    return _serialize(secp256k1.ec_pubkey_add(secp256k1.ec_pubkey_parse(pubkey), tweak))


def taproot_output_key(internal_key: bytes) -> bytes:
    """BIP-86: the x-only key in the address of an x-only key. Raises ValueError."""
    return add_to_public_key(b"\2" + internal_key, _tap_tweak(internal_key))[1:]


def taproot_secret(secret: bytes, pubkey: bytes) -> bytes:
    """The secret of `taproot_output_key`."""
    if pubkey[0] == 3:  # an x-only key stands for the point whose y is even
        secret = secp256k1.ec_privkey_negate(secret)
    return add_to_secret(secret, _tap_tweak(pubkey[1:]))


def sign_ecdsa(secret: bytes, digest: bytes, attempt: int) -> bytes:
    """A DER signature. Each attempt has another nonce, as in Bitcoin Core."""
    entropy = attempt.to_bytes(32, "little") if attempt else None
    signature = secp256k1.ecdsa_sign(digest, secret, None, entropy)
    der: bytes = secp256k1.ecdsa_signature_serialize_der(signature)
    return der


def sign_schnorr(secret: bytes, digest: bytes, entropy: bytes) -> bytes:
    """A BIP-340 signature."""
    signature: bytes = secp256k1.schnorrsig_sign(digest, secret, None, entropy)
    return signature


def sign_recoverable(secret: bytes, digest: bytes) -> tuple[bytes, int]:
    """A compact signature and its recovery id."""
    signature = secp256k1.ecdsa_sign(digest, secret)
    compact: bytes = secp256k1.ecdsa_signature_serialize_compact(signature)
    # Found by trial: embit's serialiser for recoverable signatures writes past a buffer.
    return compact, int(recover_pubkey(compact, 0, digest) != public_key(secret))


def recover_pubkey(compact: bytes, recovery: int, digest: bytes) -> bytes:
    """The key that made a compact signature. Raises ValueError if none did."""
    signature = secp256k1.ecdsa_recoverable_signature_parse_compact(compact, recovery)
    return _serialize(secp256k1.ecdsa_recover(signature, digest))


def agree_on_point(secret: bytes, their_point: bytes) -> tuple[bytes, bytes]:
    """Our public point and the shared one (ECDH), each as x and y. Raises ValueError."""
    shared = secp256k1.ec_pubkey_parse(b"\4" + their_point)
    secp256k1.ec_pubkey_tweak_mul(shared, secret)  # in place
    ours = uncompressed(public_key(secret))
    return ours[1:], _serialize(shared, secp256k1.EC_UNCOMPRESSED)[1:]


def _tap_tweak(internal_key: bytes) -> bytes:
    return sha256(_TAP_TWEAK + internal_key).digest()


def _serialize(point: bytes, form: int = secp256k1.EC_COMPRESSED) -> bytes:
    pubkey: bytes = secp256k1.ec_pubkey_serialize(point, form)
    return pubkey
