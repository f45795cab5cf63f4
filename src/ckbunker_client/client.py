"""The asynchronous client: its calls, each with its deadline and, where needed, the turn."""

import asyncio
import sys
from collections.abc import AsyncGenerator, AsyncIterator, Iterable, Sequence
from contextlib import asynccontextmanager, suppress
from typing import Literal, Self, Unpack

from . import outcome, requests
from .call import Call
from .causes import Cause
from .cleanup import Cleanup
from .clock import RealClock
from .credentials import Credential
from .errors import BunkerError
from .options import DEFAULT_TIMEOUT, Options, check_options, session_for, turns_for
from .requests import Confirm, Payment, credential_list
from .results import MessageResult, PreviewResult, SignResult
from .secrecy import hides_arguments
from .sharing.custody import take_back
from .sharing.holds import FINISH_SECONDS, Hold, Holds
from .sharing.turn import DEVICE_SECONDS
from .transport.updates import follow_status
from .verify import PsbtSource, read_for_upload
from .wire.status import Status

AddressFormat = Literal["segwit", "classic", "p2wpkh", "p2pkh"]
Auth = Credential | Iterable[Credential]


class BunkerClient:
    """A client of the bunker at `url`, which takes turns with every other client of its device.

    A call connects if need be, ends within `timeout` seconds, and sends nothing twice.
    """

    @hides_arguments
    def __init__(self, url: str, **options: Unpack[Options]) -> None:
        """Raises ValueError for settings that cannot work."""
        check_options(options)
        self.clock = options.get("clock") or RealClock()
        self._session = session_for(url, options, self.clock)
        self._turns = turns_for(options)
        self._holds = Holds(self._session, self._turns, self.clock)
        self._calls: set[Call] = set()
        self._closed = False
        self._closing: Cleanup | None = None
        self.url = str(self._session.url)
        self.timeout = options.get("timeout", DEFAULT_TIMEOUT)

    def __repr__(self) -> str:
        return f"BunkerClient({self.url!r})"

    async def __aenter__(self) -> Self:
        """Connect. Raises ConnectError."""
        if self._closing:
            await self._closing.done.wait()
        self._closing = None
        self._closed = self._session.closed = False
        try:
            await self.connect()
        except BaseException:
            await self.close()
            raise
        return self

    async def __aexit__(self, *exception: object) -> None:
        await self.close()

    async def connect(self) -> None:
        """Check that the page loads and the socket answers. Raises ConnectError."""
        async with self._call(None):
            await self._session.check_socket()

    async def close(self) -> None:
        """End the calls that have sent nothing, and let the bunker answer those that have."""
        self._closed = True
        if not self._calls and self._holds.is_idle:
            self._session.close()
            await self._turns.close()
            return
        if not self._closing:
            self._closing = Cleanup(self._shut_down)
            await self._closing.start()
        await self._closing.done.wait()

    async def status(self, *, fresh: bool = False, timeout: float | None = None) -> Status:
        """What the bunker last read from the device, up to 15 s ago. It takes no turn.

        With `fresh` it takes the turn and has the device asked. Raises BunkerError.
        """
        if not fresh:
            async with self._call(timeout):
                return (await self._session.page()).status
        call = self._call(timeout)
        call.seconds_without_device = DEVICE_SECONDS  # its absence is the answer
        try:
            async with self._holding(call, fresh=True) as hold:
                return hold.status
        except BunkerError as error:
            page = self._session.last_page
            if error.cause is Cause.DEVICE_MISSING and page and not page.status.connected:
                return page.status
            raise

    async def status_updates(self) -> AsyncGenerator[Status, None]:
        """The status now, then the latest after each change. It takes no turn.

        Raises ConnectError.
        """
        first = await self.status()
        yield first
        async for status in follow_status(self._session, first, self.timeout):
            yield status

    async def submit_psbt(
        self,
        psbt: PsbtSource,
        *,
        auth: Auth = (),
        finalize: bool = False,
        broadcast: bool = False,
        confirm: Confirm | None = None,
        timeout: float | None = None,
    ) -> SignResult:
        """Have a PSBT signed. Every outcome is a result, which is true only if it is signed.

        `finalize` asks for the final transaction, and `broadcast` has the bunker send that out.
        `confirm` is given the local code, if the policy has one, and returns once it is typed in.
        """
        __tracebackhide__ = True
        credentials = credential_list(auth)
        try:
            payment = Payment(read_for_upload(psbt), credentials, finalize, broadcast, confirm)
        except BunkerError as error:
            return outcome.of_error(SignResult, error)
        call = self._call(timeout, sends=True)
        interruption = None
        try:
            async with self._holding(call, credentials) as hold:
                await requests.pay(payment, hold.turn, hold.status, call)
        except BunkerError as error:
            interruption = error
        return outcome.of_psbt(
            call.exchange, interruption, payment.psbt, payment.fingerprint, finalize=finalize
        )

    async def preview(self, psbt: PsbtSource, *, timeout: float | None = None) -> PreviewResult:
        """What the device makes of a PSBT. The policy is not asked, and no counter moves."""
        try:
            parsed = read_for_upload(psbt)
            call = self._call(timeout, sends=True)
            async with self._holding(call) as hold:
                text = await requests.preview(parsed, hold.turn, self._session, call)
        except BunkerError as error:
            return PreviewResult(cause=error.cause, reason=error.detail)
        return PreviewResult(text=text)

    async def sign_message(
        self,
        text: str,
        path: str,
        address_format: AddressFormat = "segwit",
        *,
        timeout: float | None = None,
    ) -> MessageResult:
        """Have a text signed. A refusal's reason is in `status(fresh=True).hsm.last_refusal`."""
        try:
            exchange = requests.message_request(text, path, address_format)
        except BunkerError as error:
            return outcome.of_error(MessageResult, error)
        call = self._call(timeout, sends=True)
        call.exchange = exchange
        interruption = None
        try:
            async with self._holding(call) as hold:
                await requests.request_signature(hold.turn, call)
        except BunkerError as error:
            interruption = error
        segwit = requests.is_segwit(address_format)
        return outcome.of_message(exchange, interruption, text, segwit=segwit)

    async def discard_credentials(self, *, timeout: float | None = None) -> None:
        """Clear whatever anyone left waiting. Raises BunkerError.

        Clearing the device costs one approval or refusal.
        """
        call = self._call(timeout, sends=True)
        async with self._holding(call) as hold:
            await take_back(hold.turn, call, everyones=True)

    @asynccontextmanager
    async def turn(self, *, auth: Auth = (), timeout: float | None = None) -> AsyncIterator[None]:
        """Keep other clients away while this task, and those that it starts, make several calls.

        It begins in a TOTP step that the users in `auth` have not used. `timeout` is for getting
        the turn, not for keeping it. Raises BunkerError.
        """
        __tracebackhide__ = True
        async with self._call(timeout) as call:
            hold = await self._holds.take(call, credential_list(auth))
        try:
            yield
        finally:
            await hold.end(FINISH_SECONDS, sys.exception())

    async def seconds_until_totp_step(self, auth: Auth, *, timeout: float | None = None) -> float:
        """How long until these users have an unused TOTP step. Raises BunkerError."""
        __tracebackhide__ = True
        async with self._holding(self._call(timeout)) as hold:
            return hold.turn.steps.seconds_until_unused(credential_list(auth))

    async def wait_for_totp_step(self, auth: Auth, *, timeout: float | None = None) -> None:
        """Wait, without the turn, until these users have an unused step. Raises BunkerError."""
        __tracebackhide__ = True
        async with self.turn(auth=auth, timeout=timeout):
            pass

    def _call(self, timeout: float | None, *, sends: bool = False) -> Call:
        if self._closed:
            raise RuntimeError("the client is closed")
        if timeout is None:
            timeout = self.timeout
        return Call(timeout, sends=sends, running=self._calls)

    @asynccontextmanager
    async def _holding(
        self, call: Call, credentials: Sequence[Credential] = (), *, fresh: bool = False
    ) -> AsyncIterator[Hold]:
        """The turn is given up outside the deadline, so that a slow clean-up hides no outcome."""
        hold = None
        try:
            async with call:
                hold = await self._holds.take(call, credentials, fresh=fresh)
                yield hold
        finally:
            if hold:
                await hold.end(call.seconds_left, sys.exception())

    async def _shut_down(self) -> None:
        for call in self._calls:
            call.interrupt()
        with suppress(TimeoutError):
            async with asyncio.timeout(FINISH_SECONDS):
                await self._end_everything()
        self._session.close()
        await self._end_everything()  # with no connection left, that is quick
        await self._turns.close()

    async def _end_everything(self) -> None:
        for call in list(self._calls):
            await call.ended.wait()
        await self._holds.end_all(FINISH_SECONDS)
