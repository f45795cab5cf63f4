"""Finding hazards in what clients do. It only observes: nothing here changes an answer.

A hazard is judged by the order of events and never by its consequences, so a client is told of it
on a fake that takes no time, too.
"""

from collections import OrderedDict, deque
from collections.abc import Hashable
from typing import TypeVar

from ..journal import Entry
from .hazards import Hazard, HazardId
from .payments import PaymentRecord
from .requests import PAGE_LOAD, Reach, Request

Value = TypeVar("Value")

PATIENCE_SECONDS = 10
"""Longer than the largest PSBT takes. A client that has waited this long may give up."""
_KEPT = 1000


class HazardWatch:
    """The hazards so far, and what must be remembered to find the next."""

    def __init__(self) -> None:
        self.found: deque[Hazard] = deque(maxlen=_KEPT)
        self.running: list[Request] = []
        """Requests for the device that have arrived and not ended."""
        self.expects_company = False
        """Whether something can arrive in the middle of a request. One socket in memory cannot."""
        self._last_upload: Entry | None = None
        self._unsubmitted_uploads: dict[int, Entry] = {}
        self._lost_answers: OrderedDict[Hashable, PaymentRecord] = OrderedDict()
        self._refusals: OrderedDict[Hashable, Entry] = OrderedDict()

    def report(self, kind: HazardId, detail: str, *frames: Entry) -> None:
        """Add a hazard."""
        self.found.append(Hazard(kind, detail, tuple(sorted(frames))))

    # Taking turns

    def arrived(self, request: Request) -> None:
        """A request for the slots or the device has been received, though not yet handled."""
        for other in tuple(self.running):
            # Two page loads are only two commands, which CKBunker's lock keeps apart.
            if other.connection != request.connection:
                self._report_overlap(other, request)
        if request.reach is Reach.DEVICE:
            self.running.append(request)
        if request.connection == PAGE_LOAD:
            self.expects_company = True

    def ended(self, request: Request) -> None:
        """The request's handler is done, or will never run."""
        if request in self.running:
            self.running.remove(request)

    def uploaded(self, request: Request) -> None:
        """A client's PSBT has taken the slot."""
        self._last_upload = request.entry
        self._unsubmitted_uploads[request.connection] = request.entry

    def submitting(self, request: Request) -> None:
        """A client asks for the PSBT in the slot, which should still be its own."""
        own = self._unsubmitted_uploads.pop(request.connection, None)
        latest = self._last_upload
        if own and latest and latest is not own:
            detail = "another connection uploaded between this one's upload and its submission"
            self.report(HazardId.OVERLAPPING_REQUESTS, detail, own, latest, request.entry)

    def closed(self, closing: Entry, now: float, *, by_client: bool) -> None:
        """A socket has gone."""
        self._unsubmitted_uploads.pop(closing.connection, None)
        own = [each for each in tuple(self.running) if each.connection == closing.connection]
        if not own:
            return
        if not by_client or now - own[0].arrived >= PATIENCE_SECONDS:
            for request in own:  # nor can a client know when these end
                self.ended(request)
        elif not own[-1].answered:
            detail = "the socket was closed before the bunker had answered"
            self.report(HazardId.ABANDONED_REQUEST, detail, own[-1].entry, closing)

    def _report_overlap(self, running: Request, request: Request) -> None:
        if request.connection in running.overlapped_by:
            return
        if request.reach is Reach.SLOTS and running.connection == PAGE_LOAD:
            return
        running.overlapped_by += (request.connection,)
        detail = "a request arrived while another connection's was running"
        self.report(HazardId.OVERLAPPING_REQUESTS, detail, running.entry, request.entry)

    # Sending again

    def payment_ended(self, request: Request, payment: PaymentRecord) -> None:
        """Compare a payment with earlier submissions of the same PSBT."""
        if payment.sats == 0:  # such a PSBT is how a client takes a credential back
            return
        earlier = self._lost_answers.pop(payment.psbt_hash, None)
        if earlier and payment.sats:
            detail = f"payment {payment.number} repeats {earlier.number}, whose answer was lost"
            frames = [*earlier.frames, request.entry]
            self.report(HazardId.RESUBMITTED_AFTER_LOST_ANSWER, detail, *frames)
        if not payment.answered or (payment.outcome == "failed" and payment.signed):
            _remember(self._lost_answers, payment.psbt_hash, payment)
        elif payment.outcome == "refused":
            self.refused(request, (payment.psbt_hash, payment.reason, *payment.users))

    def refused(self, request: Request, what_and_why: Hashable) -> None:
        """The device has refused. The same refusal twice shows that nothing had changed."""
        if earlier := self._refusals.get(what_and_why):
            detail = "the same request was refused again, for the same reason"
            self.report(HazardId.RETRIED_REFUSAL, detail, earlier, request.entry)
        _remember(self._refusals, what_and_why, request.entry)


def _remember(memory: OrderedDict[Hashable, Value], key: Hashable, value: Value) -> None:
    memory[key] = value
    if len(memory) > _KEPT:
        memory.popitem(last=False)
