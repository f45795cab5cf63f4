"""Following the status that the bunker pushes, across lost connections."""

import asyncio
from collections.abc import AsyncGenerator

from msgspec.structs import replace

from ..call import Call
from ..errors import ConnectError
from ..wire.status import Status
from .session import Session
from .socket import Socket

# CKBunker pushes at least every 120 s, so a socket that is quiet for longer has died.
_SILENCE_SECONDS = 150


async def follow_status(
    session: Session, known: Status, timeout: float
) -> AsyncGenerator[Status, None]:
    """The latest status whenever it differs from the last, until the session closes.

    Raises ConnectError if no socket can be opened within `timeout` seconds.
    """
    known = replace(known, clock_skew=None)
    while not session.closed:
        async with Call(timeout):
            socket = await session.socket()
        try:
            while True:
                if socket.latest and socket.latest != known:
                    known = socket.latest
                    yield known
                else:
                    await _next_push(socket)
        except ConnectError:
            if not (socket.pushes or session.closed):  # it never worked, so a retry could spin
                raise


async def _next_push(socket: Socket) -> None:
    seen = socket.pushes
    try:
        async with asyncio.timeout(_SILENCE_SECONDS):
            await socket.until(lambda: socket.pushes > seen)
    except TimeoutError:
        socket.retire("the bunker has fallen silent")
