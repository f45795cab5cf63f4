"""The speed targets."""

import subprocess
import sys
from hashlib import sha256
from statistics import median
from time import perf_counter

from bunker_contract import loopback
from coldcard_model.bitcoin.chain import address_of
from fake_bunker import FakeBunker, Payment

from .timing import ANYTHING, command, embit_alone, medians, new_psbts, row, with_pushes


async def fresh_pair(psbt):
    async with loopback() as pair:
        return await pair.client.submit_psbt(psbt)


async def run():
    async with loopback(policy=ANYTHING) as pair:
        await with_pushes(pair.client)
        for inputs, number, target in (1, 500, "3 x"), (60, 20, "0.75 x"):
            psbts = new_psbts(pair.bunker, number, inputs=inputs)
            row(
                f"submit_psbt, {inputs} input(s)",
                *await medians(psbts, pair.client.submit_psbt, embit_alone),
                target,
            )
    row(
        "fresh loopback, one signature",
        *await medians(new_psbts(FakeBunker(), 300), fresh_pair, embit_alone),
        "8 x",
    )

    bunker = FakeBunker(policy=ANYTHING)
    for inputs in 100, 1000:
        [ms] = await medians(
            new_psbts(bunker, 3, inputs=inputs), lambda psbt: bunker.device.sign_psbt(psbt).result()
        )
        row(f"device, {inputs} inputs: per input", ms / inputs, target="flat")
    for size in 25, 250:
        listed = [
            address_of(b"\0\x14" + sha256(b"%d %d" % (size, n)).digest()[:20], "XTN")
            for n in range(size)
        ]
        bunker.reset({"policy": {"rules": [{"whitelist": listed}]}})
        psbts = new_psbts(bunker, 20, [Payment(1_000, address) for address in listed])
        [ms] = await medians(psbts, lambda psbt: bunker.device.sign_psbt(psbt).result())
        row(f"device, paying a whole whitelist of {size}: per address", ms / size, target="flat")

    await with_latency()
    demo, aiohttp = command("hsm-validate", "demo"), command("python", "-c", "import aiohttp.web")
    row(
        "hsm-validate demo, against importing aiohttp.web",
        *await medians(range(9), demo, aiohttp),
        "2 x",
    )
    row(
        "the plugin in a run that does not use it",
        median(plugin_cost() for _ in range(5)),
        target="10 ms",
    )
    row(
        "pytest tests/contract, whole process",
        *await medians(range(3), command("pytest", "tests/contract")),
        target="2 s",
    )


async def with_latency():
    """Wall time, less the time that the fake slept. The fake's own work is in it, so this is an upper bound."""
    async with loopback(policy=ANYTHING) as pair:
        await with_pushes(pair.client)
        pair.bunker.inject("latency")
        faults, slept = pair.bunker.faults, []
        sleep = faults.device_time

        async def timed_sleep(seconds):
            started = perf_counter()
            await sleep(seconds)
            slept.append(perf_counter() - started)

        faults.device_time = timed_sleep
        for name, auth in ("", ()), (", TOTP and its preview", pair.credential()):
            own = []
            for psbt in new_psbts(pair.bunker, 7):
                started = perf_counter()
                assert await pair.client.submit_psbt(psbt, auth=auth)
                own.append(perf_counter() - started - sum(slept))
                slept.clear()
            row(f"own time under real-life latency{name}", median(own) * 1000, target="5 ms")


def plugin_cost():
    """Its import and its set-up hook, in a process where pytest and pytest-asyncio are loaded already."""
    script = """
import time, pytest, pytest_asyncio
started = time.perf_counter()
import bunker_contract.testing.plugin as plugin
plugin._async_fixtures()
print((time.perf_counter() - started) * 1000)
"""
    return float(
        subprocess.run([sys.executable, "-c", script], capture_output=True, check=True).stdout
    )
