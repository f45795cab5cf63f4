"""How a firmware treats PSBTs and multisig wallets: one field for each way in which two differ."""

from dataclasses import dataclass
from enum import Enum, StrEnum, auto

from .psbt_layouts import PreviewLayout


class Check(StrEnum):
    """One pass of the review. Their order decides which error shows, and the order of warnings."""

    PROOF_OF_RESERVES = auto()
    HAS_OUTPUTS = auto()
    NO_REPEATED_KEYS = auto()
    """Without it, a repeated key of an unknown type is left to the reader."""
    FIELD_SIZES = auto()
    """Of signatures and of the Taproot fields."""
    EVERY_SIGHASH_KNOWN = auto()
    OWN_SIGHASH_KNOWN = auto()
    HAS_KEY_PATHS = auto()
    READ_INPUTS = auto()
    LOCKTIME = auto()
    GLOBAL_XPUBS = auto()
    OWN_FINGERPRINT = auto()
    COINS = auto()
    EVERY_COIN_KNOWN = auto()
    SIGNING_STATE = auto()
    CHANGE = auto()
    FEE = auto()
    OUTPUT_SCRIPTS = auto()
    CHANGE_PATHS = auto()
    SIGHASH_RISKS = auto()
    SHOWN_SCRIPTS = auto()
    """The output scripts as the screen draws them, where that can go wrong."""


class Repeat(Enum):
    """What the reader does when a key of a type that it does not know comes twice."""

    LAST_WINS = auto()
    FAILS = auto()
    NOTED = auto()
    """The review complains of it, with `Check.NO_REPEATED_KEYS`."""


class Importer(Enum):
    """What a multisig wallet is enrolled from."""

    SETUP_FILE = auto()
    SETUP_FILE_OR_DESCRIPTOR = auto()
    DESCRIPTOR = auto()


@dataclass(frozen=True, kw_only=True)
class PsbtTraits:
    """The PSBT side of a firmware profile, as `firmware.psbt`."""

    checks: tuple[Check, ...]
    preview: PreviewLayout

    # Reading

    reads_v2: bool
    """Without version 2, any global field but the transaction and xpubs is an error too."""
    reads_proof_message: bool
    """It knows the global field that holds a BIP-322 message."""
    tx_versions: frozenset[int]
    shortest_tx: int
    needs_shortest_lengths: bool
    repeated_key: Repeat
    keeps_foreign_proprietary: bool
    """On outputs. Those on inputs are always kept."""
    takes_master_key: bool
    """A key path may be empty."""
    rewrites_zero_fingerprint: bool

    # Inputs

    spends_taproot: bool
    spends_p2pk: bool
    knows_unusual_scripts: bool
    """A Taproot or unknown script with a key path gets an answer other than "Invalid PSBT"."""
    takes_empty_scripts: bool
    needs_an_input_to_sign: bool
    refuses_duplicate_inputs: bool
    legacy_needs_previous_tx: bool
    """It prefers the previous transaction, and trusts a witness UTXO only for segwit."""
    witness_utxo_means_segwit: bool
    """Even for a legacy script, whose signature is then invalid."""
    spends_empty_coins: bool
    examines_foreign_inputs: bool
    """It checks an input whose key paths are all another's as if it were to sign it."""
    tells_multisig_by_key_count: bool
    """When signing. It then fails on a 1-of-1 script, and on one key with several paths."""
    complete_at_threshold: bool
    """A multisig input with enough signatures is left alone."""
    warns_when_already_signed: bool
    """Of a multisig input that has this device's signature."""
    binds_script_type: bool
    """A multisig input or change output must have its wallet's kind of address."""
    matches_by_descriptor: bool
    """Scripts are derived from the wallet, not read from the PSBT, and a PSBT has one wallet."""

    # Outputs and sighash flags

    pays_taproot: bool
    """Without a warning."""
    refuses_negative_outputs: bool
    checks_wrapped_change_address: bool
    """Otherwise any P2SH output is change if its stated P2WPKH script holds a key of ours."""
    compares_change_with_every_input: bool
    """Otherwise with the first input's path, and only if the fee is known."""
    sighash_flags: frozenset[int]
    refuses_sighash_single: bool

    # Signing

    grinds_by_length: bool
    """It tries ten nonces for a short signature, where others try until R is low."""
    states_sighash_all: bool
    """It writes the default flag into each input, where others drop it."""
    finalizes_multisig: bool
    finalizes_unsigned_segwit: bool
    """It leaves the witness of an input that it did not sign empty."""
    mixes_up_digests: bool
    """Segwit and Taproot inputs share hashes that differ, so the later kind is signed wrongly."""

    # Enrolment

    importer: Importer
    longest_wallet_name: int
    printable_wallet_names: bool
    unique_wallet_names: bool
    """Otherwise the same wallet under a new name renames it."""
    unique_cosigner_keys: bool
    compares_signers_in_order: bool
    """The same signers in another order count as another wallet."""
