"""Concrete requests, and timed series of them, that show what a policy lets through."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import product
from math import ceil
from typing import NamedTuple

from coldcard_model import Coin, Payout, Spend

from ..requests.callers import Caller
from ..requests.sketches import DATA_OUTPUT, Sketch

USUAL_SATS = 10_000
_USUAL_CHANGE = 90_000
_USUAL_FEE = 200
# With many more outputs than this, a PSBT no longer fits through CKBunker.
_MOST_OUTPUTS = 100


class Request(NamedTuple):
    """One transaction, and who asks for it."""

    spend: Spend
    caller: Caller


class Batch(NamedTuple):
    """The same request, several times over."""

    request: Request
    times: int


class Round(NamedTuple):
    """Payments that are all made at one moment, and perhaps again at each renewal."""

    at: int
    """Seconds from the first payment of the series."""
    batches: tuple[Batch, ...]
    repeats: int = 1
    every: int = 0
    """Seconds between repeats."""

    @property
    def sats(self) -> int:
        """What it moves each time."""
        return sum(batch.request.spend.sats_sent * batch.times for batch in self.batches)


@dataclass(frozen=True)
class Series:
    """Timed payments that one policy signs, and that move more than the other ever lets through."""

    rounds: tuple[Round, ...]
    span: int
    """The series' last so many seconds are the ones that count."""
    sats: int
    """What it moves in that span."""
    other_sats: int
    """The most that the other policy lets this caller move in such a span, in such payments."""
    smallest: int
    """Payments of fewer sats than this are not counted on either side."""

    def __iter__(self) -> Iterator[tuple[int, Request]]:
        """Each request, after its time in seconds."""
        for each in self.rounds:
            for repeat, batch in product(range(each.repeats), each.batches):
                for _ in range(batch.times):
                    yield each.at + repeat * each.every, batch.request


def transactions(sketch: Sketch, stranger: str) -> Iterator[Spend]:
    """Transactions of many shapes with the sketch's amount and payees, the most usual first.

    Which of them have the self-transfer share and the patterns that are wanted is for the rules
    to say.
    """
    for claimed, paid in product((False, True), _payments(sketch)):
        if claimed:
            # Anyone can label a script address with the device's fingerprint. It then counts as
            # the wallet's own for shares and patterns, though not as change.
            paid = tuple(each._replace(ours=each.address == stranger) for each in paid)
        warns = sketch.warning or any(not each.sats and each != DATA_OUTPUT for each in paid)
        for change, fee in _changes_and_fees(paid, sketch.self_transfer):
            outputs = (*paid, *(Payout(sats, change=True, ours=True) for sats in change))
            for inputs in _inputs(outputs, fee):
                foreign = not all(coin.ours for coin in inputs)
                yield Spend(inputs, outputs, sketch.wallet, int(warns or foreign))


def _payments(sketch: Sketch) -> Iterator[tuple[Payout, ...]]:
    """The outputs that are not change: one for each payee, or several."""
    data = (DATA_OUTPUT,) * sketch.data
    if not sketch.payees:
        yield data
        return
    for copies in (1, 2, 20):
        payees = sketch.payees * copies
        amounts = _split(sketch.sats, len(payees))
        if "EQ_OUT_AMOUNTS" in sketch.patterns:
            amounts = [amounts[-1]] * len(payees)
        yield (*(payee.paid(sats) for payee, sats in zip(payees, amounts, strict=True)), *data)


def _changes_and_fees(paid: tuple[Payout, ...], share: float) -> Iterator[tuple[list[int], int]]:
    """Change as a wallet would have it, then as little as the share allows, then equal outputs."""
    sent = sum(each.sats for each in paid)
    # Well under the fee that is a warning, even where there is no change.
    fee = min(_USUAL_FEE, sent // 50) if sent else _USUAL_FEE
    yield [_USUAL_CHANGE], fee
    if sent:
        yield [], fee
    least = _USUAL_CHANGE
    if share < 100:
        least = ceil((sent + fee) * share / (100 - share))
    if not sent:
        least = max(least, 25 * fee)
    # The second is clear of the rounding of 32-bit floats.
    for total, parts in product((least, least + least // 1000 + 1), (1, 2, 3)):
        yield _split(max(total, parts), parts), fee
    yield [_USUAL_CHANGE], 0
    yield [_USUAL_CHANGE, _USUAL_CHANGE + 1], 0
    each = paid[0].sats if sent else _USUAL_CHANGE
    for parts in (1, 2, least // each + 1):
        if parts <= _MOST_OUTPUTS:
            yield [each] * parts, fee
            yield [each] * parts, 0


def _inputs(outputs: tuple[Payout, ...], fee: int) -> Iterator[tuple[Coin, ...]]:
    """Coins that pay for the outputs, in numbers that meet and that miss each pattern."""
    total = sum(each.sats for each in outputs) + fee
    own = sum(each.ours for each in outputs)
    for number in dict.fromkeys((1, own, len(outputs), len(outputs) + 1)):
        if 0 < number <= total:
            yield tuple(map(Coin, _split(total, number)))
    others = len(outputs) - own
    if own and others and total >= len(outputs):
        # As in a coinjoin. The device warns of inputs that are not its own.
        yield (*map(Coin, _split(total - others, own)), *[Coin(1, ours=False)] * others)


def _split(sats: int, parts: int) -> list[int]:
    each, remainder = divmod(sats, parts)
    return [each + 1] * remainder + [each] * (parts - remainder)
