"""The actions that lead to a signature.

The arguments are whatever JSON the client sent, so a malformed request fails with Python's own
complaint, as it does in CKBunker.
"""

import re
from base64 import b64decode, b64encode
from hashlib import sha256
from typing import Any, NoReturn

from coldcard_model import MAX_NAME, Form, Offer, Refused, password_key, password_token

from ...coldcard import delays
from .. import quirks
from ..connection import Connection
from ..errors import ActionError, PolicyRefusal, require
from ..explorer import BroadcastRefused
from ..faults import Fault, Point
from ..observers.payments import PaymentRecord
from ..status import BunkerStatus, CredentialSlot
from . import device_requests

_LONG_WORD = re.compile("([a-zA-Z0-9]{30})([a-zA-Z0-9]{6,})")
_CODE_DIGITS = 6
_LOW_FEE = "min relay fee not met"
_EXPLORER_UNREACHABLE = (
    "SOCKSHTTPConnectionPool(host='explorer.onion', port=80): Max retries exceeded with url: "
    "/api/tx (Caused by NewConnectionError(\"SOCKSConnection(host='explorer.onion', port=80): "
    'Failed to establish a new connection: 0x04: Host unreachable"))'
)
_NO_ANSWER_FROM_EXPLORER = (
    "('Connection aborted.', RemoteDisconnected('Remote end closed connection without response'))"
)


# The slots


async def upload_psbt(connection: Connection, size: Any, digest: Any, text: Any) -> None:
    """Put a file into the one PSBT slot."""
    content = b64decode(text)
    require(len(content) == size, "truncated/padded in transit")
    require(sha256(content).hexdigest() == digest, "corrupted in transit")
    connection.status.load_psbt(content)
    connection.environment.hazards.uploaded(connection.request)


async def clear_psbt(connection: Connection) -> None:
    """Empty the PSBT slot."""
    connection.status.clear_psbt()


async def auth_set_name(connection: Connection, index: Any, name: Any) -> None:
    """Say whose credential a slot is for."""
    require(len(name) <= MAX_NAME)
    _slot(connection.status, index).name = name


async def auth_offer_guess(connection: Connection, index: Any, step: Any, guess: Any) -> None:
    """Put a code or a password into a slot."""
    slot = _slot(connection.status, index)
    slot.offer(step, guess)
    connection.process.credentials.offered(connection.request, slot)


def _slot(status: BunkerStatus, index: Any) -> CredentialSlot:
    require(0 <= index < len(status.slots))
    slot: CredentialSlot = status.slots[index]
    return slot


# Previews and messages


async def preview_psbt(connection: Connection) -> None:
    """Put the device's account of the PSBT into the status. It does not set `busy_signing`."""
    connection.status.psbt_preview = "Wait..."
    connection.environment.changes.notify()
    shown = None
    try:
        story = await device_requests.preview(connection)
        shown = _LONG_WORD.sub("\\1⋯\n⋯\\2", story.encode().decode("ascii"))
    finally:
        connection.status.psbt_preview = shown


async def sign_message(connection: Connection, text: Any, path: Any, address_format: Any) -> None:
    """Sign a text. It never refreshes the status, so the counters shown go stale."""
    form = Form.P2PKH if address_format == "classic" else Form.P2WPKH
    try:
        signature, address = await device_requests.sign_message(connection, text, path, form=form)
    except Exception as error:
        await connection.send(vue_app_cb={"msg_signing_result": "(failed)"})
        if isinstance(error, Refused):
            connection.environment.hazards.refused(connection.request, (text, path, form))
            raise ActionError("Coldcard refused request based on policy.") from None
        raise
    result = f"{b64encode(signature).decode()}\n{address}"
    await _download(connection, vue_app_cb={"msg_signing_result": result})


# Payments


async def submit_psbt(
    connection: Connection, psbt_hash: Any, broadcast: Any, finalize: Any, download: Any
) -> None:
    """Sign the PSBT in the slot, on whatever credentials are waiting."""
    status = connection.status
    request = connection.request
    payment = request.payment
    assert payment
    connection.environment.hazards.submitting(request)
    require(psbt_hash == status.psbt_hash, "hash mismatch")
    require(finalize or not broadcast, "must finalize b4 send")
    strays = connection.process.credentials.strays(request)
    status.busy_signing = True
    try:
        await _pass_credentials(connection)
        signed = await device_requests.sign_psbt(connection, payment, finalize=bool(finalize))
        told = await _report_success(connection, payment, signed, broadcast=bool(broadcast))
        if download:
            told &= await _download(connection, local_download=_file(status, signed, finalize))
        payment.answered = told
        await connection.process.poller.read_status()
    except Refused:
        await _report_refusal(connection, payment)
    finally:
        status.busy_signing = False
        if payment.sats:
            connection.process.credentials.met_by_payment(strays, request)


async def _pass_credentials(connection: Connection) -> None:
    """Send each filled slot to the device, which says nothing of it until a PSBT comes."""
    status = connection.status
    has_credentials = any(slot.filled for slot in status.slots)
    if has_credentials:
        await connection.announce()
    for slot in status.slots:  # another connection can still fill a later one
        if slot.filled:
            await _pass_credential(connection, slot)
    status.reset_slots()  # which no push announces
    if not has_credentials:
        await connection.announce()


async def _pass_credential(connection: Connection, slot: CredentialSlot) -> None:
    offer = _offer_in(slot, connection.status)
    name = slot.name.encode("ascii").decode()
    require(0 <= offer.step < 1 << 32, "argument out of range")
    connection.process.credentials.passing(slot, offer)
    await connection.link.command(
        delays.CREDENTIAL, lambda device: device.offer_credential(name, offer.token, offer.step)
    )


def _offer_in(slot: CredentialSlot, status: BunkerStatus) -> Offer:
    """Any six digits are taken for a one-time code, and anything else for a password."""
    step = int(slot.step)
    if status.psbt_hash is None:
        quirks.empty_slot_crashes_credential()
    if len(slot.guess) == _CODE_DIGITS and slot.guess.isdigit():
        return Offer(slot.guess.encode("ascii"), step or quirks.step_zero_crashes())
    serial = status.serial_number or quirks.absent_device_crashes("hash_password")
    key = password_key(slot.guess, serial)
    return Offer(password_token(key, bytes.fromhex(status.psbt_hash)), 0)


async def _report_success(
    connection: Connection, payment: PaymentRecord, signed: bytes, *, broadcast: bool
) -> bool:
    html = "Transaction signed."
    if broadcast:
        html += f"<br><br>Transaction broadcast {_broadcast(connection, signed)}"
    payment.end("signed")
    return await connection.modal(html, success=True)


async def _report_refusal(connection: Connection, payment: PaymentRecord) -> NoReturn:
    """The device gives its reason only in the status."""
    await connection.process.poller.read_status()
    reason = connection.status.hsm.get("last_refusal")
    payment.end("refused", payment.reason or "refused at the keypad")
    if not reason:
        quirks.local_refusal_crashes()
    raise PolicyRefusal(f"Rejected by Coldcard.<br><br>{reason}") from None


def _broadcast(connection: Connection, transaction: bytes) -> str:
    """The explorer's answer. Without one, the whole request fails although it was signed."""
    if connection.meets(Fault.LOST_BROADCAST, Point.BROADCAST):
        raise ActionError(_EXPLORER_UNREACHABLE)
    if connection.meets(Fault.REFUSED_BROADCAST, Point.BROADCAST):
        return f"FAILED: {_LOW_FEE}"
    try:
        answer = f"success: {connection.environment.explorer.broadcast(transaction)}"
    except BroadcastRefused as refusal:
        answer = f"FAILED: {refusal}"
    if connection.meets(Fault.LOST_BROADCAST, Point.AFTER_BROADCAST):
        raise ActionError(_NO_ANSWER_FROM_EXPLORER)
    return answer


def _file(status: BunkerStatus, signed: bytes, finalized: object) -> dict[str, Any]:
    if finalized:
        return {"data": signed.hex(), "filename": "transaction.txt", "is_b64": False}
    if status.psbt_hash is None:
        quirks.empty_slot_crashes_download()
    name = f"signed-{status.psbt_hash[-6:]}.psbt"
    return {"data": b64encode(signed).decode(), "filename": name, "is_b64": True}


async def _download(connection: Connection, **frame: Any) -> bool:
    if Fault.LOST_DOWNLOAD in await connection.reach(Point.DOWNLOAD):
        connection.withhold(**frame)
        return False
    return await connection.send(**frame)
