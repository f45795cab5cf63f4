"""The one way to the bunker, which HTTP and the WebSocket share. It ignores proxy variables."""

import asyncio
import os
import socket
import ssl
from collections.abc import Awaitable, Callable
from typing import Any

from yarl import URL

from ..causes import Cause
from ..errors import ConnectError
from ..secrecy import hides_arguments

Route = Callable[[asyncio.Protocol], Awaitable[None]]
"""Connects a protocol to the bunker. Raises ConnectError."""


@hides_arguments
def network_route(url: URL, proxy: str | None, ca_file: str | os.PathLike[str] | None) -> Route:
    """The route over TCP, with TLS and a proxy as asked. Raises ValueError if it cannot work."""
    host = str(url.raw_host)
    port = url.port or 0
    if host.endswith(".onion") and not proxy:
        raise ValueError("an onion address needs a proxy, such as socks5h://127.0.0.1:9050")
    tls: dict[str, Any] = {}
    if url.scheme == "https":
        tls = {"ssl": _tls_context(ca_file), "server_hostname": host}
    tunnel = _Tunnel(proxy) if proxy else None

    async def connect(protocol: asyncio.Protocol) -> None:
        target: dict[str, Any] = {"host": host, "port": port}
        if tunnel:
            target = {"sock": await tunnel.open(host, port)}
        try:
            await asyncio.get_running_loop().create_connection(lambda: protocol, **tls, **target)
        except ssl.SSLError as error:
            raise ConnectError(Cause.TLS, f"no TLS connection to {host}: {error}") from None
        except OSError as error:
            detail = f"cannot connect to {host} port {port}: {error}"
            raise ConnectError(Cause.UNREACHABLE, detail) from None

    return connect


def _tls_context(ca_file: str | os.PathLike[str] | None) -> ssl.SSLContext:
    try:
        return ssl.create_default_context(cafile=ca_file)
    except OSError as error:
        raise ValueError(f"cannot use the CA file {ca_file}: {error.strerror}") from None


class _Tunnel:
    """A SOCKS5 or HTTP proxy. It resolves the bunker's name, whichever way SOCKS5 is spelt."""

    def __init__(self, proxy: str) -> None:
        self._url = proxy.replace("socks5h:", "socks5:", 1)
        try:
            address = URL(self._url)
            usable = address.scheme in ("socks5", "http") and address.host and address.explicit_port
        except ValueError:
            usable = False
        if not usable:
            raise ValueError("a proxy is socks5h://HOST:PORT or http://HOST:PORT")
        self._host = address.host

    async def open(self, host: str, port: int) -> socket.socket:
        from python_socks import ProxyConnectionError, ProxyError, ProxyTimeoutError
        from python_socks.async_.asyncio import Proxy

        try:
            return await Proxy.from_url(self._url, rdns=True).connect(host, port)
        except (OSError, ProxyError, ProxyConnectionError, ProxyTimeoutError) as error:
            detail = f"no connection through the proxy at {self._host}: {error}"
            raise ConnectError(Cause.PROXY, detail) from None
