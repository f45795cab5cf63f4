"""From an exchange, finished or cut short, to a result. Nothing else says SIGNED."""

from dataclasses import replace
from typing import TypeVar

from . import verify
from .causes import Cause
from .errors import BunkerError, ConnectError
from .results import MessageResult, Result, SignResult, SignStatus
from .verify import Psbt
from .wire.diagnosis import diagnose
from .wire.exchange import Exchange

Outcome = TypeVar("Outcome", bound=Result)

_BROADCAST = "Transaction broadcast success: "
_BUDGET_SPENT = " (the device found this after approving the payment, so its budget is spent)"
_ONLY_EDGE = " (the PSBT spends Taproot, which only Edge firmware can sign)"


def of_psbt(
    exchange: Exchange,
    interruption: BunkerError | None,
    sent: Psbt,
    fingerprint: bytes,
    *,
    finalize: bool,
) -> SignResult:
    """A signature that arrived and verifies counts, even if the connection broke just after it."""
    if not (exchange.success and exchange.download):
        failure = _unsigned(SignResult, exchange, interruption, Cause.BAD_PSBT)
        return _explained(failure, exchange, sent)

    psbt = transaction = txid = None
    try:
        if finalize:
            transaction, txid = verify.final_transaction(sent, exchange.download.data)
        else:
            psbt = verify.signed_psbt(sent, exchange.download.data, fingerprint)
            txid = verify.expected_txid(sent)
    except BunkerError as error:
        return _explained(of_error(SignResult, error, may_have_signed=True), exchange, sent)

    reason = _explorers_answer(exchange)
    broadcast = _was_broadcast(exchange, txid)
    if exchange.strangers:
        names = ", ".join(sorted(exchange.strangers))
        return SignResult(
            status=SignStatus.FAILED,
            cause=Cause.FOREIGN_CREDENTIALS,
            reason=f"it may have been signed on the credential of {names}",
            may_have_signed=True,
            approved=True,
            txid=txid,
            broadcast=broadcast,
        )
    if broadcast:
        reason = ""
    return SignResult(
        status=SignStatus.SIGNED,
        reason=reason,
        may_have_signed=True,
        approved=True,
        psbt=psbt,
        transaction=transaction,
        txid=txid,
        broadcast=broadcast,
    )


def of_message(
    exchange: Exchange, interruption: BunkerError | None, text: str, *, segwit: bool
) -> MessageResult:
    """SIGNED if the key behind the address that came back signed this text."""
    answer = exchange.message
    if answer is None:
        return _unsigned(MessageResult, exchange, interruption, Cause.BAD_MESSAGE)
    try:
        signed = verify.signed_message(text, answer.signature, answer.address, segwit=segwit)
    except BunkerError as error:
        return of_error(MessageResult, error, may_have_signed=True)
    return MessageResult(
        status=SignStatus.SIGNED,
        may_have_signed=True,
        approved=True,
        signature=signed.signature,
        address=answer.address,
        pubkey=signed.pubkey,
    )


def of_error(kind: type[Outcome], error: BunkerError, *, may_have_signed: bool = False) -> Outcome:
    """The result that stands for an exception."""
    status = SignStatus.FAILED
    if error.cause is Cause.TIMEOUT:
        status = SignStatus.TIMEOUT
    elif isinstance(error, ConnectError):
        status = SignStatus.WS_ERROR
    return kind(
        status=status, cause=error.cause, reason=error.detail, may_have_signed=may_have_signed
    )


def _unsigned(
    kind: type[Outcome], exchange: Exchange, interruption: BunkerError | None, bad_input: Cause
) -> Outcome:
    # A stranger's request may have signed our PSBT, whatever became of ours.
    crossed = bool(exchange.strangers)
    if interruption:
        return of_error(kind, interruption, may_have_signed=exchange.sent or crossed)
    problem = exchange.problem
    if exchange.success:
        problem = None
    diagnosis = diagnose(problem, bad_input)
    return kind(
        status=diagnosis.status,
        cause=diagnosis.cause,
        reason=diagnosis.reason,
        may_have_signed=diagnosis.may_have_signed or crossed,
        approved=diagnosis.approved,
    )


def _explained(failure: SignResult, exchange: Exchange, sent: Psbt) -> SignResult:
    """Add what the caller needs in order to follow a failure up."""
    if failure.may_have_signed:
        txid = verify.expected_txid(sent)
        # With another's transaction in the answer, the approval was not of ours.
        announced = bool(exchange.success) and failure.cause is not Cause.WRONG_TRANSACTION
        return replace(
            failure,
            txid=txid,
            approved=failure.approved or announced,
            broadcast=_was_broadcast(exchange, txid),
        )
    if failure.approved:
        return replace(failure, reason=failure.reason + _BUDGET_SPENT)
    if "key path information" in failure.reason and sent.has_taproot_keys():
        return replace(failure, reason=failure.reason + _ONLY_EDGE)
    return failure


def _explorers_answer(exchange: Exchange) -> str:
    if exchange.success is None:
        return ""
    return exchange.success.text.partition("<br><br>")[2]


def _was_broadcast(exchange: Exchange, txid: str | None) -> bool:
    """CKBunker calls any HTTP 200 a success, so the explorer must have named our transaction."""
    return txid is not None and _explorers_answer(exchange).strip() == _BROADCAST + txid
