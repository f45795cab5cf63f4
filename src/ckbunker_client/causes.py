"""Why something did not work, as a value that a program can act on."""

from enum import StrEnum


class Cause(StrEnum):
    """What stood in the way. docs/outcomes.md explains each."""

    # Said no
    POLICY = "policy"
    AUTH = "auth"
    WARNINGS = "warnings"
    NO_AUDIT_LOG = "no_audit_log"
    PERSON = "person"

    # The request
    BAD_PSBT = "bad_psbt"
    TRUNCATED = "truncated"
    NEWLINES_TRANSLATED = "newlines_translated"
    RAW_TRANSACTION = "raw_transaction"
    TOO_BIG = "too_big"
    OTHER_WALLET = "other_wallet"
    CHANGE_FRAUD = "change_fraud"
    BAD_FEE = "bad_fee"
    CANNOT_FINALIZE = "cannot_finalize"
    UNVERIFIABLE = "unverifiable"
    BAD_MESSAGE = "bad_message"
    BAD_REQUEST = "bad_request"
    CLOCK_SKEW = "clock_skew"

    # The bunker and the device
    DEVICE_MISSING = "device_missing"
    BUSY = "busy"
    NO_TURN = "no_turn"
    SLOT_TAKEN = "slot_taken"
    FOREIGN_CREDENTIALS = "foreign_credentials"
    BUNKER_ERROR = "bunker_error"

    # What came back
    WRONG_TRANSACTION = "wrong_transaction"
    BAD_SIGNATURE = "bad_signature"
    LOST_RESULT = "lost_result"
    BROADCAST_LOST = "broadcast_lost"

    # The connection
    TIMEOUT = "timeout"
    UNREACHABLE = "unreachable"
    TLS = "tls"
    PROXY = "proxy"
    BAD_GATEWAY = "bad_gateway"
    ACCESS_GATE = "access_gate"
    BOT_CHALLENGE = "bot_challenge"
    REDIRECTED = "redirected"
    LOGIN_REQUIRED = "login_required"
    LOGIN_FAILED = "login_failed"
    NOT_A_BUNKER = "not_a_bunker"
    UPGRADE_BLOCKED = "upgrade_blocked"
    CONNECTION_LOST = "connection_lost"
    GARBLED = "garbled"
