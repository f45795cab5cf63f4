"""Whether the public hostname is behind Cloudflare Access. Nothing secret is sent there."""

import asyncio
import re
from collections.abc import Mapping
from dataclasses import dataclass
from typing import NoReturn

import aiohttp
from yarl import URL

from ckbunker_client import ConnectError, network_route

from ..engine.endings import fail, hold
from ..engine.plain_http import RouteConnector
from ..engine.target import Target

_MAX_REDIRECTS = 4
_MAX_BODY_BYTES = 1 << 20
_ACCESS_LOGIN = "/cdn-cgi/access/login"
_ACCESS_HEADERS = ("cf-access-domain", "cf-access-aud")
_ACCESS_TITLE = re.compile(rb"<title>[^<]{0,100}Cloudflare Access\s*</title>")
_BUNKERS_OWN_WORDS = (b"WEBSOCKET_URL", b'name="captcha"')


@dataclass(frozen=True)
class _Answer:
    code: int
    headers: Mapping[str, str]
    body: bytes
    location: URL | None
    """Where it redirects to."""

    @property
    def is_from_access(self) -> bool:
        """By Access's own signs. Every answer through Cloudflare has `Server` and `CF-Ray`."""
        if any(name in self.headers for name in _ACCESS_HEADERS):
            return True
        scheme = self.headers.get("WWW-Authenticate", "").lower()
        return scheme.startswith("cloudflare-access") or bool(_ACCESS_TITLE.search(self.body))


async def public_url_gated(target: Target) -> str:
    """A stranger who asks the public hostname meets Access, and not CKBunker."""
    url = URL(target.deployment.public_url or "").with_user(None)
    for _ in range(_MAX_REDIRECTS):
        answer = await _get(target, url)
        if any(words in answer.body for words in _BUNKERS_OWN_WORDS):
            _open(f"{url.host} is exposed: it serves CKBunker's own page to anyone")
        if answer.location is None:
            return _judge_page(url, answer)
        if answer.location.path.startswith(_ACCESS_LOGIN):
            return f"{url.host} redirects to Cloudflare Access"
        if answer.location.host != url.host:
            _open(f"{url.host} is not gated by Access: it redirects to {answer.location.host}")
        if answer.location.path.endswith("/login"):
            _open(f"{url.host} is exposed: the redirect to /login is CKBunker's own")
        url = answer.location  # such as from http to https
    hold(f"{url.host} keeps redirecting to itself")


def _judge_page(url: URL, answer: _Answer) -> str:
    if "cf-mitigated" in answer.headers:
        hold(
            f"{url.host} answers with a Cloudflare bot challenge, which any browser passes and "
            "which hides whether Access is behind it; exempt this machine from the challenge"
        )
    if answer.code not in (401, 403):
        _open(f"{url.host} is not gated by Access: it answers HTTP {answer.code}")
    if not answer.is_from_access:
        hold(
            f"{url.host} answers HTTP {answer.code} with no sign of Access, "
            "so it may refuse only this machine and let others in"
        )
    return f"{url.host} answers HTTP {answer.code} from Cloudflare Access"


def _open(seen: str) -> NoReturn:
    fail(
        "a redirect to Cloudflare Access, or its own 401 or 403",
        seen,
        "Take the hostname down or put an Access application in front of it, "
        "then review the device's audit log.",
    )


async def _get(target: Target, url: URL) -> _Answer:
    network = target.deployment.network
    try:
        route = network_route(url, network.get("proxy"), network.get("ca_file"))
        async with (
            asyncio.timeout(target.client.timeout),
            aiohttp.ClientSession(connector=RouteConnector(route)) as http,
            http.get(url, allow_redirects=False) as response,
        ):
            body = b""
            while len(body) < _MAX_BODY_BYTES and (chunk := await response.content.readany()):
                body += chunk
            location = None
            if 300 <= response.status < 400 and "Location" in response.headers:
                location = url.join(URL(response.headers["Location"]))
            return _Answer(response.status, response.headers, body, location)
    except (ConnectError, aiohttp.ClientError, OSError, ValueError) as error:
        hold(f"could not ask {url.host}: {str(error) or 'no answer in time'}")
