"""The one way to the bunker, which HTTP and the WebSocket share. It ignores proxy variables."""

import asyncio
import os
import ssl
from collections.abc import Awaitable, Callable
from typing import Any

import aiohttp
from aiohttp.client_proto import ResponseHandler
from yarl import URL

from ..errors import Cause, ConnectError

Route = Callable[[asyncio.Protocol], Awaitable[None]]
"""Connects a protocol to the bunker. Raises ConnectError."""


def network_route(url: URL, proxy: str | None, ca_file: str | os.PathLike[str] | None) -> Route:
    """Raises ValueError for settings that cannot work."""
    host, port = str(url.raw_host), url.port or 0
    if host.endswith(".onion") and not proxy:
        raise ValueError("an onion address needs a proxy, such as socks5h://127.0.0.1:9050")
    try:
        context = ssl.create_default_context(cafile=ca_file) if url.scheme == "https" else None
    except OSError as error:
        raise ValueError(f"cannot use the CA file {ca_file}: {error.strerror}") from None
    tunnel = _tunnel(proxy) if proxy else None

    async def connect(protocol: asyncio.Protocol) -> None:
        target: dict[str, Any] = (
            {"sock": await tunnel(host, port)} if tunnel else {"host": host, "port": port}
        )
        try:
            await asyncio.get_running_loop().create_connection(
                lambda: protocol, ssl=context, server_hostname=host if context else None, **target
            )
        except ssl.SSLError as error:
            raise ConnectError(Cause.TLS, f"no TLS connection to {host}: {error}") from None
        except OSError as error:
            raise ConnectError(
                Cause.UNREACHABLE, f"cannot connect to {host} port {port}: {error}"
            ) from None

    return connect


def _tunnel(proxy: str) -> Callable[[str, int], Awaitable[Any]]:
    from python_socks import ProxyConnectionError, ProxyError, ProxyTimeoutError
    from python_socks.async_.asyncio import Proxy

    try:
        address = URL(proxy)
        usable = (
            address.scheme in ("socks5", "socks5h", "http")
            and address.host
            and address.explicit_port
        )
    except ValueError:
        usable = False
    if not usable:
        raise ValueError("a proxy is socks5h://HOST:PORT or http://HOST:PORT")

    async def open_tunnel(host: str, port: int) -> Any:
        # Names are always resolved by the proxy, whichever way SOCKS5 is spelt.
        through = Proxy.from_url(proxy.replace("socks5h:", "socks5:", 1), rdns=True)
        try:
            return await through.connect(host, port)
        except (OSError, ProxyError, ProxyConnectionError, ProxyTimeoutError) as error:
            raise ConnectError(
                Cause.PROXY, f"no connection through the proxy at {address.host}: {error}"
            ) from None

    return open_tunnel


class RouteConnector(aiohttp.BaseConnector):
    """`_create_connection` is aiohttp's hook for connectors. If it were renamed, the base class would raise."""

    def __init__(self, route: Route) -> None:
        super().__init__()
        self._route = route

    async def _create_connection(self, req: Any, traces: Any, timeout: Any) -> ResponseHandler:
        protocol = ResponseHandler(asyncio.get_running_loop())
        await self._route(protocol)
        return protocol
