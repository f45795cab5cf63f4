"""A probe: a payment that is sent only to see what the policy says to it."""

from dataclasses import dataclass, field
from hashlib import sha256

from coldcard_model import (
    Coin,
    Firmware,
    Form,
    Payout,
    Policy,
    Spend,
    address_of,
    classify,
    script_of,
)
from fake_bunker import Flaw, Payment, build_psbt

from ..config.wallet import WatchedWallet

USUAL_CHANGE = 50_000
_STRANGER = b"\x00\x14" + sha256(b"an address to which nobody has the key").digest()[:20]


@dataclass(frozen=True)
class OwnPsbt:
    """One of the operator's PSBTs, and what a policy sees of it."""

    raw: bytes = field(repr=False)
    spend: Spend = field(compare=False)


@dataclass(frozen=True)
class Probe:
    """On invented coins, unless it is the operator's own."""

    sats: int
    """What leaves the wallet. With 0 it is a self-transfer, which spends no budget."""
    to: str | None = None
    """By default, an address to which nobody has the key."""
    users: tuple[str, ...] = ()
    inputs: int = 1
    change: tuple[int, ...] = (USUAL_CHANGE,)
    fee: int = 200
    warned: bool = False
    """Its fee is so high that every firmware warns of it."""
    own: OwnPsbt | None = None

    def __str__(self) -> str:
        words = [{0: "a self-transfer", 1: "1 sat"}.get(self.sats, f"{self.sats:,} sats")]
        if self.to:
            words.append(f"to {self.to}")
        if self.warned:
            words.append("with a warning")
        if self.users:
            words.append(f"as {', '.join(self.users)}")
        else:
            words.append("without credentials")
        if self.own:
            words.append("(your own PSBT: a signature on it is real)")
        return " ".join(words)

    def build(self, wallet: WatchedWallet) -> bytes:
        """The PSBT, on fresh coins each time."""
        if self.own:
            return self.own.raw
        payments = [Payment(self.sats, self.to or _STRANGER)] if self.sats else []
        return build_psbt(
            wallet.account,
            payments,
            inputs=self.inputs,
            change=self.change,
            fee=self.fee,
            flaw=Flaw.BIG_FEE if self.warned else None,
        )

    def spend(self, wallet: WatchedWallet) -> Spend:
        """What a policy sees of that PSBT, without the cost of building and reviewing it."""
        if self.own:
            return self.own.spend
        outputs = [Payout(sats, change=True, ours=True) for sats in self.change]
        if self.sats:
            payee = self.to or address_of(_STRANGER, wallet.chain) or ""
            outputs.insert(0, Payout(self.sats, payee))
        share, rest = divmod(self.sats + sum(self.change) + self.fee, self.inputs)
        coins = [Coin(share + (index < rest)) for index in range(self.inputs)]
        return Spend(coins, outputs, wallet.enrolled_name, warnings=int(self.warned))

    def suits(self, policy: Policy, firmware: Firmware) -> bool:
        """Whether it reaches the rules there: to an Mk3, a Taproot payee is a reason to warn."""
        if firmware.psbt.pays_taproot or policy.warnings_ok:
            return True
        if self.own:
            return not any(is_taproot(payout.address) for payout in self.own.spend.outputs)
        return self.to is None or not is_taproot(self.to)


def is_taproot(address: str) -> bool:
    """Whether it is a Taproot address, of any chain."""
    return classify(script_of(address) or b"") is Form.P2TR
