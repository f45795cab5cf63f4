"""An in-process CKBunker and Coldcard."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from coldcard_model import NotModelled, PolicyError

from .builders.accounts import Account, DescriptorAccount, multisig_setup
from .builders.policies import (
    ALICE_SECRET,
    TWO_TIER,
    PolicyJson,
    RuleJson,
    names_in,
    policy,
    read_policy_file,
    rule,
)
from .builders.psbts import Flaw, Payment, build_psbt
from .bunker import EVENTS, FakeBunker, Setup
from .clock import Clock, SystemClock, VirtualClock
from .coldcard import FakeColdcard
from .coldcard.settings import MNEMONIC, DeviceSetup, SetupError, User
from .coldcard.usb_socket import serve_usb
from .server.faults import ArmedFault, Fault, Point
from .server.observers.hazards import Hazard, HazardId
from .server.observers.payments import PaymentRecord

if TYPE_CHECKING:
    from .app import running, serve

__all__ = [
    "ALICE_SECRET",
    "EVENTS",
    "MNEMONIC",
    "TWO_TIER",
    "Account",
    "ArmedFault",
    "Clock",
    "DescriptorAccount",
    "DeviceSetup",
    "FakeBunker",
    "FakeColdcard",
    "Fault",
    "Flaw",
    "Hazard",
    "HazardId",
    "NotModelled",
    "Payment",
    "PaymentRecord",
    "Point",
    "PolicyError",
    "PolicyJson",
    "RuleJson",
    "Setup",
    "SetupError",
    "SystemClock",
    "User",
    "VirtualClock",
    "build_psbt",
    "multisig_setup",
    "names_in",
    "policy",
    "read_policy_file",
    "rule",
    "running",
    "serve",
    "serve_usb",
]


def __getattr__(name: str) -> Any:
    """Serving is loaded on demand, because aiohttp is slow to import."""
    if name in ("running", "serve"):
        return getattr(import_module(".app", __name__), name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
