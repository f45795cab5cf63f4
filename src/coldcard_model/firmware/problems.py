"""What a firmware can object to, apart from a PSBT, and the words of release 5.6.1 for each.

A wording is a `str.format` template, and the names in its braces are the problem's fields. Other
releases override single entries in their profiles.
"""

from collections.abc import Mapping
from enum import auto

from ..errors import Problem

Wording = Mapping[Problem, str]


class RuleProblem(Problem):
    """Why one rule does not sign a payment."""

    WRONG_WALLET = auto()
    NOT_MULTISIG = auto()
    OVER_CAP = auto()
    NOT_WHITELISTED = auto()
    NO_ATTESTATION = auto()
    ATTESTATION_LENGTH = auto()
    ATTESTATION_HEADER = auto()
    ATTESTATION_INVALID = auto()
    ATTESTER_NOT_WHITELISTED = auto()
    NEEDS_KEYPAD = auto()
    NEEDS_USERS = auto()
    NEEDS_MORE_USERS = auto()
    OVER_BUDGET = auto()
    OWN_AMOUNT_UNKNOWN = auto()
    NO_OWN_AMOUNT = auto()
    LOW_SELF_TRANSFER = auto()
    UNEQUAL_COUNTS = auto()
    UNEQUAL_OWN_COUNTS = auto()
    UNEQUAL_AMOUNTS = auto()


class RefusalProblem(Problem):
    """Why a running policy refuses a request.

    `REJECTED` holds the rules' objections, or a veto that came first: `WARNINGS` or `NO_RULES`.
    """

    CANNOT_LOG = auto()
    WARNINGS = auto()
    NO_RULES = auto()
    BAD_CREDENTIAL = auto()
    REJECTED = auto()
    NO_MESSAGES = auto()
    MESSAGE_PATH = auto()


class CredentialProblem(Problem):
    """What is wrong with a user's password or code."""

    UNKNOWN_USER = auto()
    MISMATCH = auto()
    NOT_A_CODE = auto()
    STEP_TOO_EARLY = auto()
    REPLAY = auto()


class PolicyProblem(Problem):
    """Why a policy does not load."""

    NOT_AN_OBJECT = auto()
    NOT_A_LIST = auto()
    NOT_AN_INTEGER = auto()
    NOT_A_NUMBER = auto()
    NOT_TEXT = auto()
    OUT_OF_RANGE = auto()
    NO_RANGE = auto()
    WRONG_LENGTH = auto()
    UNKNOWN_KEYS = auto()
    BAD_PATH = auto()
    BAD_ADDRESS = auto()
    BAD_WHITELIST_MODE = auto()
    UNKNOWN_USER = auto()
    UNKNOWN_WALLET = auto()
    UNKNOWN_PATTERN = auto()
    REPEATED_USER = auto()
    OPTIONS_WITHOUT_WHITELIST = auto()
    LOG_CONFLICT = auto()
    LOCKER_UNREADABLE = auto()
    NO_PERIOD = auto()


class PathProblem(Problem):
    """What is wrong with a BIP-32 path."""

    NOT_PRINTABLE = auto()
    BAD_CHARACTERS = auto()
    TOO_DEEP = auto()
    EMPTY_STEP = auto()
    BAD_STEP = auto()


class MessageProblem(Problem):
    """What is wrong with a text that is to be signed."""

    NOT_PRINTABLE = auto()
    TOO_SHORT = auto()
    TOO_LONG = auto()
    SPACES = auto()
    LEADING_SPACE = auto()
    TRAILING_SPACE = auto()


class CommandProblem(Problem):
    """Why a command about users or the storage locker fails."""

    NAME_LENGTH = auto()
    NAME_RESERVED = auto()
    NAME_TAKEN = auto()
    NO_SECRET = auto()
    TOO_MANY_USERS = auto()
    TOO_MANY_CREDENTIALS = auto()
    LOCKER_FORBIDDEN = auto()
    LOCKER_USED_UP = auto()


WORDING: Wording = {
    RuleProblem.WRONG_WALLET: "wrong wallet",
    RuleProblem.NOT_MULTISIG: "not multisig",
    RuleProblem.OVER_CAP: "amount exceeded",
    RuleProblem.NOT_WHITELISTED: "non-whitelisted address: {address}",
    RuleProblem.NO_ATTESTATION: "missing attestation for output {index}",
    RuleProblem.ATTESTATION_LENGTH: "signature length",
    RuleProblem.ATTESTATION_HEADER: "unsupported recovery id: {header}",
    RuleProblem.ATTESTATION_INVALID: "invalid signature",
    RuleProblem.ATTESTER_NOT_WHITELISTED: "non-whitelisted attestation key for output {index}",
    RuleProblem.NEEDS_KEYPAD: "local operator didn't confirm",
    RuleProblem.NEEDS_USERS: "need user(s) confirmation",
    RuleProblem.NEEDS_MORE_USERS: "need more users to confirm (got {present} of {needed})",
    RuleProblem.OVER_BUDGET: "would exceed period spending",
    RuleProblem.OWN_AMOUNT_UNKNOWN: "unsupported types for __add__: 'int', 'NoneType'",
    RuleProblem.NO_OWN_AMOUNT: "divide by zero",
    RuleProblem.LOW_SELF_TRANSFER: (
        "does not meet self transfer threshold, expected: {minimum:.2f}, actual: {share:.2f}"
    ),
    RuleProblem.UNEQUAL_COUNTS: "unequal number of inputs and outputs",
    RuleProblem.UNEQUAL_OWN_COUNTS: "unequal number of own inputs and outputs",
    RuleProblem.UNEQUAL_AMOUNTS: "not all output amounts are equal",
    RefusalProblem.CANNOT_LOG: "Could not log details, and must_log is set",
    RefusalProblem.WARNINGS: "has {count} warning(s)",
    RefusalProblem.NO_RULES: "no txn signing allowed",
    RefusalProblem.BAD_CREDENTIAL: "User '{user}' gave wrong auth value: {why}",
    RefusalProblem.REJECTED: "Rejected: {why}",
    RefusalProblem.NO_MESSAGES: "Message signing not permitted",
    RefusalProblem.MESSAGE_PATH: "Message signing not enabled for that path",
    CredentialProblem.UNKNOWN_USER: "unknown user",
    CredentialProblem.MISMATCH: "mismatch",
    CredentialProblem.NOT_A_CODE: "expect otp",
    CredentialProblem.STEP_TOO_EARLY: "range",
    CredentialProblem.REPLAY: "replay",
    PolicyProblem.NOT_AN_OBJECT: "{key}: must be dict",
    PolicyProblem.NOT_A_LIST: "need a list for: {key}",
    PolicyProblem.NOT_AN_INTEGER: "{key}: must be integer",
    PolicyProblem.NOT_A_NUMBER: "{key}: must be float",
    PolicyProblem.NOT_TEXT: "{key}: must be string",
    PolicyProblem.OUT_OF_RANGE: "{key}: must be in range: [{low}..{high}]",
    PolicyProblem.NO_RANGE: "{key}: cannot be specified",
    PolicyProblem.WRONG_LENGTH: "{key}: length must be {low}..{high}",
    PolicyProblem.UNKNOWN_KEYS: "Unknown item: {keys}",
    PolicyProblem.BAD_PATH: "{key}: invalid path ({value})",
    PolicyProblem.BAD_ADDRESS: "bad address value: {value}",
    PolicyProblem.BAD_WHITELIST_MODE: "invalid whitelist mode: {value}",
    PolicyProblem.UNKNOWN_USER: "Unknown user: {value}",
    PolicyProblem.UNKNOWN_WALLET: "unknown or ambiguous MS wallet: {value}",
    PolicyProblem.UNKNOWN_PATTERN: "unknown pattern: {value}",
    PolicyProblem.REPEATED_USER: "dup users",
    PolicyProblem.OPTIONS_WITHOUT_WHITELIST: "whitelist options present with no whitelist",
    PolicyProblem.LOG_CONFLICT: "log conflict",
    PolicyProblem.LOCKER_UNREADABLE: "need allow_sl>=1",
    PolicyProblem.NO_PERIOD: "Needs period to be specified",
    PathProblem.NOT_PRINTABLE: "must be ascii printable",
    PathProblem.BAD_CHARACTERS: "invalid characters in path",
    PathProblem.TOO_DEEP: "too deep",
    PathProblem.EMPTY_STEP: "empty path component",
    PathProblem.BAD_STEP: "bad component: {step}",
    MessageProblem.NOT_PRINTABLE: "must be ascii printable",
    MessageProblem.TOO_SHORT: "msg too short (min. 2)",
    MessageProblem.TOO_LONG: "msg too long (max. 240)",
    MessageProblem.SPACES: "too many spaces together in msg(max. 3)",
    MessageProblem.LEADING_SPACE: "leading space(s) in msg",
    MessageProblem.TRAILING_SPACE: "trailing space(s) in msg",
    CommandProblem.NAME_LENGTH: "badlen",
    CommandProblem.NAME_RESERVED: "reserved",
    CommandProblem.NAME_TAKEN: "exists",
    CommandProblem.NO_SECRET: "badlen",
    CommandProblem.TOO_MANY_USERS: "too many",
    CommandProblem.TOO_MANY_CREDENTIALS: "toomany",
    CommandProblem.LOCKER_FORBIDDEN: "not allowed",
    CommandProblem.LOCKER_USED_UP: "consumed",
}
