"""Every complaint of the four firmwares and of CKBunker, with its cause and how far it got."""

import pytest

from ckbunker_client import Cause, SignStatus
from ckbunker_client.wire.diagnosis import diagnose
from ckbunker_client.wire.frames import Failure, Refusal

# Status, may_have_signed, approved
REFUSED = (SignStatus.REJECTED, False, False)
EARLY = (SignStatus.FAILED, False, False)
APPROVED = (SignStatus.FAILED, False, True)
SIGNED = (SignStatus.FAILED, True, True)
UNKNOWN = (SignStatus.FAILED, True, False)

DEVICE = {
    (Cause.OTHER_WALLET, EARLY): [
        "None of the keys involved in this transaction belong to this Coldcard",
        "Unknown multisig wallet",
        "My XFP not involved",
        "XPUBs in PSBT do not match any existing wallet",
        "MS enroll not allowed in HSM mode",
    ],
    (Cause.CHANGE_FRAUD, EARLY): [
        "Output#1: Change output is fraudulent",
        "Output#12: p2tr change output is fraudulent\n\n",
        "Output#0: P2WSH witness script has wrong hash",
    ],
    (Cause.BAD_FEE, EARLY): [
        "Network fee bigger than 10% of total amount (it is 20%).",
        "Outputs worth more than inputs!",
    ],
    (Cause.BAD_PSBT, EARLY): [
        "PSBT parse failed",
        "Invalid PSBT",
        "badlen",
        "Duplicate inputs",
        "Duplicate key. Key for unknown value already provided in input.",
        "i0: invalid BIP-322 'to_spend': prevout n",
        "Input#0: Expected 0.1 but PSBT claims 0.2 XTN",
        "Input #0: pubkey vs. address wrong",
        "Legacy input #0 requires non-witness UTXO",
        "Missing UTXO(s). Cannot determine value being signed",
        "Missing redeem/witness script for multisig output #1",
        "Need witness script for input #0",
        "PSBT does not contain any key path information.",
        "PSBT inputs do not contain any key path information.",
        "Install EDGE firmware to spend taproot.",
        "Unhandled scriptPubKey: 51",
        "Transaction looks completely signed already?",
        "Can only do SIGHASH_ALL",
        "POR not SIGHASH_ALL",
        "Unsupported sighash flag 0x4",
        "Only sighash ALL/DEFAULT is allowed for pure consolidation transactions.",
        "Sighash NONE is not allowed as funds could be going anywhere.",
    ],
    (Cause.TOO_BIG, EARLY): ["Transaction is too complex"],
    (Cause.BAD_REQUEST, EARLY): ["toomany"],
    (Cause.SLOT_TAKEN, EARLY): ["Checksum", "offset", "PSBT checksum mismatch"],
    (Cause.BUNKER_ERROR, EARLY): [
        "HSM commands disabled",
        "Not allowed in HSM mode",
        "Spending policy in effect",
    ],
    (Cause.PERSON, REFUSED): ["Refused to import new wallet"],
    (Cause.POLICY, REFUSED): ["Spending Policy violation."],
    (Cause.AUTH, REFUSED): ["2FA Failed"],
    (Cause.CHANGE_FRAUD, APPROVED): [
        "Output#1: Deception regarding change output. BIP-32 path doesn't match actual address."
    ],
    (Cause.BAD_PSBT, APPROVED): ["Signing failed late"],
    (Cause.SLOT_TAKEN, APPROVED): ["Transaction modified"],
    (Cause.CANNOT_FINALIZE, SIGNED): ["PSBT output failed"],
    (Cause.LOST_RESULT, SIGNED): ["not allowed", "not allowed: file no", "bad offset"],
    (Cause.BUNKER_ERROR, UNKNOWN): ["No active request", "Confused usb.py:1", "Out of RAM"],
    (Cause.BAD_PSBT, UNKNOWN): ["Words of a later firmware", "It says hash mismatch"],
}

BUNKER = {
    (Cause.POLICY, REFUSED): ["Coldcard refused request based on policy."],
    (Cause.PERSON, REFUSED): ["Refused by local user."],
    (Cause.SLOT_TAKEN, EARLY): ["hash mismatch", "object supporting the buffer API required"],
    (Cause.FOREIGN_CREDENTIALS, EARLY): ["name 'time' is not defined"],
    (Cause.BUSY, EARLY): ["Coldcard is handling another request right now."],
    (Cause.DEVICE_MISSING, EARLY): [
        "'NoneType' object has no attribute 'upload_file'",
        "'NoneType' object has no attribute 'hash_password'",
        "Checksum wrong during file upload",
    ],
    (Cause.DEVICE_MISSING, SIGNED): [
        "'NoneType' object has no attribute 'download_file'",
        "Checksum wrong during file download",
    ],
    (Cause.DEVICE_MISSING, UNKNOWN): [
        "MissingColdcard",
        "[Errno 111] Connection refused",
        "read error",
        "Unknown response signature: 'x'",
        "Framing Error: badsz",
        "timeout reading USB EP",
    ],
    (Cause.BROADCAST_LOST, SIGNED): [
        "SOCKSHTTPConnectionPool(host='explorer.onion', port=80): Max retries exceeded",
        "('Connection aborted.', RemoteDisconnected('Remote end closed connection'))",
        "Missing dependencies for SOCKS support.",
    ],
    (Cause.BUNKER_ERROR, UNKNOWN): ["KeyError", "AssertionError: x", "an explorer's hash mismatch"],
}


def rows(table, prefix=""):
    return [(prefix + text, *meaning) for meaning, texts in table.items() for text in texts]


def test_each_error_has_its_cause_and_its_stage():
    for text, cause, (status, signed, approved) in rows(DEVICE, "Coldcard Error: ") + rows(BUNKER):
        assert diagnose(Failure(text), Cause.BAD_PSBT) == (status, cause, text, signed, approved)


@pytest.mark.parametrize(
    ("reason", "cause"),
    [
        ("User 'alice' gave wrong auth value: replay", Cause.AUTH),
        ("Rejected: has 2 warning(s)", Cause.WARNINGS),
        ("Could not log details, and must_log is set", Cause.NO_AUDIT_LOG),
        ("Rejected: no txn signing allowed", Cause.POLICY),
        ("Rejected: rule #1: User 'x'", Cause.POLICY),
    ],
)
def test_a_refusal(reason, cause):
    expected = (SignStatus.REJECTED, cause, reason, False, False)
    assert diagnose(Refusal(reason), Cause.BAD_PSBT) == expected


def test_pythons_own_words_are_put_plainly():
    person = diagnose(Failure("name 'HTMLErroMsg' is not defined"), Cause.BAD_PSBT)
    assert person == (SignStatus.REJECTED, Cause.PERSON, "refused at the keypad", False, False)
    slot = diagnose(Failure("AssertionError"), Cause.BAD_PSBT)
    assert (slot.cause, slot.may_have_signed) == (Cause.SLOT_TAKEN, False)
    assert "another upload replaced ours" in slot.reason


def test_any_complaint_about_a_message_comes_before_approval():
    text = "Coldcard Error: bad char: 0x0a"
    expected = (SignStatus.FAILED, Cause.BAD_MESSAGE, text, False, False)
    assert diagnose(Failure(text), Cause.BAD_MESSAGE) == expected


def test_no_answer_may_hide_a_signature():
    reason = "the bunker finished without sending the result"
    expected = (SignStatus.FAILED, Cause.LOST_RESULT, reason, True, False)
    assert diagnose(None, Cause.BAD_PSBT) == expected


def test_a_transfer_error_that_comes_at_once_was_the_uploads():
    def quick(text):
        return diagnose(Failure(text, before_download=True), Cause.BAD_PSBT)

    for text in ("[Errno 111] Connection refused", "read error", "not open"):
        assert quick(text) == (SignStatus.FAILED, Cause.DEVICE_MISSING, text, False, False)
    assert quick("MissingColdcard").may_have_signed
