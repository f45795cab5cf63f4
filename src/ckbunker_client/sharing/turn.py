"""The turn: the right to make the bunker talk to its device, with the memory that goes with it.

CKBunker drops its device if a command is in flight while a PSBT goes up or comes down. So every
request that reaches the device is made through this object, which exists only for the one client
that holds the lease. It saves the record before each, which also proves that the lease still holds.
"""

import asyncio
import time
from contextlib import suppress

from ..call import Call
from ..causes import Cause
from ..clock import Clock
from ..errors import BunkerError, ConnectError
from ..transport.session import Session
from ..wire.diagnosis import diagnose
from ..wire.exchange import Exchange
from ..wire.frames import Failure, Page, Refusal
from ..wire.status import HsmStatus, Status
from .record import UNKNOWN_PSBT, Leftovers, Record
from .steps import UsedTotpSteps
from .store import Lease, turn_name

DEVICE_SECONDS = 25
"""CKBunker notices a lost device within 15 s, and looks for it every 10 s."""
ANSWER_SECONDS = 30
"""How long the turn is kept for the answer to a request whose caller has given up."""

# Frames that a killed holder wrote may not show in the status yet, and a message never does.
_PSBT_GRACE_SECONDS = 1
_MESSAGE_GRACE_SECONDS = 3
_FIRST_POLL_SECONDS = 1 / 16
_POLL_SECONDS = 0.5
_SILENT_DEVICE = HsmStatus()


class Turn:
    """One holding of the turn, from a lease that has been acquired."""

    def __init__(
        self, name: str, lease: Lease, session: Session, clock: Clock, last_token: str | None
    ) -> None:
        """`last_token` is the session's token at this client's last turn."""
        self.name = name
        self.record: Record = lease.record
        self.sent_credentials = False
        self._last_token = last_token
        self._lease = lease
        self._session = session
        self._clock = clock
        self._exchange: Exchange | None = None
        self._refresh: asyncio.Task[Page] | None = None

    @property
    def steps(self) -> UsedTotpSteps:
        """The used TOTP steps, as of now."""
        return UsedTotpSteps(self.record, self._clock)

    @property
    def clock_skew(self) -> float | None:
        """The seconds that our clock was ahead of the bunker's at the last page."""
        page = self._session.last_page
        return page.status.clock_skew if page else None

    @property
    def is_waiting(self) -> bool:
        """Whether a request of ours may still be running."""
        return bool(self._exchange or self._refresh)

    async def ready(self, call: Call, *, fresh: bool = False) -> Status:
        """As `look`, but wait for a lost device. Raises BunkerError if it does not return."""
        while (status := await self.look(call, fresh=fresh)) is None:
            if await wait_for_device(self._session, self._clock, call) != self.name:
                raise BunkerError(Cause.DEVICE_MISSING, "the bunker now has another Coldcard")
        return status

    async def look(self, call: Call, *, fresh: bool) -> Status | None:
        """The true status, once the bunker is idle. None if it does not have our device.

        The device is asked if `fresh`, or if anyone but a holder of the turn may have been at work.
        """
        await self._outlast_unanswered(call)
        pause = _FIRST_POLL_SECONDS
        while True:
            call.waiting_for = "the bunker"
            if call.sends:
                await self._session.check_socket()
                # Only a quick failure proves that an unplugged device signed nothing.
                fresh = fresh or self._session.is_slow()
                pushed = self._session.pushed_status()
                if pushed and not fresh and self._is_as_we_left_it(pushed):
                    return pushed
            status = (await self._session.page()).status
            may_ask = self._has_device(status) and not status.is_busy
            if may_ask and (fresh or not self._is_as_we_left_it(status)):
                status = await self._ask_device(status)
            if not self._has_device(status):
                return None
            if not status.is_busy:
                self._note_counters(status)
                return status
            call.waiting_for = "someone else's request to end, such as a browser's"
            await asyncio.sleep(pause)
            pause = min(pause * 2, _POLL_SECONDS)

    async def look_again(self, call: Call) -> Status:
        """As `ready`, straight after a preview, whose answer has proved the socket alive."""
        pushed = self._session.pushed_status()
        if pushed and pushed.psbt_preview and self._is_as_we_left_it(pushed):
            return pushed
        return await self.ready(call)

    async def run(self, exchange: Exchange) -> None:
        """Send a request, and wait for its answer. Call `look` or `ready` just before."""
        record = self.record
        grace = _MESSAGE_GRACE_SECONDS
        if exchange.psbt_hash:
            grace = _PSBT_GRACE_SECONDS
            record.psbt_hash = UNKNOWN_PSBT
        if exchange.users:
            record.leftovers = Leftovers(exchange.users)
            self.sent_credentials = True
        record.quiet_at = time.time() + grace
        self._exchange = exchange
        await self._lease.save()
        await self._session.run(exchange)
        self._note_answer()

    async def finish(self, seconds: float = ANSWER_SECONDS) -> None:
        """Wait, within a bound, until the bunker has answered whatever a caller gave up on."""
        if self._refresh:
            await asyncio.wait([self._refresh], timeout=seconds)
            self._refresh.cancel()
            self._refresh = None
        if self._exchange:
            await self._session.answered(seconds)
            self._note_answer()

    async def name_lost_device(self, exchange: Exchange) -> None:
        """Raise BunkerError if the request failed because the bunker dropped its device.

        Two commands that cross can fail with any words, even those for a refusal at the keypad.
        """
        if not isinstance(exchange.problem, Failure) or exchange.download:
            return
        if diagnose(exchange.problem, Cause.BAD_PSBT).cause in (Cause.DEVICE_MISSING, Cause.POLICY):
            return
        with suppress(ConnectError):
            if not (await self._session.page()).status.connected:
                detail = f"the bunker lost its Coldcard during the request: {exchange.problem.text}"
                raise BunkerError(Cause.DEVICE_MISSING, detail)

    async def _outlast_unanswered(self, call: Call) -> None:
        """A holder was killed, or lost its connection, with a request under way."""
        if self.record.quiet_at is not None:
            call.waiting_for = "the bunker to finish an interrupted request"
            seconds = min(self.record.quiet_at - time.time(), _MESSAGE_GRACE_SECONDS)
            if seconds > 0:
                await self._clock.sleep(seconds)
            self.record.quiet_at = None

    async def _ask_device(self, status: Status) -> Status:
        if status.hsm == _SILENT_DEVICE:
            # It has just found the device. Asking along with it would use a second locker read.
            await self._clock.sleep(_POLL_SECONDS)
        # If we are killed now, the next holder asks too, which the bunker does after this one.
        left = self.record.psbt_hash
        self.record.psbt_hash = UNKNOWN_PSBT
        await self._lease.save()
        self._refresh = asyncio.create_task(self._session.page("setup"))
        self._refresh.add_done_callback(_ignore_error)
        page = await asyncio.shield(self._refresh)
        self._refresh = None
        self.record.psbt_hash = left
        return page.status

    def _has_device(self, status: Status) -> bool:
        return device_name(status, self._session) == self.name

    def _is_as_we_left_it(self, status: Status) -> bool:
        """Then the bunker has read the device since anything last changed there."""
        return (
            status.psbt_hash == self.record.psbt_hash
            and _decisions(status) >= self.record.decisions
            and status.hsm != _SILENT_DEVICE
            and not (status.is_busy or status.waiting_users or status.hsm.pending_auth)
            and self._has_device(status)
        )

    def _note_counters(self, status: Status) -> None:
        record = self.record
        if _decisions(status) < record.decisions:
            # A reboot clears the credentials but not the steps. Another fake has neither.
            record.leftovers = None
            if self._session.token != self._last_token:
                record.steps.clear()
        record.decisions = _decisions(status)

    def _note_answer(self) -> None:
        exchange = self._exchange
        self._exchange = None
        if exchange is None or not exchange.done:
            return
        record = self.record
        record.quiet_at = None
        if exchange.psbt_hash and not isinstance(exchange.problem, Failure):
            record.psbt_hash = exchange.psbt_hash
        if exchange.success or isinstance(exchange.problem, Refusal):
            record.decisions += 1
        if exchange.users:
            record.leftovers = _leftovers_after(exchange)


async def wait_for_device(session: Session, clock: Clock, call: Call) -> str:
    """The name of the device's turn, once the bunker has one. Raises BunkerError."""
    pause = _FIRST_POLL_SECONDS
    while (name := device_name((await session.page()).status, session)) is None:
        if call.seconds_without_device >= DEVICE_SECONDS:
            raise BunkerError(
                Cause.DEVICE_MISSING,
                f"the bunker has had no Coldcard for {DEVICE_SECONDS} s: "
                "it is unplugged or shut down, or the bunker dropped it",
            )
        call.device_missing = True
        await clock.sleep(pause)
        call.seconds_without_device += pause
        pause = min(pause * 2, _POLL_SECONDS, DEVICE_SECONDS - call.seconds_without_device)
    call.device_missing = False
    return name


def device_name(status: Status, session: Session) -> str | None:
    """The name of the turn of the device in this status, if there is one."""
    if status.connected and status.serial_number:
        return turn_name(status.serial_number, session.url)
    return None


def _decisions(status: Status) -> int:
    return (status.hsm.approvals or 0) + (status.hsm.refusals or 0)


def _leftovers_after(exchange: Exchange) -> Leftovers | None:
    """Reaching the policy uses credentials up, unless the device refuses for want of a card."""
    if exchange.success:
        return None
    answer = diagnose(exchange.problem, Cause.BAD_PSBT)
    if answer.cause is Cause.NO_AUDIT_LOG:
        return Leftovers(exchange.users, card_missing=True)
    if answer.approved or isinstance(exchange.problem, Refusal):
        return None
    return Leftovers(exchange.users)


def _ignore_error(task: asyncio.Task[Page]) -> None:
    """Whoever waits for the task hears of it. If nobody does, it is no news."""
    if not task.cancelled():
        task.exception()
