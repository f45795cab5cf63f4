"""The client for programs without an event loop: the asynchronous one, on a thread of its own."""

import asyncio
from collections.abc import Callable, Coroutine, Iterable, Iterator
from concurrent.futures import Future
from dataclasses import replace
from threading import Thread
from typing import Any, Self, TypeVar, Unpack

from .client import AddressFormat, BunkerClient, Options
from .credentials import Credential
from .results import MessageResult, PreviewResult, SignResult
from .verify.psbt import PsbtSource
from .wire.status import Status

Value = TypeVar("Value")
Argument = TypeVar("Argument")


class LoopThread:
    """An event loop in the background."""

    def __init__(self) -> None:
        started: Future[tuple[asyncio.AbstractEventLoop, asyncio.Event]] = Future()

        async def idle() -> None:
            started.set_result((asyncio.get_running_loop(), stop := asyncio.Event()))
            await stop.wait()

        self._thread = Thread(target=lambda: asyncio.run(idle()), daemon=True)
        self._thread.start()
        self._loop, self._stop = started.result()

    def run(self, coroutine: Coroutine[Any, Any, Value]) -> Value:
        future = asyncio.run_coroutine_threadsafe(coroutine, self._loop)
        try:
            return future.result()
        finally:
            future.cancel()  # on Ctrl-C

    def close(self) -> None:
        self._loop.call_soon_threadsafe(self._stop.set)
        self._thread.join()


class SyncBunkerClient:
    """The methods of BunkerClient, blocking. Threads may share one."""

    def __init__(self, url: str, **options: Unpack[Options]) -> None:
        if login := options.get("login"):
            options["login"] = replace(login, captcha=_off_loop(login.captcha))
        self._client = BunkerClient(url, **options)
        self._background: LoopThread | None = LoopThread()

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
        self._run(self._client.connect())

    def close(self) -> None:
        background, self._background = self._background, None
        if background:
            try:
                background.run(self._client.close())
            finally:
                background.close()

    def status(self, *, fresh: bool = False, timeout: float | None = None) -> Status:
        return self._run(self._client.status(fresh=fresh, timeout=timeout))

    def status_updates(self) -> Iterator[Status]:
        updates = self._client.status_updates()

        async def following() -> Status | None:
            return await anext(updates, None)

        while self._background and (status := self._run(following())):
            yield status

    def submit_psbt(
        self,
        psbt: PsbtSource,
        *,
        auth: Credential | Iterable[Credential] = (),
        finalize: bool = False,
        broadcast: bool = False,
        confirm: Callable[[str], object] | None = None,
        timeout: float | None = None,
    ) -> SignResult:
        wait = _off_loop(confirm) if confirm else None
        return self._run(
            self._client.submit_psbt(
                psbt,
                auth=auth,
                finalize=finalize,
                broadcast=broadcast,
                confirm=wait,
                timeout=timeout,
            )
        )

    def preview(self, psbt: PsbtSource, *, timeout: float | None = None) -> PreviewResult:
        return self._run(self._client.preview(psbt, timeout=timeout))

    def sign_message(
        self,
        text: str,
        path: str,
        address_format: AddressFormat = "segwit",
        *,
        timeout: float | None = None,
    ) -> MessageResult:
        return self._run(self._client.sign_message(text, path, address_format, timeout=timeout))

    def discard_credentials(self, *, timeout: float | None = None) -> None:
        self._run(self._client.discard_credentials(timeout=timeout))

    def _run(self, coroutine: Coroutine[Any, Any, Value]) -> Value:
        if self._background is None:
            coroutine.close()
            raise RuntimeError("the client is closed")
        return self._background.run(coroutine)


def _off_loop(callback: Callable[[Argument], Any]) -> Callable[[Argument], asyncio.Future[Any]]:
    """A callback may block on a person for ever. On a daemon thread it holds up neither the timeout nor the exit."""

    def start(argument: Argument) -> asyncio.Future[Any]:
        answer: Future[Any] = Future()
        answer.set_running_or_notify_cancel()

        def call() -> None:
            try:
                answer.set_result(callback(argument))
            except Exception as error:
                answer.set_exception(error)

        Thread(target=call, daemon=True).start()
        return asyncio.wrap_future(answer)

    return start
