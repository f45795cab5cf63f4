"""What a user proves themselves with.

No repr, error or traceback shows a secret. Errors leave out the user's name too, since it is the
secret when the arguments are swapped.
"""

import re
from base64 import b32decode, b32encode
from dataclasses import dataclass, field
from typing import TypeVar
from urllib.parse import parse_qsl

import pyotp

from .secrecy import Secret, hides_arguments

TOTP_SECONDS = 30

_LONGEST_SECRET = 32
_DECORATION = re.compile(r"""[\s\-="'\u2018\u2019\u201c\u201d\u200b-\u200f\u2060\ufeff]""")

# A Coldcard has one way to make a code. The second name of each setting is KeePass's.
_FIXED_SETTINGS = {
    "digits": "6",
    "size": "6",
    "period": "30",
    "step": "30",
    "algorithm": "SHA1",
    "otphashmode": "SHA1",
}

AnyCredential = TypeVar("AnyCredential")


def _discreet(kind: type[AnyCredential]) -> type[AnyCredential]:
    """Keep the arguments of a dataclass's generated constructor out of tracebacks."""
    kind.__init__ = hides_arguments(kind.__init__)  # type: ignore[method-assign]
    return kind


@dataclass(frozen=True)
class _UserCredential:
    user: str

    def _check_user(self) -> None:
        if not (2 <= len(self.user) <= 16 and self.user.isascii()):
            raise ValueError("a Coldcard user's name is 2 to 16 ASCII characters")

    def _keep_secret(self, name: str, value: str) -> None:
        object.__setattr__(self, name, Secret(value))


@_discreet
@dataclass(frozen=True)
class Totp(_UserCredential):
    """A TOTP secret. The client makes the code, in a 30-second step that it has not yet used."""

    secret: str = field(repr=False)
    """Base32 or an `otpauth://totp/` URI. It is kept as bare base32."""

    def __post_init__(self) -> None:
        self._check_user()
        self._keep_secret("secret", _read_secret(self.secret, "totp"))

    def guess(self, step: int) -> str:
        """The code for that step."""
        return Secret(_generator(self.secret).at(step))


@_discreet
@dataclass(frozen=True)
class Hotp(_UserCredential):
    """An HOTP secret. You keep the counter: the device takes the nine after the last one used."""

    secret: str = field(repr=False)
    """Base32 or an `otpauth://hotp/` URI, whose own counter is ignored."""
    counter: int

    def __post_init__(self) -> None:
        self._check_user()
        self._keep_secret("secret", _read_secret(self.secret, "hotp"))
        if not 0 <= self.counter < 1 << 64:
            raise ValueError("the HOTP counter is out of range")

    def guess(self, step: int) -> str:
        """The code for the counter, whatever the step."""
        return Secret(_generator(self.secret).at(self.counter))


@_discreet
@dataclass(frozen=True)
class Code(_UserCredential):
    """Six digits that a person read from their TOTP or HOTP token."""

    code: str = field(repr=False)
    step: int | None = None
    """The TOTP step to claim, if not the current one. It may not be in the future."""

    def __post_init__(self) -> None:
        self._check_user()
        self._keep_secret("code", _DECORATION.sub("", self.code))
        if not re.fullmatch("[0-9]{6}", self.code):
            raise ValueError("the code is not six digits")
        if self.step is not None and self.step < 1:
            raise ValueError("a TOTP step is at least 1")

    def guess(self, step: int) -> str:
        """The code as it was given."""
        return self.code


@_discreet
@dataclass(frozen=True)
class Password(_UserCredential):
    """The password of a user whom the device knows by one."""

    password: str = field(repr=False)

    def __post_init__(self) -> None:
        self._check_user()
        if not isinstance(self.password, str):
            raise TypeError("a password is text")
        self._keep_secret("password", self.password)
        if not 1 <= len(self.password) <= 1000:
            raise ValueError("a password is 1 to 1,000 characters")
        if len(self.password) == 6 and self.password.isdigit():
            raise ValueError("CKBunker would take a six-digit password for a one-time code")

    def guess(self, step: int) -> str:
        """The password, which CKBunker hashes for the device."""
        return self.password


Credential = Totp | Hotp | Code | Password


def _read_secret(text: str, kind: str) -> str:
    """Bare base32, from a secret as an authenticator or a password manager shows it."""
    text = text.lower()
    if link := re.search(r"([a-z-]{1,20})://(\w*)[^?]*\??([^#]*)", text):
        scheme, link_kind, query = link.groups()
        _check_link(scheme, link_kind, kind)
        text = _secret_in(query)
    elif re.search(r"(key|secret)=\w", text):
        text = _secret_in(text)
    secret = _DECORATION.sub("", text).lower()
    if not re.fullmatch("[a-z2-7]*", secret):
        raise ValueError("the secret is not base32 (A to Z, 2 to 7) or an otpauth:// URI")
    if len(secret) < 16 or len(secret) % 8 in (1, 3, 6):
        raise ValueError("the secret is not base32 of at least 16 characters; is part missing?")
    if len(secret) > _LONGEST_SECRET:
        raise ValueError("the secret is longer than the 32 characters that a Coldcard can hold")
    return secret.upper()


def _check_link(scheme: str, link_kind: str, kind: str) -> None:
    if scheme == "otpauth-migration":
        raise ValueError(
            "an otpauth-migration:// URI is an export of several accounts; "
            "give the otpauth:// URI or the secret of one"
        )
    if scheme != "otpauth":
        raise ValueError("the secret is a URI, but not otpauth://")
    if link_kind != kind:
        raise ValueError(f"the URI of a {kind.upper()} secret starts with otpauth://{kind}/")


def _secret_in(query: str) -> str:
    """The secret among a URI's settings, the rest of which a Coldcard must be able to follow."""
    secrets = []
    for name, value in parse_qsl(query.replace("&amp;", "&")):
        name = _DECORATION.sub("", name).lower()
        fixed = _FIXED_SETTINGS.get(name)
        if fixed and _DECORATION.sub("", value).upper() != fixed:
            raise ValueError(f"a Coldcard can only do {name}={fixed}, and the URI asks otherwise")
        if name == "encoder":
            raise ValueError("a Coldcard's codes are six digits, and the URI names an encoder")
        if name in ("secret", "key"):
            secrets.append(value)
    if len(secrets) != 1:
        raise ValueError("the URI must hold exactly one secret=")
    return secrets[0]


def _generator(secret: str) -> pyotp.HOTP:
    # pyotp warns about the 80-bit secrets that a Coldcard picks. HMAC pads with zeros anyway.
    key = b32decode(secret + "=" * (-len(secret) % 8)).ljust(20, b"\0")
    return pyotp.HOTP(b32encode(key).decode())
