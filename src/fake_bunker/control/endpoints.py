"""What the control API can do. An endpoint's parameters after the fake are its arguments."""

from base64 import b64encode
from collections.abc import Callable, Mapping
from hashlib import sha256
from typing import Any, Literal

from coldcard_model import txid_of

from ..builders.psbts import Flaw, Payment
from ..bunker import EVENTS, FakeBunker
from ..coldcard import FakeColdcard
from .overview import overview
from .trial_payment import pay

Endpoints = Mapping[tuple[str, str], Callable[..., object]]


def _reset_coldcard(fake: FakeColdcard, device: dict[str, Any] | None = None) -> None:
    fake.reset(device)


def _reset_bunker(
    fake: FakeBunker, device: dict[str, Any] | None = None, bunker: dict[str, Any] | None = None
) -> None:
    fake.reset(device, bunker)


def _audit(fake: FakeColdcard) -> object:
    return [{"path": entry.path, "text": entry.text} for entry in fake.device.audit_log]


def _psbt(
    fake: FakeColdcard,
    sats: int = 9_000,
    to: str | None = None,
    inputs: int = 1,
    wallet: str = "p2wpkh",
    version: Literal[0, 2] = 0,
    flaw: Flaw | None = None,
) -> object:
    payments = [Payment(sats, to)] if to else sats
    raw = fake.psbt(payments, inputs, wallet=wallet, version=version, flaw=flaw)
    return {"psbt": b64encode(raw).decode(), "size": len(raw), "sha256": sha256(raw).hexdigest()}


def _totp(fake: FakeColdcard, user: str = "alice") -> object:
    return {"user": user, "code": fake.code(user), "step": fake.totp_step}


def _journal(fake: FakeBunker, after: int = 0) -> object:
    return [entry._asdict() for entry in tuple(fake.journal.entries) if entry.number > after]


def _payments(fake: FakeBunker, after: int = 0) -> object:
    return [payment.public() for payment in fake.payments if payment.number > after]


def _hazards(fake: FakeBunker) -> object:
    return [hazard.public() for hazard in fake.hazards]


def _fund(fake: FakeBunker, address: str, sats: int) -> object:
    funding = fake.fund(address, sats)
    return {"transaction": funding.hex(), "txid": txid_of(funding)[::-1].hex(), "vout": 0}


def _inject(
    fake: FakeBunker,
    name: str,
    at: str | None = None,
    times: int | None = None,
    seconds: float | None = None,
) -> object:
    return fake.inject(name, at=at, times=times, seconds=seconds).public()


def _faults(fake: FakeBunker) -> object:
    return [armed.public() for armed in fake.faults.armed]


def _clear_faults(fake: FakeBunker) -> None:
    fake.faults.clear()


_FOR_A_COLDCARD: Endpoints = {
    ("POST", "reset"): _reset_coldcard,
    ("GET", "overview"): overview,
    ("GET", "audit"): _audit,
    ("GET", "psbt"): _psbt,
    ("GET", "totp"): _totp,
}
_FOR_A_BUNKER: Endpoints = {
    ("POST", "reset"): _reset_bunker,
    ("GET", "journal"): _journal,
    ("GET", "payments"): _payments,
    ("POST", "payments"): pay,
    ("GET", "hazards"): _hazards,
    ("POST", "fund"): _fund,
    ("GET", "faults"): _faults,
    ("POST", "faults"): _inject,
    ("DELETE", "faults"): _clear_faults,
}


def endpoints_of(fake: FakeColdcard) -> Endpoints:
    """What this kind of fake serves, by method and by path under /_fake/."""
    kind = type(fake)
    endpoints = {("GET", "state"): kind.state, **_FOR_A_COLDCARD}
    if issubclass(kind, FakeBunker):
        endpoints.update(_FOR_A_BUNKER)
    for name in EVENTS:
        if hasattr(kind, name):
            endpoints["POST", f"events/{name}"] = getattr(kind, name)
    return endpoints
