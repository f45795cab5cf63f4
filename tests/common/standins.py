"""Local stand-ins for what sits between a client and a bunker."""

import asyncio
from contextlib import asynccontextmanager

from aiohttp import web
from yarl import URL


@asynccontextmanager
async def listening(handle, tls=None):
    """A TCP server on loopback. Gives its port."""
    tasks = set()

    async def serve(reader, writer):
        tasks.add(asyncio.current_task())
        try:
            await handle(reader, writer)
        except (OSError, asyncio.IncompleteReadError, asyncio.CancelledError):
            pass
        finally:
            writer.close()

    server = await asyncio.start_server(serve, "127.0.0.1", 0, ssl=tls)
    try:
        yield server.sockets[0].getsockname()[1]
    finally:
        server.close()
        for task in tasks:
            task.cancel()
        await asyncio.gather(*tasks, return_exceptions=True)


async def _relay(reader, writer, url, rewrite=lambda data: data):
    upstream_reader, upstream_writer = await asyncio.open_connection("127.0.0.1", URL(url).port)

    async def pump(source, sink, change):
        try:
            while data := await source.read(1 << 16):
                sink.write(change(data))
        finally:
            sink.close()

    await asyncio.gather(
        pump(reader, upstream_writer, rewrite), pump(upstream_reader, writer, lambda data: data)
    )


def reverse_proxy(url, heads, *, prefix="", tls=None, drop_header=None, answer_upgrade=None):
    """Passes bytes on, and collects the head of each request."""

    def rewrite(data, writer):
        if answer_upgrade and b"Upgrade: websocket" in data:
            writer.write(answer_upgrade)
            return b""
        if not data.startswith((b"GET /", b"POST /")):
            return data
        heads.append(data.partition(b"\r\n\r\n")[0].decode())
        lines = data.replace(f" {prefix}/".encode(), b" /", 1).split(b"\r\n")
        return b"\r\n".join(
            line for line in lines if not (drop_header and line.startswith(drop_header.encode()))
        )

    async def handle(reader, writer):
        await _relay(reader, writer, url, lambda data: rewrite(data, writer))

    return listening(handle, tls)


def socks5_proxy(url, names):
    """Takes only host names, as Tor needs, and sends every connection to `url`."""

    async def handle(reader, writer):
        await reader.readexactly((await reader.readexactly(2))[1])
        writer.write(b"\5\0")
        *_, kind, size = await reader.readexactly(5)
        assert kind == 3, "the client resolved the name itself"
        names.append((await reader.readexactly(size + 2))[:-2].decode())
        writer.write(b"\5\0\0\1" + bytes(6))
        await _relay(reader, writer, url)

    return listening(handle)


@asynccontextmanager
async def answering(status, headers=None, text="", requests=None):
    """An HTTP server with one answer. Gives its URL."""

    async def handle(request):
        if requests is not None:
            requests.append(request.headers)
        return web.Response(status=status, headers=headers, text=text)

    runner = web.ServerRunner(web.Server(handle))
    await runner.setup()
    await web.TCPSite(runner, "127.0.0.1", 0).start()
    try:
        yield f"http://127.0.0.1:{runner.addresses[0][1]}"
    finally:
        await runner.cleanup()


async def closed_port():
    async with listening(None) as port:
        return f"http://127.0.0.1:{port}"


class LoopClock:
    """The loop's time, which looptime moves on whenever all tasks wait."""

    def __init__(self):
        self._loop = asyncio.get_running_loop()
        self._start = 1_800_000_000 - self._loop.time()

    def time(self):
        return self._start + self._loop.time()

    monotonic = time

    async def sleep(self, seconds):
        await asyncio.sleep(seconds + 1e-6)


class Wire:
    """An in-memory route whose open connections can be killed without a word to either end."""

    def __init__(self, route):
        self._route = route
        self._protocols = []

    async def __call__(self, protocol):
        await self._route(protocol)
        self._protocols.append(protocol)

    def kill(self, *, reset=False):
        """Writes vanish from now on. With `reset` the first one breaks the connection."""
        for protocol in self._protocols:
            if transport := protocol._transport:
                transport.write = lambda data, transport=transport: reset and transport.abort()
                transport.pause_reading()


async def timed(awaitable):
    """Its result, and the loop's seconds that it took."""
    loop = asyncio.get_running_loop()
    started = loop.time()
    return await awaitable, round(loop.time() - started, 6)


async def with_pushes(client):
    """A socket gets status pushes only after its first 250 ms."""
    await client.connect()
    await asyncio.sleep(0.3)


def pages(bunker):
    """The pages that a fake was asked for."""
    lines = [entry.text for entry in bunker.journal.entries if entry.kind == "http"]
    return [line for line in lines if "/websocket" not in line]


def failing_late(pair):
    """A payment whose change key is not the one on its path, which is found after approval."""
    psbt = pair.psbt(1)
    at = psbt.rindex(bytes.fromhex(pair.bunker.device.fingerprint)) + 20
    return psbt[:at] + bytes([psbt[at] ^ 1]) + psbt[at + 1 :]
