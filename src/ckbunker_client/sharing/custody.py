"""Where credentials are, and taking back those that a failed request left behind.

The bunker's slots can simply be blanked. The device gives a credential up only to a PSBT that reaches its policy.
"""

from collections.abc import Collection, Sequence
from hashlib import sha256

from embit.hashes import hash160

from ..credentials import Code, Credential
from ..errors import BunkerError, Cause
from ..results import SignStatus
from ..transport.session import Session
from ..verify.psbt import MAGIC
from ..wire import frames
from ..wire.diagnosis import diagnose
from ..wire.exchange import Exchange
from ..wire.status import Status


def fill_slots(status: Status, credentials: Sequence[Credential], step: int) -> list[str]:
    """Frames that leave exactly these credentials in the slots, whatever was put there since the status."""
    names = [slot.name for slot in status.pending_auth]
    if len(credentials) > len(names):
        raise BunkerError(
            Cause.BAD_REQUEST,
            f"{len(credentials)} credentials, but the bunker has {len(names)} slots",
        )
    own = {names.index(each.user): each for each in credentials if each.user in names}
    free = (index for index in range(len(names)) if index not in own)
    placed = own | {next(free): each for each in credentials if each.user not in names}
    filled = [frames.blank(index) for index in range(len(names)) if index not in placed]
    for index, each in placed.items():
        claimed = (
            each.step if isinstance(each, Code) and each.step else step
        )  # never 0, which crashes the bunker
        filled += frames.offer(index, each.user, claimed, each.guess(claimed))
    return filled


def require_none_waiting(status: Status) -> None:
    if status.waiting_users or status.hsm.pending_auth:
        place = (
            f"the bunker, for {', '.join(status.waiting_users)}"
            if status.waiting_users
            else "the device"
        )
        detail = f"someone else's credential waits on {place}; if it was abandoned, call discard_credentials()"
        raise BunkerError(Cause.FOREIGN_CREDENTIALS, detail)


class Custody:
    def __init__(self, session: Session) -> None:
        self._session = session
        self.at_large: set[str] = set()
        """Users whose credential was sent and is not known to be used up."""
        self._card_missing = False
        """The device refuses before it takes the credentials, so until the card is back they can only be spoilt."""
        self._spoilt = False

    @property
    def dangerous(self) -> bool:
        return bool(self.at_large) and not self._spoilt

    def handing_over(self, users: Collection[str]) -> None:
        self.at_large, self._card_missing, self._spoilt = set(users), False, False

    def answered(self, exchange: Exchange) -> None:
        """A signature or a refusal has used the credentials up, unless the refusal was for want of a card."""
        answer = diagnose(exchange.problem, Cause.BAD_PSBT)
        self._card_missing = answer.cause is Cause.NO_AUDIT_LOG
        if exchange.success or (answer.status is SignStatus.REJECTED and not self._card_missing):
            self.handing_over(())

    async def take_back(self, *, everyones: bool = False) -> None:
        """Raises BunkerError if the device cannot be cleared now."""
        status = await self._session.idle_status()
        slots = enumerate(status.pending_auth)
        mine = [
            index
            for index, slot in slots
            if slot.has_guess and (everyones or str(slot.name) in self.at_large)
        ]
        if mine:
            await self._session.run([frames.blank(index) for index in mine])
        if not status.connected or not status.xfp:
            raise BunkerError(Cause.DEVICE_MISSING, "the bunker has no Coldcard")
        if status.hsm.active and status.hsm.pending_auth != 0:  # under priv_over_ux it is not shown
            if self._card_missing and not self._spoilt:
                return await self._spoil(status)
            await self._use_up(status, _decoy(bytes.fromhex(status.xfp)))
        return self.handing_over(())

    async def _use_up(self, status: Status, decoy: bytes) -> None:
        exchange = await self._session.run(
            [frames.upload(decoy), *fill_slots(status, (), 0), frames.submit(decoy)]
        )
        answer = diagnose(exchange.problem, Cause.BAD_PSBT)
        if answer.cause not in (
            Cause.CHANGE_FRAUD,
            Cause.POLICY,
            Cause.AUTH,
        ):  # those that come after the policy
            self._card_missing = answer.cause is Cause.NO_AUDIT_LOG
            raise BunkerError(
                answer.cause, f"a credential could not be taken off the device: {answer.reason}"
            )

    async def _spoil(self, status: Status) -> None:
        """Overwrite each with a wrong one. A PSBT too short to look at passes them on and costs no refusal."""
        wrong = [Code(user, "000000", step=1) for user in sorted(self.at_large)]
        await self._session.run(
            [frames.upload(MAGIC), *fill_slots(status, wrong, 1), frames.submit(MAGIC)]
        )
        self._spoilt = True


def _decoy(fingerprint: bytes) -> bytes:
    """A PSBT that reaches the policy, spends no budget, and can never be signed.

    It moves an invented coin to "change" under a key that is not the device's, which is found out only after approval.
    """

    def field(key: bytes, value: bytes) -> bytes:
        return bytes([len(key)]) + key + bytes([len(value)]) + value

    pubkey, path = b"\2" + sha256(b"not a key").digest(), fingerprint + bytes(4)
    coin = (1000).to_bytes(8, "little") + b"\x16\x00\x14" + hash160(pubkey)
    tx = (
        b"\2\0\0\0\1"
        + sha256(b"not a coin").digest()
        + bytes(5)
        + b"\xff" * 4
        + b"\1"
        + coin
        + bytes(4)
    )
    maps = (
        field(b"\0", tx),
        field(b"\1", coin) + field(b"\6" + pubkey, path),
        field(b"\2" + pubkey, path),
    )
    return MAGIC + b"".join(each + b"\0" for each in maps)
