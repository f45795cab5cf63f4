"""A checkout of CKBunker as a process, in front of a fake Coldcard with the device's delays."""

import json
import os
import socket
import subprocess
import sys
import time
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from random import Random

import pytest

from bunker_contract.testing.harness import coldcard_on_socket
from ckbunker_client import BunkerError, SyncBunkerClient
from fake_bunker import SystemClock
from fake_bunker.coldcard import FakeColdcard

CHECKOUT = os.environ.get("CKBUNKER_DIR")
INTERPRETER = os.environ.get("CKBUNKER_PYTHON", sys.executable)
START_SECONDS = 30

NEEDS_CKBUNKER = [
    pytest.mark.real_ckbunker,
    pytest.mark.skipif(not CHECKOUT, reason="CKBUNKER_DIR does not name a checkout of CKBunker"),
]


@dataclass
class Stack:
    url: str
    coldcard: FakeColdcard

    @property
    def connections(self):
        """How often CKBunker has found the device. More than once means that it dropped it."""
        return self.coldcard.device.hsm.locker_reads

    def is_attached(self):
        with SyncBunkerClient(self.url) as client:
            return client.status(fresh=True).connected


@contextmanager
def real_stack(folder, **setup):
    """Its poll is off, so that only a client can make it drop the device, and then for good."""
    coldcard = FakeColdcard(clock=SystemClock(), random=Random(), **setup)
    port = free_port()
    with coldcard_on_socket(coldcard, latency=True) as device_socket:
        settings = {
            "PORT_NUMBER": port,
            "SIMULATOR_SOCK": device_socket,
            "DATA_FILES": str(folder),
            "PING_RATE": 3600,
            "TOR_SOCKS": f"http://127.0.0.1:{free_port()}",  # a broadcast goes nowhere
        }
        with ckbunker_process(folder, settings) as (process, log):
            stack = Stack(f"http://127.0.0.1:{port}", coldcard)
            wait_until_ready(stack, process, log)
            yield stack
    coldcard.raise_errors()


@contextmanager
def ckbunker_process(folder, settings):
    settings_file = folder / "ckbunker.yaml"
    settings_file.write_text(json.dumps(settings))
    log = folder / "ckbunker.log"
    command = [INTERPRETER, "-B", Path(__file__).with_name("launch.py"), settings_file]
    with (
        log.open("w") as output,
        subprocess.Popen(command, cwd=CHECKOUT, env={}, stdout=output, stderr=output) as process,
    ):
        try:
            yield process, log
        finally:
            process.kill()


def wait_until_ready(stack, process, log):
    """Ready is when it has read the locker: a request before that would cross its own."""
    deadline = time.monotonic() + START_SECONDS
    while not (stack.connections and answers(stack.url)):
        if process.poll() is not None or time.monotonic() > deadline:
            pytest.fail(f"CKBunker did not start:\n{log.read_text()}")
        time.sleep(0.05)


def answers(url):
    try:
        with SyncBunkerClient(url) as client:
            return client.status().hsm.active
    except BunkerError:
        return False


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]
