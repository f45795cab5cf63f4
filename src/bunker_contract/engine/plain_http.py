"""aiohttp's client over one of the client's routes, for requests that are no part of a session."""

import asyncio
from typing import Any

import aiohttp
from aiohttp.client_proto import ResponseHandler

from ckbunker_client import Route


class RouteConnector(aiohttp.BaseConnector):
    """Makes every connection through the route."""

    def __init__(self, route: Route) -> None:
        super().__init__()
        self._route = route

    # aiohttp's hook for connectors. If it were renamed, the base class would raise.
    async def _create_connection(self, req: Any, traces: Any, timeout: Any) -> ResponseHandler:
        protocol = ResponseHandler(asyncio.get_running_loop())
        await self._route(protocol)
        return protocol
