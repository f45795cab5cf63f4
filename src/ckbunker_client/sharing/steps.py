"""Choosing the TOTP step. The device has no clock: it believes the step that we name, once."""

import time
from collections.abc import Sequence

from ..causes import Cause
from ..clock import Clock
from ..credentials import TOTP_SECONDS, Code, Credential, Totp
from ..errors import BunkerError
from .record import Record, Reservation, UsedStep

MAX_SKEW_SECONDS = 30
"""How far our clock may be ahead of the bunker's for a code to be sent."""

# Another host's clock may be a step or two ahead of ours. Anything further off is a mistake.
_MAX_STEPS_AHEAD = 2
# How long into a step it is kept for the call that has waited longest.
_RESERVED_SECONDS = 2


class UsedTotpSteps:
    """The steps in a turn's record, as one client's clock sees them."""

    def __init__(self, record: Record, clock: Clock) -> None:
        self._record = record
        self._before = dict(record.steps)
        self._now = clock.time()
        self._current = max(int(self._now // TOTP_SECONDS), 1)  # step 0 crashes the bunker

    def seconds_until_unused(self, credentials: Sequence[Credential]) -> float:
        """How long until every user whose code we make has a step left."""
        step = max(map(self._first_unused, _totp_users(credentials)), default=self._current)
        if step == self._current:
            return 0
        return step * TOTP_SECONDS - self._now

    def seconds_to_wait(self, credentials: Sequence[Credential], arrival: int) -> float:
        """As `seconds_until_unused`, but the call that came first gets the next step."""
        users = _totp_users(credentials)
        if seconds := self.seconds_until_unused(credentials):
            step = round((self._now + seconds) / TOTP_SECONDS)
            for user in users:
                if not self._is_reserved(user, step, before=arrival):
                    self._record.reservations[user] = Reservation(step, arrival)
            return seconds
        seconds = self._current * TOTP_SECONDS + _RESERVED_SECONDS - self._now
        is_reserved = any(self._is_reserved(user, self._current, before=arrival) for user in users)
        if is_reserved and seconds > 0:
            return seconds
        for user in users:
            self._record.reservations.pop(user, None)
        return 0

    def choose(self, credentials: Sequence[Credential], clock_skew: float | None) -> dict[str, int]:
        """The step to name for each user. Raises BunkerError if one may be in the future.

        The device would take it, and lock the user out until then.
        """
        steps = {each.user: self._current for each in credentials}
        for each in credentials:
            if isinstance(each, Code) and each.step:
                steps[each.user] = each.step
        if any(step > self._current for step in steps.values()):
            raise BunkerError(Cause.BAD_REQUEST, "a code names a TOTP step in the future")
        is_timed = any(isinstance(each, Totp | Code) for each in credentials)
        if is_timed and (clock_skew or 0) > MAX_SKEW_SECONDS:
            raise BunkerError(
                Cause.CLOCK_SKEW,
                f"our clock is {clock_skew:.0f} s ahead of the bunker's, "
                "so the step may be in the future",
            )
        return steps

    def mark_used(self, user: str, step: int) -> None:
        """Note a step that is about to be sent. An earlier one, replayed, frees no later one."""
        if self._first_unused(user) == self._current:
            simulated = abs(self._now - time.time()) > 1
            self._record.steps[user] = UsedStep(step, simulated)

    def unmark(self, user: str) -> None:
        """Undo `mark_used`, since the device found the code wrong."""
        self._record.steps.pop(user, None)
        if user in self._before:
            self._record.steps[user] = self._before[user]

    def _first_unused(self, user: str) -> int:
        used = self._record.steps.get(user)
        if used is None:
            return self._current
        ahead = used.step - self._current
        if ahead == 0 or (0 < ahead <= _MAX_STEPS_AHEAD and not used.simulated):
            return used.step + 1
        return self._current

    def _is_reserved(self, user: str, step: int, *, before: int) -> bool:
        reservation = self._record.reservations.get(user)
        return reservation is not None and reservation.step == step and reservation.arrival < before


def _totp_users(credentials: Sequence[Credential]) -> list[str]:
    return [each.user for each in credentials if isinstance(each, Totp)]
