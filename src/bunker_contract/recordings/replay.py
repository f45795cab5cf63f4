"""Playing a recording's inputs to the fake, in memory."""

import json
from base64 import b64decode
from collections import defaultdict
from contextlib import AsyncExitStack

from coldcard_model.bitcoin.keys import Keyring
from coldcard_model.bitcoin.paths import Path
from fake_bunker import FakeBunker
from fake_bunker.control.api import EVENTS
from fake_bunker.server.desk import Slot
from fake_bunker.settings import MNEMONIC

from ..analysis import offline
from ..testing.harness import memory_route
from .browser import Browser, settle
from .format import Json, flat_status, status_delta

_OBSERVED = ("replies", "socket", "response", "status_changes", "status_removed")


class _StandInKeys(Keyring):
    """For a device whose seed we do not have: it answers to its fingerprint, and its signatures mean nothing."""

    def __init__(self, fingerprint: str) -> None:
        super().__init__(MNEMONIC)
        self.fingerprint = bytes.fromhex(fingerprint)

    def owns(self, path: Path, pubkey: bytes) -> bool:
        return True


async def replay(recording: Json) -> Json:
    """The same recording, with the fake's answers in it."""
    bunker = _fake_for(recording)
    async with memory_route(bunker) as route, AsyncExitStack() as stack:

        def new_tab() -> Browser:
            return stack.push_async_exit(Browser(route))

        onlooker, tabs = new_tab(), defaultdict[object, Browser](new_tab)

        async def status() -> Json:
            return (
                {}
                if recording["bunker"].get("mode") == "login"
                else flat_status((await onlooker.page()).raw_status)
            )

        played: Json = recording | {"initial_status": (before := await status()), "steps": []}
        for given in recording["steps"]:
            step = {key: value for key, value in given.items() if key not in _OBSERVED}
            step |= await _play(bunker, tabs[step.get("conn", "a")], onlooker, step)
            bunker.advance(step.get("wait", 0))
            played["steps"].append(step | status_delta(before, before := await status()))
    bunker.raise_errors()
    return played


async def _play(bunker: FakeBunker, tab: Browser, onlooker: Browser, step: Json) -> Json:
    if "event" in step:
        await _fire(bunker, onlooker, step["event"], step.get("args", {}))
        return {}
    if "http" in step:
        return {"response": await tab.request(step["http"])}
    await tab.send(
        bytes.fromhex(step["send_binary"])
        if "send_binary" in step
        else step.get("send_text") or json.dumps(step["send"])
    )
    if "during" in step:
        await settle()
        await _fire(bunker, onlooker, step["during"], {})
    return dict(zip(("replies", "socket"), await tab.replies(), strict=True))


async def _fire(bunker: FakeBunker, onlooker: Browser, event: str, args: Json) -> None:
    if event not in EVENTS:
        raise ValueError(f"unknown event {event!r}")
    if event == "local_code" and "code" not in args:
        args = {"code": (await onlooker.page()).raw_status["local_code"]}
    getattr(bunker, event)(**args)


def _fake_for(recording: Json) -> FakeBunker:
    bunker = FakeBunker()
    if "live" not in recording:
        bunker.reset(recording["device"], recording["bunker"])
        return bunker
    # A live device had a past, and perhaps a seed and multisig wallets that the recording does not hold.
    device, status = recording["device"], recording["initial_status"]
    bunker.reset(device | {"mnemonic": MNEMONIC, "policy": None}, recording["bunker"])
    if device["mnemonic"] is None:
        bunker.device.keys = _StandInKeys(status["xfp"])
    uploads = [
        step["send"]["args"][2]
        for step in recording["steps"]
        if step.get("send", {}).get("action") == "upload_psbt"
    ]
    if uploads:
        address = offline.first_address(b64decode(uploads[0]))
        bunker.device.wallets = offline.assumed_wallets(address, recording["live"]["wallet_name"])
    hsm = bunker.device.activate(offline.load(device["policy"]))
    hsm.approvals, hsm.refusals, hsm.last_refusal = (
        status[f"hsm.{key}"] for key in ("approvals", "refusals", "last_refusal")
    )
    for index, sats in enumerate(status.get("hsm.has_spent", ())):
        hsm.spend(index, sats)
    link = bunker.server().link
    link.lose()
    link.connect()
    hsm.locker_reads = status.get("hsm.sl_reads", 0)
    link.poll()
    bunker.server().desk.slots = [
        Slot(slot["name"], slot["has_name"]) for slot in status["pending_auth"]
    ]
    return bunker
