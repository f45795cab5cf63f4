"""What a payment, a preview and a message each do with the turn, in order."""

from collections.abc import Awaitable, Callable, Iterable
from dataclasses import dataclass

from .call import Call
from .causes import Cause
from .credentials import Code, Credential, Totp
from .errors import BunkerError
from .sharing.custody import require_none_waiting, signing_request, take_back
from .sharing.turn import Turn
from .transport.session import Session, awaited
from .verify import Psbt, require_verifiable
from .wire import frames
from .wire.diagnosis import diagnose
from .wire.exchange import Exchange
from .wire.frames import Refusal
from .wire.status import PREVIEW_UNDER_WAY, Status

Confirm = Callable[[str], Awaitable[object] | object]
"""Is given the local confirmation code, and returns once it has been typed in."""

_ADDRESS_FORMATS = {
    "segwit": "segwit",
    "p2wpkh": "segwit",
    "classic": "classic",
    "p2pkh": "classic",
}
_LONGEST_MESSAGE = 240
_SIGNING = "the device, which has the request and is slow to answer"


@dataclass
class Payment:
    """A PSBT to be signed, and how."""

    psbt: Psbt
    credentials: list[Credential]
    finalize: bool
    broadcast: bool
    confirm: Confirm | None
    fingerprint: bytes = b""
    """The device's, once it is known."""

    def __post_init__(self) -> None:
        if self.broadcast and not self.finalize:
            raise BunkerError(Cause.BAD_REQUEST, "broadcast=True needs finalize=True")
        if len({each.user for each in self.credentials}) < len(self.credentials):
            raise BunkerError(Cause.BAD_REQUEST, "two credentials are for the same user")


def credential_list(auth: Credential | Iterable[Credential]) -> list[Credential]:
    """`auth=` takes one credential or several. Raises TypeError for anything else."""
    __tracebackhide__ = True  # what was given by mistake may be a bare secret
    if isinstance(auth, Credential):
        return [auth]
    credentials = list(auth)
    if not all(isinstance(each, Credential) for each in credentials):
        raise TypeError("auth takes a Totp, Password or other credential, or a list of them")
    return credentials


async def pay(payment: Payment, turn: Turn, status: Status, call: Call) -> None:
    """Have it signed. The answer is in `call.exchange`. Raises BunkerError."""
    psbt = payment.psbt
    payment.fingerprint = bytes.fromhex(status.xfp or "")
    require_verifiable(psbt, payment.fingerprint, finalize=payment.finalize)
    if turn.record.leftovers:  # spoilt ones, which would get our PSBT refused
        status = await take_back(turn, call)
    require_none_waiting(status)

    code = payment.confirm and status.local_code_for(psbt.raw)
    if payment.credentials or code:
        # Credentials sent with a PSBT that the device cannot use would stay on it.
        await _review(psbt, turn, call)
        if payment.confirm and code:
            call.waiting_for = "the person at the keypad"
            await awaited(payment.confirm(code))
            status = await turn.ready(call, fresh=True)
        else:
            status = await turn.look_again(call)
        # Browsers take no turn, and have had time to come between.
        require_none_waiting(status)
        if code and status.local_code_for(psbt.raw) != code:
            raise BunkerError(Cause.SLOT_TAKEN, "another request used up the confirmation code")
    await _submit(payment, turn, status, call)


async def preview(psbt: Psbt, turn: Turn, session: Session, call: Call) -> str:
    """The text that the device would show. Raises BunkerError."""
    await _review(psbt, turn, call)
    shown = (await session.page()).status
    if shown.psbt_hash != psbt.hash or shown.psbt_preview in (None, PREVIEW_UNDER_WAY):
        raise BunkerError(Cause.SLOT_TAKEN, "another upload replaced ours before it was read")
    return str(shown.psbt_preview).replace("⋯\n⋯", "")  # the bunker breaks long words so


def is_segwit(address_format: str) -> bool:
    """Whether a message is to be signed by a segwit address."""
    return _ADDRESS_FORMATS.get(address_format) == "segwit"


def message_request(text: str, path: str, address_format: str) -> Exchange:
    """Raises BunkerError for a message that must not be sent."""
    if address_format not in _ADDRESS_FORMATS:
        detail = f"the address format must be one of {', '.join(_ADDRESS_FORMATS)}"
        raise BunkerError(Cause.BAD_REQUEST, detail)
    # The device checks the rest. A very long text would make the bunker drop the device instead.
    if max(len(text), len(path)) > _LONGEST_MESSAGE or not (text + path).isascii():
        detail = f"text and path must be ASCII, up to {_LONGEST_MESSAGE} characters"
        raise BunkerError(Cause.BAD_MESSAGE, detail)
    return Exchange([frames.request("sign_message", text, path, _ADDRESS_FORMATS[address_format])])


async def request_signature(turn: Turn, call: Call) -> None:
    """Send `call.exchange`, and wait for its answer. Raises BunkerError."""
    call.waiting_for = _SIGNING
    await turn.run(call.exchange)
    await turn.name_lost_device(call.exchange)


async def _review(psbt: Psbt, turn: Turn, call: Call) -> None:
    call.waiting_for = "the device's preview"
    request = [frames.upload(psbt.raw), frames.request("preview_psbt")]
    exchange = Exchange(request, psbt.hash, strangers=call.exchange.strangers)
    await turn.run(exchange)
    if exchange.strangers:
        detail = "the upload crossed someone else's request, which may sign it"
        raise BunkerError(Cause.FOREIGN_CREDENTIALS, detail)
    if exchange.problem:
        await turn.name_lost_device(exchange)
        answer = diagnose(exchange.problem, Cause.BAD_PSBT)
        raise BunkerError(answer.cause, answer.reason)


async def _submit(payment: Payment, turn: Turn, status: Status, call: Call) -> None:
    credentials = payment.credentials
    used = turn.steps
    steps = used.choose(credentials, turn.clock_skew)
    call.exchange = signing_request(
        status,
        payment.psbt.raw,
        credentials,
        steps,
        finalize=payment.finalize,
        broadcast=payment.broadcast,
    )
    for each in credentials:
        if isinstance(each, Totp | Code):
            used.mark_used(each.user, steps[each.user])
    await request_signature(turn, call)
    for each in credentials:
        # A Totp keeps its mark: within the step it would only make the same wrong code again.
        mismatch = Refusal(f"User '{each.user}' gave wrong auth value: mismatch")
        if isinstance(each, Code) and call.exchange.problem == mismatch:
            used.unmark(each.user)
