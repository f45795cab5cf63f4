"""The device's users, and the codes by which they and the person at the keypad approve."""

import hmac
from base64 import b32decode, b64decode
from dataclasses import dataclass, field
from functools import lru_cache
from hashlib import pbkdf2_hmac, sha256
from typing import Literal, NamedTuple

from ..errors import DeviceError

Mode = Literal["totp", "hotp", "password"]

MAX_USERS = 30
MAX_NAME = 16
_EARLIEST_TOTP_STEP = 52_622_505


class Offer(NamedTuple):
    """A credential that waits for the next PSBT."""

    token: bytes
    step: int


@dataclass
class User:
    mode: Mode
    secret: bytes = field(repr=False)
    counter: int = 0
    """The last TOTP step or HOTP count that was accepted."""

    def problem_with(self, offer: Offer, psbt_hash: bytes) -> str | None:
        """None if the offer is right, which uses it up."""
        if self.mode == "password":
            return None if offer.token == password_token(self.secret, psbt_hash) else "mismatch"
        if len(offer.token) != 6:
            return "expect otp"
        if self.mode == "hotp":
            window = range(self.counter + 1 if self.counter else 0, self.counter + 10)
        elif offer.step < _EARLIEST_TOTP_STEP:
            return "range"
        elif offer.step <= self.counter:
            return "replay"
        else:
            window = range(offer.step, max(offer.step - 3, self.counter), -1)
        for count in window:
            if offer.token == self.code(count).encode():
                self.counter = count
                return None
        return "mismatch"

    def code(self, count: int) -> str:
        digest = hmac.digest(self.secret, count.to_bytes(8, "big"), "sha1")
        return _six_digits(digest[digest[-1] & 15 :])


class Users(dict[str, User]):
    def create(self, name: str, mode: Mode, secret: bytes) -> None:
        if not secret:  # this firmware rejects the empty secret that asks it to pick one
            raise DeviceError("badlen")
        check_name(name)
        if name.startswith("_"):
            raise DeviceError("reserved")
        if name in self:
            raise DeviceError("exists")
        if len(self) >= MAX_USERS:
            raise DeviceError("too many")
        self[name] = User(mode, secret)

    def problem_with(self, name: str, offer: Offer, psbt_hash: bytes) -> str | None:
        return self[name].problem_with(offer, psbt_hash) if name in self else "unknown user"


def check_name(name: str) -> None:
    if not 1 < len(name) <= MAX_NAME:
        raise DeviceError("badlen")


def stored_secret(mode: Mode, secret: str, serial: str) -> bytes:
    """What the device keeps of a password or of a base32 secret. Raises ValueError."""
    if mode == "password":
        return password_key(secret, serial)
    return b32decode(secret + "=" * (-len(secret) % 8), casefold=True)


@lru_cache(maxsize=64)  # 2,500 rounds cost more than a whole signature
def password_key(password: str, serial: str) -> bytes:
    return pbkdf2_hmac(
        "sha512", password.encode(), sha256(b"pepper" + serial.encode()).digest(), 2500
    )[:32]


def password_token(key: bytes, psbt_hash: bytes) -> bytes:
    return hmac.digest(key, psbt_hash, "sha256")


def local_code(psbt_hash: bytes, next_local_code: str) -> str:
    return _six_digits(hmac.digest(b64decode(next_local_code), psbt_hash, "sha256")[-4:])


def _six_digits(digest: bytes) -> str:
    return f"{(int.from_bytes(digest[:4], 'big') & 0x7FFF_FFFF) % 1_000_000:06d}"
