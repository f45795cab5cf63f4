"""Whether the public hostname is behind Cloudflare Access. Nothing secret is sent there."""

import asyncio

import aiohttp
from yarl import URL

from ckbunker_client import ConnectError
from ckbunker_client.transport.route import RouteConnector, network_route

from ..engine.check import fail, hold, warn
from ..engine.target import Target

_HOPS = 4
_EXPECTED = "a redirect to Cloudflare Access, or its 401 or 403"
_ADVICE = "Take the hostname down or put an Access application in front of it, then review the device's audit log."


async def public_url_gated(target: Target) -> str:
    url = URL(target.deployment.public_url or "").with_user(None)
    for _ in range(_HOPS):
        code, headers, body = await _get(target, url)
        location = (
            url.join(URL(headers["Location"]))
            if 300 <= code < 400 and "Location" in headers
            else None
        )
        if location and location.path.startswith("/cdn-cgi/access/login"):
            return f"{url.host} redirects to Cloudflare Access"
        if b"WEBSOCKET_URL" in body or b'name="captcha"' in body:
            fail(
                _EXPECTED,
                f"{url.host} is exposed: it serves CKBunker's own page to anyone",
                _ADVICE,
            )
        if location and location.host == url.host and location.path.endswith("/login"):
            fail(
                _EXPECTED,
                f"{url.host} is exposed: the redirect to /login is CKBunker's own",
                _ADVICE,
            )
        if code in (401, 403):
            if not any(
                b"cloudflare" in each or b"cf-" in each
                for each in (str(headers).encode().lower(), body.lower())
            ):
                warn(
                    f"{url.host} answers HTTP {code}, with no sign of Cloudflare",
                    "check that the gate is Access",
                )
            return f"{url.host} answers HTTP {code} from Cloudflare"
        if not location or location.host != url.host:
            elsewhere = f", a redirect to {location.host}" if location else ""
            fail(
                _EXPECTED,
                f"{url.host} is not gated by Access: it answers HTTP {code}{elsewhere}",
                _ADVICE,
            )
        url = location  # such as from http to https
    hold(f"{url.host} keeps redirecting to itself")


async def _get(target: Target, url: URL) -> tuple[int, dict[str, str], bytes]:
    network = target.deployment.network
    try:
        route = network_route(url, network.get("proxy"), network.get("ca_file"))
        async with (
            asyncio.timeout(target.client.timeout),
            aiohttp.ClientSession(connector=RouteConnector(route)) as http,
            http.get(url, allow_redirects=False) as response,
        ):
            body = b""
            while len(body) < 1 << 20 and (chunk := await response.content.readany()):
                body += chunk
            return (
                response.status,
                {name.title(): value for name, value in response.headers.items()},
                body,
            )
    except (ConnectError, aiohttp.ClientError, OSError, ValueError) as error:
        hold(f"could not ask {url.host}: {str(error) or 'no answer in time'}")
