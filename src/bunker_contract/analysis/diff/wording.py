"""Examples in words."""

from coldcard_model import Payout, Spend

from ..requests.sketches import DATA_OUTPUT, Aspect
from ..words import counted, duration, listed
from .examples import Batch, Request, Round, Series
from .new_payments import NewPayment

_SHAPE = {Aspect.SELF_TRANSFER, Aspect.PATTERNS}


def payment_lines(found: NewPayment, wider: str, narrower: str, stranger: str) -> list[str]:
    """A payment, and what each of the two named policies does with it."""
    request = _request(found.request, stranger, with_shape=not _SHAPE.isdisjoint(found.aspects))
    return [
        f"{wider} signs {request} (rule #{found.rule})",
        f"{narrower} never does. {found.refusal.refusal}",
    ]


def series_lines(series: Series, wider: str, narrower: str, stranger: str) -> list[str]:
    """What each of the two named policies lets move, and the payments that do it."""
    when = f"within {duration(series.span)}" if series.span else "at once"
    caller = series.rounds[0].batches[0].request.caller
    kind = "such payments"
    if series.smallest > 1:
        kind += f" of over {counted(series.smallest - 1, 'sat')} each"
    lines = [
        f"{wider} lets {counted(series.sats, 'sat')} go {when} with {caller}",
        f"{narrower} lets at most {series.other_sats:,} go in {kind}. The series:",
    ]
    for each in series.rounds:
        lines.append(f"  {_moment(each)}:")
        lines += [f"    {_batch(batch, stranger)}" for batch in each.batches]
    return lines


def _moment(each: Round) -> str:
    if each.repeats == 1:
        return f"at {duration(each.at)}"
    return f"at {duration(each.at)}, and {each.repeats - 1:,} more {duration(each.every)} apart"


def _batch(batch: Batch, stranger: str) -> str:
    spend = batch.request.spend
    return f"{batch.times:,} x {_transaction(spend, stranger, with_shape=_is_unusual(spend))}"


def _request(request: Request, stranger: str, *, with_shape: bool) -> str:
    spend, caller = request
    transaction = _transaction(spend, stranger, with_shape=with_shape or _is_unusual(spend))
    return f"{transaction}, with {caller}"


def _is_unusual(spend: Spend) -> bool:
    """Whether its shape had to be other than one coin with one output of change."""
    own = [output for output in spend.outputs if output.ours]
    return len(spend.inputs) != 1 or len(own) != 1


def _transaction(spend: Spend, stranger: str, *, with_shape: bool) -> str:
    paid = [output for output in spend.outputs if not output.change and output != DATA_OUTPUT]
    payees = dict.fromkeys(_payee(output, stranger) for output in paid)
    parts = ["a transfer to the wallet itself"]
    if payees:
        parts = [f"{counted(spend.sats_sent, 'sat')} to {listed(payees)}"]
    if spend.wallet:
        parts.append(f"from multisig wallet {spend.wallet}")
    if DATA_OUTPUT in spend.outputs:
        parts.append("carrying an OP_RETURN output")
    if spend.warnings:
        parts.append("in a PSBT that draws a warning")
    if with_shape:
        parts.append(_shape(spend))
    return ", ".join(parts)


def _payee(output: Payout, stranger: str) -> str:
    payee = "an unlisted address" if output.address == stranger else output.address
    if output.attester:
        payee += f" attested by {output.attester}"
    if output.ours:
        payee += " that the PSBT falsely labels as the wallet's own"
    return payee


def _shape(spend: Spend) -> str:
    change = [output.sats for output in spend.outputs if output.change]
    inputs = counted(len(spend.inputs), "input")
    outputs = counted(len(spend.outputs), "output")
    if not change:
        return f"as {inputs} and {outputs} without change"
    return f"as {inputs} and {outputs}, {len(change)} of them change of {sum(change):,} sats"
