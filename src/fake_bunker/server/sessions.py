"""Sessions. As in CKBunker the whole session is in the cookie, so the server remembers none."""

import hmac
import json
from base64 import b32encode, urlsafe_b64decode, urlsafe_b64encode
from typing import Any

from .host import Host

Session = dict[str, Any]

COOKIE = "X"
IDLE_SECONDS = 600
LOGIN_SECONDS = 300
_CAPTCHA_LETTERS = "abcdefghkmnpqrstuvwxyz23456789"


class Sessions:
    def __init__(self, host: Host) -> None:
        self._host = host
        self.last_captcha: str | None = None
        self.forget_all()

    def forget_all(self) -> None:
        self._key = self._host.random.randbytes(32)

    def read(self, cookie: str) -> Session:
        body, _, seal = cookie.partition(".")
        session: Session = (
            json.loads(urlsafe_b64decode(body))
            if body.isascii() and seal == self._seal(body)
            else {}
        )
        return session

    def write(self, session: Session) -> str:
        body = urlsafe_b64encode(
            json.dumps({"created": self._host.clock.monotonic()} | session).encode()
        ).decode()
        return f"{body}.{self._seal(body)}"

    def log_in(self, session: Session) -> None:
        session.pop("captcha", None)
        session |= {
            "active": self._host.clock.monotonic(),
            "token": b32encode(self._host.random.randbytes(15)).decode(),
        }

    def older_than(self, session: Session, key: str, seconds: float) -> bool:
        return key not in session or self._host.clock.monotonic() - session[key] > seconds

    def captcha_for(self, session: Session) -> str:
        if "captcha" not in session:
            session["captcha"] = "".join(self._host.random.sample(_CAPTCHA_LETTERS, 8))
        self.last_captcha = answer = str(session["captcha"])
        return answer

    def _seal(self, body: str) -> str:
        return hmac.digest(self._key, body.encode(), "sha256").hex()
