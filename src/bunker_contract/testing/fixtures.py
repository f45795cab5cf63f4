"""The fixtures: a fake bunker, clients of it, and a fake Coldcard on a socket."""

from __future__ import annotations

from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

import pytest

from .findings import findings_of

if TYPE_CHECKING:
    from ckbunker_client import BunkerClient, SyncBunkerClient
    from fake_bunker import FakeBunker, FakeColdcard

_FIRMWARE_FIXTURE = "bunker_firmware"


@pytest.fixture
def bunker_firmware(request: pytest.FixtureRequest) -> str:
    """The firmware release of this test: the marker's, one of --bunker-firmware, or the default."""
    from coldcard_model import DEFAULT_FIRMWARE

    chosen = getattr(request, "param", DEFAULT_FIRMWARE.release)
    return str(_marked_settings(request.node).get("firmware", chosen))


@pytest.fixture
def bunker(request: pytest.FixtureRequest, bunker_firmware: str) -> Iterator[FakeBunker]:
    """A fresh fake, set up by the `bunker` markers.

    Its clock starts at the real time and skips every wait.
    """
    from fake_bunker import FakeBunker

    running = findings_of(request.config).bunkers
    running[request.node] = FakeBunker(**_settings(request.node, bunker_firmware))
    yield running[request.node]
    del running[request.node]


@pytest.fixture
def bunker_url(bunker: FakeBunker) -> Iterator[str]:
    """The fake on a real port of 127.0.0.1."""
    from .harness import serve_in_thread

    with serve_in_thread(bunker) as url:
        yield url


@pytest.fixture
def sync_bunker_client(bunker: FakeBunker, bunker_url: str) -> Iterator[SyncBunkerClient]:
    """A blocking client of the fake, on the fake's clock."""
    from ckbunker_client import SyncBunkerClient

    from .harness import end_waiting

    client = SyncBunkerClient(bunker_url, clock=bunker.clock)
    yield client
    end_waiting(bunker)
    client.close()


@pytest.fixture
def bunker_client(request: pytest.FixtureRequest, bunker: FakeBunker) -> Iterator[BunkerClient]:
    """A client of the fake, on the fake's clock and on whichever event loop runs the test.

    It connects in memory, unless the test uses `bunker_url` too.
    """
    from .any_loop import AnyLoopClient

    # Up to 1.0, pytest-asyncio closes its loop without cancelling tasks. Set up first, it lasts.
    for name in request.fixturenames:
        if name.endswith("event_loop"):
            request.getfixturevalue(name)
    url = None
    if "bunker_url" in request.fixturenames:  # the fake must not be served from two threads
        url = request.getfixturevalue("bunker_url")
    keeper = AnyLoopClient(bunker, url)
    yield keeper.client
    keeper.close()


@pytest.fixture
def coldcard(request: pytest.FixtureRequest, bunker_firmware: str) -> Iterator[FakeColdcard]:
    """A fresh fake Coldcard with no bunker in front of it, set up by the `bunker` markers."""
    from fake_bunker import FakeColdcard

    running = findings_of(request.config).coldcards
    running[request.node] = FakeColdcard(**_settings(request.node, bunker_firmware))
    yield running[request.node]
    del running[request.node]


@pytest.fixture
def coldcard_socket(coldcard: FakeColdcard) -> Iterator[str]:
    """The path of a Unix socket on which `coldcard` speaks the USB protocol."""
    from .harness import coldcard_on_socket

    with coldcard_on_socket(coldcard) as path:
        yield path


def pytest_generate_tests(metafunc: pytest.Metafunc) -> None:
    """Repeat a test for each --bunker-firmware, unless it has chosen its own."""
    asked = metafunc.config.getoption("bunker_firmware")
    if (
        asked
        and _FIRMWARE_FIXTURE in metafunc.fixturenames
        and not _names_firmware(metafunc.definition)
    ):
        metafunc.parametrize(_FIRMWARE_FIXTURE, chosen_releases(metafunc.config), indirect=True)


def pytest_configure(config: pytest.Config) -> None:
    """Refuse an unknown firmware before any test runs."""
    if config.getoption("bunker_firmware"):
        chosen_releases(config)


def chosen_releases(config: pytest.Config) -> list[str]:
    """The releases that --bunker-firmware names, or the default one. Raises UsageError."""
    from coldcard_model import DEFAULT_FIRMWARE, FIRMWARES, firmware_named

    asked = config.getoption("bunker_firmware") or [DEFAULT_FIRMWARE.release]
    try:
        named = [firmware_named(name).release for name in asked if name != "all"]
    except ValueError as error:
        raise pytest.UsageError(f"--bunker-firmware: {error}") from None
    return [release for release in FIRMWARES if release in named or "all" in asked]


def _names_firmware(test: pytest.Item) -> bool:
    parametrized = (str(marker.args[:1]) for marker in test.iter_markers("parametrize"))
    return "firmware" in _marked_settings(test) or any(
        _FIRMWARE_FIXTURE in each for each in parametrized
    )


def _settings(test: pytest.Item, firmware: str) -> dict[str, Any]:
    from fake_bunker import VirtualClock

    return {"clock": VirtualClock(start=None), "firmware": firmware} | _marked_settings(test)


def _marked_settings(test: pytest.Item) -> dict[str, Any]:
    """The closest marker has the last word."""
    settings: dict[str, Any] = {}
    for marker in reversed(list(test.iter_markers("bunker"))):
        if marker.args:
            raise TypeError("the bunker marker takes keywords, such as policy=")
        settings |= marker.kwargs
    return settings
