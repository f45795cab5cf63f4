"""The pytest plugin. Every pytest run loads it, so it imports nothing heavy until a fixture is used."""

import re
from collections.abc import AsyncIterator, Generator, Iterator
from contextlib import AsyncExitStack
from typing import TYPE_CHECKING

import pytest

if TYPE_CHECKING:
    from ckbunker_client import BunkerClient, SyncBunkerClient
    from fake_bunker import FakeBunker

    from .pytest_session import ContractSession

_FAKE = pytest.StashKey["FakeBunker"]()
_CONTRACT = pytest.StashKey["ContractSession"]()


def pytest_addoption(parser: pytest.Parser) -> None:
    parser.addoption("--bunker-config", metavar="FILE", help="the live bunker for `-m hardware`")


def pytest_configure(config: pytest.Config) -> None:
    for marker in (
        "bunker(policy=, users=, chain=, ...): how the `bunker` fixture is set up",
        "contract(*stages): run this test once for each check of these stages, given as `check`",
        "fake_only(reason): left out of a hardware run",
        "hardware: runs against the live bunker in --bunker-config",
    ):
        config.addinivalue_line("markers", marker)
    if config.pluginmanager.hasplugin("asyncio") or config.pluginmanager.hasplugin(
        "pytest_asyncio.plugin"
    ):
        config.pluginmanager.register(_async_fixtures(), "bunker_contract.async")


@pytest.fixture
def bunker(request: pytest.FixtureRequest) -> "FakeBunker":
    """A fresh fake, set up by the `bunker` markers. Its clock starts at the real time and skips every wait."""
    from fake_bunker import FakeBunker, VirtualClock

    settings = {"clock": VirtualClock(start=None)}
    for marker in reversed(list(request.node.iter_markers("bunker"))):
        if marker.args:
            raise TypeError("the bunker marker takes keywords, such as policy=")
        settings |= marker.kwargs
    fake = request.node.stash[_FAKE] = FakeBunker(**settings)  # type: ignore[arg-type]
    return fake


@pytest.fixture
def bunker_url(bunker: "FakeBunker") -> Iterator[str]:
    """The fake on a real port of 127.0.0.1."""
    from .harness import serve_in_thread

    with serve_in_thread(bunker) as url:
        yield url


@pytest.fixture
def sync_bunker_client(bunker: "FakeBunker", bunker_url: str) -> "Iterator[SyncBunkerClient]":
    """A blocking client of the fake, on the fake's clock."""
    from ckbunker_client import SyncBunkerClient

    client = SyncBunkerClient(bunker_url, clock=bunker.clock)
    yield client
    client.close()


def _async_fixtures() -> object:
    import pytest_asyncio

    class AsyncFixtures:
        @pytest_asyncio.fixture(loop_scope="function")
        async def bunker_client(
            self, request: pytest.FixtureRequest, bunker: "FakeBunker"
        ) -> "AsyncIterator[BunkerClient]":
            """A client of the fake, on the fake's clock: in memory, unless the test uses `bunker_url` too."""
            from ckbunker_client import BunkerClient

            from .harness import Pair, memory_route

            async with AsyncExitStack() as stack:
                if (
                    "bunker_url" in request.fixturenames
                ):  # the fake must not be served from two threads
                    client = BunkerClient(request.getfixturevalue("bunker_url"), clock=bunker.clock)
                else:
                    client = Pair(
                        bunker, await stack.enter_async_context(memory_route(bunker))
                    ).client
                stack.push_async_callback(client.close)
                yield client

    return AsyncFixtures()


@pytest.hookimpl(wrapper=True)
def pytest_runtest_call(item: pytest.Item) -> Generator[None, None, None]:
    try:
        return (yield)
    finally:
        if _FAKE in item.stash:
            item.stash[_FAKE].raise_errors()


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport(
    item: pytest.Item,
) -> Generator[None, pytest.TestReport, pytest.TestReport]:
    report = yield
    if report.failed and _FAKE in item.stash:
        report.sections.append(("fake-bunker journal", str(item.stash[_FAKE].journal)))
    if report.when == "teardown" and _FAKE in item.stash:
        del item.stash[_FAKE]  # pytest keeps every item to the end
    return report


def wants_hardware(config: pytest.Config) -> bool:
    return bool(re.search(r"(?<!not )\bhardware\b", config.getoption("markexpr")))


def _contract(config: pytest.Config) -> "ContractSession":
    from .pytest_session import ContractSession

    if _CONTRACT not in config.stash:
        config.stash[_CONTRACT] = ContractSession(config, hardware=wants_hardware(config))
        config.add_cleanup(config.stash[_CONTRACT].close)
    return config.stash[_CONTRACT]


def pytest_generate_tests(metafunc: pytest.Metafunc) -> None:
    if marker := metafunc.definition.get_closest_marker("contract"):
        metafunc.parametrize("check", _contract(metafunc.config).parameters(marker.args))


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(config: pytest.Config, items: list[pytest.Item]) -> None:
    if wants_hardware(config):
        for item in items:
            if marker := item.get_closest_marker("fake_only"):
                item.add_marker(pytest.mark.hardware)
                item.add_marker(pytest.mark.skip(f"left out on hardware: {marker.args[0]}"))


def pytest_sessionfinish(session: pytest.Session, exitstatus: int) -> None:
    config = session.config
    live = wants_hardware(config) and (
        config.getoption("bunker_config") or _CONTRACT in config.stash
    )
    verified = _CONTRACT in config.stash and config.stash[_CONTRACT].passed
    if (
        live
        and not verified
        and exitstatus == pytest.ExitCode.OK
        and not config.getoption("collectonly")
    ):
        print("\nno check ran against the live bunker")
        session.exitstatus = pytest.ExitCode.NO_TESTS_COLLECTED
