"""The three things that the server asks of the device for a client, as uses of the link."""

from collections.abc import Callable
from typing import TypeVar

from coldcard_model import Coldcard, Form, Prompt

from ...coldcard import delays
from .. import quirks
from ..connection import Connection
from ..errors import MissingColdcard
from ..faults import Fault, Point
from ..observers.hazards import HazardId
from ..observers.payments import PaymentRecord

Result = TypeVar("Result")


async def preview(connection: Connection) -> str:
    """The device's account of the PSBT in the slot."""
    link = connection.link
    queued = connection.status.psbt
    async with link.signing_lock:
        psbt = await _upload(connection, queued)
        await connection.announce()
        story = await link.job(len(psbt), lambda device: device.preview(psbt))
        await link.download(len(story))
    return story


async def sign_psbt(connection: Connection, payment: PaymentRecord, *, finalize: bool) -> bytes:
    """Have the PSBT in the slot signed. Raises Refused."""
    link = connection.link
    struck = await connection.reach(Point.BEFORE_SIGN)
    queued = connection.status.psbt  # whatever is there by now, not what the client named

    def start(device: Coldcard) -> Prompt[bytes]:
        payment.psbt = psbt
        prompt = device.sign_psbt(psbt, finalize=finalize)
        payment.follow(prompt)
        return prompt

    async with link.signing_lock:
        if _poll_crosses(connection, Point.BEFORE_SIGN):
            link.cross()
        psbt = await _upload(connection, queued)
        signed = await _sign(connection, len(psbt), start, struck)
        if _poll_crosses(connection, Point.AFTER_SIGN):  # the upload got by, and the poll fails now
            link.drop()
            raise MissingColdcard
        await link.download(len(signed))
    return signed


async def sign_message(
    connection: Connection, text: str, path: str, *, form: Form
) -> tuple[bytes, str]:
    """The signature and the address. Raises Refused."""
    size = len(text.encode("ascii")) + len(path.encode("ascii"))
    if size > quirks.LONGEST_MESSAGE_REQUEST:
        detail = f"a message of {size:,} characters makes CKBunker drop its device"
        hazards = connection.environment.hazards
        hazards.report(HazardId.OVERSIZED_FRAME, detail, connection.request.entry)
        connection.link.drop()
        raise MissingColdcard
    struck = await connection.reach(Point.BEFORE_SIGN)
    async with connection.link.signing_lock:
        return await _sign(
            connection, size, lambda device: device.sign_message(text, path, form=form), struck
        )


async def _upload(connection: Connection, psbt: bytes | None) -> bytes:
    if psbt is None and connection.status.connected:
        quirks.empty_slot_crashes()
    await connection.link.upload(len(psbt or b""))
    if psbt is None or psbt != connection.status.psbt:
        quirks.slot_changed_while_queued()
    return psbt


async def _sign(
    connection: Connection,
    size: int,
    start: Callable[[Coldcard], Prompt[Result]],
    struck: set[Fault],
) -> Result:
    """Hand a request to the device, and wait for the policy or the person."""
    environment = connection.environment
    environment.device.keys.corrupt = Fault.BAD_SIGNATURE in struck
    try:
        prompt = await connection.link.job(size, start)
        if prompt.waiting:
            await _wait_for_person(connection, prompt)
    finally:
        environment.device.keys.corrupt = False
    await connection.reach(Point.AFTER_SIGN)
    return connection.link.call(lambda device: prompt.result())


async def _wait_for_person(connection: Connection, prompt: Prompt[Result]) -> None:
    environment = connection.environment

    def over() -> bool:
        has_device = environment.device_reachable and connection.status.connected
        return not prompt.waiting or not has_device or connection.link.stopped

    await environment.changes.until(over)
    await connection.link.command(delays.OTHER_COMMAND, lambda device: None)


def _poll_crosses(connection: Connection, point: Point) -> bool:
    crosses = connection.status.connected and connection.meets(Fault.POLL_CROSSES_PAYMENT, point)
    if crosses:
        connection.process.poller.retry_later()
    return crosses
