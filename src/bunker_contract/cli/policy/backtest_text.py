"""A backtest in lines for people: each payment, a chart of each budget, then the totals."""

from collections import Counter
from collections.abc import Iterator

from coldcard_model import MAX_REFUSALS

from ...analysis import Backtest
from ...analysis.backtest.outcomes import Outcome, Peak
from ...analysis.words import counted, moment
from .text import notes, table

_BAR_WIDTH = 40
_COMMON_REASONS = 3


def backtest_text(result: Backtest) -> Iterator[str]:
    """The totals come last, where a terminal leaves them in view."""
    yield f"{'payment':>7}  {'time (UTC)':19}  {'sats':>15}  outcome"
    yield from map(_payment, result.payments)
    for peak in result.peaks:
        yield ""
        yield from _chart(result, peak)
    yield ""
    yield from notes(result.notes)
    yield from _totals(result)


def _payment(outcome: Outcome) -> str:
    verdict = outcome.reason or f"signed by rule #{outcome.rule}"
    # A refusal can quote the address, and a cell can hold a line break.
    verdict = verdict.replace("\n", "\\n")
    return f"{outcome.number:7}  {moment(outcome.time)}  {outcome.sats:15,}  {verdict}"


def _chart(result: Backtest, peak: Peak) -> Iterator[str]:
    yield f"Rule #{peak.rule}: the highest use of its budget of {counted(peak.limit, 'sat')}"
    rows = []
    for each in result.slices:
        spent = each.spent[peak.rule - 1]
        filled = -(-spent * _BAR_WIDTH // max(peak.limit, 1))
        refused = f"{each.refused:,} refused" if each.refused else ""
        bar = f"|{'#' * filled:{_BAR_WIDTH}}|"
        start = moment(each.start).removesuffix(":00")
        rows.append((start, bar, _percent(spent, peak.limit), refused))
    yield from table(rows, "<<>>")


def _percent(spent: int, limit: int) -> str:
    """Rounded down, so that 100% means used up."""
    return f"{spent * 100 // max(limit, 1)}%"


def _totals(result: Backtest) -> Iterator[str]:
    for peak in result.peaks:
        line = f"Peak of rule #{peak.rule}: {peak.sats:,} of {counted(peak.limit, 'sat')}"
        if peak.time:
            line += f" ({_percent(peak.sats, peak.limit)}), at {moment(peak.time)}"
        yield line
    yield f"Signed: {counted(result.signed, 'payment')}, {counted(result.sats_signed, 'sat')}"
    yield f"Refused: {counted(result.refused, 'payment')}, {counted(result.sats_refused, 'sat')}"
    reasons = Counter(outcome.reason for outcome in result.payments if outcome.reason)
    for reason, times in reasons.most_common(_COMMON_REASONS):
        yield f"  {times:,} x {reason}".replace("\n", "\\n")
    if last := result.shutdown:
        yield (
            f"The device would have SHUT DOWN at {moment(last.time)} (payment {last.number}), with "
            f"refusal number {MAX_REFUSALS}. The totals count on past that."
        )
