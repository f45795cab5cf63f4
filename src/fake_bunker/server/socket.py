"""One WebSocket, from its upgrade to its end.

CKBunker handles a socket's frames one at a time, in order, and pushes the status beside that. The
fake also receives frames ahead of their turn, but only to note when they came and when the client
left: that is how it sees overlap and abandoned requests.
"""

import asyncio
from collections.abc import Awaitable, Callable
from contextlib import suppress
from functools import partial
from typing import Any

from aiohttp import WSCloseCode, WSMessage, WSMsgType, web

from . import quirks, wire_json
from .actions import ACTIONS, Action, run_action
from .connection import FIRST_PUSH_SECONDS, Connection
from .journal import Entry, describe_request
from .observers.hazards import HazardId
from .observers.payments import PaymentRecord
from .observers.requests import Reach, Request
from .process import BunkerProcess

_MAX_BACKLOG = 1000
_HASH_DIGITS = 64

Step = Callable[[], Awaitable[None]]


class SocketServer:
    """The receiving side of one client's socket, and the tasks that serve it."""

    def __init__(
        self, process: BunkerProcess, socket: web.WebSocketResponse, transport: asyncio.Transport
    ) -> None:
        self._process = process
        self._environment = process.environment
        self._socket = socket
        self._connection = Connection(process, socket, transport)
        self._loop = asyncio.get_running_loop()
        self._backlog: asyncio.Queue[Step | None] = asyncio.Queue(_MAX_BACKLOG)
        self._unfinished: list[Request] = []
        self._deaf = False
        self._handler = self._loop.create_task(self._handle_frames())
        self._tasks = [self._handler]
        if process.sockets or transport.get_extra_info("socket"):
            self._environment.hazards.expects_company = True

    async def serve(self) -> None:
        """Return when the client has gone and its last request has ended."""
        self._process.sockets.add(self._connection)
        first_push = self._loop.call_later(FIRST_PUSH_SECONDS, self._start_pushing)
        try:
            await self._receive_frames()
            closing = self._note_closing()
            if not self._handler.done():
                await self._backlog.put(None)
                await asyncio.wait([self._handler])
            self._process.credentials.outlast(closing)
        finally:
            self._process.sockets.discard(self._connection)
            first_push.cancel()
            await self._stop_tasks()

    # Receiving

    async def _receive_frames(self) -> None:
        async for message in self._socket:
            if self._deaf or message.type is WSMsgType.PONG:
                continue
            if self._connection.dropped or self._handler.done():
                return
            if message.type not in (WSMsgType.TEXT, WSMsgType.PING):
                self._report_fatal_frame(message)
                return
            if step := self._step_for(message):
                await self._schedule(step)

    async def _schedule(self, step: Step) -> None:
        idle = not (self._unfinished or self._process.link.blocked) and self._backlog.empty()
        if idle:  # so it is a ping, with nothing to wait for
            with suppress(ConnectionError):
                await step()
        else:
            await self._backlog.put(step)

    def _step_for(self, message: WSMessage) -> Step | None:
        """What to do when the frame's turn comes."""
        if message.type is WSMsgType.PING:
            return partial(self._socket.pong, message.data)
        text = message.data
        if len(text) >= quirks.FRAME_LIMIT:
            self._go_deaf(HazardId.OVERSIZED_FRAME, text)
            return None
        try:
            frame = wire_json.decode(text)
            is_ping = "_ping" in frame
        except (ValueError, TypeError, RecursionError):
            self._go_deaf(HazardId.JUNK_FRAME, text)
            return None
        if is_ping:
            return self._connection.pong
        return self._accept(frame)

    def _accept(self, frame: Any) -> Step:
        name = args = None
        if isinstance(frame, dict) and isinstance(frame.get("action"), str):
            name = frame["action"]
            args = frame.get("args")
        action = ACTIONS.get(name or "")
        entry = self._connection.note("in", describe_request(name, args))
        request = Request(entry, action.reach if action else Reach.NOTHING, self._loop.time())
        if name == "submit_psbt":
            request.payment = self._open_payment(args)
        if request.reach is not Reach.NOTHING:
            self._environment.hazards.arrived(request)
        self._unfinished.append(request)
        return partial(self._handle, request, action, frame)

    def _open_payment(self, args: Any) -> PaymentRecord:
        environment = self._environment
        psbt_hash = ""
        if isinstance(args, list) and args:
            psbt_hash = str(args[0])[:_HASH_DIGITS]
        frames = list(self._connection.recent_frames)
        self._connection.recent_frames.clear()
        number = next(environment.payment_numbers)
        payment = PaymentRecord(number, environment.clock.time(), psbt_hash, frames)
        environment.payments.append(payment)
        return payment

    def _go_deaf(self, hazard: HazardId, text: str) -> None:
        self._deaf = True
        self._report_frame(hazard, f"junk ({len(text)} characters): the socket is now deaf")

    def _report_fatal_frame(self, message: WSMessage) -> None:
        if message.type is WSMsgType.BINARY:
            self._report_frame(HazardId.JUNK_FRAME, "a binary frame: the socket is closed")
        elif getattr(message.data, "code", None) == WSCloseCode.MESSAGE_TOO_BIG:
            self._report_frame(HazardId.OVERSIZED_FRAME, "a huge frame: the socket is closed")

    def _report_frame(self, hazard: HazardId, text: str) -> None:
        entry = self._connection.note("in", text)
        self._environment.hazards.report(hazard, "the bunker could not read a frame", entry)

    def _note_closing(self) -> Entry:
        connection = self._connection
        by_client = not (connection.dropped or connection.garbled)
        side = "server" if connection.dropped else "client"
        closing = connection.note("closed", f"by the {side}")
        self._environment.hazards.closed(closing, self._loop.time(), by_client=by_client)
        return closing

    # Handling

    async def _handle_frames(self) -> None:
        link = self._process.link
        try:
            while step := await self._backlog.get():
                if link.blocked:
                    await link.unblocked()
                if self._connection.dropped:
                    return
                await step()
        except ConnectionError:  # a reply found the client gone; what else it sent is never read
            return
        except Exception as error:
            self._environment.report_error(error)
            self._connection.drop()
        finally:
            self._discard_backlog()

    async def _handle(self, request: Request, action: Action | None, frame: Any) -> None:
        connection = self._connection
        connection.request = request
        if request.payment:
            connection.payment_frames = request.payment.frames
        self._process.poller.catch_up()
        try:
            await run_action(connection, action, frame)
        finally:
            connection.payment_frames = None
            self._finish(request)
            self._environment.device.settle()
            self._environment.changes.notify()

    def _finish(self, request: Request) -> None:
        self._unfinished.remove(request)
        if request.reach is Reach.DEVICE:
            self._environment.hazards.ended(request)
        if payment := request.payment:
            payment.end("failed", "the connection broke")
            self._environment.hazards.payment_ended(request, payment)
            self._process.credentials.outlast(request.entry)

    def _discard_backlog(self) -> None:
        for request in tuple(self._unfinished):
            self._finish(request)
        while not self._backlog.empty():  # or the receiver could wait for room for ever
            self._backlog.get_nowait()

    # Pushing

    def _start_pushing(self) -> None:
        self._tasks += [
            self._loop.create_task(self._push_status()),
            self._loop.create_task(self._connection.keep_alive()),
            self._loop.create_task(self._process.poller.follow_clock()),
        ]

    async def _push_status(self) -> None:
        try:
            await self._connection.keep_pushing()
        except ConnectionError:
            if self._environment.faults.time_scale:  # a push that fails takes the handler with it
                self._process.link.cancel(self._handler)

    async def _stop_tasks(self) -> None:
        running = [task for task in self._tasks if task.cancel()]
        if running:
            await asyncio.wait(running)
