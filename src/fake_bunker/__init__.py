"""An in-process CKBunker and Coldcard."""

from coldcard_model.errors import NotModelled, PolicyError

from .builders.accounts import Account, DescriptorAccount, multisig_setup
from .builders.policies import ALICE_SECRET, TWO_TIER, PolicyJson, RuleJson, policy, rule
from .builders.psbts import Flaw, Payment, build_psbt
from .bunker import FakeBunker
from .clock import Clock, SystemClock, VirtualClock
from .server.faults import ArmedFault, Fault, Point
from .settings import MNEMONIC, SetupError, User

__all__ = [
    "ALICE_SECRET",
    "MNEMONIC",
    "TWO_TIER",
    "Account",
    "ArmedFault",
    "Clock",
    "DescriptorAccount",
    "FakeBunker",
    "Fault",
    "Flaw",
    "NotModelled",
    "Payment",
    "Point",
    "PolicyError",
    "PolicyJson",
    "RuleJson",
    "SetupError",
    "SystemClock",
    "User",
    "VirtualClock",
    "build_psbt",
    "multisig_setup",
    "policy",
    "rule",
]
