"""BIP-32: the seed with its private keys, and the extended public keys of other signers."""

import hmac
import struct
from functools import lru_cache
from typing import NamedTuple

from embit import base58, bip39

from . import curve
from .chain import Chain, hash160
from .paths import HARDENED, Path

_XPUB = struct.Struct(">4sB4sI32s33s")

# xpub, ypub, zpub, Ypub and Zpub (SLIP-132), and their testnet counterparts.
_MAINNET_VERSIONS = ("0488b21e", "049d7cb2", "04b24746", "0295b43f", "02aa7ed3")
_TESTNET_VERSIONS = ("043587cf", "044a5262", "045f1cf6", "024289ef", "02575483")


class Origin(NamedTuple):
    """Where a key comes from: the fingerprint of a seed, and a path below it."""

    fingerprint: bytes
    path: Path

    def is_above(self, other: "Origin") -> bool:
        """Whether the other key is this one, or derived from it."""
        return self.fingerprint == other.fingerprint and other.path[: len(self.path)] == self.path


class Xpub(NamedTuple):
    """An extended public key. Of its version only the network is kept."""

    mainnet: bool
    depth: int
    parent: bytes
    step: int
    chain_code: bytes
    pubkey: bytes

    @classmethod
    def from_bytes(cls, raw: bytes) -> "Xpub":
        """Read the 78 bytes of BIP-32. Raises ValueError."""
        version = raw[:4].hex()
        if len(raw) != _XPUB.size or version not in _MAINNET_VERSIONS + _TESTNET_VERSIONS:
            raise ValueError("not an extended public key")
        xpub = cls(version in _MAINNET_VERSIONS, *_XPUB.unpack(raw)[1:])
        if not curve.is_public_key(xpub.pubkey):
            raise ValueError("the extended public key is not on the curve")
        return xpub

    @classmethod
    def from_text(cls, text: str) -> "Xpub":
        """Read an xpub, a tpub or one of their SLIP-132 forms. Raises ValueError."""
        if len(text) != 111:
            raise ValueError("not an extended public key")
        return cls.from_bytes(base58.decode_check(text))

    def __str__(self) -> str:
        versions = _MAINNET_VERSIONS if self.mainnet else _TESTNET_VERSIONS
        return str(base58.encode_check(_XPUB.pack(bytes.fromhex(versions[0]), *self[1:])))

    @property
    def fingerprint(self) -> bytes:
        """Of this key itself."""
        return hash160(self.pubkey)[:4]

    def is_for(self, chain: Chain) -> bool:
        """Regtest has the keys of testnet."""
        return self.mainnet == (chain == "BTC")

    def pubkey_at(self, below: Path) -> bytes:
        """The public key at a path below this one, which has no hardened step."""
        if not below:
            return self.pubkey
        return _public_child(*_public_branch(self, below[:-1]), below[-1])[0]


class PrivateKey:
    """One key of the seed. It is not a tuple, so that no repr shows the secret."""

    __slots__ = ("chain_code", "pubkey", "secret")

    def __init__(self, secret: bytes, chain_code: bytes) -> None:
        self.secret = secret
        self.chain_code = chain_code
        self.pubkey = curve.public_key(secret)

    def child(self, step: int) -> "PrivateKey":
        """The key one step below."""
        material = b"\0" + self.secret if step & HARDENED else self.pubkey
        digest = hmac.digest(self.chain_code, material + step.to_bytes(4), "sha512")
        return PrivateKey(curve.add_to_secret(self.secret, digest[:32]), digest[32:])

    def matches(self, pubkey: bytes) -> bool:
        """Whether this is its public key: compressed, x-only or uncompressed."""
        if len(pubkey) == 65:
            return pubkey == curve.uncompressed(self.pubkey)
        return pubkey in (self.pubkey, self.pubkey[1:])


class Keyring:
    """The keys of one BIP-39 phrase. Raises ValueError if the phrase is not valid."""

    def __init__(self, mnemonic: str) -> None:
        self._master = _master_key(mnemonic)
        self.fingerprint = hash160(self._master.pubkey)[:4]
        self.corrupt = False
        """While true, signatures are well formed and wrong."""

    def key(self, path: Path) -> PrivateKey:
        """The key at a path. Its ancestors are remembered, and it is derived each time."""
        if not path:
            return self._master
        return _ancestor(self._master, path[:-1]).child(path[-1])

    def pubkey(self, path: Path) -> bytes:
        """The compressed public key at a path."""
        return self.key(path).pubkey

    def extended_key(self, path: Path, chain: Chain) -> Xpub:
        """The extended public key at a path."""
        key = _ancestor(self._master, path)
        parent = bytes(4)
        step = 0
        if path:
            parent = hash160(_ancestor(self._master, path[:-1]).pubkey)[:4]
            step = path[-1]
        return Xpub(chain == "BTC", len(path), parent, step, key.chain_code, key.pubkey)

    def xpub(self, path: Path, chain: Chain) -> str:
        """The extended public key at a path, as an xpub or tpub."""
        return str(self.extended_key(path, chain))

    def signer(self, key: PrivateKey) -> PrivateKey:
        """The key that really signs in this one's name: itself, unless the keyring is corrupt."""
        return key.child(0) if self.corrupt else key

    def sign_recoverable(self, path: Path, digest: bytes) -> tuple[bytes, int]:
        """A compact signature and its recovery id."""
        return curve.sign_recoverable(self.signer(self.key(path)).secret, digest)


@lru_cache(maxsize=32)
def _master_key(mnemonic: str) -> PrivateKey:
    if not bip39.mnemonic_is_valid(mnemonic):
        raise ValueError("the mnemonic is not a valid BIP-39 phrase")
    digest = hmac.digest(b"Bitcoin seed", bip39.mnemonic_to_seed(mnemonic), "sha512")
    return PrivateKey(digest[:32], digest[32:])


@lru_cache(maxsize=256)
def _ancestor(master: PrivateKey, path: Path) -> PrivateKey:
    if not path:
        return master
    return _ancestor(master, path[:-1]).child(path[-1])


@lru_cache(maxsize=256)
def _public_branch(xpub: Xpub, below: Path) -> tuple[bytes, bytes]:
    node = xpub.pubkey, xpub.chain_code
    for step in below:
        node = _public_child(*node, step)
    return node


def _public_child(pubkey: bytes, chain_code: bytes, step: int) -> tuple[bytes, bytes]:
    digest = hmac.digest(chain_code, pubkey + step.to_bytes(4), "sha512")
    return curve.add_to_public_key(pubkey, digest[:32]), digest[32:]
