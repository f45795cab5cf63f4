"""The device's users, and the codes by which they and the person at the keypad approve."""

import hmac
from base64 import b64decode
from dataclasses import dataclass, field
from functools import lru_cache
from hashlib import pbkdf2_hmac, sha256
from typing import Literal, NamedTuple

from ..firmware import DEFAULT_FIRMWARE, Firmware
from ..firmware.problems import CommandProblem, CredentialProblem

Mode = Literal["totp", "hotp", "password"]

MAX_USERS = 30
MAX_NAME = 16

_CODE_LENGTH = 6
_EARLIEST_TOTP_STEP = 52_622_505
_TOTP_STEPS_TRIED = 3
_HOTP_COUNTS_AHEAD = 9
_PASSWORD_ROUNDS = 2500


class Offer(NamedTuple):
    """A credential that waits for the next PSBT."""

    token: bytes
    step: int
    """The TOTP step. The device has no clock, so the caller names it."""


@dataclass
class User:
    """What the device keeps of one user."""

    mode: Mode
    secret: bytes = field(repr=False)
    counter: int = 0
    """The last TOTP step or HOTP count that was accepted."""

    def code(self, count: int) -> str:
        """The six digits for a TOTP step or an HOTP count."""
        digest = hmac.digest(self.secret, count.to_bytes(8, "big"), "sha1")
        offset = digest[-1] & 15
        return _six_digits(digest[offset:])


class Users(dict[str, User]):
    """The users by name."""

    def __init__(self, firmware: Firmware = DEFAULT_FIRMWARE) -> None:
        super().__init__()
        self._firmware = firmware

    def create(self, name: str, mode: Mode, secret: bytes) -> None:
        """Raises DeviceError."""
        check_name(name, self._firmware)
        if name.startswith("_"):
            raise self._firmware.error(CommandProblem.NAME_RESERVED)
        if name in self:
            raise self._firmware.error(CommandProblem.NAME_TAKEN)
        if len(self) >= MAX_USERS:
            raise self._firmware.error(CommandProblem.TOO_MANY_USERS)
        self[name] = User(mode, secret)

    def problem_with(self, name: str, offer: Offer, psbt_hash: bytes) -> CredentialProblem | None:
        """None if the offer is right, which uses a code up."""
        user = self.get(name)
        if user is None:
            return CredentialProblem.UNKNOWN_USER
        if user.mode != "password":
            return _problem_with_code(user, offer)
        if offer.token != password_token(user.secret, psbt_hash):
            return CredentialProblem.MISMATCH
        return None


def _problem_with_code(user: User, offer: Offer) -> CredentialProblem | None:
    if len(offer.token) != _CODE_LENGTH:
        return CredentialProblem.NOT_A_CODE
    if user.mode == "hotp":
        first = user.counter + 1 if user.counter else 0
        window = range(first, user.counter + _HOTP_COUNTS_AHEAD + 1)
    elif offer.step < _EARLIEST_TOTP_STEP:
        return CredentialProblem.STEP_TOO_EARLY
    elif offer.step <= user.counter:
        return CredentialProblem.REPLAY
    else:
        window = range(offer.step, user.counter, -1)[:_TOTP_STEPS_TRIED]
    for count in window:
        if offer.token == user.code(count).encode():
            user.counter = count
            return None
    return CredentialProblem.MISMATCH


def check_name(name: str, firmware: Firmware = DEFAULT_FIRMWARE) -> None:
    """Raises DeviceError if no user could have a name of this length."""
    if not 1 < len(name) <= MAX_NAME:
        raise firmware.error(CommandProblem.NAME_LENGTH)


@lru_cache(maxsize=64)  # the rounds cost more than a whole signature
def password_key(password: str, serial: str) -> bytes:
    """The key that a password stands for on the device with this serial number."""
    salt = sha256(b"pepper" + serial.encode()).digest()
    return pbkdf2_hmac("sha512", password.encode(), salt, _PASSWORD_ROUNDS, dklen=32)


def password_token(key: bytes, psbt_hash: bytes) -> bytes:
    """What proves a password for one PSBT."""
    return hmac.digest(key, psbt_hash, "sha256")


def local_code(psbt_hash: bytes, next_local_code: str) -> str:
    """What the person at the keypad must type to confirm one PSBT."""
    digest = hmac.digest(b64decode(next_local_code), psbt_hash, "sha256")
    return _six_digits(digest[-4:])


def _six_digits(digest: bytes) -> str:
    number = int.from_bytes(digest[:4], "big") & 0x7FFF_FFFF
    return f"{number % 1_000_000:06d}"
