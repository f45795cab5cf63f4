"""Two ways to watch what a client sends and hears. Frames may hold credentials."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any


@dataclass(frozen=True)
class Traffic:
    """A page load or a frame, as a tap sees it."""

    status: dict[str, Any] = field(repr=False)
    """The bunker's status afterwards, as it is on the wire."""
    http: str | None = None
    """`GET /` or `GET /setup`."""
    frame: str | None = field(default=None, repr=False)
    replies: tuple[bytes, ...] = field(default=(), repr=False)
    """Every frame that arrived until the pong, pushes included."""


Tap = Callable[[Traffic], None]
"""Is shown the status after every frame. For that, frames must leave one by one."""

Listener = Callable[[Sequence[str], Sequence[bytes]], None]
"""Is given each request's frames, ping included, and all that came until its pong."""
