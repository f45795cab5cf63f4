"""One-time-code secrets as authenticators and password managers show them.

The client has a reader of its own, so that one mistake cannot pass on both sides.
"""

import re
from base64 import b32decode
from urllib.parse import parse_qs

_SHORTEST = 10
_LONGEST = 20
_DECORATION = re.compile("[\\s\\-\u200b-\u200d\u2060\ufeff\"'\u2018\u2019\u201c\u201d]")
_FIXED_PARAMETERS = {
    "digits": "6",
    "size": "6",
    "period": "30",
    "step": "30",
    "algorithm": "sha1",
    "otphashmode": "sha1",
    "encoder": "",
}


def read_otp_secret(text: str, mode: str) -> bytes:
    """The key in base32 text, an `otpauth://` URI or KeeOtp's `key=...`, as a Coldcard keeps it.

    `mode` is `totp` or `hotp`. Raises ValueError, which never shows the secret.
    """
    __tracebackhide__ = True
    text = _DECORATION.sub("", text).lower()
    if "://" in text:
        if not text.startswith(f"otpauth://{mode}"):
            raise ValueError(f"a {mode.upper()} user's URI starts with otpauth://{mode}/")
        text = _secret_in(text.partition("?")[2], "secret")
    elif "=" in text.rstrip("="):
        text = _secret_in(text, "key")
    digits = _DECORATION.sub("", text).rstrip("=")
    try:
        key = b32decode(digits + "=" * (-len(digits) % 8), casefold=True)
    except ValueError:
        raise ValueError("the secret is not base32") from None
    if not _SHORTEST <= len(key) <= _LONGEST:
        raise ValueError(f"a Coldcard takes a secret of 10 to 20 bytes, and this has {len(key)}")
    if len(key) == _SHORTEST:
        return key
    return key.ljust(_LONGEST, b"\0")  # HMAC pads with zeros too, so the codes are the same


def _secret_in(query: str, name: str) -> str:
    __tracebackhide__ = True
    parameters = parse_qs(query.replace("&amp;", "&"))
    for parameter, only in _FIXED_PARAMETERS.items():
        if set(parameters.get(parameter, ())) - {only}:
            raise ValueError(
                f"a Coldcard has only six digits, 30 seconds and SHA-1: see {parameter}"
            )
    if len(parameters.get(name, ())) != 1:
        raise ValueError(f"it must hold exactly one {name}=")
    return parameters[name][0]
