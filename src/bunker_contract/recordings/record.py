"""Recording a guarded run.

Secrets are swapped for public ones, so that the fake can be asked the same things.
"""

import json
from collections.abc import Callable
from dataclasses import replace
from itertools import pairwise

from ckbunker_client import Password, Totp, Traffic
from fake_bunker import ALICE_SECRET, MNEMONIC, FakeBunker, names_in

from ..analysis.summary.reader import UNKNOWN_BOOT_CODE
from ..config import Deployment
from ..engine.target import Target
from .format import FORMAT, Json, flat_status, reading_of, reply, status_delta

__tracebackhide__ = True  # the frames that pass through here hold codes and passwords

_ABOUT = (
    "A run of hsm-validate. Users' secrets, the serial number and the locker are public stand-ins."
)
_PASSWORD = "a public stand-in"
_CODE_DIGITS = 6
_SETUP = "GET /setup"
_SETUP_RESPONSE: Json = {"code": 200, "location": None, "sets_cookies": [], "has_ws_url": True}
_OF_THE_LOADED_PSBT = ("psbt_hash", "psbt_size", "psbt_preview", "local_code")


class Recorder:
    """Run checks on its `target`, then call `recording`. Making one raises ConfigError."""

    def __init__(self, deployment: Deployment, announce: Callable[[str], None]) -> None:
        # A signature on real coins must not end up in a file.
        deployment = replace(deployment, fixtures={})
        self.target = Target(deployment, deployment.client(tap=self._note), announce=announce)
        self._traffic: list[Traffic] = []

    def _note(self, traffic: Traffic) -> None:
        """Keep what reaches the device, from the status that the run begins with."""
        if self.target.first_status is None:
            self._traffic = [traffic]
        elif traffic.http == _SETUP or traffic.frame:
            self._traffic.append(traffic)

    def recording(self) -> Json:
        """Raises ValueError if there is nothing that the fake could be compared with."""
        target = self.target
        if not target.in_hsm_mode:
            raise ValueError("nothing was recorded: the bunker must be reachable and in HSM mode")
        public = FakeBunker().device
        first = self._traffic[0].status
        statuses = [_scrubbed(each.status, first, public.serial) for each in self._traffic]
        initial = statuses[0]
        policy, masked = _policy(target, initial)
        device = {
            "mnemonic": MNEMONIC if initial["xfp"] == public.fingerprint else None,
            "chain": initial["hsm.chain"],
            "serial": public.serial,
            "users": _users(target, initial, policy),
            "multisig": [],
            "policy": policy,
        }
        if target.deployment.firmware:
            device["firmware"] = target.deployment.firmware.release
        wallet = target.deployment.wallet
        return {
            "format": FORMAT,
            "about": _ABOUT,
            "live": {
                "masked": masked,
                "wallet_name": wallet.name if wallet else "",
                "used_steps": target.steps_of_others,
            },
            "device": device,
            "bunker": {"mode": "local", "poll_seconds": None},
            "initial_status": initial,
            "steps": self._steps(statuses),
        }

    def _steps(self, statuses: list[Json]) -> list[Json]:
        steps: list[Json] = []
        slots: dict[int, str] = {}
        for (earlier, traffic), (before, after) in zip(
            pairwise(self._traffic), pairwise(statuses), strict=True
        ):
            if _period_ended(earlier.status["hsm"], traffic.status["hsm"]):
                seconds = 60 * earlier.status["hsm"]["period"]
                steps.append(
                    {"event": "advance", "args": {"seconds": seconds}, "status_changes": {}}
                )
            step: Json = {"http": _SETUP, "response": _SETUP_RESPONSE}
            if traffic.frame:
                step = {
                    "send": _without_secret(json.loads(traffic.frame), slots, self.target),
                    "replies": list(filter(None, map(reply, traffic.replies))),
                    "socket": "open",
                }
            steps.append(step | status_delta(before, after))
        return steps


def _period_ended(before: Json, after: Json) -> bool:
    """The fake's clock stands still, so it has to be told."""
    if "period_ends" not in before or "summary" not in after:
        return False
    return "period_ends" not in after or bool(after["period_ends"] > before["period_ends"])


def _policy(target: Target, initial: Json) -> tuple[Json, list[str]]:
    """The policy without its secrets, and the keys of the status that those secrets bear on."""
    reading = reading_of(initial)
    if reading:
        has_secret = {"set_sl", "boot_to_hsm"} & reading.document.keys()
        return reading.document, ["hsm.policy_hash"] if has_secret else []
    policy = (target.running.policy or target.deployment.policy).saved()
    policy["priv_over_ux"] = "hsm.summary" not in initial
    if "boot_to_hsm" in policy:
        policy["boot_to_hsm"] = UNKNOWN_BOOT_CODE
    return policy, ["hsm.policy_hash"]


def _users(target: Target, initial: Json, policy: Json) -> Json:
    named, _ = names_in(policy)
    users = {}
    for name in initial.get("hsm.users") or [*named, *target.credentials]:
        if isinstance(target.credentials.get(name), Password):
            users[name] = {"mode": "password", "secret": _PASSWORD}
        else:
            users[name] = {"mode": "totp", "secret": ALICE_SECRET}
    return users


def _without_secret(sent: Json, slots: dict[int, str], target: Target) -> Json:
    """`slots` remembers whom each of the bunker's slots was named for."""
    match sent:
        case {"action": "auth_set_name", "args": [slot, name]}:
            slots[slot] = name
        case {"action": "auth_offer_guess", "args": [slot, step, guess]} if guess:
            stand_in = _stand_in(target.credentials.get(slots[slot]), step, guess)
            return sent | {"args": [slot, step, stand_in]}
    return sent


def _stand_in(secret: Totp | Password | None, step: int, guess: str) -> str:
    """Right under the public secret if it was right under the real one.

    A wrong guess is our own invention, and no secret.
    """
    if secret is None or secret.guess(step) != guess:
        return guess
    if isinstance(secret, Password):
        return _PASSWORD
    return Totp(secret.user, ALICE_SECRET).guess(step)


def _scrubbed(raw: Json, first: Json, serial: str) -> Json:
    """Without the machine's identity, a password's length, or a PSBT that someone else left."""
    status = flat_status(raw) | {"serial_number": serial, "onion_addr": None}
    status["pending_auth"] = [_scrubbed_slot(slot) for slot in raw["pending_auth"]]
    if raw["psbt_hash"] == first["psbt_hash"]:
        status |= dict.fromkeys(_OF_THE_LOADED_PSBT)
    return status


def _scrubbed_slot(slot: Json) -> Json:
    if len(slot["has_guess"]) in (0, _CODE_DIGITS):
        return slot
    return slot | {"has_guess": "x" * len(_PASSWORD)}
