"""What each release does on its USB port: its commands, its limits, and its words."""

from dataclasses import dataclass, replace
from enum import auto

from ..errors import Problem
from .problems import Wording


class FramingProblem(Problem):
    """Why packets do not make a command. The answer starts with `fram`."""

    EMPTY_PACKET = auto()
    SHORT_PACKET = auto()
    LONG_PACKET = auto()
    LONG_MESSAGE = auto()
    SHORT_MESSAGE = auto()
    NOT_ENCRYPTED = auto()
    NO_SESSION = auto()
    UNREADABLE_COMMAND = auto()
    UNKNOWN_ENCRYPTION = auto()
    SESSION_IS_FINAL = auto()


class UsbProblem(Problem):
    """Why a command fails. The answer starts with `err_`."""

    UNKNOWN_COMMAND = auto()
    UNKNOWN_SIMULATOR_COMMAND = auto()
    FORBIDDEN_IN_HSM_MODE = auto()
    HSM_SWITCH_OFF = auto()
    NEEDS_HSM_MODE = auto()
    NEEDS_ENCRYPTION = auto()
    MISSING_ARGUMENTS = auto()
    BAD_LENGTH = auto()
    UNEXPLAINED = auto()
    CRASH = auto()
    BAD_PUBKEY = auto()
    NO_REQUEST = auto()
    RESULT_IS_NO_FILE = auto()
    WRONG_CHECKSUM = auto()
    REPLACED_BEFORE_REVIEW = auto()
    REPLACED_BEFORE_APPROVAL = auto()
    UNALIGNED_UPLOAD = auto()
    UPLOAD_OUT_OF_ORDER = auto()
    UPLOAD_TOO_LONG = auto()
    UPLOAD_IS_NO_PSBT = auto()
    NO_SUCH_FILE = auto()
    DOWNLOAD_PAST_THE_END = auto()
    EMPTY_DOWNLOAD = auto()
    NO_RESULT = auto()
    FILE_IS_NO_RESULT = auto()
    OUTSIDE_THE_RESULT = auto()
    UNKNOWN_ADDRESS_FORMAT = auto()
    UNKNOWN_MESSAGE_FORMAT = auto()
    NO_SAVED_POLICY = auto()
    INVALID_POLICY = auto()
    POLICY_IS_NO_JSON = auto()
    POLICY_IS_NO_OBJECT = auto()
    UNKNOWN_WALLET = auto()
    LONG_WALLET_NAME = auto()
    BAD_BRANCH = auto()
    BAD_INDEX = auto()


# Where the firmware names a line of its source, 000 stands for the number.
_WORDING: Wording = {
    FramingProblem.EMPTY_PACKET: "timeout",
    FramingProblem.SHORT_PACKET: "short",
    FramingProblem.LONG_PACKET: "long",
    FramingProblem.LONG_MESSAGE: "xlong",
    FramingProblem.SHORT_MESSAGE: "badsz",
    FramingProblem.NOT_ENCRYPTED: "must encrypt",
    FramingProblem.NO_SESSION: "no key",
    FramingProblem.UNREADABLE_COMMAND: "decode",
    FramingProblem.UNKNOWN_ENCRYPTION: "bad ncry version",
    FramingProblem.SESSION_IS_FINAL: "crypto already set up",
    UsbProblem.UNKNOWN_COMMAND: "Unknown cmd",
    UsbProblem.UNKNOWN_SIMULATOR_COMMAND: "Unknown SIMULATOR cmd",
    UsbProblem.FORBIDDEN_IN_HSM_MODE: "Not allowed in HSM mode",
    UsbProblem.HSM_SWITCH_OFF: "HSM commands disabled",
    UsbProblem.NEEDS_HSM_MODE: "need hsm",
    UsbProblem.NEEDS_ENCRYPTION: "must encrypt",
    UsbProblem.MISSING_ARGUMENTS: "buffer too small",
    UsbProblem.BAD_LENGTH: "badlen",
    UsbProblem.UNEXPLAINED: "Assertion {file}:000",
    UsbProblem.CRASH: "Confused usb.py:000",
    UsbProblem.BAD_PUBKEY: "secp256k1_ec_pubkey_parse",
    UsbProblem.NO_REQUEST: "No active request",
    UsbProblem.RESULT_IS_NO_FILE: "too many values to unpack (expected 2)",
    UsbProblem.WRONG_CHECKSUM: "Checksum",
    UsbProblem.REPLACED_BEFORE_REVIEW: "PSBT checksum mismatch",
    UsbProblem.REPLACED_BEFORE_APPROVAL: "Transaction modified",
    UsbProblem.UNALIGNED_UPLOAD: "alignment",
    UsbProblem.UPLOAD_OUT_OF_ORDER: "offset",
    UsbProblem.UPLOAD_TOO_LONG: "long",
    UsbProblem.UPLOAD_IS_NO_PSBT: "psbt",
    UsbProblem.NO_SUCH_FILE: "bad fnum",
    UsbProblem.DOWNLOAD_PAST_THE_END: "bad offset",
    UsbProblem.EMPTY_DOWNLOAD: "len",
    UsbProblem.NO_RESULT: "not allowed",
    UsbProblem.FILE_IS_NO_RESULT: "not allowed: file no",
    UsbProblem.OUTSIDE_THE_RESULT: "not allowed: out of bounds",
    UsbProblem.UNKNOWN_ADDRESS_FORMAT: "Unknown/unsupported addr format",
    UsbProblem.UNKNOWN_MESSAGE_FORMAT: (
        "Invalid address format: '{code}'\n\nChoose from p2pkh, p2wpkh, p2sh-p2wpkh."
    ),
    UsbProblem.NO_SAVED_POLICY: "No existing policy",
    UsbProblem.INVALID_POLICY: "HSM Policy invalid: {file}:000: {reason}",
    UsbProblem.POLICY_IS_NO_JSON: "JSON parse fail",
    UsbProblem.POLICY_IS_NO_OBJECT: "'{kind}' object has no attribute 'get'",
    UsbProblem.UNKNOWN_WALLET: "Miniscript wallet not found",
    UsbProblem.LONG_WALLET_NAME: "name len",
    UsbProblem.BAD_BRANCH: "change not bool",
    UsbProblem.BAD_INDEX: "child idx",
}


@dataclass(frozen=True, kw_only=True)
class UsbProfile:
    """One release's USB port."""

    built: str
    """When it was tagged, as YYMMDDHHMM."""
    wording: Wording
    lacks: frozenset[bytes]
    """The commands that only other releases know."""
    max_psbt: int
    max_wallet_file: int
    checks_lengths: bool
    """Bytes left over after a command's arguments are an error."""
    guards_files: bool
    """Uploads go in order and wait for the screen, and only the last result can be downloaded."""
    picks_secrets: bool
    """A new user with an empty secret gets a random one."""
    reports_framing_errors: bool
    """Otherwise the answer lacks its last-packet flag, so that the host waits in vain."""
    checks_message_first: bool
    """A bad message gets its error even while the device is busy."""
    address_clears_screen: bool
    """Showing an address drops a waiting request. Otherwise the device is busy."""


_MINISCRIPT_COMMANDS = frozenset({b"mins", b"msas", b"msdl", b"msgt", b"msls", b"mspl"})

MK4_5_6_USB = UsbProfile(
    built="2608201336",
    wording=_WORDING,
    lacks=_MINISCRIPT_COMMANDS,
    max_psbt=2 * 1024 * 1024,
    max_wallet_file=4000,
    checks_lengths=True,
    guards_files=True,
    picks_secrets=False,
    reports_framing_errors=True,
    checks_message_first=False,
    address_clears_screen=True,
)

MK4_5_4_USB = replace(
    MK4_5_6_USB, built="2511031527", checks_lengths=False, guards_files=False, picks_secrets=True
)

EDGE_USB = replace(
    MK4_5_4_USB,
    built="2607311609",
    wording={
        **_WORDING,
        UsbProblem.UNKNOWN_MESSAGE_FORMAT: "Unsupported address format: '{name}'",
    },
    lacks=frozenset({b"msck", b"p2sh"}),
    max_wallet_file=6400,
)

MK3_USB = replace(
    MK4_5_4_USB,
    built="2607311248",
    wording={**_WORDING, UsbProblem.UNKNOWN_MESSAGE_FORMAT: "Unknown/unsupported addr format"},
    lacks=_MINISCRIPT_COMMANDS | {b"rest"},
    max_psbt=384 * 1024,
    reports_framing_errors=False,
    checks_message_first=True,
    address_clears_screen=False,
)
