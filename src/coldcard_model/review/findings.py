"""What the review learns about a PSBT. The rules, the preview and the signer all read this."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

from ..bitcoin.chain import OP_1, Chain, Form, address_of
from ..bitcoin.keys import Origin
from ..bitcoin.multisig import Wallet
from ..bitcoin.psbt import Psbt
from ..bitcoin.psbt_fields import Fields
from ..bitcoin.transaction import TxIn, TxOut
from ..errors import Objection
from ..firmware import Firmware
from ..firmware.psbt_problems import PsbtWarning
from .history import AmountHistory

Origins = dict[bytes, Origin]
"""By public key, which for Taproot is x-only."""


@dataclass(slots=True)
class Input:
    """One input, and what the device will do with it."""

    fields: Fields
    txin: TxIn
    origins: Origins
    own_keys: list[bytes]
    """The keys that claim this device's fingerprint."""
    signatures: dict[bytes, bytes]
    complete: bool
    """It had all its signatures when it came."""
    spent: TxOut | None = None
    form: Form = Form.UNKNOWN
    """Known only if the device looked at the coin's script."""
    segwit: bool = False
    multisig: bool = False
    inner_script: bytes = b""
    """What a P2SH or P2WSH coin is the hash of, without the wrapper of P2SH-P2WSH."""
    signing_keys: list[bytes] | None = None
    """None if it is not for us to sign. Empty if we pass it by without a warning."""

    @property
    def ours(self) -> bool:
        """Whether a key claims this device's fingerprint."""
        return bool(self.own_keys)

    @property
    def passed_over(self) -> bool:
        """Whether it still needs a signature that the device knows it will not give."""
        return self.signing_keys is None and not self.complete


@dataclass(slots=True)
class Output:
    """One output."""

    fields: Fields
    txout: TxOut
    form: Form
    origins: Origins
    own_keys: list[bytes]
    """The keys that claim this device's fingerprint."""
    change: bool = False
    """Its script follows from those keys. That they are really ours is checked when signing."""

    @property
    def ours(self) -> bool:
        """Whether a key claims this device's fingerprint."""
        return bool(self.own_keys)


@dataclass(slots=True)
class Review:
    """A PSBT as one device sees it."""

    psbt: Psbt
    firmware: Firmware
    fingerprint: bytes
    chain: Chain
    enrolled: Sequence[Wallet]
    history: AmountHistory
    inputs: list[Input] = field(default_factory=list)
    outputs: list[Output] = field(default_factory=list)
    wallet: Wallet | None = None
    """The multisig wallet that it spends from."""
    single_key: bool = False
    """It spends a coin of one key."""
    warnings: list[Objection] = field(default_factory=list)
    sats_in: int | None = None
    """None if an input's amount is missing or cannot be trusted."""
    sats_out: int = 0
    sats_sent: int = 0
    """What the caps count: every output but change, and not the fee."""

    @property
    def fee(self) -> int | None:
        """None if it cannot be known."""
        if self.sats_in is None:
            return None
        return self.sats_in - self.sats_out

    @property
    def consolidation(self) -> bool:
        """Whether the device takes it for a payment to itself alone."""
        return self.sats_in is not None and all(output.change for output in self.outputs)

    def warn(self, warning: PsbtWarning, **fields: Any) -> None:
        """Add a warning."""
        self.warnings.append(self.firmware.objection(warning, **fields))

    def address_of(self, script: bytes) -> str | None:
        """An output script's address, if this firmware knows that it has one."""
        later_version = len(script) == 34 and script[0] >= OP_1
        if later_version and not self.firmware.psbt.pays_taproot:
            return None
        return address_of(script, self.chain)
