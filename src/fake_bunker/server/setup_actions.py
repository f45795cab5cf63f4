"""The actions of the two set-up pages: users, the policy, and the server's own settings."""

import json
from base64 import b64encode
from typing import Any

from coldcard_model.device.users import MAX_NAME, password_key
from coldcard_model.errors import NotModelled

from . import policy_form, quirks
from .errors import require
from .peer import Peer

_APPROVE_ON_DEVICE = "Check the policy on the Coldcard's screen and approve it there."


async def create_user(peer: Peer, args: Any) -> None:
    name, kind, password = args
    desk = peer.desk
    require(1 <= len(name) <= MAX_NAME, "bad username length")
    require("," not in name, "no commas in names")
    require(kind in ("totp", "rand_pw", "give_pw"), str(kind) or "ValueError")
    require(len(name.encode()) <= MAX_NAME)
    secret = b""
    if kind == "give_pw" and password:
        secret = password_key(
            password, desk.serial_number or quirks.absent_device_crashes("hash_password")
        )
    with peer.link.command() as device:
        device.create_user(name, "totp" if kind == "totp" else "password", secret)
    desk.hsm = desk.hsm | {"users": sorted({*policy_form.attribute(desk.hsm, "users"), name})}


async def delete_user(peer: Peer, args: Any) -> None:
    (name,) = args
    require(1 <= len(name) <= MAX_NAME, "bad username length")
    require(len(name.encode()) <= MAX_NAME)
    with peer.link.command() as device:
        device.delete_user(name)
    hsm = peer.desk.hsm
    peer.desk.hsm = hsm | {
        "users": [user for user in policy_form.attribute(hsm, "users") if user != name]
    }


async def start_hsm_btn(peer: Peer, args: Any) -> None:
    with peer.link.command() as device:
        device.propose_policy(None)
    await peer.send(show_flash_msg=_APPROVE_ON_DEVICE)


async def submit_policy(peer: Peer, args: Any) -> None:
    form, wants_copy = args
    policy = policy_form.from_form(form)
    peer.process.stored.claim_locker(policy)
    peer.link.require_upload_path()
    with peer.link.command() as device:
        if not device.hsm:
            peer.process.stored.save()
        device.propose_policy(policy)
    await peer.send(show_flash_msg=_APPROVE_ON_DEVICE)
    if wants_copy:
        await _send_policy(peer, policy_form.without_secrets(policy))


async def download_policy(peer: Peer, args: Any) -> None:
    await _send_policy(peer, policy_form.from_form(args[0]))


async def import_policy(peer: Peer, args: Any) -> None:
    await peer.send(
        vue_app_cb={"update_policy": policy_form.to_form(args[0])},
        show_flash_msg="Policy imported.",
    )


async def pick_master_pw(peer: Peer, args: Any) -> None:
    await peer.send(
        vue_app_cb={"new_master_pw": b64encode(peer.host.random.randbytes(12), b"pS").decode()}
    )


async def pick_onion_addr(peer: Peer, args: Any) -> None:
    raise NotModelled("Tor")


async def new_bunker_config(peer: Peer, args: Any) -> None:
    given, stored = json.loads(args[0]), peer.process.stored
    password = policy_form.attribute(given, "master_pw")
    require(4 <= len(password) < 200, "Master password must be at least 4 chars long")
    if given.get("tor_enabled"):
        raise NotModelled("Tor")
    stored.values |= {key: given[key] for key in stored.values if key in given}
    stored.save()
    peer.desk.tor_enabled = stored.values["tor_enabled"]
    await peer.send(show_flash_msg="Settings saved.")


async def leave_setup_mode(peer: Peer, args: Any) -> None:
    require(peer.desk.setup_mode, "not in setup mode?")
    require(peer.process.stored.values["tor_enabled"], "Tor not enabled (need to save?)")


async def logout_everyone(peer: Peer, args: Any) -> None:
    peer.process.sessions.forget_all()
    for each in tuple(peer.process.peers):
        await each.send(redirect="/logout")
        each.drop()


async def shutdown_bunker(peer: Peer, args: Any) -> None:
    await peer.send(show_flash_msg="The bunker has stopped.")
    peer.process.exit("shut down from the web page")


async def _send_policy(peer: Peer, policy: dict[str, Any]) -> None:
    file = {
        "data": json.dumps(policy, indent=2),
        "filename": f"hsm-policy-{peer.desk.xfp}.json.txt",
    }
    await peer.send(local_download=file)
