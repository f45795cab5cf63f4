"""How each firmware lays out the text that describes a transaction. The parts are templates."""

from dataclasses import dataclass, replace


@dataclass(frozen=True, kw_only=True)
class PreviewLayout:
    """A page, and the parts that fill it. A part with nothing to say is left out."""

    page: str
    consolidating: str
    sending: str
    fee: str
    payments: str
    more_payments: str
    address: str
    change: str
    change_address: str
    warnings: str
    shown_change: int | None
    """None shows every change output."""
    sorts_largest: bool
    longest_data: int | None
    """Of an OP_RETURN, in bytes; longer data loses its middle."""
    shows_any_script: bool
    """Otherwise it reads one push after OP_RETURN without care, and some scripts crash it."""
    shows_empty_data: bool
    warns_of_scripts: bool
    """Drawing a script that is no address adds a warning, too late for the count at the top."""


MK4_LAYOUT = PreviewLayout(
    page="{alert}{heading}{fee}{counts}{payments}{change}{locks}{warnings}",
    consolidating="Consolidating {amount}\nwithin wallet.\n\n",
    sending="Sending {amount}\n",
    fee="Network fee {amount}\n\n",
    payments="{}\n",
    more_payments=".. plus {count} smaller output(s), not shown here, which total: {amount}\n",
    address=" {}\n",
    change="Change back:\n{amount}\n - to {noun} -\n{addresses}",
    change_address=" {}\n\n",
    warnings="---WARNING---\n\n{}",
    shown_change=20,
    sorts_largest=True,
    longest_data=160,
    shows_any_script=True,
    shows_empty_data=True,
    warns_of_scripts=False,
)

OLDER_MK4_LAYOUT = replace(MK4_LAYOUT, shows_any_script=False)

EDGE_LAYOUT = replace(
    OLDER_MK4_LAYOUT,
    page="{alert}{wallet}{heading}{fee}{counts}{payments}{change}{locks}{warnings}",
)

MK3_LAYOUT = PreviewLayout(
    page="{alert}{heading}{payments}{fee}{change}{warnings}",
    consolidating=(
        "Consolidating\n{amount}\nwithin wallet.\n\n{inputs} ins - fee\n = {outputs} outs\n"
    ),
    sending="",
    fee="\nNetwork fee:\n{amount}\n",
    payments="{}",
    more_payments=".. plus {count} more smaller output(s), not shown here, which total: {amount}\n",
    address="{}\n",
    change="\nChange back:\n{amount}\n - to {noun} -\n{addresses}",
    change_address="{}\n",
    warnings="\n---WARNING---\n\n{}",
    shown_change=None,
    sorts_largest=False,
    longest_data=None,
    shows_any_script=False,
    shows_empty_data=False,
    warns_of_scripts=True,
)
