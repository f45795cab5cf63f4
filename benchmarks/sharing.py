"""What a turn costs in each place that can keep it, alone and with others waiting."""

import asyncio
import shutil
import subprocess
from contextlib import AsyncExitStack, ExitStack
from tempfile import TemporaryDirectory
from time import perf_counter

from bunker_contract import loopback

from .timing import ANYTHING, embit_alone, medians, new_psbts, row, with_pushes


async def run():
    with ExitStack() as stack:
        folder = stack.enter_context(TemporaryDirectory())
        places = {"memory": {}, "files": {"turn_dir": folder, "turns": None}}
        if shutil.which("redis-server"):
            places["Redis"] = {"redis": start_redis(stack, folder), "turns": None}
        for name, options in places.items():
            await alone(name, options)
            for workers in 4, 40:
                await together(name, options, workers)


def start_redis(stack, folder):
    command = ["redis-server", "--port", "0", "--unixsocket", f"{folder}/redis", "--save", ""]
    server = stack.enter_context(subprocess.Popen(command, stdout=subprocess.PIPE, text=True))
    stack.callback(server.terminate)
    next(line for line in server.stdout if "ready to accept" in line.lower())
    return f"unix://{folder}/redis"


async def alone(name, options):
    async with loopback(policy=ANYTHING) as pair, pair.new_client(**options) as client:
        await with_pushes(client)
        psbts = new_psbts(pair.bunker, 200)
        row(f"a payment, turn in {name}", *await medians(psbts, client.submit_psbt, embit_alone))


async def together(name, options, workers):
    """The device is instant, so this is mostly the time that handing the turn over takes."""

    async def pay(client, psbts):
        for psbt in psbts:
            if not await client.submit_psbt(psbt):
                raise RuntimeError("a payment failed")

    async with loopback(policy=ANYTHING) as pair, AsyncExitStack() as stack:
        work = []
        for _ in range(workers):
            client = await stack.enter_async_context(pair.new_client(**options))
            work.append(pay(client, new_psbts(pair.bunker, 120 // workers)))
        started = perf_counter()
        await asyncio.gather(*work)
        row(f"  with {workers} workers, per payment", (perf_counter() - started) / 120 * 1000)
