"""The actions that lead to a signature.

Arguments are unpacked and used as CKBunker uses them, so that a malformed request fails where it fails there.
"""

import re
from base64 import b64decode, b64encode
from collections.abc import Callable
from hashlib import sha256
from typing import Any, TypeVar

from coldcard_model.device.coldcard import Coldcard
from coldcard_model.device.prompt import Prompt
from coldcard_model.device.users import MAX_NAME, password_key, password_token
from coldcard_model.errors import Refused

from . import quirks
from .desk import Slot
from .errors import Complaint, MarkedUp, MissingColdcard, require
from .faults import Fault, Point
from .peer import Peer

Result = TypeVar("Result")

# The real stack's timings, for the latency fault: 457 ms for one input and 6.6 s for 60.
_COMMAND_SECONDS = 0.03
_MESSAGE_SECONDS = 0.308
_REVIEW_SECONDS = 0.285
_SECONDS_PER_BYTE = 0.00047


async def upload_psbt(peer: Peer, args: Any) -> None:
    size, digest, text = args
    content = b64decode(text)
    require(len(content) == size, "truncated/padded in transit")
    require(sha256(content).hexdigest() == digest, "corrupted in transit")
    peer.desk.load_psbt(content)


async def clear_psbt(peer: Peer, args: Any) -> None:
    peer.desk.clear_psbt()


async def auth_set_name(peer: Peer, args: Any) -> None:
    index, name = args
    require(len(name) <= MAX_NAME)
    _slot(peer, index).name = name


async def auth_offer_guess(peer: Peer, args: Any) -> None:
    index, step, guess = args
    _slot(peer, index).offer(step, guess)


async def preview_psbt(peer: Peer, args: Any) -> None:
    desk, psbt, text = peer.desk, peer.desk.psbt, None
    desk.psbt_preview = "Wait..."
    try:
        async with peer.process.turn_at_device():
            psbt = _uploaded(peer, psbt)
            await _announce(peer)
            await peer.host.faults.device_time(_REVIEW_SECONDS)
            with peer.link.command() as device:
                story = device.preview(psbt)
        text = story.encode().decode("ascii")
        for word in re.findall("[a-zA-Z0-9]{36,}", text):
            text = text.replace(word, f"{word[:30]}⋯\n⋯{word[30:]}")
    finally:
        desk.psbt_preview = text


async def submit_psbt(peer: Peer, args: Any) -> None:
    expected_hash, broadcast, finalize, download = args
    desk = peer.desk
    require(expected_hash == desk.psbt_hash, "hash mismatch")
    require(finalize or not broadcast, "must finalize b4 send")
    desk.busy_signing = True
    try:
        offered = [slot for slot in desk.slots if slot.name and slot.guess]
        if offered:
            await _announce(peer)
        for slot in desk.slots:  # not `offered`: another connection can still fill a later slot
            if slot.name and slot.guess:
                await _pass_credential(peer, slot)
        desk.reset_slots()  # which is not announced
        if not offered:
            await _announce(peer)
        struck = await peer.reach(Point.BEFORE_SIGN)
        psbt = desk.psbt  # whatever is in the slot by now, not what the hash was checked against
        async with peer.process.turn_at_device():
            raw = _uploaded(peer, psbt)
            seconds = _REVIEW_SECONDS + _SECONDS_PER_BYTE * len(raw)
            signed = await _ask(
                peer, lambda device: device.sign_psbt(raw, finalize=bool(finalize)), seconds, struck
            )
        outcome = (
            f"<br><br>Transaction broadcast success: {peer.host.broadcast(signed)}"
            if broadcast
            else ""
        )
        await peer.modal(f"Transaction signed.{outcome}", success=True)
        if download and Fault.LOST_DOWNLOAD not in await peer.reach(Point.DOWNLOAD):
            if finalize:
                file = {"data": signed.hex(), "filename": "transaction.txt"}
            else:
                require(desk.psbt_hash, "'NoneType' object is not subscriptable")
                file = {
                    "data": b64encode(signed).decode(),
                    "filename": f"signed-{str(desk.psbt_hash)[-6:]}.psbt",
                }
            await peer.send(local_download=file | {"is_b64": not finalize})
        peer.link.refresh()
    except Refused:
        peer.link.refresh()
        if not desk.hsm.get("last_refusal"):
            quirks.local_refusal_crashes()
        raise MarkedUp(f"Rejected by Coldcard.<br><br>{desk.hsm['last_refusal']}") from None
    finally:
        desk.busy_signing = False


async def sign_message(peer: Peer, args: Any) -> None:
    """It never refreshes the status, so the counters shown go stale."""
    text, path, address_format = args
    try:
        if 16 + len(text.encode("ascii")) + len(path.encode("ascii")) > quirks.LONGEST_USB_MESSAGE:
            peer.link.lose()
            raise MissingColdcard
        struck = await peer.reach(Point.BEFORE_SIGN)
        async with peer.process.turn_at_device():
            segwit = address_format != "classic"
            signature, address = await _ask(
                peer,
                lambda device: device.sign_message(text, path, segwit=segwit),
                _MESSAGE_SECONDS,
                struck,
            )
    except Exception as error:
        await peer.send(vue_app_cb={"msg_signing_result": "(failed)"})
        if isinstance(error, Refused):
            raise Complaint("Coldcard refused request based on policy.") from None
        raise
    if Fault.LOST_DOWNLOAD not in await peer.reach(Point.DOWNLOAD):
        await peer.send(
            vue_app_cb={"msg_signing_result": f"{b64encode(signature).decode()}\n{address}"}
        )


def _slot(peer: Peer, index: Any) -> Slot:
    require(0 <= index < len(peer.desk.slots))
    slot: Slot = peer.desk.slots[index]
    return slot


async def _pass_credential(peer: Peer, slot: Slot) -> None:
    """Any six digits are taken for a one-time code, and anything else for a password."""
    desk, guess, step = peer.desk, slot.guess, int(slot.step)
    if desk.psbt_hash is None:
        raise Complaint("argument should be bytes, buffer or ASCII string, not 'NoneType'")
    if len(guess) == 6 and guess.isdigit():
        if not step:
            quirks.step_zero_crashes()
        token = guess.encode("ascii")
    elif desk.serial_number is None:
        quirks.absent_device_crashes("hash_password")
    else:
        token, step = (
            password_token(password_key(guess, desk.serial_number), bytes.fromhex(desk.psbt_hash)),
            0,
        )
    name = slot.name.encode("ascii").decode()
    require(0 <= step < 1 << 32, "argument out of range")
    with peer.link.command() as device:
        device.offer_credential(name, token, step)
    await peer.host.faults.device_time(_COMMAND_SECONDS)


def _uploaded(peer: Peer, psbt: bytes | None) -> bytes:
    if psbt is None and peer.desk.connected:
        raise Complaint("object supporting the buffer API required")
    peer.link.require_upload_path()
    if psbt is None or psbt != peer.desk.psbt:
        quirks.slot_changed_while_queued()
    return psbt


async def _announce(peer: Peer) -> None:
    """Called where the real server first waits for the device, which is when its push gets out."""
    peer.host.changes.notify()
    await peer.push_status()


async def _ask(
    peer: Peer, request: Callable[[Coldcard], Prompt[Result]], seconds: float, struck: set[Fault]
) -> Result:
    """Hand a request to the device and wait for the policy or the person."""
    host = peer.host
    host.device.keys.corrupt = Fault.BAD_SIGNATURE in struck
    try:
        with peer.link.command() as device:
            prompt = request(device)
        await host.faults.device_time(seconds)
        if prompt.waiting:
            await host.changes.until(
                lambda: not (prompt.waiting and host.device_reachable) or peer.process.exited
            )
    finally:
        host.device.keys.corrupt = False
    await peer.reach(Point.AFTER_SIGN)
    with peer.link.command():
        return prompt.result()
