"""Memory stays flat."""

import gc
import sys

from bunker_contract import loopback
from fake_bunker import FakeBunker

from .targets import fresh_pair
from .timing import ANYTHING


async def watch(name, number, work):
    blocks = []
    for done in range(1, number + 1):
        assert await work(done)
        if done in (number // 5, number):
            gc.collect()
            blocks.append(sys.getallocatedblocks())
    print(
        f"{name}: {blocks[0]:,} live blocks after {number // 5:,}, {blocks[1]:,} after {number:,}",
        flush=True,
    )


async def run():
    wallet = FakeBunker()
    await watch("pairs", 10_000, lambda _: fresh_pair(wallet.psbt(1)))
    async with loopback(policy=ANYTHING) as pair:
        client = pair.client
        calls = [
            lambda: client.submit_psbt(pair.psbt(1)),
            client.status,
            lambda: client.sign_message("hello", "m"),
        ]
        await watch("calls to one server", 100_000, lambda done: calls[done % 3]())
        print(f"journal: {len(pair.bunker.journal.entries):,} entries")
