"""The asynchronous client: what each call does, in which order, and within what time."""

import asyncio
import logging
import os
from collections.abc import AsyncGenerator, AsyncIterator, Awaitable, Callable, Iterable, Mapping
from contextlib import asynccontextmanager
from dataclasses import dataclass, field
from typing import ClassVar, Literal, Self, TypedDict, Unpack

from yarl import URL

from . import outcome
from .credentials import Credential
from .errors import BunkerError, Cause, ConnectError
from .results import MessageResult, PreviewResult, SignResult
from .sharing.custody import Custody, fill_slots, require_none_waiting
from .sharing.steps import Clock, RealClock, Steps
from .transport.route import Route, network_route
from .transport.session import Login, Session, settled
from .verify import psbt as psbts
from .verify.psbt import Parsed, PsbtSource
from .wire import frames
from .wire.diagnosis import diagnose
from .wire.exchange import Exchange
from .wire.status import Status

AddressFormat = Literal["segwit", "classic", "p2wpkh", "p2pkh"]
Confirm = Callable[[str], Awaitable[object] | object]

DEFAULT_TIMEOUT = 120.0
_TAKE_BACK_SECONDS = 10.0
_SEGWIT = {"segwit": True, "p2wpkh": True, "classic": False, "p2pkh": False}
_LONGEST_MESSAGE = 240

log = logging.getLogger("ckbunker_client")


class Options(TypedDict, total=False):
    timeout: float
    """Seconds for a whole call, every wait included."""
    headers: Mapping[str, str]
    cookie: str | None
    login: Login | None
    proxy: str | None
    ca_file: str | os.PathLike[str] | None
    clock: Clock
    turn_dir: str | os.PathLike[str] | None
    redis: str | None
    route: Route
    """Replaces the network; this is how the test kit connects in memory."""


@dataclass
class _Progress:
    waiting_for: str = "an earlier call on this client"
    exchange: Exchange = field(default_factory=Exchange)
    fingerprint: bytes = b""


class BunkerClient:
    """Calls run one at a time. After a broken connection the next call reconnects; nothing is ever sent twice."""

    session_class: ClassVar[type[Session]] = Session

    def __init__(self, url: str, **options: Unpack[Options]) -> None:
        if unknown := options.keys() - Options.__annotations__.keys():
            raise TypeError(f"unknown option {min(unknown)!r}")
        address = _parse_url(url)
        route = options.get("route") or network_route(
            address, options.get("proxy"), options.get("ca_file")
        )
        clock = options.get("clock") or RealClock()
        self.url = str(address.with_user(None))
        self.timeout = options.get("timeout", DEFAULT_TIMEOUT)
        self.session = self.session_class(
            address,
            route,
            clock.time,
            options.get("headers", {}),
            options.get("cookie"),
            options.get("login"),
        )
        self._steps, self._custody = Steps(clock), Custody(self.session)
        self._turn = asyncio.Lock()
        self._taking_back: asyncio.Task[None] | None = None
        self._closed = False

    def __repr__(self) -> str:
        return f"BunkerClient({self.url!r})"

    async def __aenter__(self) -> Self:
        """Raises ConnectError."""
        self._closed = False
        try:
            await self.connect()
        except BaseException:
            await self.close()
            raise
        return self

    async def __aexit__(self, *exception: object) -> None:
        await self.close()

    async def connect(self) -> None:
        """Check that the page loads and the socket answers. Calls connect by themselves. Raises ConnectError."""
        async with self._deadline(None, _Progress("the bunker")), self._turn:
            await self.session.run([])

    async def close(self) -> None:
        try:
            if task := self._start_taking_back():
                await task
        finally:
            self._closed = True
            await self.session.close()

    async def status(self, *, fresh: bool = False, timeout: float | None = None) -> Status:
        """What the bunker last read, or with `fresh` what the device says. Raises BunkerError."""
        async with self._deadline(timeout, _Progress("the bunker")):
            return await self.session.fresh_status()

    @asynccontextmanager
    async def turn(
        self, *, auth: Iterable[Credential] = (), timeout: float | None = None
    ) -> AsyncIterator[None]:
        """Hold the turn over several calls, from a TOTP step that `auth` has not used."""
        await self.wait_for_totp_step(auth, timeout=timeout)
        yield

    async def seconds_until_totp_step(
        self, auth: Iterable[Credential], *, timeout: float | None = None
    ) -> float:
        """How long until these users have an unused TOTP step."""
        return self._steps.seconds_until_unused(list(auth))

    async def wait_for_totp_step(
        self, auth: Iterable[Credential], *, timeout: float | None = None
    ) -> None:
        """Wait, without the turn, until these users have an unused TOTP step."""
        async with self._deadline(timeout, _Progress("the next TOTP step")):
            await self._steps.wait_for_unused(list(auth))

    async def status_updates(self) -> AsyncGenerator[Status, None]:
        """A fresh status, then the latest whenever the bunker reports a change. Raises ConnectError."""
        yield await self.status()
        while not self._closed:
            async with self._deadline(None, _Progress("the bunker")):
                socket = await self.session.socket()
            seen = socket.pushes
            try:
                while True:
                    await socket.until(lambda: socket.pushes > seen)  # noqa: B023
                    seen = socket.pushes
                    if socket.latest:
                        yield socket.latest
            except ConnectError:
                if not seen and not self._closed:  # it never worked, so trying again could spin
                    raise

    async def submit_psbt(
        self,
        psbt: PsbtSource,
        *,
        auth: Credential | Iterable[Credential] = (),
        finalize: bool = False,
        broadcast: bool = False,
        confirm: Confirm | None = None,
        timeout: float | None = None,
    ) -> SignResult:
        """`confirm` is given the local confirmation code, if the policy has one, and returns once it is typed in."""
        credentials = [auth] if isinstance(auth, Credential) else list(auth)
        users = frozenset(each.user for each in credentials)
        try:
            if broadcast and not finalize:
                raise BunkerError(Cause.BAD_REQUEST, "broadcast=True needs finalize=True")
            if len(users) < len(credentials):
                raise BunkerError(Cause.BAD_REQUEST, "two credentials are for the same user")
            parsed = psbts.read_for_upload(psbt)
        except BunkerError as error:
            return outcome.of_error(SignResult, error)

        progress, interruption = _Progress(exchange=Exchange(parsed.hash, users)), None
        ends = asyncio.get_running_loop().time() + (self.timeout if timeout is None else timeout)
        try:
            async with self._deadline(timeout, progress), self._turn:
                submit = frames.submit(parsed.raw, finalize=finalize, broadcast=broadcast)
                await self._sign(parsed, credentials, submit, confirm, progress)
        except BunkerError as error:
            interruption = error
        finally:
            taking_back = self._start_taking_back() if users else None
        if taking_back:
            await asyncio.wait(
                [taking_back], timeout=max(ends - asyncio.get_running_loop().time(), 0)
            )
        return outcome.of_psbt(
            progress.exchange, interruption, parsed, progress.fingerprint, finalize=finalize
        )

    async def preview(self, psbt: PsbtSource, *, timeout: float | None = None) -> PreviewResult:
        """What the device makes of a PSBT. The policy is not asked, and no counter moves."""
        progress = _Progress()
        try:
            parsed = psbts.read_for_upload(psbt)
            async with self._deadline(timeout, progress), self._turn:
                await self._ready(progress)
                await self._review(parsed, progress)
                shown = (await self.session.page("")).status
        except BunkerError as error:
            return PreviewResult(cause=error.cause, reason=error.detail)
        if shown.psbt_hash != parsed.hash or shown.psbt_preview in (None, "Wait..."):
            return PreviewResult(
                cause=Cause.SLOT_TAKEN, reason="another upload replaced ours before it was read"
            )
        return PreviewResult(text=str(shown.psbt_preview).replace("⋯\n⋯", ""))

    async def sign_message(
        self,
        text: str,
        path: str,
        address_format: AddressFormat = "segwit",
        *,
        timeout: float | None = None,
    ) -> MessageResult:
        """A refusal's reason is in `status().hsm.last_refusal`; the bunker does not send it."""
        progress, interruption, segwit = _Progress(), None, _SEGWIT.get(address_format)
        try:
            if segwit is None:
                raise BunkerError(
                    Cause.BAD_REQUEST, f"the address format must be one of {', '.join(_SEGWIT)}"
                )
            # The device checks the rest. A very long text would make the bunker drop the device instead.
            if max(len(text), len(path)) > _LONGEST_MESSAGE or not (text + path).isascii():
                raise BunkerError(
                    Cause.BAD_MESSAGE,
                    f"text and path must be ASCII, up to {_LONGEST_MESSAGE} characters",
                )
            async with self._deadline(timeout, progress), self._turn:
                await self._ready(progress)
                progress.waiting_for = "the device"
                request = frames.request(
                    "sign_message", text, path, "segwit" if segwit else "classic"
                )
                await self.session.run([request], progress.exchange)
        except BunkerError as error:
            interruption = error
        return outcome.of_message(progress.exchange, interruption, text, segwit=bool(segwit))

    async def discard_credentials(self, *, timeout: float | None = None) -> None:
        """Clear whatever anyone left waiting. Clearing the device costs one approval or refusal. Raises BunkerError."""
        async with self._deadline(timeout, _Progress("the bunker")), self._turn:
            await self._custody.take_back(everyones=True)

    async def _sign(
        self,
        psbt: Parsed,
        credentials: list[Credential],
        submit: str,
        confirm: Confirm | None,
        progress: _Progress,
    ) -> None:
        progress.waiting_for = "the next TOTP step"
        await self._steps.wait_for_unused(credentials)
        status = await self._ready_to_sign(progress)
        if credentials:  # sent with a PSBT that the device cannot use, they would stay on it
            await self._review(psbt, progress)
        if confirm and (code := status.local_code_for(psbt.raw)):
            progress.waiting_for = "the person at the keypad"
            await settled(confirm(code))
            status = await self._ready_to_sign(progress)
            if status.local_code_for(psbt.raw) != code:
                raise BunkerError(Cause.SLOT_TAKEN, "another request used up the confirmation code")
        slots = fill_slots(status, credentials, self._steps.claim(credentials, status))
        progress.waiting_for, progress.fingerprint = "the device", bytes.fromhex(status.xfp or "")
        exchange = progress.exchange
        self._custody.handing_over(exchange.users)
        # One write: the bunker then handles these frames with no other connection's in between.
        await self.session.run([frames.upload(psbt.raw), *slots, submit], exchange)
        self._custody.answered(exchange)

    async def _ready(self, progress: _Progress) -> Status:
        progress.waiting_for = "the bunker, or for someone else's signature"
        status = await self.session.idle_status()
        if not status.connected:
            raise BunkerError(Cause.DEVICE_MISSING, "the bunker has no Coldcard")
        return status

    async def _ready_to_sign(self, progress: _Progress) -> Status:
        if self._custody.at_large:
            progress.waiting_for = "an earlier call's credentials to be taken back"
            await self._custody.take_back()
        status = await self._ready(progress)
        require_none_waiting(status)
        return status

    async def _review(self, psbt: Parsed, progress: _Progress) -> None:
        progress.waiting_for = "the device's preview"
        exchange = Exchange(psbt.hash, strangers=progress.exchange.strangers)
        await self.session.run([frames.upload(psbt.raw), frames.request("preview_psbt")], exchange)
        if exchange.strangers:
            raise BunkerError(
                Cause.FOREIGN_CREDENTIALS,
                "the upload crossed someone else's request, which may sign it",
            )
        if exchange.problem:
            answer = diagnose(exchange.problem, Cause.BAD_PSBT)
            raise BunkerError(answer.cause, answer.reason)

    def _start_taking_back(self) -> asyncio.Task[None] | None:
        """A task of its own, so that it goes on when the call that made the mess is cancelled or out of time."""
        if self._custody.dangerous and not self._closed and not self._taking_back:
            self._taking_back = asyncio.create_task(self._take_back())
        return self._taking_back

    async def _take_back(self) -> None:
        try:
            async with (
                self._deadline(min(self.timeout, _TAKE_BACK_SECONDS), _Progress("the bunker")),
                self._turn,
            ):
                if self._custody.dangerous:
                    await self._custody.take_back()
        except BunkerError as error:
            log.warning(
                "a credential of %s may still be waiting: %s",
                ", ".join(sorted(self._custody.at_large)),
                error,
            )
        finally:
            self._taking_back = None

    @asynccontextmanager
    async def _deadline(self, timeout: float | None, progress: _Progress) -> AsyncIterator[None]:
        if self._closed:
            raise RuntimeError("the client is closed")
        seconds = self.timeout if timeout is None else timeout
        try:
            async with asyncio.timeout(seconds):
                yield
        except TimeoutError:
            raise ConnectError(
                Cause.TIMEOUT, f"after {seconds:g} s, still waiting for {progress.waiting_for}"
            ) from None


def _parse_url(url: str) -> URL:
    try:
        address = URL(url.strip())
        if address.scheme in ("http", "https") and address.raw_host and address.port:
            return address.with_query(None).with_fragment(None)
    except ValueError:
        pass
    raise ValueError(
        "the bunker's URL must start with http:// or https:// and name a host"
    )  # it may hold a password
