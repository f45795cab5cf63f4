"""Signed messages (BIP-137): the device's own, and attestations on outputs."""

from ..errors import DeviceError
from ..firmware import DEFAULT_FIRMWARE, Firmware
from . import paths
from .chain import Chain, Form, address_of, hash256, locking_script
from .keys import Keyring, recover_pubkey
from .transaction import sized

MAX_LENGTH = 240
_HEADERS = {Form.P2PKH: 31, Form.P2SH_P2WPKH: 35, Form.P2WPKH: 39}


def check_text(text: str, firmware: Firmware = DEFAULT_FIRMWARE) -> None:
    paths.require_printable(text)
    for problem, reason in (
        (len(text) < 2, "msg too short (min. 2)"),
        (len(text) > MAX_LENGTH, f"msg too long (max. {MAX_LENGTH})"),
        ("   " in text, "too many spaces together in msg(max. 3)"),
        (text.startswith(" "), "leading space(s) in msg"),
        (text.endswith(" "), "trailing space(s) in msg"),
    ):
        if problem:
            raise DeviceError(reason)


def sign(
    keys: Keyring,
    path: paths.Path,
    message: bytes,
    form: Form,
    firmware: Firmware = DEFAULT_FIRMWARE,
) -> bytes:
    compact, recovery = keys.sign_recoverable(path, _digest(message))
    return bytes([_HEADERS[form] + recovery]) + compact


def signer(signature: bytes, message: bytes, chain: Chain) -> str | None:
    """The address that signed. Raises ValueError in the firmware's words."""
    if len(signature) != 65:
        raise ValueError("signature length")
    header = signature[0]
    if not 27 <= header <= 42:
        raise ValueError(f"unsupported recovery id: {header}")
    form = next(form for form, first in _HEADERS.items() if header < first + 4)
    try:
        pubkey = recover_pubkey(signature[1:], (header - 27) % 4, _digest(message))
    except ValueError:
        raise ValueError("invalid signature") from None
    return address_of(locking_script(form, pubkey), chain)


def _digest(message: bytes) -> bytes:
    return hash256(sized(b"Bitcoin Signed Message:\n") + sized(message))
