"""Planning, and a full run of the sample config with the device's real delays."""

import os
import subprocess
import sys
import time
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory

from bunker_contract import serve_in_thread
from bunker_contract.checks.plan import plan
from bunker_contract.testing.demo import demo_deployment
from fake_bunker import ALICE_SECRET, FakeBunker, SystemClock

from .timing import ROOT, medians, row

STEP_SECONDS = 30


async def time_planning(size):
    rules = [{"max_amount": 1_000 + n, "users": ["alice"] * (n % 2)} for n in range(size)]
    deployment = demo_deployment()
    [ms] = await medians(range(3), lambda _: plan(replace(deployment, document={"rules": rules})))
    row(f"Plan the checks of {size:,} rules", ms)


@contextmanager
def slow_fake():
    bunker = FakeBunker(clock=SystemClock(), poll_seconds=None)
    bunker.inject("latency")
    with serve_in_thread(bunker) as url:
        yield url


@contextmanager
def real_ckbunker():
    from tests.real_ckbunker.stack import real_stack

    with TemporaryDirectory() as folder, real_stack(Path(folder)) as stack:
        yield stack.url


def time_full_run(name, url):
    """The whole command, less each wait from its announcement to the next TOTP step."""
    program = Path(sys.executable).with_name("hsm-validate")
    line = [program, "run", "--config", ROOT / "fixtures/inputs/config.yaml", "--url", url]
    environment = os.environ | {"ALICE_TOTP_SECRET": ALICE_SECRET}
    started = time.time()
    with subprocess.Popen(
        line, env=environment, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, text=True
    ) as process:
        waits = [-time.time() % STEP_SECONDS for said in process.stderr if "waiting" in said]
    if process.returncode:
        raise RuntimeError(f"the run exited {process.returncode}")
    ms = (time.time() - started - sum(waits)) * 1000
    row(f"A full run on {name}, less {len(waits)} TOTP wait(s)", ms, target="10 s")


async def run():
    for size in 10, 100, 1_000:
        await time_planning(size)
    with slow_fake() as url:
        time_full_run("the fake with latency", url)
    if os.environ.get("CKBUNKER_DIR"):
        with real_ckbunker() as url:
            time_full_run("real CKBunker", url)
