"""The actions of the two set-up pages: users, the policy, and the server's own settings."""

import json
from base64 import b64encode
from typing import Any

from coldcard_model import MAX_NAME, Mode, NotModelled, password_key

from ...coldcard import delays
from .. import quirks
from ..connection import Connection
from ..errors import attribute, require
from ..status import BunkerStatus
from . import policy_form

_APPROVE_ON_DEVICE = "Check the policy on the Coldcard's screen and approve it there."
_USER_MODES: dict[str, Mode] = {"totp": "totp", "rand_pw": "password", "give_pw": "password"}
_PASSWORD_LENGTHS = range(4, 200)


# Users


async def create_user(connection: Connection, name: Any, kind: Any, password: Any) -> None:
    """Add a user. Without a given password, the device is asked to pick the secret."""
    status = connection.status
    _check_length(name)
    require("," not in name, "no commas in names")
    require(kind in list(_USER_MODES), str(kind) or "ValueError")
    secret = b""
    if kind == "give_pw" and password:
        serial = status.serial_number or quirks.absent_device_crashes("hash_password")
        secret = password_key(password, serial)
    await connection.link.command(
        delays.OTHER_COMMAND, lambda device: device.create_user(name, _USER_MODES[kind], secret)
    )
    _show_users(status, _users_shown(status) | {name})


async def delete_user(connection: Connection, name: Any) -> None:
    """Remove a user, if there is one of that name."""
    _check_length(name)
    await connection.link.command(delays.OTHER_COMMAND, lambda device: device.delete_user(name))
    _show_users(connection.status, _users_shown(connection.status) - {name})


def _check_length(name: Any) -> None:
    require(1 <= len(name) <= MAX_NAME, "bad username length")
    require(len(name.encode()) <= MAX_NAME)


def _users_shown(status: BunkerStatus) -> set[str]:
    return set(attribute(status.hsm, "users"))


def _show_users(status: BunkerStatus, names: set[str]) -> None:
    """The server edits its copy of the device's report, and does not ask again."""
    status.hsm = status.hsm | {"users": sorted(names)}


# The policy


async def start_hsm_btn(connection: Connection) -> None:
    """Put the saved policy on the device's screen."""
    await _propose(connection, None)


async def submit_policy(connection: Connection, form: Any, wants_copy: Any) -> None:
    """Put the form's policy, with the server's own locker settings, on the device's screen."""
    saved = connection.process.saved
    policy = policy_form.from_form(form)
    saved.claim_locker(policy)
    await connection.link.upload(len(form))
    if not connection.environment.device.hsm:  # in HSM mode the device takes only PSBTs
        saved.save()
    await _propose(connection, policy)
    if wants_copy:
        await _send_policy(connection, policy_form.without_secrets(policy))


async def download_policy(connection: Connection, form: Any) -> None:
    """Send the form back as a policy file."""
    await _send_policy(connection, policy_form.from_form(form))


async def import_policy(connection: Connection, policy: Any) -> None:
    """Send a policy file back as a filled-in form."""
    form = policy_form.to_form(policy)
    await connection.send(vue_app_cb={"update_policy": form}, show_flash_msg="Policy imported.")


async def _propose(connection: Connection, policy: dict[str, Any] | None) -> None:
    await connection.link.command(delays.REQUEST, lambda device: device.propose_policy(policy))
    await connection.send(show_flash_msg=_APPROVE_ON_DEVICE)


async def _send_policy(connection: Connection, policy: dict[str, Any]) -> None:
    name = f"hsm-policy-{connection.status.xfp}.json.txt"
    await connection.send(local_download={"data": json.dumps(policy, indent=2), "filename": name})


# The server's own settings


async def pick_master_pw(connection: Connection) -> None:
    """Suggest a password of letters and digits."""
    password = b64encode(connection.environment.random.randbytes(12), altchars=b"pS").decode()
    await connection.send(vue_app_cb={"new_master_pw": password})


async def pick_onion_addr(connection: Connection) -> None:
    """It needs Tor."""
    raise NotModelled("Tor")


async def new_bunker_config(connection: Connection, form: Any) -> None:
    """Save the password and the other settings that the form holds."""
    saved = connection.process.saved
    given = json.loads(form)
    password = attribute(given, "master_pw")
    require(len(password) in _PASSWORD_LENGTHS, "Master password must be at least 4 chars long")
    if given.get("tor_enabled"):
        raise NotModelled("Tor")
    saved.values |= {key: given[key] for key in saved.values.keys() & given.keys()}
    saved.save()
    connection.status.tor_enabled = saved.values["tor_enabled"]
    await connection.send(show_flash_msg="Settings saved.")


async def leave_setup_mode(connection: Connection) -> None:
    """It needs Tor, which the fake never enables."""
    require(connection.status.setup_mode, "not in setup mode?")
    require(connection.process.saved.values["tor_enabled"], "Tor not enabled (need to save?)")


async def logout_everyone(connection: Connection) -> None:
    """Void every cookie and close every socket."""
    connection.process.sessions.forget_all()
    for socket in tuple(connection.process.sockets):
        await socket.log_out()


async def shutdown_bunker(connection: Connection) -> None:
    """End the server."""
    await connection.send(show_flash_msg="The bunker has stopped.")
    connection.process.exit("shut down from the web page")
