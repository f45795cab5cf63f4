"""How one client gets the turn, and gives it up with nothing left running or lying about.

A hold is one call, or one `async with client.turn()`. The outermost has the lease, and those that
the same task starts inside it use its turn, one at a time. A hold that ends with a request
unanswered, or a credential out, is finished in the background, so its caller need not wait.
"""

import asyncio
import logging
from collections.abc import Sequence
from contextlib import suppress
from contextvars import ContextVar

from ..call import Call
from ..cleanup import Cleanup
from ..clock import Clock
from ..credentials import Credential
from ..errors import BunkerError
from ..transport.session import Session
from ..wire.status import Status
from .custody import disarm, has_live_leftovers
from .store import Lease, Turns
from .turn import Turn, device_name, wait_for_device

FINISH_SECONDS = 40
"""The longest that a hold is kept after its caller has left."""

OPEN_HOLDS: ContextVar[tuple["Hold", ...]] = ContextVar("ckbunker_holds", default=())
"""The holds that the current task is inside, of any client, outermost first."""

log = logging.getLogger("ckbunker_client")


def open_holds() -> tuple["Hold", ...]:
    """A task inherits its creator's holds, and may outlive them."""
    return tuple(each for each in OPEN_HOLDS.get() if each.is_open)


class Hold:
    """A claim on the turn. Once it exists, `end` must be called."""

    turn: Turn
    status: Status
    """As it was when the hold began, with the bunker idle."""

    def __init__(self, holds: "Holds", outer: "Hold | None") -> None:
        self.holds = holds
        self.outer = outer
        self.is_open = True
        self.inner_lock = asyncio.Lock()
        self.lease: Lease | None = None
        self.has_turn = False
        self.finished = asyncio.Event()

    async def end(self, patience: float, error: BaseException | None = None) -> None:
        """Give the turn up. If that takes work, wait this many seconds, then leave it going.

        `error` is what ends the hold, if anything. A task that is cancelled does not wait.
        """
        if error and not isinstance(error, Exception):
            patience = 0
        if self.is_open:
            self.is_open = False
            OPEN_HOLDS.set(open_holds())
            if patience and not self._has_work_left():
                await self._release_now()
            else:
                await Cleanup(self._finish).start()
        if patience and not self.finished.is_set():
            with suppress(TimeoutError):
                async with asyncio.timeout(patience):
                    await self.finished.wait()

    def _has_work_left(self) -> bool:
        if self.inner_lock.locked():
            return True
        return self.has_turn and (self.turn.is_waiting or self._has_own_leftovers())

    def _has_own_leftovers(self) -> bool:
        """Those that we found, and failed to take back, are for the next holder to try."""
        return has_live_leftovers(self.turn) and self.turn.sent_credentials

    async def _release_now(self) -> None:
        try:
            await self._release()
        except asyncio.CancelledError:
            await Cleanup(self._release).start()
            raise

    async def _finish(self) -> None:
        try:
            async with self.inner_lock:
                if self.has_turn:
                    await self._leave_nothing_behind()
        except Exception:
            log.exception("the bunker may have been left with an unfinished request")
        await self._release()

    async def _leave_nothing_behind(self) -> None:
        turn = self.turn
        try:
            async with Call(FINISH_SECONDS) as call:
                await turn.finish()
                if self._has_own_leftovers():
                    await disarm(turn, call)
                    await turn.finish()
        except BunkerError as error:
            if leftovers := turn.record.leftovers:
                users = ", ".join(sorted(leftovers.users))
                log.warning("a credential of %s may still be waiting: %s", users, error)
            await turn.finish(0)

    async def _release(self) -> None:
        if self.lease:
            if self.has_turn:
                with suppress(BunkerError):  # what was saved before errs on the safe side
                    await self.lease.save()
            await self.lease.release()
        self.holds.forget(self)
        self.finished.set()


class Holds:
    """All of one client's holds."""

    def __init__(self, session: Session, turns: Turns, clock: Clock) -> None:
        self._session = session
        self._turns = turns
        self._clock = clock
        self._lock = asyncio.Lock()
        self._unfinished: list[Hold] = []
        self._name: str | None = None
        self._last_token: str | None = None

    @property
    def is_idle(self) -> bool:
        """Whether every hold has been finished."""
        return not self._unfinished

    async def take(
        self, call: Call, credentials: Sequence[Credential] = (), *, fresh: bool = False
    ) -> Hold:
        """Wait for the turn, for an idle bunker, and for a TOTP step that the users have not used.

        The waits for a step and for a lost device are without the turn. Raises BunkerError.
        """
        while True:
            hold = await self._enter(call)
            try:
                seconds = await self._prepare(hold, call, credentials, fresh=fresh)
            except BaseException as error:
                await hold.end(call.seconds_left, error)
                raise
            if seconds == 0:
                OPEN_HOLDS.set((*open_holds(), hold))
                return hold
            await hold.end(call.seconds_left)
            if seconds:
                call.waiting_for = "the next TOTP step"
                await self._clock.sleep(seconds)

    async def end_all(self, patience: float) -> None:
        """End every hold, the innermost first, and wait this many seconds for each."""
        for hold in self._unfinished[::-1]:
            await hold.end(patience)

    def forget(self, hold: Hold) -> None:
        """Let the next in line have what a finished hold had."""
        self._unfinished.remove(hold)
        self._lock_inside(hold.outer).release()

    async def _enter(self, call: Call) -> Hold:
        """Get past this client's other calls."""
        while True:
            ours = [each for each in open_holds() if each.holds is self]
            outer = next(reversed(ours), None)
            if outer is None and self._name is None:
                self._name = await self._find_device(call)
            call.waiting_for = "an earlier call on this client"
            await self._lock_inside(outer).acquire()
            if outer is None or outer.is_open:
                self._unfinished.append(Hold(self, outer))
                return self._unfinished[-1]
            outer.inner_lock.release()

    async def _find_device(self, call: Call) -> str:
        session = self._session
        call.waiting_for = "the bunker"
        if call.sends:
            await session.socket()  # this needs a page too, and is better done before the turn
        if session.last_page and (name := device_name(session.last_page.status, session)):
            return name
        return await wait_for_device(session, self._clock, call)

    async def _prepare(
        self, hold: Hold, call: Call, credentials: Sequence[Credential], *, fresh: bool
    ) -> float | None:
        """The seconds to wait for a TOTP step, or None if the device must be found again."""
        if hold.outer:
            hold.turn = hold.outer.turn
            hold.has_turn = True
            hold.status = await hold.turn.ready(call, fresh=fresh)
        elif status := await self._acquire(hold, call, fresh=fresh):
            hold.status = status
        else:
            self._name = None
            return None
        if has_live_leftovers(hold.turn):
            await disarm(hold.turn, call)
            hold.status = await hold.turn.ready(call, fresh=fresh)
        return hold.turn.steps.seconds_to_wait(credentials, call.arrival)

    async def _acquire(self, hold: Hold, call: Call, *, fresh: bool) -> Status | None:
        name = self._name
        if name is None:  # a call before us found the device gone
            return None
        call.waiting_for = "the turn, which another client has"
        hold.lease = self._turns.lease(name, call.arrival)
        await hold.lease.acquire()
        hold.turn = Turn(name, hold.lease, self._session, self._clock, self._last_token)
        hold.has_turn = True
        status = await hold.turn.look(call, fresh=fresh)
        if status:
            self._last_token = self._session.token
        return status

    def _lock_inside(self, outer: Hold | None) -> asyncio.Lock:
        if outer:
            return outer.inner_lock
        return self._lock
