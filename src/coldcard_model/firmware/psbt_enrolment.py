"""What a firmware can object to in a multisig wallet, and the words of release 5.6.1 for each."""

from enum import auto

from ..errors import Problem
from .problems import Wording


class EnrolmentProblem(Problem):
    """Why a multisig wallet is not enrolled."""

    BAD_POLICY_LINE = auto()
    BAD_DERIVATION_LINE = auto()
    BLANK_DERIVATION_LINE = auto()
    BAD_FORMAT_LINE = auto()
    NO_DESCRIPTOR_KEY = auto()
    EMPTY_DESCRIPTOR_KEY = auto()
    JSON_NAME_LENGTH = auto()
    POLICY_KEY_COUNT = auto()
    POLICY_KEY_ORDER = auto()
    BAD_CHECKSUM = auto()
    NOT_A_DESCRIPTOR = auto()
    UNSORTED = auto()
    THRESHOLD_TOO_HIGH = auto()
    NO_KEY_ORIGIN = auto()
    BAD_FINGERPRINT = auto()
    BAD_ORIGIN_PATH = auto()
    NOT_AN_XPUB = auto()
    HARDENED_BRANCH = auto()
    BAD_BRANCHES = auto()
    NOT_RANGED = auto()
    OVERLAPPING_BRANCHES = auto()
    UNREADABLE_XPUB = auto()
    OTHER_CHAIN = auto()
    NO_FINGERPRINT = auto()
    WRONG_FINGERPRINT = auto()
    WRONG_MASTER_FINGERPRINT = auto()
    OTHER_STEP = auto()
    NO_DERIVATION = auto()
    WRONG_DEPTH = auto()
    NOT_OUR_KEY = auto()
    NO_KEYS = auto()
    NAME_NOT_ASCII = auto()
    NAME_LENGTH = auto()
    QUORUM_RANGE = auto()
    KEY_COUNT = auto()
    WE_ARE_MISSING = auto()
    WE_ARE_REPEATED = auto()
    REPEATED_KEY = auto()
    OUR_KEY_AS_COSIGNER = auto()
    REPEATED_FINGERPRINT = auto()
    DUPLICATE_WALLET = auto()
    DUPLICATE_NAME = auto()


_BAD_NAME = "name must be ascii, 1..20 long"
_BAD_BRANCHES = "Invalid subderivation path - only 0/* or <0;1>/* allowed"

ENROLMENT_WORDING: Wording = {
    EnrolmentProblem.BAD_POLICY_LINE: "bad policy line",
    EnrolmentProblem.BAD_DERIVATION_LINE: "bad derivation line: {reason}",
    EnrolmentProblem.BLANK_DERIVATION_LINE: "bad derivation line: blank",
    EnrolmentProblem.BAD_FORMAT_LINE: "bad format line",
    EnrolmentProblem.NO_DESCRIPTOR_KEY: "'desc' key required",
    EnrolmentProblem.EMPTY_DESCRIPTOR_KEY: "'desc' empty",
    EnrolmentProblem.JSON_NAME_LENGTH: "'name' length",
    EnrolmentProblem.POLICY_KEY_COUNT: "Invalid policy",
    EnrolmentProblem.POLICY_KEY_ORDER: "Out of order",
    EnrolmentProblem.BAD_CHECKSUM: "Wrong checksum {given}, expected {expected}",
    EnrolmentProblem.NOT_A_DESCRIPTOR: "Unsupported descriptor. Supported: sh(), sh(wsh()), wsh().",
    EnrolmentProblem.UNSORTED: 'Unsorted multisig "multi(...)" not allowed',
    EnrolmentProblem.THRESHOLD_TOO_HIGH: "M must be <= N: got M={threshold} and N={count}",
    EnrolmentProblem.NO_KEY_ORIGIN: "Key origin info is required for {key}",
    EnrolmentProblem.BAD_FINGERPRINT: "non-hex digit found",
    EnrolmentProblem.BAD_ORIGIN_PATH: "{reason}",
    EnrolmentProblem.NOT_AN_XPUB: "Only extended public keys are supported",
    EnrolmentProblem.HARDENED_BRANCH: "Cannot use hardened sub derivation path",
    EnrolmentProblem.BAD_BRANCHES: _BAD_BRANCHES,
    EnrolmentProblem.NOT_RANGED: _BAD_BRANCHES,
    EnrolmentProblem.OVERLAPPING_BRANCHES: "Non-disjoint multipath",
    EnrolmentProblem.UNREADABLE_XPUB: "unable to parse xpub",
    EnrolmentProblem.OTHER_CHAIN: "wrong chain",
    EnrolmentProblem.NO_FINGERPRINT: "need fingerprint",
    EnrolmentProblem.WRONG_FINGERPRINT: "xfp depth=1 wrong",
    EnrolmentProblem.WRONG_MASTER_FINGERPRINT: "master xfp mismatch",
    EnrolmentProblem.OTHER_STEP: "{own} != {stated}",
    EnrolmentProblem.NO_DERIVATION: "empty deriv",
    EnrolmentProblem.WRONG_DEPTH: "deriv {steps} != {depth} xpub depth (xfp={fingerprint})",
    EnrolmentProblem.NOT_OUR_KEY: "[{fingerprint}/{path}] wrong pubkey",
    EnrolmentProblem.NO_KEYS: "need xpubs",
    EnrolmentProblem.NAME_NOT_ASCII: _BAD_NAME,
    EnrolmentProblem.NAME_LENGTH: _BAD_NAME,
    EnrolmentProblem.QUORUM_RANGE: "M/N range",
    EnrolmentProblem.KEY_COUNT: "wrong # of xpubs, expect {count}",
    EnrolmentProblem.WE_ARE_MISSING: "my key not included",
    EnrolmentProblem.WE_ARE_REPEATED: "my key included more than once",
    EnrolmentProblem.REPEATED_KEY: "same key under two XFPs",
    EnrolmentProblem.OUR_KEY_AS_COSIGNER: "[{fingerprint}] is our key",
    EnrolmentProblem.REPEATED_FINGERPRINT: "dup XFP",
    # These two are only on the screen, where OK then saves nothing.
    EnrolmentProblem.DUPLICATE_WALLET: "Duplicate wallet. All details are the same as existing!",
    EnrolmentProblem.DUPLICATE_NAME: "Duplicate wallet. Name already exists.",
}
