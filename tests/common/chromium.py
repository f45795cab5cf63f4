"""Headless Chromium, driven over its debugging protocol."""

import asyncio
import os
import shutil
import subprocess
from contextlib import asynccontextmanager
from itertools import count

import aiohttp

CHROMIUM = (
    shutil.which("chromium") or shutil.which("chromium-browser") or shutil.which("google-chrome")
)
FLAGS = (
    "--headless --disable-gpu --disable-quic --no-first-run --disable-background-networking "
    "--disable-sync --disable-component-update --no-proxy-server --remote-debugging-port=0"
)


class Tab:
    def __init__(self, socket):
        self._socket, self._ids = socket, count()

    async def command(self, method, **params):
        await self._socket.send_json(
            {"id": (number := next(self._ids)), "method": method, "params": params}
        )
        while (answer := await self._socket.receive_json(timeout=30)).get("id") != number:
            pass
        return answer["result"]

    async def open(self, url):
        await self.command("Page.navigate", url=url)
        await self.until("document.readyState == 'complete'")

    async def evaluate(self, script):
        answer = await self.command(
            "Runtime.evaluate", expression=script, awaitPromise=True, returnByValue=True
        )
        assert "exceptionDetails" not in answer, answer
        return answer["result"].get("value")

    async def until(self, condition):
        """Fails after ten seconds, and then shows what the page says."""
        await self.evaluate(
            f"""new Promise((done, fail) => (function look(deadline) {{
                if ({condition}) done();
                else if (Date.now() > deadline) fail(document.body.innerText);
                else setTimeout(() => look(deadline), 10);
            }})(Date.now() + 10_000))"""
        )


@asynccontextmanager
async def chromium(profile):
    flags = [
        *FLAGS.split(),
        f"--user-data-dir={profile}",
        "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
    ]
    flags += ["--no-sandbox"] if hasattr(os, "geteuid") and os.geteuid() == 0 else []
    environment = os.environ | {"HOME": str(profile)}
    with subprocess.Popen(
        [CHROMIUM, *flags, "about:blank"], stderr=subprocess.PIPE, text=True, env=environment
    ) as process:
        try:
            line = await asyncio.to_thread(
                next, (line for line in process.stderr if "DevTools listening" in line), ""
            )
            async with aiohttp.ClientSession() as http:
                created = await http.put(f"http://{line.split('/')[2]}/json/new")
                async with http.ws_connect(
                    (await created.json())["webSocketDebuggerUrl"]
                ) as socket:
                    yield Tab(socket)
        finally:
            process.terminate()
