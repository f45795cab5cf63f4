"""Medians, the yardstick, and the table."""

import asyncio
import inspect
import subprocess
import sys
from itertools import count
from pathlib import Path
from statistics import median
from time import perf_counter

from embit import bip32, bip39
from embit.psbt import PSBT

from fake_bunker import MNEMONIC

ROOT = Path(__file__).parents[1]
ANYTHING = {"rules": [{}], "msg_paths": ["any"]}
_KEY = bip32.HDKey.from_seed(bip39.mnemonic_to_seed(MNEMONIC))
_INDEXES = count(0, 1000)


def new_psbts(bunker, number, sats=1_000, inputs=1, **options):
    """On coins and addresses that nothing has seen, so that no cache can help."""
    return [bunker.psbt(sats, inputs, first_index=next(_INDEXES), **options) for _ in range(number)]


def embit_alone(raw):
    psbt = PSBT.parse(raw)
    return psbt.sign_with(_KEY) and psbt.serialize()


async def medians(inputs, *works, clock=perf_counter):
    """In ms. The works take turns on each input, so that noise slows them alike. None may fail."""
    times = [[] for _ in works]
    for each in inputs:
        for work, taken in zip(works, times, strict=True):
            started = clock()
            result = work(each)
            result = await result if inspect.isawaitable(result) else result
            taken.append(clock() - started)
            if not result:
                raise RuntimeError(f"the work failed: {result}")
    return [median(taken) * 1000 for taken in times]


async def with_pushes(client):
    """A socket gets status pushes only after its first 250 ms, and they are part of the cost."""
    await client.connect()
    await asyncio.sleep(0.3)


def command(name, *arguments, code=0, **options):
    line = [Path(sys.executable).with_name(name), *arguments]
    return lambda _: (
        subprocess.run(line, capture_output=True, **{"cwd": ROOT} | options).returncode == code
    )


def row(work, ms, yardstick=None, target=""):
    ratio = f"{ms / yardstick:.2f} x {yardstick:.2f} ms" if yardstick else ""
    print(f"| {work:58} | {ms:9.2f} ms | {ratio:20} | {target:8} |", flush=True)
