"""What a user proves themselves with. No repr shows a secret."""

import re
from base64 import b32decode, b32encode
from dataclasses import dataclass, field

import pyotp

TOTP_SECONDS = 30


@dataclass(frozen=True)
class _Named:
    user: str

    def __post_init__(self) -> None:
        if not (2 <= len(self.user) <= 16 and self.user.isascii()):
            raise ValueError(
                f"a Coldcard user's name is 2 to 16 ASCII characters, unlike {self.user!r}"
            )


@dataclass(frozen=True)
class _WithSecret(_Named):
    secret: str = field(repr=False)
    """Base32; spaces and case do not matter."""

    def __post_init__(self) -> None:
        super().__post_init__()
        tidy = re.sub(r"\s", "", self.secret).upper().rstrip("=")
        if not re.fullmatch("[A-Z2-7]{16,}", tidy) or len(tidy) % 8 in (1, 3, 6):
            raise ValueError(f"the secret of {self.user} is not base32 of at least 16 characters")
        object.__setattr__(self, "secret", tidy)

    def _code(self, count: int) -> str:
        # pyotp warns about the 80-bit secrets that a Coldcard picks. HMAC pads with zeros anyway, so we may too.
        key = b32decode(self.secret + "=" * (-len(self.secret) % 8)).ljust(20, b"\0")
        return pyotp.HOTP(b32encode(key).decode()).at(count)


@dataclass(frozen=True)
class Totp(_WithSecret):
    """The client makes the code, and waits for the next 30-second step if it has used this one."""

    def guess(self, step: int) -> str:
        return self._code(step)


@dataclass(frozen=True)
class Hotp(_WithSecret):
    """You keep the counter: the device takes any of the nine after the last that it accepted."""

    counter: int

    def __post_init__(self) -> None:
        super().__post_init__()
        if not 0 <= self.counter < 1 << 64:
            raise ValueError(f"the HOTP counter of {self.user} is out of range")

    def guess(self, step: int) -> str:
        return self._code(self.counter)


@dataclass(frozen=True)
class Code(_Named):
    """Six digits that a person read from their TOTP or HOTP token."""

    code: str = field(repr=False)
    step: int | None = None
    """The TOTP step to claim, if not the current one. It may not be in the future."""

    def __post_init__(self) -> None:
        super().__post_init__()
        object.__setattr__(self, "code", re.sub(r"\s", "", self.code))
        if not re.fullmatch("[0-9]{6}", self.code):
            raise ValueError(f"the code of {self.user} is not six digits")
        if self.step is not None and self.step < 1:
            raise ValueError("a TOTP step is at least 1")

    def guess(self, step: int) -> str:
        return self.code


@dataclass(frozen=True)
class Password(_Named):
    password: str = field(repr=False)

    def __post_init__(self) -> None:
        super().__post_init__()
        if not 1 <= len(self.password) <= 1000:
            raise ValueError(f"the password of {self.user} must be 1 to 1,000 characters")
        if len(self.password) == 6 and self.password.isdigit():
            raise ValueError(
                f"CKBunker would take the six-digit password of {self.user} for a one-time code"
            )

    def guess(self, step: int) -> str:
        return self.password


Credential = Totp | Hotp | Code | Password
