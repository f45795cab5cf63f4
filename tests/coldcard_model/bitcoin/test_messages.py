"""Which texts are signed, and who signed one."""

import pytest

from coldcard_model import DeviceError, RuleProblem
from coldcard_model.bitcoin import messages
from coldcard_model.bitcoin.chain import Form
from coldcard_model.bitcoin.keys import Keyring
from coldcard_model.bitcoin.messages import BadSignature
from coldcard_model.bitcoin.paths import parse
from tests.coldcard_model.policies import MK3, MK4

KEYS = Keyring("abandon " * 11 + "about")
UNPRINTABLE = "must be ascii printable"
SPACES = "too many spaces together in msg(max. 3)"


@pytest.mark.parametrize(
    ("text", "on_mk4", "on_mk3"),
    [
        ("ab", None, None),
        ("~" * 240, None, None),
        ("a  b", None, None),
        ("a   b", SPACES, None),
        ("a    b", SPACES, "too many spaces together"),
        ("a", "msg too short (min. 2)", "too short"),
        ("a" * 241, "msg too long (max. 240)", "too long"),
        ("\n", UNPRINTABLE, "too short"),
        ("a\x7f    b", UNPRINTABLE, "bad char: 0x7f"),
        ("a    \t    b", UNPRINTABLE, "too many spaces together"),
        (" a ", "leading space(s) in msg", "leading space(s)"),
        ("a ", "trailing space(s) in msg", "trailing space(s)"),
    ],
)
def test_texts(text, on_mk4, on_mk3):
    def complaint(firmware):
        try:
            return messages.check_text(text, firmware)
        except DeviceError as error:
            return str(error)

    assert (complaint(MK4), complaint(MK3)) == (on_mk4, on_mk3)


# The first addresses of the BIP-39 test wallet, as BIP-44, BIP-49 and BIP-84 wallets show them.
@pytest.mark.parametrize(
    ("purpose", "form", "headers", "address"),
    [
        (44, Form.P2PKH, (31, 32), "1LqBGSKuX5yYUonjxT5qGfpUsXKYYWeabA"),
        (49, Form.P2SH_P2WPKH, (35, 36), "37VucYSaXLCAsxYyAPfbSi9eh4iEcbShgf"),
        (84, Form.P2WPKH, (39, 40), "bc1qcr8te4kr609gcawutmrza0j4xv80jy8z306fyu"),
    ],
)
def test_a_signature_names_its_address(purpose, form, headers, address):
    path = parse(f"m/{purpose}h/0h/0h/0/0")
    seen = set()
    for message in b"ab", b"cd", b"ef", b"gh", b"ij", b"kl":
        signature = messages.sign(KEYS, path, message, form)
        assert messages.signer(signature, message, "BTC") == address
        assert messages.signer(signature, b"other", "BTC") != address
        classic_header = bytes([signature[0] - headers[0] + 31])
        assert messages.sign(KEYS, path, message, form, MK3) == classic_header + signature[1:]
        seen.add(signature[0])
    assert seen == set(headers)


def test_wallycore_agrees_on_what_is_signed():
    wally = pytest.importorskip("wallycore")
    signature = messages.sign(KEYS, (1,), b"ab", Form.P2PKH)
    digest = wally.format_bitcoin_message(b"ab", wally.BITCOIN_MESSAGE_FLAG_HASH)
    assert wally.ec_sig_to_public_key(digest, signature) == KEYS.pubkey((1,))


def test_the_header_of_an_uncompressed_key_is_taken_for_a_compressed_ones():
    signature = messages.sign(KEYS, (1,), b"ab", Form.P2PKH)
    uncompressed = bytes([signature[0] - 4]) + signature[1:]
    assert messages.signer(uncompressed, b"ab", "XTN") == messages.signer(signature, b"ab", "XTN")


@pytest.mark.parametrize(
    ("signature", "expected"),
    [
        (bytes(64), BadSignature(RuleProblem.ATTESTATION_LENGTH)),
        (bytes([26]) + bytes(64), BadSignature(RuleProblem.ATTESTATION_HEADER, 26)),
        (bytes([43]) + bytes(64), BadSignature(RuleProblem.ATTESTATION_HEADER, 43)),
        (bytes([42]) + bytes(64), BadSignature(RuleProblem.ATTESTATION_INVALID)),
    ],
)
def test_a_bad_signature(signature, expected):
    assert messages.signer(signature, b"ab", "XTN") == expected
