"""What it means when something other than the bunker's page or socket answers."""

from urllib.parse import urlsplit

from ..causes import Cause
from ..errors import ConnectError
from .http import Response

_LOGIN_ADVICE = (
    "the bunker wants a login. A saved cookie idles out 10 minutes after it was issued, so it "
    "does not last between cron runs: take a new one from a browser, keep one client running, "
    "log in with the password, or run CKBunker with --local behind an access gate"
)


def page_obstacle(response: Response) -> ConnectError:
    """Why a page did not load."""
    code = response.code
    if "cf-mitigated" in response.headers:
        return ConnectError(
            Cause.BOT_CHALLENGE,
            f"Cloudflare answered HTTP {code} with a challenge for browsers, which is not Access; "
            "add a rule that skips it for this client",
        )
    if 300 <= code < 400:
        return _redirect(response.headers.get("location", ""))
    if code in (401, 403):
        detail = f"an access gate answered HTTP {code}; check the access headers"
        return ConnectError(Cause.ACCESS_GATE, detail)
    if code == 500:
        detail = "the bunker answered HTTP 500; are HSM commands enabled on the device?"
        return ConnectError(Cause.BUNKER_ERROR, detail)
    if code > 500:
        return ConnectError(Cause.BAD_GATEWAY, f"the answer was HTTP {code}")
    return ConnectError(Cause.NOT_A_BUNKER, f"the answer was HTTP {code}")


def upgrade_obstacle(response: Response) -> ConnectError:
    """Why the WebSocket did not open, though the page had loaded."""
    error = page_obstacle(response)
    if response.code in (302, 502, 503, 504) or error.cause is Cause.BOT_CHALLENGE:
        return error
    return ConnectError(
        Cause.UPGRADE_BLOCKED,
        f"the page loads, but the WebSocket upgrade got HTTP {response.code}: "
        "a proxy must pass on Upgrade, Connection and the cookie",
    )


def _redirect(location: str) -> ConnectError:
    try:
        target = urlsplit(location)
    except ValueError:
        target = urlsplit("")
    if target.path.startswith("/cdn-cgi/access/login"):
        detail = "Cloudflare Access wants a login; send a service token's headers"
        return ConnectError(Cause.ACCESS_GATE, detail)
    if target.path.endswith("/login"):
        return ConnectError(Cause.LOGIN_REQUIRED, _LOGIN_ADVICE)
    detail = f"redirected to {target.hostname or ''}{target.path}, which is not followed"
    return ConnectError(Cause.REDIRECTED, detail)
