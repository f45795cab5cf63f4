"""The headers of every request, the WebSocket's upgrade included, and the cookie jar."""

import re
from base64 import b64encode
from collections.abc import Iterable, Mapping

from yarl import URL

USER_AGENT = "ckbunker-client"

_NAME = re.compile(r"[\w!#$%&'*+.^`|~-]+", re.ASCII)
_VALUE = re.compile("[\t -~]*")


class Headers:
    """They hold secrets, so they are passed around only inside this object, which shows none."""

    def __init__(self, url: URL, extra: Mapping[str, str], cookie: str | None) -> None:
        """Raises ValueError if a header cannot be sent."""
        own = {"Host": str(url.host_port_subcomponent), "User-Agent": USER_AGENT}
        if url.user:
            pair = f"{url.user}:{url.password or ''}"
            own["Authorization"] = "Basic " + b64encode(pair.encode()).decode()
        replaced = {name.title() for name in extra}
        self._fixed = {name: value for name, value in own.items() if name not in replaced}
        self._cookies: dict[str, str] = {}
        for name, value in extra.items():
            _check(name, value)
            if name.title() == "Cookie":
                self.keep_cookies(value.split(";"))
            else:
                self._fixed[name] = value

        cookie = (cookie or "").strip()
        _check("Cookie", cookie)
        if re.search(r"(^|;)\s*X=", cookie):
            self.keep_cookies(cookie.split(";"))
        elif cookie:
            self._cookies["X"] = cookie

    def current(self) -> dict[str, str]:
        """What to send now."""
        # A server deletes a cookie by setting it to an empty string in quotes.
        pairs = [f"{name}={value}" for name, value in self._cookies.items() if value.strip('"')]
        if not pairs:
            return self._fixed
        return self._fixed | {"Cookie": "; ".join(pairs)}

    def keep_cookies(self, cookies: Iterable[str]) -> None:
        """Remember each `name=value`. There is one origin, so attributes do not matter."""
        for cookie in cookies:
            pair = cookie.partition(";")[0].strip()
            if _VALUE.fullmatch(pair):
                name, _, value = pair.partition("=")
                self._cookies[name] = value


def _check(name: str, value: str) -> None:
    if not (_NAME.fullmatch(name) and _VALUE.fullmatch(value)):
        # A whole header line, given as a name by mistake, would carry its secret into the message.
        shown = re.split(r"[:\s]", name)[0]
        raise ValueError(f"the header {shown!r} holds characters that a header cannot")
