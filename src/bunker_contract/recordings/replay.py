"""Playing a recording's inputs to the fake, in memory."""

import json
from collections import defaultdict
from contextlib import AsyncExitStack

from fake_bunker import EVENTS, FakeBunker

from ..testing.harness import memory_route
from .browser import Browser, settle
from .format import Json, flat_status, status_delta
from .staging import fake_for

_FIRST_TAB = "a"
_OBSERVED = ("replies", "socket", "response", "status_changes", "status_removed")


async def replay(recording: Json) -> Json:
    """The same recording, with the fake's answers in it."""
    bunker = fake_for(recording)
    async with memory_route(bunker) as route, AsyncExitStack() as stack:

        def new_tab() -> Browser:
            return stack.push_async_exit(Browser(route))

        tabs = defaultdict[object, Browser](new_tab)
        player = _Player(bunker, new_tab())
        if "live" in recording:
            await tabs[_FIRST_TAB].page()  # the client had its cookie before it began to record
        before = await player.status()
        played: Json = recording | {"initial_status": before, "steps": []}
        for given in recording["steps"]:
            step = {key: value for key, value in given.items() if key not in _OBSERVED}
            step |= await player.play(step, tabs[step.get("conn", _FIRST_TAB)])
            bunker.advance(step.get("wait", 0))
            after = await player.status()
            played["steps"].append(step | status_delta(before, after))
            before = after
    bunker.raise_errors()
    return played


class _Player:
    """Gives a fake the input of a step. The onlooker is a tab that only reads the status."""

    def __init__(self, bunker: FakeBunker, onlooker: Browser) -> None:
        self._bunker = bunker
        self._onlooker = onlooker

    async def status(self) -> Json:
        if self._bunker.bunker_settings.mode == "login":
            return {}
        page = await self._onlooker.page()
        return flat_status(page.raw_status)

    async def play(self, step: Json, tab: Browser) -> Json:
        if "event" in step:
            await self._fire(step["event"], step.get("args", {}))
            return {}
        if "http" in step:
            return {"response": await tab.request(step["http"])}
        await tab.send(_frame(step))
        if "during" in step:
            await settle()
            await self._fire(step["during"], {})
        replies, socket = await tab.replies()
        return {"replies": replies, "socket": socket}

    async def _fire(self, event: str, args: Json) -> None:
        if event not in EVENTS:
            raise ValueError(f"unknown event {event!r}")
        if event == "local_code" and "code" not in args:
            page = await self._onlooker.page()
            args = {"code": page.raw_status["local_code"]}
        getattr(self._bunker, event)(**args)


def _frame(step: Json) -> str | bytes:
    if "send_binary" in step:
        return bytes.fromhex(step["send_binary"])
    if "send_text" in step:
        return str(step["send_text"])
    return json.dumps(step["send"])
