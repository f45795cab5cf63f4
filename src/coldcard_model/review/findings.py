"""What the review learns about a PSBT. The rules, the preview and the signer all read this."""

import struct
from dataclasses import dataclass, field

from ..bitcoin import paths
from ..bitcoin import psbt as container
from ..bitcoin.chain import Chain, Form
from ..bitcoin.multisig import Origin, Wallet
from ..bitcoin.transaction import TxIn, TxOut
from ..errors import require

Origins = dict[bytes, Origin]


@dataclass(slots=True)
class Input:
    fields: container.Fields
    txin: TxIn
    origins: Origins
    ours: bool
    """A key of this input claims our fingerprint."""
    signatures: dict[bytes, bytes]
    complete: bool
    """It had all its signatures when it came."""
    spent: TxOut | None = None
    form: Form = Form.UNKNOWN
    """Known only for inputs that the device looked at as its own."""
    script: bytes = b""
    """The script that a signature commits to."""
    signing_keys: list[bytes] | None = None
    """None: not ours to sign. Empty: ours, and our signature is there already."""

    @property
    def segwit(self) -> bool:
        return self.form in (Form.P2WPKH, Form.P2SH_P2WPKH, Form.P2WSH, Form.P2SH_P2WSH)

    @property
    def multisig(self) -> bool:
        return self.form in (Form.P2SH, Form.P2WSH, Form.P2SH_P2WSH)


@dataclass(slots=True)
class Output:
    fields: container.Fields
    txout: TxOut
    origins: Origins
    ours: bool
    change: bool = False


@dataclass
class Review:
    psbt: container.Psbt
    fingerprint: bytes
    chain: Chain
    inputs: list[Input] = field(default_factory=list)
    outputs: list[Output] = field(default_factory=list)
    wallet: Wallet | None = None
    warnings: list[tuple[str, str]] = field(default_factory=list)
    sats_in: int | None = None
    """None if an input's amount is missing or cannot be trusted."""
    sats_out: int = 0
    sats_sent: int = 0
    """What the caps count: every output but change, and not the fee."""

    @property
    def fee(self) -> int | None:
        return None if self.sats_in is None else self.sats_in - self.sats_out

    @property
    def consolidation(self) -> bool:
        return self.fee is not None and all(output.change for output in self.outputs)

    def warn(self, label: str, text: str) -> None:
        self.warnings.append((label, text))

    def read_origins(self, fields: container.Fields, key_type: bytes) -> tuple[Origins, bool]:
        """The key paths in one map, and whether any claims our fingerprint. A zero fingerprint becomes ours."""
        origins = {}
        for pubkey, value in container.entries(fields, key_type).items():
            require(
                len(pubkey) == 65 or (len(pubkey) == 33 and pubkey[0] in (2, 3)),
                "a public key is malformed",
            )
            require(
                len(value) % 4 == 0 and 0 < len(value) <= 4 * paths.MAX_DEPTH,
                "a key path is malformed",
            )
            if value[:4] == bytes(4):
                value = fields[key_type + pubkey] = self.fingerprint + value[4:]
                if not any(label == "Zero XFP" for label, _ in self.warnings):
                    self.warn("Zero XFP", "Assuming XFP of zero should be replaced by correct XFP")
            origins[pubkey] = read_origin(value)
        return origins, any(origin.fingerprint == self.fingerprint for origin in origins.values())


def read_origin(value: bytes) -> Origin:
    require(len(value) >= 4, "a key path is empty")
    return Origin(value[:4], struct.unpack_from(f"<{len(value) // 4 - 1}I", value, 4))
