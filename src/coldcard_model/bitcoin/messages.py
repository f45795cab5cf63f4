"""Signed messages (BIP-137): the device's own, and attestations on outputs."""

import re
from typing import NamedTuple

from ..firmware import DEFAULT_FIRMWARE, Firmware
from ..firmware.problems import MessageProblem, RuleProblem
from . import paths
from .chain import Chain, Form, address_of, hash256, locking_script
from .curve import recover_pubkey
from .keys import Keyring
from .transaction import sized

MIN_LENGTH = 2
MAX_LENGTH = 240

_UNPRINTABLE = re.compile("[^ -~]")
_SIGNATURE_LENGTH = 65
_FIRST_HEADER = 27
_HEADERS = {Form.P2PKH: 31, Form.P2SH_P2WPKH: 35, Form.P2WPKH: 39}
_HEADER_FORMS = (Form.P2PKH, *_HEADERS)  # four headers each; the first are for uncompressed keys


class BadSignature(NamedTuple):
    """Why no address can be had from a signature."""

    problem: RuleProblem
    header: int | None = None


def check_text(text: str, firmware: Firmware = DEFAULT_FIRMWARE) -> None:
    """Raises DeviceError for a text that this firmware does not sign."""
    before_gap, gap, _ = text.partition(" " * (firmware.message_spaces + 1))
    if not firmware.checks_message_length_first:
        _require_printable(text, firmware)
    if len(text) < MIN_LENGTH:
        raise firmware.error(MessageProblem.TOO_SHORT)
    if len(text) > MAX_LENGTH:
        raise firmware.error(MessageProblem.TOO_LONG)
    _require_printable(before_gap, firmware)
    if gap:
        raise firmware.error(MessageProblem.SPACES)
    if text.startswith(" "):
        raise firmware.error(MessageProblem.LEADING_SPACE)
    if text.endswith(" "):
        raise firmware.error(MessageProblem.TRAILING_SPACE)


def _require_printable(text: str, firmware: Firmware) -> None:
    if found := _UNPRINTABLE.search(text):
        raise firmware.error(MessageProblem.NOT_PRINTABLE, code=ord(found[0]))


def sign(
    keys: Keyring,
    path: paths.Path,
    message: bytes,
    form: Form,
    firmware: Firmware = DEFAULT_FIRMWARE,
) -> bytes:
    """The 65-byte signature, with the header that this firmware gives for the kind of address."""
    compact, recovery = keys.sign_recoverable(path, _digest(message))
    header = _HEADERS[form if firmware.bip137_headers else Form.P2PKH]
    return bytes([header + recovery]) + compact


def signer(signature: bytes, message: bytes, chain: Chain) -> str | BadSignature:
    """The address that signed."""
    if len(signature) != _SIGNATURE_LENGTH:
        return BadSignature(RuleProblem.ATTESTATION_LENGTH)
    kind, recovery = divmod(signature[0] - _FIRST_HEADER, 4)
    if not 0 <= kind < len(_HEADER_FORMS):
        return BadSignature(RuleProblem.ATTESTATION_HEADER, signature[0])
    try:
        pubkey = recover_pubkey(signature[1:], recovery, _digest(message))
    except ValueError:
        return BadSignature(RuleProblem.ATTESTATION_INVALID)
    return str(address_of(locking_script(_HEADER_FORMS[kind], pubkey), chain))


def _digest(message: bytes) -> bytes:
    return hash256(sized(b"Bitcoin Signed Message:\n") + sized(message))
