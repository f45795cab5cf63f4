"""An in-process CKBunker and Coldcard."""

from coldcard_model.errors import NotModelled, PolicyError

from .builders.accounts import Account, DescriptorAccount, multisig_setup
from .builders.policies import ALICE_SECRET, TWO_TIER, PolicyJson, RuleJson, policy, rule
from .builders.psbts import Flaw, Payment, build_psbt
from .bunker import FakeBunker, Setup
from .clock import Clock, SystemClock, VirtualClock
from .coldcard import FakeColdcard
from .coldcard.settings import MNEMONIC, DeviceSetup, SetupError, User
from .server.faults import ArmedFault, Fault, Point
from .server.observers.hazards import Hazard, HazardId
from .server.observers.payments import PaymentRecord

__all__ = [
    "ALICE_SECRET",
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
    "policy",
    "rule",
]
