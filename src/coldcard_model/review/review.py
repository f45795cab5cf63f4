"""The review that a PSBT passes before any policy or person sees it.

Each check is one pass over the PSBT, which adds to the findings or raises. A firmware's profile
lists the checks that it makes, in its own order.
"""

from collections.abc import Callable, Sequence

from ..bitcoin.chain import Chain
from ..bitcoin.multisig import Wallet
from ..bitcoin.psbt import parse
from ..bitcoin.transaction import Malformed
from ..firmware import Firmware
from ..firmware.psbt_problems import PsbtProblem
from ..firmware.psbt_traits import Check
from . import change, global_xpubs, inputs, key_paths, outputs, sighash_flags, story, structure
from .findings import Review
from .global_xpubs import EnrolmentNeeded as EnrolmentNeeded
from .history import AmountHistory

_PASSES: dict[Check, Callable[[Review], None]] = {
    Check.PROOF_OF_RESERVES: structure.check_proof_of_reserves,
    Check.HAS_OUTPUTS: structure.require_outputs,
    Check.NO_REPEATED_KEYS: structure.refuse_repeated_keys,
    Check.FIELD_SIZES: structure.check_field_sizes,
    Check.LOCKTIME: structure.check_locktime,
    Check.HAS_KEY_PATHS: key_paths.require_key_paths,
    Check.OWN_FINGERPRINT: key_paths.require_own_fingerprint,
    Check.GLOBAL_XPUBS: global_xpubs.choose_wallet,
    Check.READ_INPUTS: inputs.read_inputs,
    Check.COINS: inputs.value_coins,
    Check.EVERY_COIN_KNOWN: inputs.require_every_coin,
    Check.SIGNING_STATE: inputs.check_signing_state,
    Check.CHANGE: change.find_change,
    Check.FEE: outputs.check_fee,
    Check.OUTPUT_SCRIPTS: outputs.check_output_scripts,
    Check.CHANGE_PATHS: outputs.check_change_paths,
    Check.EVERY_SIGHASH_KNOWN: sighash_flags.require_every_flag_known,
    Check.OWN_SIGHASH_KNOWN: sighash_flags.require_own_flags_known,
    Check.SIGHASH_RISKS: sighash_flags.check_risks,
    Check.SHOWN_SCRIPTS: story.check_shown_scripts,
}


def review_psbt(
    raw: bytes,
    fingerprint: bytes,
    chain: Chain,
    wallets: Sequence[Wallet],
    history: AmountHistory | None = None,
    *,
    firmware: Firmware,
) -> Review:
    """What the device with this fingerprint and these multisig wallets makes of a PSBT.

    It needs no private key, so it also serves to judge a PSBT offline. Raises DeviceError, whose
    `problem` is a `PsbtProblem`, or NotModelled.
    """
    psbt = parse(raw, firmware)
    found = Review(psbt, firmware, fingerprint, chain, wallets, history or AmountHistory())
    try:
        for check in firmware.psbt.checks:
            _PASSES[check](found)
    except Malformed as error:
        raise firmware.error(PsbtProblem.INVALID, detail=str(error)) from None
    return found
