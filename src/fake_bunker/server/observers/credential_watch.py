"""Following each credential from its slot to the device, for the hazards that concern it.

A credential is left behind when it outlasts its request or its socket. Its owner can still take it
back, so it is listed only while it waits. Once a payment has met it, the hazard stands for good.
"""

from collections.abc import Iterable
from copy import deepcopy
from dataclasses import dataclass

from coldcard_model import Offer, Users

from ...coldcard import FakeColdcard
from ..journal import Entry
from ..status import BunkerStatus, CredentialSlot
from .hazard_watch import HazardWatch
from .hazards import Hazard, HazardId
from .requests import Request


@dataclass(eq=False, slots=True)
class SentCredential:
    """A credential that a client put into a slot."""

    entry: Entry
    psbt_hash: str | None
    """What was in the PSBT slot at the time."""
    outlasted: Entry | None = None
    """The submission, or the closing of the socket, that should have been its end."""
    reported: bool = False

    def meant_for(self, request: Request, psbt_hash: str | None) -> bool:
        """A person may type a code in one browser for the PSBT that another submits."""
        if self.entry.connection != request.connection:
            submitted = self.outlasted is not None and self.outlasted.kind == "in"
            return self.psbt_hash == psbt_hash and not submitted
        return self.outlasted is None


class CredentialWatch:
    """Where the credentials that clients sent are now."""

    def __init__(self, coldcard: FakeColdcard, hazards: HazardWatch, status: BunkerStatus) -> None:
        self._coldcard = coldcard
        self._hazards = hazards
        self._status = status
        self._in_slots: dict[CredentialSlot, SentCredential] = {}
        self._on_device: dict[str, SentCredential] = {}
        self._overwritten: SentCredential | None = None
        """One that was left in a slot until the next credential took its place."""

    @property
    def left_behind(self) -> list[Hazard]:
        """A hazard for each credential that waits now, and that its owner could take back."""
        if self._hazards.running or not self._status.connected:
            return []
        return [
            _hazard(sent, "a credential is still waiting, after its request or its socket ended")
            for sent in self._waiting()
            if sent.outlasted and not sent.reported
        ]

    def offered(self, request: Request, slot: CredentialSlot) -> None:
        """A client has filled a slot, or blanked it."""
        earlier = self._in_slots.pop(slot, None)
        if not slot.guess:
            return
        self._in_slots[slot] = SentCredential(request.entry, self._status.psbt_hash)
        if earlier and earlier.outlasted:
            self._overwritten = earlier

    def passing(self, slot: CredentialSlot, offer: Offer) -> None:
        """A slot's credential is going to the device."""
        sent = self._in_slots.pop(slot, None)
        earlier = self._on_device.pop(slot.name, None)
        if sent is None:
            return
        self._check_step(sent, slot.name, offer)
        # A wrong credential on top of a forgotten one is the only way to spoil it without a PSBT.
        if not (earlier and self._is_waiting(slot.name)) or self._is_right(slot.name, offer):
            self._on_device[slot.name] = sent

    def strays(self, request: Request) -> list[SentCredential]:
        """The credentials that wait as a submission starts, and were not meant for it."""
        waiting = self._waiting()
        if self._overwritten:
            waiting.append(self._overwritten)
            self._overwritten = None
        return [sent for sent in waiting if not sent.meant_for(request, self._status.psbt_hash)]

    def met_by_payment(self, strays: Iterable[SentCredential], request: Request) -> None:
        """These credentials were waiting when a PSBT that pays someone came."""
        for sent in strays:
            if not sent.reported:
                sent.reported = True
                detail = "a credential was still waiting when another payment came"
                self._hazards.found.append(_hazard(sent, detail, request.entry))

    def outlast(self, ending: Entry) -> None:
        """A submission or a socket has ended, and so should that connection's credentials."""
        for slot in self._in_slots.keys() - self._status.slots:
            del self._in_slots[slot]
        for sent in self._waiting():
            if sent.entry.connection == ending.connection:
                sent.outlasted = sent.outlasted or ending

    def _waiting(self) -> list[SentCredential]:
        """It works on copies, because a test's thread may ask while the server runs."""
        if not (self._in_slots or self._on_device):
            return []
        slots = self._status.slots
        in_slots = [sent for slot, sent in self._in_slots.copy().items() if slot in slots]
        on_device = self._on_device.copy().items()
        return in_slots + [sent for name, sent in on_device if self._is_waiting(name)]

    def _is_waiting(self, name: str) -> bool:
        hsm = self._coldcard.device.hsm
        return hsm is not None and name in hsm.offers

    def _is_right(self, name: str, offer: Offer) -> bool:
        users = Users()  # of copies, because checking a code uses it up
        users.update(deepcopy(dict(self._coldcard.device.users)))
        return users.problem_with(name, offer, bytes.fromhex(self._status.psbt_hash or "")) is None

    def _check_step(self, sent: SentCredential, name: str, offer: Offer) -> None:
        user = self._coldcard.device.users.get(name)
        if user is None or user.mode != "totp":
            return
        current = self._coldcard.totp_step
        if offer.step > current:
            detail = f"{name}'s code is for step {offer.step}, and the bunker is at {current}"
            self._hazards.report(HazardId.FUTURE_TOTP_STEP, detail, sent.entry)
        elif offer.step <= user.counter and offer.token == user.code(offer.step).encode():
            detail = f"{name}'s code is for step {offer.step}, and {user.counter} has been used"
            self._hazards.report(HazardId.REUSED_TOTP_STEP, detail, sent.entry)


def _hazard(sent: SentCredential, detail: str, *later: Entry) -> Hazard:
    frames = filter(None, (sent.entry, sent.outlasted, *later))
    return Hazard(HazardId.CREDENTIAL_LEFT_BEHIND, detail, tuple(frames))
