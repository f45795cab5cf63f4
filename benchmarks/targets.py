"""The speed targets of a round trip, and of the test kit's own start."""

import subprocess
import sys
from statistics import median

from bunker_contract import loopback
from fake_bunker import ALICE_SECRET, FakeBunker, User

from .timing import ANYTHING, command, embit_alone, medians, new_psbts, row, with_pushes

USERS = {"alice": User("totp", ALICE_SECRET), "carol": User("password", "correct horse")}

PLUGIN_IMPORT = """
import importlib, time, pytest
started = time.perf_counter()
from bunker_contract.testing.plugin import pytest_plugins
for name in pytest_plugins:
    importlib.import_module(name)
print((time.perf_counter() - started) * 1000)
"""


async def run():
    await round_trip("1 input", "1.2 x", 1000)
    await round_trip("60 inputs", "0.35 x", 30, inputs=60)
    await round_trip("Taproot, 1 input", "", 500, wallet="p2tr", firmware="6.6.0X")
    await round_trip("Taproot, 60 inputs", "0.35 x", 30, 60, wallet="p2tr", firmware="6.6.0X")
    await round_trip("with a TOTP user", "2.5 x", 500, user="alice")
    await round_trip("with a password user", "2.5 x", 500, user="carol")
    psbts = new_psbts(FakeBunker(), 300)
    row("a fresh pair, one signature", *await medians(psbts, fresh_pair, embit_alone), "3.5 x")

    demo = command("hsm-validate", "demo")
    aiohttp = command("python", "-c", "import aiohttp.web")
    row("hsm-validate demo, against importing aiohttp.web", *await medians(range(9), demo, aiohttp))
    row("the plugin in a run that does not use it", median(plugin_ms() for _ in range(5)))


async def round_trip(name, target, count, inputs=1, *, wallet="p2wpkh", user=None, **setup):
    async with loopback(policy=ANYTHING, users=USERS, **setup) as pair:
        await with_pushes(pair.client)
        auth = [pair.credential(user)] if user else []
        psbts = new_psbts(pair.bunker, count, inputs=inputs, wallet=wallet)

        def submit(psbt):
            return pair.client.submit_psbt(psbt, auth=auth)

        row(f"submit_psbt, {name}", *await medians(psbts, submit, embit_alone), target)


async def fresh_pair(psbt):
    async with loopback() as pair:
        return await pair.client.submit_psbt(psbt)


def plugin_ms():
    """Its import, in a process where pytest is loaded already."""
    python = [sys.executable, "-c", PLUGIN_IMPORT]
    return float(subprocess.run(python, capture_output=True, check=True).stdout)
