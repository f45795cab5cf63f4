"""Replies without the parts in which two right answers may differ."""

import json
import re
from base64 import b64decode

from embit.transaction import Transaction

from ckbunker_client import BunkerError, final_transaction, read_psbt, signed_psbt
from coldcard_model import PARTIAL_SIG, TAP_KEY_SIG
from coldcard_model import psbt as container

from .format import VARIES, Json

_QUOTE = "(?:'|&#39;)"
# Python's complaints about a malformed request, whose wording changes between its versions.
# What stands around them is compared: the name of the attribute, the number of arguments.
_INTERPRETERS_WORDS = re.compile(
    rf"{_QUOTE}\w+{_QUOTE} object has no attribute"
    r"|(?:too many|not enough) values to unpack(?= \(expected \d)"
    r"|(?<=\(expected \d), got \d+"
    r"|cannot unpack non-iterable \w+ object"
    r"|object supporting the buffer API required"
    rf"|{_QUOTE}ascii{_QUOTE} codec can{_QUOTE}t encode characters?"
    r"|Invalid base64-encoded string(?:: number of data .* multiple of 4)?"
)
_SOURCE_LINE = re.compile(r"\w+\.py:\d+")
_SCHNORR_BYTES = 64
_TRANSACTION_FILE = "transaction.txt"
_NO_FINGERPRINT = b""


def comparable(replies: list[Json], *, seedless: bool) -> list[object]:
    """`seedless`: the fake lacks the recorded device's seed, so no signature can be the same."""
    return [_comparable_frame(frame, seedless) for frame in replies]


def signatures_verify(replies: list[Json], uploaded: str) -> bool:
    """Whether all that was signed of this PSBT is sound. A mask hides a Schnorr signature."""
    try:
        for frame in replies:
            file = frame.get("local_download", {})
            if file.get("is_b64"):
                signed_psbt(read_psbt(uploaded), file["data"], _NO_FINGERPRINT)
            elif file.get("filename") == _TRANSACTION_FILE:
                final_transaction(read_psbt(uploaded), file["data"])
    except BunkerError:
        return False
    return True


def _comparable_frame(frame: Json, seedless: bool) -> object:
    if "html" in frame:
        html = _INTERPRETERS_WORDS.sub(VARIES, frame["html"]).replace(f"{VARIES})", ")")
        return frame | {"html": _SOURCE_LINE.sub("FILE:LINE", html)}
    if seedless and "\n" in frame.get("vue_app_cb", {}).get("msg_signing_result", ""):
        return "a signed message"
    file = frame.get("local_download", {})
    name = file.get("filename", "")
    if file.get("is_b64"):
        return file | {"data": _psbt_maps(b64decode(file["data"]), seedless)}
    if name == _TRANSACTION_FILE:
        return file | {"data": _without_nonces(file["data"])}
    if ".json" in name:
        return file | {"data": json.loads(file["data"])}
    return frame


def _psbt_maps(raw: bytes, seedless: bool) -> list[dict[str, str]]:
    """As mappings, because the order of a PSBT's fields is free."""
    psbt = container.parse(raw)
    inputs = [_in_hex(fields) | _masked_signatures(fields, seedless) for fields in psbt.inputs]
    return [_in_hex(psbt.globals), *inputs, *map(_in_hex, psbt.outputs)]


def _in_hex(fields: dict[bytes, bytes]) -> dict[str, str]:
    return {key.hex(): value.hex() for key, value in fields.items()}


def _masked_signatures(fields: dict[bytes, bytes], seedless: bool) -> dict[str, str]:
    masked = {}
    for key, value in fields.items():
        if key == TAP_KEY_SIG:
            masked[key.hex()] = _without_nonce(value)
        elif seedless and key.startswith(PARTIAL_SIG):
            masked[key.hex()] = VARIES
    return masked


def _without_nonces(transaction: str) -> str:
    for spend in Transaction.from_string(transaction).vin:
        match spend.witness.items:
            case [signature]:
                transaction = transaction.replace(signature.hex(), _without_nonce(signature))
    return transaction


def _without_nonce(signature: bytes) -> str:
    """A Schnorr signature is random. Its length and its sighash flag are not."""
    return f"schnorr({len(signature)}){signature[_SCHNORR_BYTES:].hex()}"
