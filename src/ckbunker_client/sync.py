"""The client for programs without an event loop: the asynchronous one, on a thread of its own."""

import asyncio
import atexit
from collections.abc import Callable, Coroutine, Iterator
from concurrent.futures import Future
from contextlib import AsyncExitStack, contextmanager
from contextvars import copy_context
from dataclasses import replace
from threading import Thread
from typing import Any, Self, TypeVar, Unpack

from .client import AddressFormat, Auth, BunkerClient
from .options import Options
from .results import MessageResult, PreviewResult, SignResult
from .secrecy import hides_arguments
from .sharing.holds import OPEN_HOLDS, Hold, open_holds
from .verify import PsbtSource
from .wire.status import Status

Value = TypeVar("Value")
Argument = TypeVar("Argument")


class LoopThread:
    """An event loop in the background."""

    def __init__(self) -> None:
        started: Future[asyncio.AbstractEventLoop] = Future()
        self._stop = asyncio.Event()

        async def idle() -> None:
            started.set_result(asyncio.get_running_loop())
            await self._stop.wait()

        self._thread = Thread(target=lambda: asyncio.run(idle()), daemon=True)
        self._thread.start()
        self._loop = started.result()

    @property
    def is_running(self) -> bool:
        """False once it is closed, and in a forked child."""
        return self._thread.is_alive()

    def run(self, coroutine: Coroutine[Any, Any, Value]) -> Value:
        """Run it there, in a copy of this thread's context. Ctrl-C cancels it."""
        future = asyncio.run_coroutine_threadsafe(coroutine, self._loop)
        try:
            return future.result()
        finally:
            future.cancel()

    def close(self) -> None:
        """Stop the loop, and wait for that."""
        self._loop.call_soon_threadsafe(self._stop.set)
        self._thread.join()


class SyncBunkerClient:
    """The methods of BunkerClient, blocking. Threads may share one."""

    @hides_arguments
    def __init__(self, url: str, **options: Unpack[Options]) -> None:
        if login := options.get("login"):
            options["login"] = replace(login, captcha=_off_loop(login.captcha))
        self._client = BunkerClient(url, **options)
        self._background: LoopThread | None = LoopThread()
        atexit.register(self.close)  # or Ctrl-C would end the thread in the middle of a request

    def __repr__(self) -> str:
        return f"Sync{self._client!r}"

    def __enter__(self) -> Self:
        try:
            self.connect()
        except BaseException:
            self.close()
            raise
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def connect(self) -> None:
        """See `BunkerClient.connect`."""
        self._run(self._client.connect())

    def close(self) -> None:
        """See `BunkerClient.close`. It also runs when the program exits."""
        atexit.unregister(self.close)
        background = self._background
        self._background = None
        if background and background.is_running:
            try:
                background.run(self._client.close())
            finally:
                background.close()

    def status(self, *, fresh: bool = False, timeout: float | None = None) -> Status:
        """See `BunkerClient.status`."""
        return self._run(self._client.status(fresh=fresh, timeout=timeout))

    def status_updates(self) -> Iterator[Status]:
        """See `BunkerClient.status_updates`."""
        updates = self._client.status_updates()

        async def following() -> Status | None:
            return await anext(updates, None)

        while self._background and (status := self._run(following())):
            yield status

    def submit_psbt(
        self,
        psbt: PsbtSource,
        *,
        auth: Auth = (),
        finalize: bool = False,
        broadcast: bool = False,
        confirm: Callable[[str], object] | None = None,
        timeout: float | None = None,
    ) -> SignResult:
        """See `BunkerClient.submit_psbt`. `confirm` may block."""
        __tracebackhide__ = True
        if confirm:
            confirm = _off_loop(confirm)
        call = self._client.submit_psbt(
            psbt,
            auth=auth,
            finalize=finalize,
            broadcast=broadcast,
            confirm=confirm,
            timeout=timeout,
        )
        return self._run(call)

    def preview(self, psbt: PsbtSource, *, timeout: float | None = None) -> PreviewResult:
        """See `BunkerClient.preview`."""
        return self._run(self._client.preview(psbt, timeout=timeout))

    def sign_message(
        self,
        text: str,
        path: str,
        address_format: AddressFormat = "segwit",
        *,
        timeout: float | None = None,
    ) -> MessageResult:
        """See `BunkerClient.sign_message`."""
        return self._run(self._client.sign_message(text, path, address_format, timeout=timeout))

    def discard_credentials(self, *, timeout: float | None = None) -> None:
        """See `BunkerClient.discard_credentials`."""
        self._run(self._client.discard_credentials(timeout=timeout))

    @contextmanager
    def turn(self, *, auth: Auth = (), timeout: float | None = None) -> Iterator[None]:
        """See `BunkerClient.turn`. It is this thread's: calls from other threads wait."""
        __tracebackhide__ = True
        stack = AsyncExitStack()

        async def enter() -> tuple[Hold, ...]:
            await stack.enter_async_context(self._client.turn(auth=auth, timeout=timeout))
            return open_holds()

        try:
            OPEN_HOLDS.set(self._run(enter()))
            yield
        finally:
            if self._background:
                self._run(stack.aclose())
            OPEN_HOLDS.set(open_holds())

    def seconds_until_totp_step(self, auth: Auth, *, timeout: float | None = None) -> float:
        """See `BunkerClient.seconds_until_totp_step`."""
        __tracebackhide__ = True
        return self._run(self._client.seconds_until_totp_step(auth, timeout=timeout))

    def wait_for_totp_step(self, auth: Auth, *, timeout: float | None = None) -> None:
        """See `BunkerClient.wait_for_totp_step`."""
        __tracebackhide__ = True
        self._run(self._client.wait_for_totp_step(auth, timeout=timeout))

    def _run(self, coroutine: Coroutine[Any, Any, Value]) -> Value:
        background = self._background
        if background is None or not background.is_running:
            coroutine.close()
            raise RuntimeError("the client is closed, or was made before this process forked")
        return background.run(coroutine)


def _off_loop(callback: Callable[[Argument], Any]) -> Callable[[Argument], asyncio.Future[Any]]:
    """A callback may wait for a person. On a daemon thread it holds up no timeout and no exit."""

    def start(argument: Argument) -> asyncio.Future[Any]:
        answer: Future[Any] = Future()
        answer.set_running_or_notify_cancel()

        def call() -> None:
            try:
                answer.set_result(callback(argument))
            except Exception as error:
                answer.set_exception(error)

        Thread(target=copy_context().run, args=(call,), daemon=True).start()
        return asyncio.wrap_future(answer)

    return start
