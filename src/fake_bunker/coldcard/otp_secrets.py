"""One-time-code secrets as authenticators and password managers show them.

The client imports nothing from here, and has a reader of its own. One test holds both to the same
meaning for every text.
"""

import re
from base64 import b32decode
from urllib.parse import parse_qs

_SHORTEST = 10
_LONGEST = 20
_DECORATION = re.compile(r"""[\s\-="'\u2018\u2019\u201c\u201d\u200b-\u200f\u2060\ufeff]""")
_URI = re.compile(r"(?P<scheme>[a-z-]{1,20})://(?P<mode>\w*)[^?]*\??(?P<query>[^#]*)")
_QUERY = re.compile(r"(key|secret)=\w")
_FIXED_PARAMETERS = {
    "digits": "6",
    "size": "6",
    "period": "30",
    "step": "30",
    "algorithm": "sha1",
    "otphashmode": "sha1",
    "encoder": None,
}


def read_otp_secret(text: str, mode: str) -> bytes:
    """The key in base32 text, an `otpauth://` URI or KeeOtp's `key=...`, as a Coldcard keeps it.

    `mode` is `totp` or `hotp`. Raises ValueError, which never shows the secret.
    """
    __tracebackhide__ = True
    text = text.lower()
    if uri := _URI.search(text):
        if (uri["scheme"], uri["mode"]) != ("otpauth", mode):
            raise ValueError(f"a {mode.upper()} user's URI starts with otpauth://{mode}/")
        text = _secret_in(uri["query"])
    elif _QUERY.search(text):
        text = _secret_in(text)
    digits = _bare(text)
    try:
        key = b32decode(digits + "=" * (-len(digits) % 8), casefold=True)
    except ValueError:
        raise ValueError("the secret is not base32") from None
    if not _SHORTEST <= len(key) <= _LONGEST:
        raise ValueError(f"a Coldcard takes a secret of 10 to 20 bytes, and this has {len(key)}")
    if len(key) == _SHORTEST:
        return key
    return key.ljust(_LONGEST, b"\0")  # HMAC pads with zeros too, so the codes are the same


def _secret_in(query: str) -> str:
    __tracebackhide__ = True
    secrets = []
    for spelling, values in parse_qs(query.replace("&amp;", "&")).items():
        name = _bare(spelling)
        if name in ("secret", "key"):
            secrets += values
        elif name in _FIXED_PARAMETERS and set(map(_bare, values)) != {_FIXED_PARAMETERS[name]}:
            raise ValueError(f"a Coldcard has only six digits, 30 seconds and SHA-1: see {name}")
    if len(secrets) != 1:
        raise ValueError("it must hold exactly one secret=")
    return secrets[0]


def _bare(text: str) -> str:
    return _DECORATION.sub("", text).lower()
