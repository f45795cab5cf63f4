"""What a firmware can object to in a PSBT, and the words of release 5.6.1 for each."""

from enum import auto

from ..errors import Problem
from .problems import Wording


class PsbtProblem(Problem):
    """Why the device cannot process a PSBT. None of these counts as a refusal."""

    UNREADABLE = auto()
    INVALID = auto()
    REPEATED_KEY = auto()
    NO_KEY_PATHS = auto()
    OTHER_WALLET = auto()
    NOTHING_TO_SIGN = auto()
    ALREADY_SIGNED = auto()
    DUPLICATE_INPUT = auto()
    MISSING_UTXO = auto()
    MISSING_PREVIOUS_TX = auto()
    AMOUNT_CHANGED = auto()
    TAPROOT_INPUT = auto()
    UNKNOWN_INPUT_SCRIPT = auto()
    WRONG_PUBKEY = auto()
    WRONG_KEY_HASH = auto()
    MISSING_INPUT_SCRIPT = auto()
    MISSING_WITNESS_SCRIPT = auto()
    UNKNOWN_MULTISIG = auto()
    MULTISIG_MISMATCH = auto()
    XPUBS_NOT_OURS = auto()
    XPUBS_UNKNOWN = auto()
    NEEDS_ENROLMENT = auto()
    MISSING_CHANGE_SCRIPT = auto()
    MISSING_MULTISIG_CHANGE_SCRIPT = auto()
    FALSE_CHANGE = auto()
    FALSE_P2PK_CHANGE = auto()
    FALSE_MULTISIG_CHANGE = auto()
    FALSE_WITNESS_SCRIPT = auto()
    FALSE_REDEEM_SCRIPT = auto()
    OVERSPEND = auto()
    FEE_TOO_HIGH = auto()
    UNKNOWN_SIGHASH = auto()
    CONSOLIDATION_SIGHASH = auto()
    SIGHASH_NONE = auto()
    SIGHASH_SINGLE = auto()


class SigningProblem(Problem):
    """What can fail after the approval, when the budget is spent already."""

    FALSE_CHANGE_PATH = auto()
    CANNOT_SIGN = auto()
    CANNOT_FINALIZE = auto()


class ScriptProblem(Problem):
    """Why a script is not that of an enrolled multisig wallet."""

    NOT_MULTISIG = auto()
    QUORUM_RANGE = auto()
    LENGTH = auto()
    NOT_A_KEY = auto()
    UNCOMPRESSED_KEY = auto()
    OTHER_QUORUM = auto()
    KEY_WITHOUT_PATH = auto()
    UNKNOWN_COSIGNER = auto()
    SHALLOW_PATH = auto()
    HARDENED_PATH = auto()
    WRONG_KEY = auto()
    WRONG_ACCOUNT_KEY = auto()
    UNSORTED = auto()
    OTHER_ADDRESS = auto()
    OTHER_WRAPPED_ADDRESS = auto()
    NO_COMMON_INDEX = auto()
    NO_SUCH_WALLET = auto()


class PsbtWarning(Problem):
    """What the device points out, and a policy without `warnings_ok` refuses."""

    ZERO_FINGERPRINT = auto()
    IDLE_LOCKTIME = auto()
    UNKNOWN_COINS = auto()
    UNVERIFIED_COINS = auto()
    FOREIGN_INPUTS = auto()
    SIGNED_INPUTS = auto()
    BIG_FEE = auto()
    MANY_OP_RETURNS = auto()
    LONG_OP_RETURN = auto()
    MANY_AND_LONG_OP_RETURNS = auto()
    UNKNOWN_SCRIPTS = auto()
    ZERO_OUTPUTS = auto()
    CHANGE_PATH_LENGTH = auto()
    CHANGE_PATH_HARDENING = auto()
    CHANGE_PATH_PREFIX = auto()
    CHANGE_PATH_BRANCH = auto()
    CHANGE_PATH_GAP = auto()
    UNUSUAL_SIGHASH = auto()


NOT_OURS = "None of the keys involved in this transaction belong to this Coldcard"
_NO_FEE = "Unable to calculate fee: Some input(s)"
_NOT_RELAYED = "OP_RETURN: TX may not be relayed by some nodes."
_MANY = "\nMultiple OP_RETURN outputs: {count}"
_LONG = "\nOP_RETURN > 80 bytes"


def _odd_change(oddity: str) -> str:
    return "Troublesome Change Outs: Output#{index}: " + oddity + ": {path}{expectation}"


PSBT_WORDING: Wording = {
    PsbtProblem.UNREADABLE: "PSBT parse failed",
    PsbtProblem.INVALID: "Invalid PSBT",
    PsbtProblem.REPEATED_KEY: "Duplicate key. Key for unknown value already provided in {place}.",
    PsbtProblem.NO_KEY_PATHS: "PSBT does not contain any key path information.",
    PsbtProblem.OTHER_WALLET: NOT_OURS + " (need {ours}, found {found})",
    PsbtProblem.NOTHING_TO_SIGN: NOT_OURS,
    PsbtProblem.ALREADY_SIGNED: "Transaction looks completely signed already?",
    PsbtProblem.DUPLICATE_INPUT: "Duplicate inputs",
    PsbtProblem.MISSING_UTXO: "Missing own UTXO(s). Cannot determine value being signed",
    PsbtProblem.MISSING_PREVIOUS_TX: "Legacy input #{index} requires non-witness UTXO",
    PsbtProblem.AMOUNT_CHANGED: "Input#{index}: Expected {known} but PSBT claims {claimed} {chain}",
    PsbtProblem.TAPROOT_INPUT: "Install EDGE firmware to spend taproot.",
    PsbtProblem.UNKNOWN_INPUT_SCRIPT: "Unhandled scriptPubKey: {script}",
    PsbtProblem.WRONG_PUBKEY: "Input #{index}: pubkey wrong",
    PsbtProblem.WRONG_KEY_HASH: "Input #{index}: pubkey vs. address wrong",
    PsbtProblem.MISSING_INPUT_SCRIPT: "Missing redeem/witness script for input #{index}",
    PsbtProblem.MISSING_WITNESS_SCRIPT: "Need witness script for input #{index}",
    PsbtProblem.UNKNOWN_MULTISIG: "Unknown multisig wallet",
    PsbtProblem.MULTISIG_MISMATCH: "Input #{index}: {reason}",
    PsbtProblem.XPUBS_NOT_OURS: "My XFP not involved",
    PsbtProblem.XPUBS_UNKNOWN: "XPUBs in PSBT do not match any existing wallet",
    PsbtProblem.NEEDS_ENROLMENT: "MS enroll not allowed in HSM mode",
    PsbtProblem.MISSING_CHANGE_SCRIPT: "Missing redeem script for output #{index}",
    PsbtProblem.MISSING_MULTISIG_CHANGE_SCRIPT: (
        "Missing redeem/witness script for multisig output #{index}"
    ),
    PsbtProblem.FALSE_CHANGE: "Output#{index}: Change output is fraudulent",
    PsbtProblem.FALSE_P2PK_CHANGE: "Output#{index}: P2PK change output is fraudulent",
    PsbtProblem.FALSE_MULTISIG_CHANGE: (
        "Output#{index}: P2WSH or P2SH change output script: {reason}"
    ),
    PsbtProblem.FALSE_WITNESS_SCRIPT: "Output#{index}: P2WSH witness script has wrong hash",
    PsbtProblem.FALSE_REDEEM_SCRIPT: (
        "Output#{index}: P2SH-P2WSH redeem script provided, and doesn't match"
    ),
    PsbtProblem.OVERSPEND: "Outputs worth more than inputs!",
    PsbtProblem.FEE_TOO_HIGH: (
        "Network fee bigger than {limit}% of total amount (it is {percent:.0f}%)."
    ),
    PsbtProblem.UNKNOWN_SIGHASH: "Unsupported sighash flag 0x{flag:x}",
    PsbtProblem.CONSOLIDATION_SIGHASH: (
        "Only sighash ALL is allowed for pure consolidation transactions."
    ),
    PsbtProblem.SIGHASH_NONE: "Sighash NONE is not allowed as funds could be going anywhere.",
    PsbtProblem.SIGHASH_SINGLE: "Sighash SINGLE is not allowed as some outputs could be changed.",
    SigningProblem.FALSE_CHANGE_PATH: (
        "Output#{index}: Deception regarding change output. "
        "BIP-32 path doesn't match actual address."
    ),
    SigningProblem.CANNOT_SIGN: "Signing failed late",
    SigningProblem.CANNOT_FINALIZE: "PSBT output failed",
    ScriptProblem.NOT_MULTISIG: "need CHECKMULTISIG",
    ScriptProblem.QUORUM_RANGE: "M/N range",
    ScriptProblem.LENGTH: "bad len",
    ScriptProblem.NOT_A_KEY: "data",
    ScriptProblem.UNCOMPRESSED_KEY: "Y val",
    ScriptProblem.OTHER_QUORUM: "wrong M/N in script",
    ScriptProblem.KEY_WITHOUT_PATH: "unexpected pubkey",
    ScriptProblem.UNKNOWN_COSIGNER: "pk#{number} wrong, unknown XFP",
    ScriptProblem.SHALLOW_PATH: "pk#{number} wrong, too shallow",
    ScriptProblem.HARDENED_PATH: "hard deriv",
    ScriptProblem.WRONG_KEY: "pk#{number} wrong, tried: [{fingerprint}{path}]",
    ScriptProblem.WRONG_ACCOUNT_KEY: "pk#{number} wrong, tried: [{fingerprint}]",
    ScriptProblem.UNSORTED: "BIP-67 violation",
    ScriptProblem.OTHER_ADDRESS: "spk mismatch",
    ScriptProblem.OTHER_WRAPPED_ADDRESS: "spk mismatch",
    ScriptProblem.NO_COMMON_INDEX: "derivation indexes",
    ScriptProblem.NO_SUCH_WALLET: "Multisig wallet with those fingerprints not found",
    PsbtWarning.ZERO_FINGERPRINT: (
        "Zero XFP: Assuming XFP of zero should be replaced by correct XFP"
    ),
    PsbtWarning.IDLE_LOCKTIME: (
        "Bad Locktime: Locktime has no effect! None of the nSequences decremented."
    ),
    PsbtWarning.UNKNOWN_COINS: _NO_FEE + " haven't provided UTXO(s): {inputs}",
    PsbtWarning.UNVERIFIED_COINS: _NO_FEE + " provided unverified witness UTXO(s): {inputs}",
    PsbtWarning.FOREIGN_INPUTS: (
        "Limited Signing: We are not signing these inputs, because we do not know the key: {inputs}"
    ),
    PsbtWarning.SIGNED_INPUTS: (
        "Partly Signed Already: "
        "Some input(s) provided were already completely signed by other parties: {inputs}"
    ),
    PsbtWarning.BIG_FEE: (
        "Big Fee: Network fee is more than {limit}% of total value ({percent:.1f}%)."
    ),
    PsbtWarning.MANY_OP_RETURNS: _NOT_RELAYED + _MANY,
    PsbtWarning.LONG_OP_RETURN: _NOT_RELAYED + _LONG,
    PsbtWarning.MANY_AND_LONG_OP_RETURNS: _NOT_RELAYED + _MANY + _LONG,
    PsbtWarning.UNKNOWN_SCRIPTS: "Output?: Sending to {count} not well understood script(s).",
    PsbtWarning.ZERO_OUTPUTS: "Zero Value: Non-standard zero value output(s).",
    PsbtWarning.CHANGE_PATH_LENGTH: _odd_change("has wrong path length ({length} not {usual})"),
    PsbtWarning.CHANGE_PATH_HARDENING: _odd_change("has different hardening pattern"),
    PsbtWarning.CHANGE_PATH_PREFIX: _odd_change("goes to diff path prefix"),
    PsbtWarning.CHANGE_PATH_BRANCH: _odd_change("2nd last component not 0 or 1"),
    PsbtWarning.CHANGE_PATH_GAP: _odd_change("last component beyond reasonable gap"),
    PsbtWarning.UNUSUAL_SIGHASH: (
        "Caution: Some inputs have unusual SIGHASH values not used in typical cases."
    ),
}
