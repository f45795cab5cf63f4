"""What keeps the fake from signing, and how to recover, in words for a person who read no docs."""

from collections.abc import Iterator
from typing import NamedTuple

from coldcard_model import MAX_REFUSALS

from .process import BunkerProcess


class Trouble(NamedTuple):
    """One thing that is wrong."""

    id: str
    what: str
    recovery: str


def find_trouble(process: BunkerProcess) -> Iterator[Trouble]:
    """What is wrong now, whether or not the server has noticed."""
    environment = process.environment
    if not environment.device.powered:
        yield _shut_down(process)
    if not environment.coldcard.plugged:
        yield _unplugged(process)
    if process.exited:
        yield _exited(process.exited)
    elif environment.device_reachable and not process.status.connected:
        what = "The bunker has lost the Coldcard, although it is plugged in."
        yield Trouble("device_dropped", what, _way_back(process))


def _shut_down(process: BunkerProcess) -> Trouble:
    hsm = process.environment.device.hsm
    what = "The Coldcard shut down, because it could not load the policy that it must boot into."
    if hsm:
        what = f"The Coldcard shut itself down after {MAX_REFUSALS} refusals."
    return Trouble("shut_down", what, "Reboot it. On a real one, a person must enter the PIN.")


def _unplugged(process: BunkerProcess) -> Trouble:
    what = "The Coldcard is unplugged."
    if process.status.connected:
        what += " The bunker has not noticed yet, so its status still says connected."
    return Trouble("unplugged", what, f"Plug it in. {_way_back(process)}")


def _exited(reason: str) -> Trouble:
    if reason.endswith("consumed"):
        what = "The bunker has exited: its reconnections used up the storage locker's reads."
        return Trouble("exited", what, "Reboot the Coldcard, and then restart the bunker.")
    return Trouble("exited", f"The bunker has exited: {reason}.", "Restart the bunker.")


def _way_back(process: BunkerProcess) -> str:
    seconds = process.poller.seconds_to_timer
    if seconds is None:
        return "The bunker will not look for it again, so restart the bunker."
    return (
        f"The bunker looks for it again in {max(round(seconds), 1)} s: wait, or let that time pass."
    )
