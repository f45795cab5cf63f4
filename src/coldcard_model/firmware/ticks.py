"""The device's only sense of time: a count of milliseconds since it was switched on.

On hardware the count has 30 bits. The firmware does not allow for that, so a period that is open
when the count wraps does not end, and the uptime is wrong from half way there.
"""

from .profile import Firmware

_WRAP_MS = 2**30

TICK_WRAP_SECONDS = _WRAP_MS / 1000
"""12.4 days."""
UPTIME_AFTER_WRAP = 2_147_484
"""What the device reports as its uptime once it has noticed a wrap."""


def whole_seconds(ticks: float, firmware: Firmware) -> int:
    """What the firmware takes for the time, `ticks` seconds after it was switched on."""
    if firmware.hardware:
        return int(ticks % TICK_WRAP_SECONDS)
    return int(ticks)


class Uptime:
    """The time since HSM mode began, as the firmware reckons it."""

    def __init__(self, ticks: float, firmware: Firmware) -> None:
        self._firmware = firmware
        self._started_ms = round(ticks * 1000)
        self._saw_wrap = False

    def read(self, ticks: float) -> float:
        """In seconds."""
        now_ms = round(ticks * 1000)
        if not self._firmware.hardware:
            return (now_ms - self._started_ms) / 1000
        if now_ms % _WRAP_MS < self._started_ms % _WRAP_MS:
            self._saw_wrap = True
        if self._saw_wrap:
            return UPTIME_AFTER_WRAP
        elapsed_ms = (now_ms - self._started_ms) % _WRAP_MS
        if elapsed_ms >= _WRAP_MS // 2:  # a difference of ticks is signed
            elapsed_ms -= _WRAP_MS
        return float(f"{elapsed_ms / 1000:.{self._firmware.floats.digits}g}")
