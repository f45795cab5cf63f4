"""The seed and what is done with it: derivation and ECDSA."""

import hmac
from functools import lru_cache
from itertools import count

from embit import bip32, bip39
from embit.util import secp256k1

from .chain import NETWORK, Chain, hash160
from .paths import HARDENED, Path

_Node = tuple[bytes, bytes, bytes]  # private key, chain code, public key


class Keyring:
    def __init__(self, mnemonic: str) -> None:
        self._seed = _seed(mnemonic)
        self.fingerprint = hash160(self.pubkey(()))[:4]
        self.corrupt = False
        """While true, signatures are well formed and wrong."""

    def pubkey(self, path: Path) -> bytes:
        return _node(self._seed, path)[2]

    def owns(self, path: Path, pubkey: bytes) -> bool:
        ours = self.pubkey(path)
        if len(pubkey) == 65:
            ours = secp256k1.ec_pubkey_serialize(
                secp256k1.ec_pubkey_parse(ours), secp256k1.EC_UNCOMPRESSED
            )
        return ours == pubkey

    def xpub(self, path: Path, chain: Chain) -> str:
        return _xpub(self._seed, path, chain)

    def sign(self, path: Path, digest: bytes) -> bytes:
        """DER, with the nonce retried until R is low, as Bitcoin Core does: the bytes are the firmware's."""
        secret = self._secret(path)
        attempts = (
            secp256k1.ecdsa_sign(digest, secret, None, n.to_bytes(32, "little") if n else None)
            for n in count()
        )
        low = next(
            each for each in attempts if secp256k1.ecdsa_signature_serialize_compact(each)[0] < 0x80
        )
        return bytes(secp256k1.ecdsa_signature_serialize_der(low))

    def sign_recoverable(self, path: Path, digest: bytes) -> tuple[bytes, int]:
        # Found by trial: embit's serialiser for recoverable signatures writes past the end of a buffer.
        secret = self._secret(path)
        compact = bytes(
            secp256k1.ecdsa_signature_serialize_compact(secp256k1.ecdsa_sign(digest, secret))
        )
        return compact, int(recover_pubkey(compact, 0, digest) != _pubkey(secret))

    def _secret(self, path: Path) -> bytes:
        return _node(self._seed, (*path, 0) if self.corrupt else path)[0]


def recover_pubkey(compact: bytes, recovery: int, digest: bytes) -> bytes:
    """Raises ValueError if no key made this signature."""
    signature = secp256k1.ecdsa_recoverable_signature_parse_compact(compact, recovery)
    return bytes(secp256k1.ec_pubkey_serialize(secp256k1.ecdsa_recover(signature, digest)))


@lru_cache(maxsize=16)
def _seed(mnemonic: str) -> bytes:
    if not bip39.mnemonic_is_valid(mnemonic):
        raise ValueError("the mnemonic is not a valid BIP-39 phrase")
    return bytes(bip39.mnemonic_to_seed(mnemonic))


@lru_cache(maxsize=16)
def _xpub(seed: bytes, path: Path, chain: Chain) -> str:
    return str(
        bip32.HDKey.from_seed(seed).derive(list(path)).to_public().to_base58(NETWORK[chain]["xpub"])
    )


@lru_cache(
    maxsize=256
)  # embit's HDKey recomputes each parent's public key, which triples the cost of an input
def _node(seed: bytes, path: Path) -> _Node:
    if path:
        parent, chain_code, parent_pubkey = _node(seed, path[:-1])
        material = b"\0" + parent if path[-1] & HARDENED else parent_pubkey
        digest = hmac.digest(chain_code, material + path[-1].to_bytes(4, "big"), "sha512")
        secret = secp256k1.ec_privkey_add(digest[:32], parent)
    else:
        digest = hmac.digest(b"Bitcoin seed", seed, "sha512")
        secret = digest[:32]
    return secret, digest[32:], _pubkey(secret)


def _pubkey(secret: bytes) -> bytes:
    return bytes(secp256k1.ec_pubkey_serialize(secp256k1.ec_pubkey_create(secret)))
