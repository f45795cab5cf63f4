"""One input of the PSBT that was sent, as the judge of signatures for it.

Each check raises ValueError with a sentence about "it", the input.
"""

from . import curve
from . import fields as keys
from .fields import Fields, read_tap_key_path
from .locks import Multisig, Rules, read_lock
from .psbt import Psbt
from .sighash import ALL, DEFAULT, SignatureHashes
from .transaction import number, read_pushes

_NO_FINGERPRINT = bytes(4)
_BAD_SIGNATURE = "its signature does not verify"


def is_signature(key: bytes) -> bool:
    """Whether an input's field holds an ECDSA or a Taproot key-path signature."""
    return key[:1] in (keys.PARTIAL_SIG, keys.TAP_KEY_SIG)


def device_keys(fields: Fields, fingerprint: bytes) -> list[bytes]:
    """The public keys that an input asks the device for. It takes a zero fingerprint as its own."""
    pubkeys = []
    for key, path in fields.items():
        kind = key[:1]
        if kind == keys.TAP_KEY_PATH:
            _, path = read_tap_key_path(path)
        elif kind != keys.KEY_PATH:
            continue
        if path.startswith((fingerprint, _NO_FINGERPRINT)):
            pubkeys.append(key[1:])
    return pubkeys


class SentInput:
    """An input whose coin and scripts are known."""

    def __init__(self, sent: Psbt, index: int, hashes: SignatureHashes) -> None:
        self._fields = sent.inputs[index]
        self._index = index
        self._hashes = hashes
        self.lock = read_lock(self._fields, sent.coins[index])

    def asked_flag(self) -> int:
        """The sighash type that the PSBT asks for."""
        if keys.SIGHASH in self._fields:
            return number(self._fields[keys.SIGHASH])
        if self.lock.rules is Rules.TAPROOT:
            return DEFAULT
        return ALL

    def check_signature(self, key: bytes, signature: bytes) -> None:
        """Check a signature field of a PSBT."""
        if self.lock.rules is Rules.TAPROOT:
            valid = key == keys.TAP_KEY_SIG and self._schnorr_verifies(signature)
        else:
            valid = key != keys.TAP_KEY_SIG and self._ecdsa_verifies(key[1:], signature)
        if not valid:
            raise ValueError(_BAD_SIGNATURE)

    def check_unlocked(self, script_sig: bytes, witness: list[bytes]) -> None:
        """Check the input as it stands in a final transaction."""
        lock = self.lock
        if lock.rules is Rules.LEGACY:
            as_expected = not witness
            stack = read_pushes(script_sig)
            script = lock.redeem_script
        else:
            as_expected = script_sig == lock.segwit_script_sig()
            stack = list(witness)
            script = lock.witness_script
        if not as_expected:
            raise ValueError("it is finished as another script type")
        if script is not None and (not stack or stack.pop() != script):
            raise ValueError("it reveals another script")
        if not self._satisfies(stack):
            raise ValueError(_BAD_SIGNATURE)

    def can_check_unlocked(self) -> bool:
        """Whether `check_unlocked` knows this kind of script."""
        lock = self.lock
        if lock.rules is Rules.TAPROOT:
            return True
        return bool(lock.is_key_hash() or lock.bare_key() or lock.multisig())

    def _satisfies(self, stack: list[bytes]) -> bool:
        lock = self.lock
        if lock.rules is Rules.TAPROOT:
            return len(stack) == 1 and self._schnorr_verifies(stack[0])
        if lock.is_key_hash():
            return len(stack) == 2 and self._ecdsa_verifies(stack[1], stack[0])
        if pubkey := lock.bare_key():
            return len(stack) == 1 and self._ecdsa_verifies(pubkey, stack[0])
        multisig = lock.multisig()
        return multisig is not None and self._satisfies_multisig(multisig, stack)

    def _satisfies_multisig(self, multisig: Multisig, stack: list[bytes]) -> bool:
        if len(stack) != 1 + multisig.threshold or stack[0]:
            return False
        # One pass over the keys for all signatures, since these must be in the keys' order.
        pubkeys = iter(multisig.pubkeys)
        return all(
            any(self._ecdsa_verifies(pubkey, signature) for pubkey in pubkeys)
            for signature in stack[1:]
        )

    def _ecdsa_verifies(self, pubkey: bytes, signature: bytes) -> bool:
        lock = self.lock
        if not (signature and lock.names(pubkey)):
            return False
        flag = signature[-1]
        if not self._allows(flag, keys.PARTIAL_SIG + pubkey, signature):
            return False
        if lock.rules is Rules.SEGWIT:
            digest = self._hashes.segwit(self._index, lock.script_code, lock.coin.amount, flag)
        else:
            digest = self._hashes.legacy(self._index, lock.script_code, flag)
        return curve.ecdsa_verifies(pubkey, digest, signature[:-1])

    def _schnorr_verifies(self, signature: bytes) -> bool:
        # The default flag is never written out.
        flag = number(signature[64:])
        if len(signature) != 64 + bool(flag):
            return False
        if not self._allows(flag, keys.TAP_KEY_SIG, signature):
            return False
        digest = self._hashes.taproot(self._index, self.lock.coin, flag)
        return curve.schnorr_verifies(self.lock.script_code, digest, signature[:64])

    def _allows(self, flag: int, key: bytes, signature: bytes) -> bool:
        """Another flag would let the payment be changed, unless the caller sent that signature."""
        return flag == self.asked_flag() or self._fields.get(key) == signature
