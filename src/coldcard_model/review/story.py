"""The text that the device shows of a transaction: the preview, and the body of an audit entry.

The firmware's layout is a page with named parts. Each function here fills one part.
"""

from collections.abc import Iterable
from typing import NamedTuple

from ..bitcoin.chain import OP_1, OP_16, OP_RETURN, Form, coins
from ..bitcoin.transaction import TxOut
from ..errors import NotModelled
from ..firmware.micropython import descending
from ..firmware.psbt_problems import PsbtWarning
from .findings import Review
from .timelocks import describe_locks

_SHOWN_PAYMENTS = 10
_ADDRESS_FORMS = frozenset({Form.P2WPKH, Form.P2WSH, Form.P2PKH, Form.P2SH})
_OP_PUSHDATA1 = 0x4C
_OP_PUSHDATA2 = 0x4D
_OP_PUSHDATA4 = 0x4E
_OP_1NEGATE = 0x4F
_LENGTH_BYTES = {_OP_PUSHDATA1: 1, _OP_PUSHDATA2: 2}
# What a careless reader takes for data that it then cannot show.
_UNSHOWABLE_PUSHES = {_OP_PUSHDATA4, _OP_1NEGATE, *range(OP_1, OP_16 + 1)}


class _Selection(NamedTuple):
    shown: list[TxOut]
    hidden: list[TxOut]
    drawn: list[TxOut]
    """Those that were among the shown at any time."""


def tell(found: Review) -> str:
    """The whole text."""
    layout = found.firmware.psbt.preview
    heading = layout.consolidating if found.consolidation else layout.sending
    headline = found.sats_out if found.consolidation else found.sats_sent
    counts = {"inputs": len(found.inputs), "outputs": len(found.outputs)}
    parts = {
        "alert": _alert(found),
        "wallet": _filled("Wallet: {}\n\n", found.wallet.name if found.wallet else ""),
        "heading": heading.format(amount=_amount(found, headline), **counts),
        "fee": _fee(found),
        "counts": " {}\n {}\n\n".format(*map(_counted, counts.values(), ("input", "output"))),
        "payments": _filled(layout.payments, _payments(found)),
        "change": _change(found),
        "locks": _filled("TX LOCKTIMES\n\n{}", _listed(describe_locks(found.psbt.tx), "\n")),
        "warnings": _filled(layout.warnings, _listed(found.warnings, "\n\n")),
    }
    return layout.page.format_map(parts)


def check_shown_scripts(found: Review) -> None:
    """The part of drawing the payments that matters even if nobody looks."""
    if all(each.form in _ADDRESS_FORMS for each in found.outputs):
        return
    for txout in _select_payments(found).drawn:
        if found.address_of(txout.script) or _data_of(found, txout.script) is not None:
            continue
        if found.firmware.psbt.preview.warns_of_scripts:
            found.warn(PsbtWarning.UNKNOWN_SCRIPTS)


def _alert(found: Review) -> str:
    problems = [warning.problem for warning in found.warnings]
    count = len(problems)
    if found.firmware.psbt.preview.warns_of_scripts:
        count -= problems.count(PsbtWarning.UNKNOWN_SCRIPTS)
    return f"({_counted(count, 'warning')} below)\n\n" if count else ""


def _fee(found: Review) -> str:
    if found.fee is None:
        return ""
    return found.firmware.psbt.preview.fee.format(amount=_amount(found, found.fee))


def _payments(found: Review) -> str:
    layout = found.firmware.psbt.preview
    shown, hidden, _ = _select_payments(found)
    entries = [f"{_amount(found, sats)}\n{_destination(found, script)}" for sats, script in shown]
    if hidden:
        entries.append(layout.more_payments.format(count=len(hidden), amount=_total(found, hidden)))
    return "\n".join(entries)


def _change(found: Review) -> str:
    layout = found.firmware.psbt.preview
    outputs = [each.txout for each in found.outputs if each.change]
    if not outputs:
        return ""
    shown, hidden, _ = _select(outputs, layout.shown_change or len(outputs), layout.sorts_largest)
    addresses = [found.address_of(script) or script.hex() for _, script in shown]
    text = layout.change.format(
        amount=_total(found, outputs),
        noun="address" if len(shown) == 1 else "addresses",
        addresses="".join(map(layout.change_address.format, addresses)),
    )
    if hidden:
        text += f".. plus {len(hidden)} smaller change output(s), not shown here, which total: "
        text += f"{_total(found, hidden)}\n\n"
    return text


def _select_payments(found: Review) -> _Selection:
    outputs = [each.txout for each in found.outputs if not each.change]
    return _select(outputs, _SHOWN_PAYMENTS, found.firmware.psbt.preview.sorts_largest)


def _select(outputs: list[TxOut], room: int, sort: bool) -> _Selection:
    """The first outputs fill the room. A later one goes before the first that it exceeds."""
    shown = outputs[:room]
    selection = _Selection(shown, [], list(shown))
    if sort and len(shown) == room:
        shown[:] = descending(shown, lambda txout: txout.sats)
    for txout in outputs[room:]:
        place = next((at for at, other in enumerate(shown) if txout.sats > other.sats), room)
        shown.insert(place, txout)
        selection.hidden.append(shown.pop())
        if place < room:
            selection.drawn.append(txout)
    return selection


def _destination(found: Review, script: bytes) -> str:
    layout = found.firmware.psbt.preview
    if address := found.address_of(script):
        return " - to address -\n" + layout.address.format(address)
    data = _data_of(found, script)
    if data is None:
        return f" - to script -\n{script.hex()}\n"
    shown = data.hex() or "null-data"
    if layout.longest_data and len(data) > layout.longest_data:
        half = layout.longest_data // 2
        shown = f"{data[:half].hex()}\n ⋯\n{data[-half:].hex()}"
    elif data and data.isascii() and data.decode().isprintable():
        shown += f" (ascii: {data.decode()})"
    return f" - OP_RETURN -\n{shown}\n"


def _data_of(found: Review, script: bytes) -> bytes | None:
    """What the device shows as an OP_RETURN's data, or None if it shows the script."""
    layout = found.firmware.psbt.preview
    if script and not script.startswith(OP_RETURN):
        return None
    opcode = script[1] if len(script) > 1 else 0
    start = 2 + _LENGTH_BYTES.get(opcode, 0)
    size = int.from_bytes(script[2:start], "little") if opcode in _LENGTH_BYTES else opcode
    is_push = opcode <= _OP_PUSHDATA2
    data = script[start : start + size] if is_push else b""
    if layout.shows_any_script:
        return data if is_push and len(script) in (1, start + size) else None
    cut_short = opcode in _LENGTH_BYTES and len(script) < start
    if opcode in _UNSHOWABLE_PUSHES or cut_short or not (data or layout.shows_empty_data):
        raise NotModelled(f"how firmware {found.firmware.release} crashes on showing this output")
    return data


def _amount(found: Review, sats: int) -> str:
    return f"{coins(sats)} {found.chain}"


def _total(found: Review, outputs: list[TxOut]) -> str:
    return _amount(found, sum(txout.sats for txout in outputs))


def _counted(number: int, noun: str) -> str:
    return f"1 {noun}" if number == 1 else f"{number} {noun}s"


def _listed(items: Iterable[object], end: str) -> str:
    return "".join(f"- {item}{end}" for item in items)


def _filled(template: str, content: str) -> str:
    return template.format(content) if content else ""
