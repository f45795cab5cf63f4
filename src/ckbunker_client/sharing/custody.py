"""Handing credentials over, and taking back those that a failed request left behind.

The bunker's slots can simply be blanked. The device gives a credential up only to a PSBT that
reaches its policy.
"""

import os
from collections.abc import Mapping, Sequence
from hashlib import sha256

from embit.hashes import hash160

from ..call import Call
from ..causes import Cause
from ..credentials import Code, Credential
from ..errors import BunkerError
from ..verify import MAGIC
from ..verify.fields import KEY_PATH, OUTPUT_KEY_PATH, UNSIGNED_TX, WITNESS_UTXO
from ..verify.psbt import encode
from ..verify.transaction import Transaction, TxIn, TxOut
from ..wire import frames
from ..wire.diagnosis import diagnose
from ..wire.exchange import Exchange
from ..wire.frames import Refusal
from ..wire.status import Status
from .record import Leftovers
from .turn import Turn


def signing_request(
    status: Status,
    psbt: bytes,
    credentials: Sequence[Credential],
    steps: Mapping[str, int],
    *,
    finalize: bool = False,
    broadcast: bool = False,
) -> Exchange:
    """A request to sign with exactly these credentials, whatever the slots hold by then.

    It leaves in one write, so the bunker handles it with no other connection's frames in between.
    """
    slots = _assign_slots(status, credentials)
    exchange = Exchange(
        psbt_hash=sha256(psbt).hexdigest(), users=frozenset(each.user for each in credentials)
    )
    exchange.frames.append(frames.upload(psbt))
    for index in range(len(status.pending_auth)):
        if credential := slots.get(index):
            step = steps[credential.user]
            exchange.frames += frames.offer(index, credential.user, step, credential.guess(step))
        else:
            exchange.frames.append(frames.blank(index))
    exchange.frames.append(frames.submit(psbt, finalize=finalize, broadcast=broadcast))
    return exchange


def require_none_waiting(status: Status) -> None:
    """Raise BunkerError if the next PSBT would be signed on someone else's credential."""
    if status.waiting_users:
        place = f"the bunker, for {', '.join(status.waiting_users)}"
    elif status.hsm.pending_auth:
        place = "the device"
    else:
        return
    raise BunkerError(
        Cause.FOREIGN_CREDENTIALS,
        f"someone else's credential waits on {place}; "
        "if it was abandoned, call discard_credentials()",
    )


def has_live_leftovers(turn: Turn) -> bool:
    """Whether a credential that a holder of the turn sent may still sign something."""
    leftovers = turn.record.leftovers
    return leftovers is not None and not leftovers.spoilt


async def disarm(turn: Turn, call: Call) -> None:
    """Take the leftovers back, or else spoil them. Raises BunkerError if neither can be done."""
    leftovers = turn.record.leftovers
    if leftovers and not leftovers.card_missing:
        try:
            await take_back(turn, call)
        except BunkerError as error:
            if error.cause is not Cause.NO_AUDIT_LOG:
                raise
    if leftovers and turn.record.leftovers:
        await _spoil(turn, call, leftovers.users)


async def take_back(turn: Turn, call: Call, *, everyones: bool = False) -> Status:
    """Clear the slots and the device, and give the status then. Raises BunkerError."""
    call.sends = True
    status = await turn.ready(call, fresh=True)
    leftovers = turn.record.leftovers
    if not (leftovers or everyones):  # the device has rebooted
        return status
    call.waiting_for = "credentials to be taken back"
    users = leftovers.users if leftovers else frozenset()
    blanks = [
        frames.blank(index)
        for index, slot in enumerate(status.pending_auth)
        if slot.has_guess and (everyones or str(slot.name) in users)
    ]
    if blanks:
        await turn.run(Exchange(blanks))
    # Under priv_over_ux the count is None, and one may be there.
    if status.hsm.active and status.hsm.pending_auth != 0:
        await _use_up(turn, status)
    turn.record.leftovers = None
    return await turn.ready(call)


def _assign_slots(status: Status, credentials: Sequence[Credential]) -> dict[int, Credential]:
    """Each goes into the slot with its user's name, or else into the first that is free."""
    names = [slot.name for slot in status.pending_auth]
    if len(credentials) > len(names):
        detail = f"{len(credentials)} credentials, but the bunker has {len(names)} slots"
        raise BunkerError(Cause.BAD_REQUEST, detail)
    named = {names.index(each.user): each for each in credentials if each.user in names}
    free = [index for index in range(len(names)) if index not in named]
    unnamed = [each for each in credentials if each.user not in names]
    return named | dict(zip(free, unnamed, strict=False))


async def _use_up(turn: Turn, status: Status) -> None:
    exchange = signing_request(status, _decoy(bytes.fromhex(status.xfp or "")), (), {})
    await turn.run(exchange)
    answer = diagnose(exchange.problem, Cause.BAD_PSBT)
    reached_policy = answer.approved or isinstance(exchange.problem, Refusal)
    if answer.cause is Cause.NO_AUDIT_LOG or not reached_policy:
        detail = f"a credential could not be taken off the device: {answer.reason}"
        raise BunkerError(answer.cause, detail)


async def _spoil(turn: Turn, call: Call, users: frozenset[str]) -> None:
    """Overwrite each with a wrong one. A PSBT too short to look at passes them on at no cost."""
    call.sends = True
    status = await turn.ready(call)
    wrong = [Code(user, "000000") for user in sorted(users)]
    exchange = signing_request(status, MAGIC, wrong, dict.fromkeys(users, 1))
    await turn.run(exchange)
    turn.record.leftovers = Leftovers(users, spoilt=True)


def _decoy(fingerprint: bytes) -> bytes:
    """A PSBT that reaches the policy, spends no budget, and can never be signed.

    It moves an invented coin to "change" under a key that is not the device's, which the device
    finds out only after it has approved.
    """
    pubkey = b"\2" + sha256(b"not a key").digest()
    path = fingerprint + bytes(4)
    coin = TxOut(amount=(1000).to_bytes(8, "little"), script=b"\0\x14" + hash160(pubkey))
    spend = TxIn(outpoint=os.urandom(32) + bytes(4), sequence=b"\xff" * 4)
    transaction = Transaction(b"\2\0\0\0", [spend], [coin], locktime=bytes(4))
    return encode(
        {UNSIGNED_TX: transaction.encode([b""])},
        [{WITNESS_UTXO: coin.encode(), KEY_PATH + pubkey: path}],
        [{OUTPUT_KEY_PATH + pubkey: path}],
    )
