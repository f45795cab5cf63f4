"""The PSBT side of each release: 5.6.1 in full, and the others by what they do differently."""

from dataclasses import replace

from .problems import Wording
from .psbt_enrolment import ENROLMENT_WORDING, EnrolmentProblem
from .psbt_layouts import EDGE_LAYOUT, MK3_LAYOUT, MK4_LAYOUT, OLDER_MK4_LAYOUT
from .psbt_problems import NOT_OURS, PSBT_WORDING, PsbtProblem, PsbtWarning, ScriptProblem
from .psbt_traits import Check, Importer, PsbtTraits, Repeat

# Mk4 5.6.1

_MK4_CHECKS = (
    Check.READ_INPUTS,
    Check.LOCKTIME,
    Check.GLOBAL_XPUBS,
    Check.HAS_OUTPUTS,
    Check.HAS_KEY_PATHS,
    Check.OWN_FINGERPRINT,
    Check.COINS,
    Check.SIGNING_STATE,
    Check.CHANGE,
    Check.FEE,
    Check.OUTPUT_SCRIPTS,
    Check.CHANGE_PATHS,
    Check.OWN_SIGHASH_KNOWN,
    Check.SIGHASH_RISKS,
)

PSBT_5_6_1 = PsbtTraits(
    checks=(Check.PROOF_OF_RESERVES, *_MK4_CHECKS),
    preview=MK4_LAYOUT,
    reads_v2=True,
    reads_proof_message=True,
    tx_versions=frozenset({0, 1, 2, 3}),
    shortest_tx=61,
    needs_shortest_lengths=True,
    repeated_key=Repeat.FAILS,
    keeps_foreign_proprietary=False,
    takes_master_key=True,
    rewrites_zero_fingerprint=True,
    spends_taproot=False,
    spends_p2pk=True,
    knows_unusual_scripts=True,
    takes_empty_scripts=True,
    needs_an_input_to_sign=True,
    refuses_duplicate_inputs=True,
    legacy_needs_previous_tx=True,
    witness_utxo_means_segwit=False,
    spends_empty_coins=True,
    examines_foreign_inputs=False,
    tells_multisig_by_key_count=False,
    complete_at_threshold=True,
    warns_when_already_signed=False,
    binds_script_type=True,
    matches_by_descriptor=False,
    pays_taproot=True,
    refuses_negative_outputs=True,
    checks_wrapped_change_address=True,
    compares_change_with_every_input=False,
    sighash_flags=frozenset({0x01, 0x02, 0x03, 0x81, 0x82, 0x83}),
    refuses_sighash_single=True,
    grinds_by_length=False,
    states_sighash_all=False,
    finalizes_multisig=True,
    finalizes_unsigned_segwit=False,
    mixes_up_digests=False,
    importer=Importer.SETUP_FILE_OR_DESCRIPTOR,
    longest_wallet_name=20,
    printable_wallet_names=True,
    unique_wallet_names=True,
    unique_cosigner_keys=True,
    compares_signers_in_order=False,
)

PSBT_WORDING_5_6_1: Wording = {**PSBT_WORDING, **ENROLMENT_WORDING}

# Mk4 5.4.5

PSBT_5_4_5 = replace(
    PSBT_5_6_1,
    checks=(*_MK4_CHECKS, Check.SHOWN_SCRIPTS),
    preview=OLDER_MK4_LAYOUT,
    reads_proof_message=False,
    tx_versions=frozenset({1, 2}),
    shortest_tx=62,
    takes_master_key=False,
    spends_p2pk=False,
    takes_empty_scripts=False,
    needs_an_input_to_sign=False,
    refuses_duplicate_inputs=False,
    legacy_needs_previous_tx=False,
    examines_foreign_inputs=True,
    tells_multisig_by_key_count=True,
    complete_at_threshold=False,
    refuses_sighash_single=False,
    unique_wallet_names=False,
    unique_cosigner_keys=False,
)

PSBT_WORDING_5_4_5: Wording = {
    **PSBT_WORDING_5_6_1,
    PsbtProblem.OTHER_WALLET: NOT_OURS + " (need {ours}, found {found}).",
}

# Mk3 4.2.0

PSBT_4_2_0 = replace(
    PSBT_5_4_5,
    checks=(
        Check.EVERY_SIGHASH_KNOWN,
        Check.READ_INPUTS,
        Check.GLOBAL_XPUBS,
        Check.HAS_OUTPUTS,
        Check.COINS,
        Check.EVERY_COIN_KNOWN,
        Check.SIGNING_STATE,
        Check.HAS_KEY_PATHS,
        Check.OWN_FINGERPRINT,
        Check.CHANGE,
        Check.FEE,
        Check.CHANGE_PATHS,
        Check.SHOWN_SCRIPTS,
    ),
    preview=MK3_LAYOUT,
    reads_v2=False,
    shortest_tx=64,
    needs_shortest_lengths=False,
    repeated_key=Repeat.LAST_WINS,
    keeps_foreign_proprietary=True,
    knows_unusual_scripts=False,
    takes_empty_scripts=True,
    witness_utxo_means_segwit=True,
    spends_empty_coins=False,
    warns_when_already_signed=True,
    binds_script_type=False,
    pays_taproot=False,
    refuses_negative_outputs=False,
    checks_wrapped_change_address=False,
    sighash_flags=frozenset({0x01}),
    grinds_by_length=True,
    states_sighash_all=True,
    finalizes_multisig=False,
    finalizes_unsigned_segwit=True,
    importer=Importer.SETUP_FILE,
    printable_wallet_names=False,
    compares_signers_in_order=True,
)

_MK3_NO_SCRIPT = "Missing redeem/witness script for output #{index}"

PSBT_WORDING_4_2_0: Wording = {
    **PSBT_WORDING_5_4_5,
    PsbtProblem.MISSING_UTXO: "Missing UTXO(s). Cannot determine value being signed",
    PsbtProblem.MISSING_CHANGE_SCRIPT: _MK3_NO_SCRIPT,
    PsbtProblem.MISSING_MULTISIG_CHANGE_SCRIPT: _MK3_NO_SCRIPT,
    PsbtProblem.UNKNOWN_SIGHASH: "Can only do SIGHASH_ALL",
    PsbtWarning.UNKNOWN_SCRIPTS: "Output?: Sending to a script that is not well understood.",
    ScriptProblem.WRONG_KEY: "pk#{number} wrong, tried: (m={fingerprint})\nm{path}",
    ScriptProblem.WRONG_ACCOUNT_KEY: "pk#{number} wrong, tried: (m={fingerprint})\n",
    EnrolmentProblem.WE_ARE_REPEATED: "Assertion multisig.py:695",
    EnrolmentProblem.OTHER_CHAIN: "Assertion multisig.py:719",
    EnrolmentProblem.NOT_OUR_KEY: "(m={fingerprint})/{path} wrong pubkey",
}

# Edge 6.6.0X

PSBT_6_6_0X = replace(
    PSBT_5_6_1,
    checks=(
        Check.HAS_OUTPUTS,
        Check.NO_REPEATED_KEYS,
        Check.FIELD_SIZES,
        Check.EVERY_SIGHASH_KNOWN,
        Check.PROOF_OF_RESERVES,
        Check.HAS_KEY_PATHS,
        Check.READ_INPUTS,
        Check.GLOBAL_XPUBS,
        Check.COINS,
        Check.OWN_FINGERPRINT,
        Check.SIGNING_STATE,
        Check.LOCKTIME,
        Check.CHANGE,
        Check.CHANGE_PATHS,
        Check.FEE,
        Check.OUTPUT_SCRIPTS,
        Check.SIGHASH_RISKS,
        Check.SHOWN_SCRIPTS,
    ),
    preview=EDGE_LAYOUT,
    reads_proof_message=False,
    repeated_key=Repeat.NOTED,
    keeps_foreign_proprietary=True,
    rewrites_zero_fingerprint=False,
    spends_taproot=True,
    spends_p2pk=False,
    takes_empty_scripts=False,
    needs_an_input_to_sign=False,
    legacy_needs_previous_tx=False,
    complete_at_threshold=False,
    warns_when_already_signed=True,
    matches_by_descriptor=True,
    compares_change_with_every_input=True,
    sighash_flags=PSBT_5_6_1.sighash_flags | {0x00},
    refuses_sighash_single=False,
    mixes_up_digests=True,
    importer=Importer.DESCRIPTOR,
    longest_wallet_name=30,
)

_EDGE_FALSE_CHANGE = "Output#{index}: {form} change output is fraudulent\n\n{reason}"

PSBT_WORDING_6_6_0X: Wording = {
    **PSBT_WORDING_5_6_1,
    PsbtProblem.NO_KEY_PATHS: "PSBT inputs do not contain any key path information.",
    PsbtProblem.OTHER_WALLET: NOT_OURS + " (need {ours}).",
    PsbtProblem.MULTISIG_MISMATCH: "Input #{index}: {reason}\n\nwallet.py:410",
    PsbtProblem.FALSE_CHANGE: _EDGE_FALSE_CHANGE,
    PsbtProblem.FALSE_P2PK_CHANGE: _EDGE_FALSE_CHANGE,
    PsbtProblem.FALSE_MULTISIG_CHANGE: _EDGE_FALSE_CHANGE,
    PsbtProblem.CONSOLIDATION_SIGHASH: (
        "Only sighash ALL/DEFAULT is allowed for pure consolidation transactions."
    ),
    PsbtWarning.FOREIGN_INPUTS: (
        "Limited Signing: We are not signing these inputs, because we either don't know the key, "
        "inputs belong to different wallet, or we have already signed: {inputs}"
    ),
    ScriptProblem.OTHER_ADDRESS: "spk mismatch\n\ncalc:\n{derived}\n\npsbt:\n{stated}",
    EnrolmentProblem.NOT_A_DESCRIPTOR: "Invalid descriptor",
    EnrolmentProblem.THRESHOLD_TOO_HIGH: "M must be <= N: 1 <= M <= {count}, got {threshold}",
    EnrolmentProblem.NOT_AN_XPUB: "only extended pubkeys allowed",
    EnrolmentProblem.BAD_BRANCHES: "need multipath",
    EnrolmentProblem.NOT_RANGED: "All keys must be ranged",
    EnrolmentProblem.WRONG_DEPTH: "deriv len != xpub depth (xfp={fingerprint})",
    EnrolmentProblem.NAME_NOT_ASCII: "must be ascii printable",
    EnrolmentProblem.NAME_LENGTH: "name len",
    EnrolmentProblem.WE_ARE_MISSING: "My key {fingerprint} missing in descriptor.",
    EnrolmentProblem.REPEATED_KEY: "Insane",
    EnrolmentProblem.DUPLICATE_WALLET: "Duplicate wallet. Wallet '{name}' is the same.",
    EnrolmentProblem.DUPLICATE_NAME: (
        "Multisig wallet with name '{name}' already exists. All wallets MUST have unique names."
    ),
}
