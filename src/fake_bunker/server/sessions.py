"""Sessions. As in CKBunker the whole session is in the cookie, so the server remembers none."""

from base64 import b32encode, urlsafe_b64decode, urlsafe_b64encode
from hashlib import blake2s

import msgspec

from .environment import Environment

COOKIE = "X"
IDLE_SECONDS = 600
LOGIN_SECONDS = 300
_CAPTCHA_LETTERS = "abcdefghkmnpqrstuvwxyz23456789"
_CAPTCHA_LENGTH = 8


class Session(msgspec.Struct, omit_defaults=True):
    """One browser's state. Times are on the fake's monotonic clock."""

    created: float | None = None
    """When it first went out as a cookie."""
    active: float | None = None
    """When it last loaded a page while logged in."""
    token: str | None = None
    """The end of its socket's path. It has one once it is logged in."""
    captcha: str | None = None
    visits: int = 0
    """To the login form or the trap: each sets the cookie anew."""
    trapped: bool = False
    """Whether it looked for an admin page, after which it can never log in."""
    login_failed: bool = False

    @property
    def empty(self) -> bool:
        """Whether it needs no cookie."""
        return self == _EMPTY


_EMPTY = Session()
_DECODER = msgspec.json.Decoder(Session)


class Sessions:
    """Reads and writes cookies, under a key that lasts until everyone is logged out."""

    def __init__(self, environment: Environment) -> None:
        self.last_captcha: str | None = None
        self._clock = environment.clock
        self._random = environment.random
        self.forget_all()

    def forget_all(self) -> None:
        """Void every cookie."""
        self._key = self._random.randbytes(32)

    def read(self, cookie: str) -> Session:
        """The session in a cookie, or an empty one if this server did not write it."""
        body, _, seal = cookie.partition(".")
        if not (body and body.isascii() and seal == self._seal(body)):
            return Session()
        return _DECODER.decode(urlsafe_b64decode(body + "=="))

    def write(self, session: Session) -> str:
        """The cookie for a session."""
        if session.created is None:
            session.created = self._clock.monotonic()
        body = urlsafe_b64encode(msgspec.json.encode(session)).decode().rstrip("=")
        return f"{body}.{self._seal(body)}"

    def log_in(self, session: Session) -> None:
        """Let the session past the login wall, with a new token for its socket."""
        session.captcha = None
        session.active = self._clock.monotonic()
        session.token = b32encode(self._random.randbytes(15)).decode()

    def is_recent(self, moment: float | None, seconds: float) -> bool:
        """Whether one of a session's times is set, and at most so long ago."""
        return moment is not None and self._clock.monotonic() - moment <= seconds

    def captcha_for(self, session: Session) -> str:
        """The session's captcha, which stays the same until it has been tried."""
        if session.captcha is None:
            session.captcha = "".join(self._random.sample(_CAPTCHA_LETTERS, _CAPTCHA_LENGTH))
        self.last_captcha = session.captcha
        return session.captcha

    def _seal(self, body: str) -> str:
        return blake2s(body.encode(), key=self._key).hexdigest()
