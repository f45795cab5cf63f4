"""A careless client: it sends what it is told, when it is told, and can wait for a slow fake."""

import asyncio
from base64 import b64encode
from contextlib import AsyncExitStack, asynccontextmanager
from hashlib import sha256

from bunker_contract import loopback
from bunker_contract.recordings.browser import Browser

PREVIEW = {"action": "preview_psbt"}
SIGNED = ["Transaction signed.", "local_download"]


def act(action, *args):
    return {"action": action, "args": args}


def upload(psbt):
    return act("upload_psbt", len(psbt), sha256(psbt).hexdigest(), b64encode(psbt).decode())


def submit(psbt, *, broadcast=False):
    return act("submit_psbt", sha256(psbt).hexdigest(), broadcast, broadcast, True)


def pay(psbt, *between, broadcast=False):
    return [upload(psbt), *between, submit(psbt, broadcast=broadcast)]


def code(bunker, step=None):
    """Alice's right code for a step."""
    step = step or bunker.totp_step
    return act("auth_offer_guess", 0, step, bunker.device.users["alice"].code(step))


class Tab:
    def __init__(self, browser):
        self.browser = browser

    async def send(self, *frames):
        socket = await self.browser.socket()
        for frame in frames:
            await socket.send_json(frame)

    async def ask(self, *frames, after=0):
        """The text of each modal and the name of each other reply, up to the pong or the end."""
        await asyncio.sleep(after)
        await self.send(*frames, {"_ping": 1})
        replies = []
        async for message in await self.browser.socket():
            if "_pong" in message.data:
                break
            if "update_status" not in message.data:
                frame = message.json()
                replies.append(frame.get("html") or next(iter(frame)))
        return replies

    async def get(self, path, after=0):
        await asyncio.sleep(after)
        return (await self.browser.request(f"GET {path}"))["code"]

    async def cut(self, after=0):
        """Break the connection, as a killed process does."""
        await asyncio.sleep(after)
        await self.browser.http.close()


@asynccontextmanager
async def with_tabs(count, *, latency=False, **setup):
    """The fake, and tabs whose sockets are open. Under latency their pushes have begun."""
    async with loopback(**setup) as pair, AsyncExitStack() as stack:
        tabs = [Tab(await stack.enter_async_context(Browser(pair.route))) for _ in range(count)]
        for tab in tabs:
            await tab.browser.socket()
        if latency:
            pair.bunker.inject("latency")
            await asyncio.sleep(1)
        yield pair.bunker, *tabs


def connected(bunker):
    return bunker.state()["status"]["connected"]


def hazard_ids(bunker):
    return [hazard.id for hazard in bunker.hazards]
