"""From an exchange, finished or cut short, to a result. This is the only place that says SIGNED."""

from typing import TypeVar

from .errors import BunkerError, Cause, ConnectError
from .results import MessageResult, Result, SignResult, SignStatus
from .verify import signatures as verify
from .verify.psbt import Parsed
from .wire.exchange import Exchange, diagnose

Outcome = TypeVar("Outcome", bound=Result)

_BROADCAST = "Transaction broadcast success"


def of_psbt(
    exchange: Exchange,
    interruption: BunkerError | None,
    sent: Parsed,
    fingerprint: bytes,
    *,
    finalize: bool,
) -> SignResult:
    """A signature that arrived and verifies counts, even if the connection broke just after it."""
    if not (exchange.success and exchange.download):
        return unsigned(SignResult, exchange, interruption, Cause.BAD_PSBT)
    data, note = exchange.download.data, exchange.success.text.partition("<br><br>")[2]
    try:
        transaction, txid = verify.final_transaction(sent, data) if finalize else (None, None)
        psbt = None if finalize else verify.signed_psbt(sent, data, fingerprint)
        if exchange.strangers:
            names = ", ".join(sorted(exchange.strangers))
            raise BunkerError(
                Cause.FOREIGN_CREDENTIALS, f"it may have been signed on the credential of {names}"
            )
    except BunkerError as error:
        return of_error(SignResult, error, may_have_signed=True)
    broadcast = note.startswith(_BROADCAST)
    return SignResult(
        status=SignStatus.SIGNED,
        may_have_signed=True,
        psbt=psbt,
        transaction=transaction,
        txid=txid,
        broadcast=broadcast,
        reason="" if broadcast else note,
    )


def of_message(
    exchange: Exchange, interruption: BunkerError | None, text: str, *, segwit: bool
) -> MessageResult:
    if exchange.message is None:
        return unsigned(MessageResult, exchange, interruption, Cause.BAD_MESSAGE)
    signature, address = exchange.message.signature, exchange.message.address
    try:
        pubkey = verify.message_signer(text, signature, address, segwit=segwit)
    except BunkerError as error:
        return of_error(MessageResult, error, may_have_signed=True)
    return MessageResult(
        status=SignStatus.SIGNED,
        may_have_signed=True,
        signature=signature,
        address=address,
        pubkey=pubkey,
    )


def unsigned(
    kind: type[Outcome], exchange: Exchange, interruption: BunkerError | None, bad_input: Cause
) -> Outcome:
    if interruption:
        return of_error(
            kind, interruption, may_have_signed=exchange.sent or bool(exchange.strangers)
        )
    status, cause, reason, may_have_signed = diagnose(
        None if exchange.success else exchange.problem, bad_input
    )
    return kind(
        status=status,
        cause=cause,
        reason=reason,
        may_have_signed=may_have_signed or bool(exchange.strangers),
    )


def of_error(kind: type[Outcome], error: BunkerError, *, may_have_signed: bool = False) -> Outcome:
    status = SignStatus.WS_ERROR if isinstance(error, ConnectError) else SignStatus.FAILED
    if error.cause is Cause.TIMEOUT:
        status = SignStatus.TIMEOUT
    return kind(
        status=status, cause=error.cause, reason=error.detail, may_have_signed=may_have_signed
    )
