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


def reverse_proxy(url, heads, *, prefix="", tls=None, drop_header=None):
    """Passes bytes on, and collects the head of each request."""

    def rewrite(data):
        if not data.startswith((b"GET /", b"POST /")):
            return data
        heads.append(data.partition(b"\r\n\r\n")[0].decode())
        lines = data.replace(f" {prefix}/".encode(), b" /", 1).split(b"\r\n")
        return b"\r\n".join(
            line for line in lines if not (drop_header and line.startswith(drop_header.encode()))
        )

    return listening(lambda reader, writer: _relay(reader, writer, url, rewrite), tls)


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
