"""The client's options, and the parts that are built from them."""

import os
from collections.abc import Mapping
from typing import TypedDict

from yarl import URL

from .clock import Clock
from .sharing.memory import turns_of_route
from .sharing.store import Turns
from .transport.headers import Headers
from .transport.route import Route, network_route
from .transport.session import Login, Session
from .transport.taps import Listener, Tap

DEFAULT_TIMEOUT = 120.0


class Options(TypedDict, total=False):
    """The keywords that both clients take."""

    timeout: float
    """Seconds for a whole call, every wait included."""
    headers: Mapping[str, str]
    """Sent with every request, such as an access gate's token."""
    cookie: str | None
    """A browser's session: the value of `X`, or the whole header."""
    login: Login | None
    proxy: str | None
    """`socks5h://HOST:PORT` or `http://HOST:PORT`."""
    ca_file: str | os.PathLike[str] | None
    turn_dir: str | os.PathLike[str] | None
    """Where the turn's files are. Every client of the device must name the same place."""
    redis: str | None
    """The URL of a Redis server that keeps the turn, for clients on several hosts."""
    turns: Turns
    """Keeps the turn in place of either, such as a `MemoryTurns` in a test."""
    clock: Clock
    route: Route
    """Replaces the network; this is how the test kit connects in memory."""
    tap: Tap | None
    """Is shown each page load and frame. Frames then leave one by one, so it is for recording."""
    listen: Listener | None
    """Is shown each request that was answered, and changes nothing on the wire."""


def check_options(options: Options) -> None:
    """Raise TypeError or ValueError for options that cannot be meant."""
    if unknown := options.keys() - Options.__annotations__.keys():
        raise TypeError(f"unknown option {min(unknown)!r}")
    places = [name for name in ("turn_dir", "redis", "turns") if options.get(name) is not None]
    if len(places) > 1:
        raise ValueError(f"the turn is kept in one place: give {' or '.join(places)}, not both")


def session_for(url: str, options: Options, clock: Clock) -> Session:
    """Raises ValueError for settings that cannot work."""
    address = _parse_url(url)
    route = options.get("route")
    if route is None:
        route = network_route(address, options.get("proxy"), options.get("ca_file"))
    headers = Headers(address, options.get("headers", {}), options.get("cookie"))
    return Session(
        address.with_user(None),
        route,
        headers,
        clock,
        options.get("login"),
        options.get("tap"),
        options.get("listen"),
    )


def turns_for(options: Options) -> Turns:
    """Where this client takes its turn. Raises ValueError for settings that cannot work."""
    if turns := options.get("turns"):
        return turns
    if (redis := options.get("redis")) is not None:
        try:
            from .sharing.redis import RedisTurns
        except ModuleNotFoundError:
            raise ValueError("redis= needs: pip install 'ckbunker-testkit[redis]'") from None
        return RedisTurns(redis)
    directory = options.get("turn_dir")
    if directory is None and (route := options.get("route")):
        return turns_of_route(route)
    if os.name != "posix":
        raise ValueError("only Unix can keep the turn in files: give redis=, or turns=")
    from .sharing.files import DirectoryTurns  # filelock is slow to import

    return DirectoryTurns(directory)


def _parse_url(url: str) -> URL:
    try:
        address = URL(url.strip())
        if address.scheme in ("http", "https") and address.raw_host and address.port:
            return address.with_query(None).with_fragment(None)
    except ValueError:
        pass
    # The URL is not repeated, since it may hold a password.
    raise ValueError("the bunker's URL must start with http:// or https:// and name a host")
