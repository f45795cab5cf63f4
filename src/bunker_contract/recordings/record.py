"""Recording a guarded run. Secrets are swapped for public ones, so that the fake can be asked the same things."""

import json
from typing import Any

from ckbunker_client import BunkerClient, Password, Status, Totp
from ckbunker_client.transport.session import Session
from ckbunker_client.wire.exchange import Exchange
from ckbunker_client.wire.frames import Page, request
from fake_bunker import ALICE_SECRET, MNEMONIC, FakeBunker
from fake_bunker.builders.policies import names_in

from ..analysis.summary_reader import UNKNOWN_BOOT_CODE, read_summary
from ..engine.target import Target
from .format import FORMAT, Json, flat_status, reply, status_delta

_PASSWORD = "a public stand-in"


class _RecordingSession(Session):
    """It sends one frame at a time and looks at the status after each, as the format asks."""

    def __init__(self, *args: Any) -> None:
        super().__init__(*args)
        self.statuses: list[Json] = []
        self.steps: list[Json] = []

    async def fresh_status(self) -> Status:
        if not self.steps:
            await self.page("setup")
            await self.run([request("_connected", "/")])
        page = await self.page("setup")
        response: Json = {"code": 200, "location": None, "sets_cookies": [], "has_ws_url": True}
        self._note({"http": "GET /setup", "response": response}, page)
        return page.status

    async def run(self, frames: list[str], exchange: Exchange | None = None) -> Exchange:
        exchange, socket = exchange or Exchange(), await self.socket()
        if not frames:
            return await super().run(frames, exchange)
        self.statuses = self.statuses or [flat_status((await self.page("")).raw_status)]
        for frame in frames:
            heard: list[bytes] = []
            socket.tap, exchange.done = heard.append, False
            try:
                await socket.run([frame], exchange)
            finally:
                socket.tap = None
            step = {
                "send": json.loads(frame),
                "replies": list(filter(None, map(reply, heard))),
                "socket": "open",
            }
            self._note(step, await self.page(""))
        return exchange

    def _note(self, step: Json, page: Page) -> None:
        self.steps.append(step)
        self.statuses.append(flat_status(page.raw_status))


class RecordingClient(BunkerClient):
    session_class = _RecordingSession


def recording_of(target: Target) -> Json:
    """Raises ValueError if there is nothing that the fake could be compared with."""
    session, deployment = target.client.session, target.deployment
    if (
        not isinstance(session, _RecordingSession)
        or not session.steps
        or not session.statuses[0].get("hsm.active")
    ):
        raise ValueError("nothing was recorded: the bunker must be reachable and in HSM mode")
    public = FakeBunker().device
    statuses = [
        _scrubbed(status, session.statuses[0], public.serial) for status in session.statuses
    ]
    first = statuses[0]

    policy = read_summary(first.get("hsm.summary") or "")
    masked = ["hsm.policy_hash"] if not policy or {"set_sl", "boot_to_hsm"} & policy.keys() else []
    if not policy:
        policy = deployment.policy.saved() | {"priv_over_ux": "hsm.summary" not in first}
        policy |= {"boot_to_hsm": UNKNOWN_BOOT_CODE} if "boot_to_hsm" in policy else {}
    users = {
        name: {"mode": "password", "secret": _PASSWORD}
        if isinstance(target.credentials.get(name), Password)
        else {"mode": "totp", "secret": ALICE_SECRET}
        for name in first.get("hsm.users") or {*names_in(policy)[0], *target.credentials}
    }

    steps, slots = [], dict[int, str]()
    for step, before, after in zip(session.steps, statuses, statuses[1:], strict=False):
        match step.get("send"):
            case {"action": "auth_set_name", "args": [slot, name]}:
                slots[slot] = name
            case {"action": "auth_offer_guess", "args": [slot, claimed, guess]} if guess:
                stand_in = _stand_in(target.credentials.get(slots[slot]), claimed, guess)
                step = step | {
                    "send": {"action": "auth_offer_guess", "args": [slot, claimed, stand_in]}
                }
        steps.append(step | status_delta(before, after))
    return {
        "format": FORMAT,
        "about": "A run of hsm-validate. Users' secrets, the serial number and the locker are public stand-ins.",
        "live": {
            "masked": masked,
            "wallet_name": deployment.wallet.name if deployment.wallet else "",
        },
        "device": {
            "mnemonic": MNEMONIC if first["xfp"] == public.fingerprint else None,
            "chain": first["hsm.chain"],
            "serial": public.serial,
            "users": users,
            "multisig": [],
            "policy": policy,
        },
        "bunker": {"mode": "local", "poll_seconds": None},
        "initial_status": first,
        "steps": steps,
    }


def _stand_in(credential: Totp | Password | None, step: int, guess: str) -> str:
    """Right under the public secret if it was right under the real one. A wrong guess is our own and no secret."""
    if credential is None or credential.guess(step) != guess:
        return guess
    return (
        _PASSWORD
        if isinstance(credential, Password)
        else Totp(credential.user, ALICE_SECRET).guess(step)
    )


def _scrubbed(status: Json, first: Json, serial: str) -> Json:
    """Without the machine's identity, the length of a password, or the PSBT that someone else left in the slot."""
    slots = [
        slot | {"has_guess": "x" * len(_PASSWORD)} if len(slot["has_guess"]) not in (0, 6) else slot
        for slot in status["pending_auth"]
    ]
    status = status | {"serial_number": serial, "onion_addr": None, "pending_auth": slots}
    if status["psbt_hash"] == first["psbt_hash"]:
        status |= dict.fromkeys(("psbt_hash", "psbt_size", "psbt_preview", "local_code"))
    return status
