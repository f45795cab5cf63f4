"""The text that the device shows of a transaction: the preview, and the body of an audit entry."""

from datetime import UTC, datetime

from ..bitcoin.chain import address_of, coins
from ..bitcoin.psbt import LOCKTIME_IS_TIME
from ..bitcoin.transaction import FINAL_SEQUENCE, Transaction, TxOut
from ..firmware.micropython import descending
from .findings import Review

_SHOWN_PAYMENTS = 10
_SHOWN_CHANGE = 20
_SHOWN_LOCKS = 10


def tell(found: Review) -> str:
    def amount(sats: int) -> str:
        return f"{coins(sats)} {found.chain}"

    def rest(kind: str, outputs: list[TxOut]) -> str:
        total = amount(sum(txout.sats for txout in outputs))
        return (
            f".. plus {len(outputs)} smaller {kind}(s), not shown here, which total: {total}\n\n"
            if outputs
            else ""
        )

    text = f"({_count(len(found.warnings), 'warning')} below)\n\n" if found.warnings else ""
    if found.consolidation:
        text += f"Consolidating {amount(found.sats_out)}\nwithin wallet.\n\n"
    else:
        text += f"Sending {amount(found.sats_sent)}\n"
    if found.fee is not None:
        text += f"Network fee {amount(found.fee)}\n\n"
    text += f" {_count(len(found.inputs), 'input')}\n {_count(len(found.outputs), 'output')}\n\n"

    shown, hidden = _largest(
        [each.txout for each in found.outputs if not each.change], _SHOWN_PAYMENTS
    )
    for txout in shown:
        address = address_of(txout.script, found.chain)
        destination = f" - to address -\n {address}" if address else _script_text(txout.script)
        text += f"{amount(txout.sats)}\n{destination}\n\n"
    text += rest("output", hidden)

    shown, hidden = _largest([each.txout for each in found.outputs if each.change], _SHOWN_CHANGE)
    if shown:
        text += f"Change back:\n{amount(found.sats_out - found.sats_sent)}\n"
        text += " - to address -\n" if len(shown) == 1 else " - to addresses -\n"
        text += "".join(
            f" {address_of(txout.script, found.chain) or txout.script.hex()}\n\n" for txout in shown
        )
        text += rest("change output", hidden)

    if locks := _locks(found.psbt.tx):
        text += "TX LOCKTIMES\n\n" + "".join(f"- {lock}\n" for lock in locks)
    if found.warnings:
        text += "---WARNING---\n\n" + "".join(
            f"- {label}: {detail}\n\n" for label, detail in found.warnings
        )
    return text


def _count(number: int, noun: str) -> str:
    return f"{number} {noun}{'' if number == 1 else 's'}"


def _largest(outputs: list[TxOut], room: int) -> tuple[list[TxOut], list[TxOut]]:
    if (
        len(outputs) >= room
    ):  # the first are sorted the firmware's way, and each later one goes behind its equals
        outputs = sorted(
            descending(outputs[:room], lambda txout: txout.sats) + outputs[room:],
            key=lambda txout: -txout.sats,
        )
    return outputs[:room], outputs[room:]


def _script_text(script: bytes) -> str:
    data = _op_return_data(script)
    if data is None:
        return f" - to script -\n{script.hex()}"
    if len(data) > 160:
        shown = f"{data[:80].hex()}\n ⋯\n{data[-80:].hex()}"
    elif data and all(32 <= byte < 127 for byte in data):
        shown = f"{data.hex()} (ascii: {data.decode()})"
    else:
        shown = data.hex() or "null-data"
    return f" - OP_RETURN -\n{shown}"


def _op_return_data(script: bytes) -> bytes | None:
    """The data of an OP_RETURN with at most one push."""
    if script[:1] != b"\x6a":
        return None
    opcode = script[1] if len(script) > 1 else 0
    start = {0x4C: 3, 0x4D: 4}.get(opcode, 2)
    size = opcode if start == 2 else int.from_bytes(script[2:start], "little")
    return script[start:] if opcode <= 0x4D and len(script) in (1, start + size) else None


def _locks(tx: Transaction) -> list[str]:
    notes = []
    if tx.locktime and any(txin.sequence != FINAL_SEQUENCE for txin in tx.inputs):
        when = f"block height of {tx.locktime}"
        if tx.locktime >= LOCKTIME_IS_TIME:
            when = f"{datetime.fromtimestamp(tx.locktime, UTC):%Y-%m-%d %H:%M:%S} UTC (MTP)"
        notes.append(f"Abs Locktime: This tx can only be spent after {when}\n")
    blocks: list[tuple[int, int]] = []
    times: list[tuple[int, int]] = []
    for index, txin in enumerate(tx.inputs):
        if tx.version >= 2 and not txin.sequence >> 31 and txin.sequence & 0xFFFF:
            (times if txin.sequence & 1 << 22 else blocks).append((index, txin.sequence & 0xFFFF))
    for locks, others, label, kind, joint, show in (
        (blocks, times, "Block height RTL", "block height", " ", "{} blocks".format),
        (times, blocks, "Time-based RTL", "time-based", ":\n ", _duration),
    ):
        if not locks:
            continue
        shown = locks
        if len(locks) + len(others) > _SHOWN_LOCKS:
            shown = descending(locks, lambda lock: lock[1])[
                : max(_SHOWN_LOCKS // 2, _SHOWN_LOCKS - len(others))
            ]
        subject = f"Input {shown[0][0]}. has" if len(locks) == 1 else f"{len(locks)} inputs have"
        note = f"{label}: {subject} relative {kind} timelock"
        if len({value for _, value in shown}) == 1:
            note += f" of{joint}{show(shown[0][1])}\n"
        else:
            note += (
                f". Showing only {len(shown)} with highest values.\n\n"
                if len(shown) < len(locks)
                else ".\n\n"
            )
            note += "".join(f" {index}.  {show(value)}\n" for index, value in shown)
        notes.append(note)
    return notes


def _duration(units: int) -> str:
    minutes, seconds = divmod(units * 512, 60)
    hours, minutes = divmod(minutes, 60)
    parts = zip((*divmod(hours, 24), minutes, seconds), "dhms", strict=True)
    return " ".join(f"{number}{unit}" for number, unit in parts if number)
