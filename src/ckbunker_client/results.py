"""What a call returns. A refusal is an outcome, not an exception."""

import re
from dataclasses import dataclass, field
from enum import StrEnum

from .causes import Cause


class SignStatus(StrEnum):
    """How a call ended."""

    SIGNED = "signed"
    """What came back is what was sent, and its new signatures verify."""
    REJECTED = "rejected"
    """The policy or the person said no."""
    FAILED = "failed"
    """The bunker or the device could not process it, or its answer cannot be trusted."""
    TIMEOUT = "timeout"
    """The time ran out."""
    WS_ERROR = "ws_error"
    """The connection failed."""


@dataclass(frozen=True, kw_only=True)
class Result:
    """The end of a request for a signature. It is true only if the status is SIGNED."""

    status: SignStatus
    cause: Cause | None = None
    reason: str = ""
    """In the device's or the bunker's words where they gave any."""
    may_have_signed: bool = False
    """If true and not SIGNED, do not take the payment to be off: it may even be broadcast."""
    approved: bool = False
    """It is certain that the device approved it, which spends budget even if it then failed."""

    def __bool__(self) -> bool:
        """So that `if result:` cannot take a refusal for a signature."""
        return self.status is SignStatus.SIGNED

    def __str__(self) -> str:
        if self.cause is None:
            return self.status.name
        return f"{self.status.name} ({self.cause}): {self.reason}"

    def is_expected_rejection(self, text: str = "") -> bool:
        """Whether it was refused with that text in the reason.

        This is weak: "rule #1" is in every refusal by the rules. `rule_reasons` is exact.
        """
        return self.status is SignStatus.REJECTED and text in self.reason


@dataclass(frozen=True, kw_only=True)
class SignResult(Result):
    """The end of `submit_psbt`."""

    psbt: bytes | None = field(default=None, repr=False)
    """The PSBT that was sent, plus the verified signatures."""
    transaction: bytes | None = field(default=None, repr=False)
    """The final transaction, in place of `psbt`, if `finalize` was asked for."""
    txid: str | None = None
    """Given with `may_have_signed`, unless it depends on a legacy signature that never came."""
    broadcast: bool = False
    """The bunker's block explorer took it. If it did not, `reason` says why."""

    @property
    def rule_reasons(self) -> dict[int, str]:
        """Why each rule said no, by its number."""
        if self.cause is not Cause.POLICY:
            return {}
        parts = re.split(r"(?:^Rejected:|,) rule #(\d{1,9}): ", self.reason)
        return dict(zip(map(int, parts[1::2]), parts[2::2], strict=True))

    @property
    def auth_failures(self) -> dict[str, str]:
        """By user: `mismatch`, `replay`, `range`, `expect otp` or `unknown user`.

        The device stops at the first.
        """
        found = re.fullmatch("User '(.*)' gave wrong auth value: (.*)", self.reason, re.DOTALL)
        if not found:
            return {}
        return {found[1]: found[2]}


@dataclass(frozen=True, kw_only=True)
class MessageResult(Result):
    """The end of `sign_message`."""

    signature: str | None = None
    """Base64, with BIP-137's header byte on every firmware."""
    address: str | None = None
    pubkey: bytes | None = None
    """Recovered from the signature. That it is your wallet's is for you to check."""


@dataclass(frozen=True, kw_only=True)
class PreviewResult:
    """The end of `preview`. It is true only if the device could use the PSBT."""

    text: str | None = None
    """What the device would show, or None."""
    cause: Cause | None = None
    reason: str = ""

    def __bool__(self) -> bool:
        return self.text is not None
