"""Reading PSBTs, and checking what came back against what was sent."""

from .messages import signed_message
from .preflight import expected_txid, require_verifiable
from .psbt import MAGIC, Psbt
from .signatures import final_transaction, signed_psbt
from .size import MAX_PSBT_BYTES
from .sources import PsbtSource, load_psbt, read_for_upload, read_psbt, require_fit

__all__ = [
    "MAGIC",
    "MAX_PSBT_BYTES",
    "Psbt",
    "PsbtSource",
    "expected_txid",
    "final_transaction",
    "load_psbt",
    "read_for_upload",
    "read_psbt",
    "require_fit",
    "require_verifiable",
    "signed_message",
    "signed_psbt",
]
