"""The in-memory transport behaves as TCP does where it matters."""

import asyncio
import gc
import threading
import weakref

from bunker_contract import loopback
from bunker_contract.recordings.browser import settle
from bunker_contract.testing import duplex


class Recorder(asyncio.Protocol):
    def __init__(self):
        self.events = []

    def connection_made(self, transport):
        self.transport = transport

    def data_received(self, data):
        self.events.append(len(data))

    def connection_lost(self, error):
        self.events.append("lost")

    def pause_writing(self):
        self.events.append("paused")

    def resume_writing(self):
        self.events.append("resumed")


async def test_a_slow_reader_holds_the_writer_back_and_loses_nothing():
    duplex.join(writer := Recorder(), reader := Recorder())
    reader.transport.pause_reading()
    writer.transport.write(bytes(100_000))
    await settle()
    assert (writer.events, reader.events) == (["paused"], [])
    reader.transport.resume_reading()
    await settle()
    writer.transport.write(b"end")
    writer.transport.close()
    await settle()
    assert (writer.events, reader.events) == (["paused", "resumed", "lost"], [100_000, 3, "lost"])


async def test_a_pair_uses_no_thread_and_leaves_nothing_behind():
    threads = set(threading.enumerate())
    async with loopback() as pair:
        assert await pair.client.submit_psbt(pair.psbt(9_000))
        assert set(threading.enumerate()) <= threads
    bunker = weakref.ref(pair.bunker)
    del pair
    await settle()
    gc.collect()
    assert bunker() is None
