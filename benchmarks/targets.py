"""The speed targets of a round trip, what it consists of, and the test kit's own start.

A round trip in memory waits for nothing, so it is timed twice: by the wall clock, and by the CPU
time of its thread, which other work on the machine disturbs far less.
"""

import subprocess
import sys
from base64 import b64encode
from contextlib import asynccontextmanager
from itertools import cycle
from statistics import median
from time import thread_time

from aiohttp import WSMsgType, web
from yarl import URL

from bunker_contract import loopback
from bunker_contract.testing import duplex
from ckbunker_client import verify
from ckbunker_client.transport.headers import Headers
from ckbunker_client.transport.socket import Socket
from ckbunker_client.wire.exchange import Exchange
from fake_bunker import ALICE_SECRET, FakeBunker, User

from .timing import ANYTHING, command, embit_alone, medians, new_psbts, row, with_pushes

USERS = {"alice": User("totp", ALICE_SECRET), "carol": User("password", "correct horse")}

PONG = b'{"_pong": 1}'

PLUGIN_IMPORT = """
import importlib, time, pytest
started = time.perf_counter()
from bunker_contract.testing.plugin import pytest_plugins
for name in pytest_plugins:
    importlib.import_module(name)
print((time.perf_counter() - started) * 1000)
"""


async def run():
    await round_trip("1 input", "1.2 x", 500)
    await parts_of_a_round_trip(300)
    await round_trip("60 inputs", "0.35 x", 15, inputs=60)
    await round_trip("Taproot, 1 input", "", 200, wallet="p2tr", firmware="6.6.0X")
    await round_trip("Taproot, 60 inputs", "0.35 x", 15, 60, wallet="p2tr", firmware="6.6.0X")
    await round_trip("with a TOTP user", "2.5 x", 250, user="alice")
    await round_trip("with a password user", "2.5 x", 250, user="carol")
    bunker = FakeBunker()
    await compare("a fresh pair, one signature", "3.5 x", fresh_pair, new_psbts(bunker, 2 * 200))

    demo = command("hsm-validate", "demo")
    aiohttp = command("python", "-c", "import aiohttp.web")
    row("hsm-validate demo, against importing aiohttp.web", *await medians(range(9), demo, aiohttp))
    row("the plugin in a run that does not use it", median(plugin_ms() for _ in range(5)))


async def compare(name, target, work, psbts):
    """Each clock gets half of the PSBTs."""
    row(name, *await medians(psbts[0::2], work, embit_alone), target)
    row("  in CPU time", *await medians(psbts[1::2], work, embit_alone, clock=thread_time), target)


async def round_trip(name, target, count, inputs=1, *, wallet="p2wpkh", user=None, **setup):
    async with loopback(policy=ANYTHING, users=USERS, **setup) as pair:
        await with_pushes(pair.client)
        auth = [pair.credential(user)] if user else []
        psbts = new_psbts(pair.bunker, 2 * count, inputs=inputs, wallet=wallet)

        def submit(psbt):
            return pair.client.submit_psbt(psbt, auth=auth)

        await compare(f"submit_psbt, {name}", target, submit, psbts)


async def parts_of_a_round_trip(count):
    """The three parts that no design could leave out. The rest is the turn and the fake server."""
    bunker = FakeBunker(policy=ANYTHING)
    fingerprint = bytes.fromhex(bunker.device.fingerprint)
    answers = {}

    def sign(raw):
        answers[raw] = b64encode(bunker.device.sign_psbt(raw).result()).decode()
        return True

    def check(raw):
        psbt = verify.read_for_upload(raw)
        verify.require_verifiable(psbt, fingerprint, finalize=False)
        return verify.signed_psbt(psbt, answers[raw], fingerprint) and verify.expected_txid(psbt)

    async with bare_conversation() as converse:
        parts = {
            "the device's review, policy and signature": sign,
            "the client's checks before and after": check,
            "the same frames, to a handler that does no work": converse,
        }
        works = (*parts.values(), embit_alone)
        *times, yardstick = await medians(new_psbts(bunker, count), *works, clock=thread_time)
    for name, ms in zip(parts, times, strict=True):
        row(f"  of which {name}", ms, yardstick)


@asynccontextmanager
async def bare_conversation():
    """A ping and one payment's frames, on the client's socket and a bare aiohttp handler."""
    heard = []
    async with (
        loopback(policy=ANYTHING, users=USERS) as pair,
        pair.new_client(listen=lambda *both: heard.append(both)) as client,
    ):
        await with_pushes(client)
        await client.submit_psbt(pair.psbt(1_000))
    [([*frames, ping], replies)] = heard

    async def replay(request):
        socket = web.WebSocketResponse()
        await socket.prepare(request)
        script = cycle([[PONG], replies])
        async for message in socket:
            if message.data == ping:
                for reply in next(script):
                    await socket.send_frame(reply, WSMsgType.TEXT)
        return socket

    async def converse(_):
        return await socket.request(Exchange()) and await socket.request(Exchange(frames))

    socket = Socket("ws://localhost/", Headers(URL("http://localhost"), {}, None))
    server = web.Server(replay)
    duplex.join(server(), socket)
    try:
        yield converse
    finally:
        socket.close()
        await server.shutdown()


async def fresh_pair(psbt):
    async with loopback() as pair:
        return await pair.client.submit_psbt(psbt)


def plugin_ms():
    """Its import, in a process where pytest is loaded already."""
    python = [sys.executable, "-c", PLUGIN_IMPORT]
    return float(subprocess.run(python, capture_output=True, check=True).stdout)
