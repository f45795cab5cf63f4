"""What a Coldcard answers: plain calls, on an injected clock and random source."""

from .bitcoin import paths, psbt, psbt_fields
from .bitcoin.chain import (
    CHAINS,
    WITNESS_FORMS,
    Chain,
    Form,
    address_of,
    classify,
    locking_script,
    script_of,
)
from .bitcoin.descriptors import (
    USUAL_BRANCHES,
    AccountKey,
    Address,
    Branches,
    Descriptor,
    DescriptorFault,
    Expression,
    fill_wallet_policy,
    read_expression,
    without_checksum,
    wrap,
)
from .bitcoin.keys import Keyring, Origin, PrivateKey
from .bitcoin.multisig import Wallet, is_multisig, quorum
from .bitcoin.psbt_fields import OUT_TAP_PATH, PARTIAL_SIG, TAP_KEY_SIG, Fields, entries
from .bitcoin.setup_file import SetupFile
from .bitcoin.sighash import SIGHASH_NONE
from .bitcoin.transaction import (
    FINAL_SEQUENCE,
    Transaction,
    TxIn,
    TxOut,
    compact,
    read_body,
    txid_of,
    uint32,
)
from .device.coldcard import Coldcard
from .device.hsm import MAX_REFUSALS, Hsm
from .device.prompt import Prompt
from .device.spending import spend_of
from .device.users import (
    MAX_NAME,
    MAX_USERS,
    Mode,
    Offer,
    Users,
    local_code,
    password_key,
    password_token,
)
from .errors import (
    Busy,
    DeviceError,
    NotModelled,
    Objection,
    PolicyError,
    Problem,
    Refused,
    explain,
)
from .firmware import DEFAULT_FIRMWARE, FIRMWARES, RELEASES_BETWEEN, Firmware, firmware_named
from .firmware.micropython import read_json
from .firmware.problems import CredentialProblem, PolicyProblem, RefusalProblem, RuleProblem
from .firmware.psbt_enrolment import EnrolmentProblem
from .firmware.psbt_problems import PsbtProblem, PsbtWarning, SigningProblem
from .firmware.psbt_traits import Importer
from .firmware.ticks import TICK_WRAP_SECONDS, UPTIME_AFTER_WRAP
from .policy.budgets import Budgets
from .policy.loader import MAX_SATS, after_reboot, load_policy
from .policy.policy import PATTERNS, SINGLE_SIGNER, Policy, Rule, WhitelistOptions
from .policy.spend import Coin, Payout, Spend
from .policy.summary import ANY_PATH, describe_rule, summarise
from .policy.verdict import Verdict, judge, objections
from .review.findings import Review
from .review.inputs import input_addresses
from .review.outputs import FEE_WARNING_PERCENT
from .review.review import review_psbt
from .usb import PACKET_SIZE, Answer, Request, Timer, UsbPort

__all__ = [
    "ANY_PATH",
    "CHAINS",
    "DEFAULT_FIRMWARE",
    "FEE_WARNING_PERCENT",
    "FINAL_SEQUENCE",
    "FIRMWARES",
    "MAX_NAME",
    "MAX_REFUSALS",
    "MAX_SATS",
    "MAX_USERS",
    "OUT_TAP_PATH",
    "PACKET_SIZE",
    "PARTIAL_SIG",
    "PATTERNS",
    "RELEASES_BETWEEN",
    "SIGHASH_NONE",
    "SINGLE_SIGNER",
    "TAP_KEY_SIG",
    "TICK_WRAP_SECONDS",
    "UPTIME_AFTER_WRAP",
    "USUAL_BRANCHES",
    "WITNESS_FORMS",
    "AccountKey",
    "Address",
    "Answer",
    "Branches",
    "Budgets",
    "Busy",
    "Chain",
    "Coin",
    "Coldcard",
    "CredentialProblem",
    "Descriptor",
    "DescriptorFault",
    "DeviceError",
    "EnrolmentProblem",
    "Expression",
    "Fields",
    "Firmware",
    "Form",
    "Hsm",
    "Importer",
    "Keyring",
    "Mode",
    "NotModelled",
    "Objection",
    "Offer",
    "Origin",
    "Payout",
    "Policy",
    "PolicyError",
    "PolicyProblem",
    "PrivateKey",
    "Problem",
    "Prompt",
    "PsbtProblem",
    "PsbtWarning",
    "RefusalProblem",
    "Refused",
    "Request",
    "Review",
    "Rule",
    "RuleProblem",
    "SetupFile",
    "SigningProblem",
    "Spend",
    "Timer",
    "Transaction",
    "TxIn",
    "TxOut",
    "UsbPort",
    "Users",
    "Verdict",
    "Wallet",
    "WhitelistOptions",
    "address_of",
    "after_reboot",
    "classify",
    "compact",
    "describe_rule",
    "entries",
    "explain",
    "fill_wallet_policy",
    "firmware_named",
    "input_addresses",
    "is_multisig",
    "judge",
    "load_policy",
    "local_code",
    "locking_script",
    "objections",
    "password_key",
    "password_token",
    "paths",
    "psbt",
    "psbt_fields",
    "quorum",
    "read_body",
    "read_expression",
    "read_json",
    "review_psbt",
    "script_of",
    "spend_of",
    "summarise",
    "txid_of",
    "uint32",
    "without_checksum",
    "wrap",
]
