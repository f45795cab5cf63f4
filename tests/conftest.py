"""Every test is hermetic: no home folder, no ambient settings, and no address beyond loopback."""

import gc
import os
import sys
from itertools import count

import pytest
from hypothesis import HealthCheck, settings

pytest_plugins = ["pytester"]

settings.register_profile(
    "seeded",
    derandomize=True,
    database=None,
    deadline=None,
    max_examples=60,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("seeded")

LOOPBACK = ("127.0.0.1", "::1", "localhost")


def pytest_configure(config):
    if config.getoption("bunker_config"):
        return

    def only_loopback(event, args):
        if event == "socket.getaddrinfo":
            host = args[0]
        elif event == "socket.connect" and isinstance(args[1], tuple):
            host = args[1][0]
        else:
            return
        if host not in LOOPBACK:
            raise AssertionError(f"a test tried to reach {host}")

    sys.addaudithook(only_loopback)


def pytest_collection_finish():
    """What was collected lives to the end, and each full collection would walk it again."""
    gc.freeze()


@pytest.fixture(scope="session")
def turn_dirs(tmp_path_factory):
    """A new path for each test. Clients make the folder when they need it."""
    parent = tmp_path_factory.mktemp("turns")
    return (parent / str(number) for number in count())


@pytest.fixture(autouse=True)
def no_ambient_settings(request, monkeypatch, turn_dirs):
    if request.node.get_closest_marker("hardware"):
        return
    monkeypatch.setenv("HOME", "/nonexistent")
    monkeypatch.setenv("CKBUNKER_TURN_DIR", str(next(turn_dirs)))
    for name in list(os.environ):
        if name.upper().endswith(("_PROXY", "_TOTP_SECRET")) or name in (
            "PYTEST_ADDOPTS",
            "FORCE_COLOR",
        ):
            monkeypatch.delenv(name)
