"""PSBTs as people have them, and what is said of one that is too big."""

import re

import pytest
from embit.psbt import PSBT

from bunker_contract import loopback
from ckbunker_client import MAX_PSBT_BYTES, BunkerError, Cause, SignStatus, load_psbt
from ckbunker_client.verify import fields as keys
from ckbunker_client.verify import read_for_upload, require_fit
from ckbunker_client.verify.psbt import encode, parse
from ckbunker_client.wire import frames
from tests.common import FIXTURES

from .samples import base64, changed, unsigned

FOLDER = FIXTURES / "inputs" / "psbt"
CLEAN = (FOLDER / "binary.psbt").read_bytes()
GOOD = sorted(path for path in FOLDER.iterdir() if not path.name.startswith("bad-"))


def refusal(source, read=require_fit):
    with pytest.raises(BunkerError) as caught:
        read(source)
    return caught.value.cause, caught.value.detail


@pytest.mark.parametrize(
    "source",
    [
        *GOOD,
        CLEAN + b"\r\n",
        bytearray(CLEAN),
        memoryview(CLEAN),
        CLEAN.hex(),
        base64(CLEAN).rstrip("="),
        PSBT.parse(CLEAN),
    ],
    ids=lambda source: getattr(source, "name", type(source).__name__),
)
def test_every_form_is_the_same_psbt(source):
    assert load_psbt(source) == read_for_upload(source).raw == CLEAN


def test_an_embit_object_keeps_a_sequence_of_zero():
    psbt = PSBT.parse(unsigned("p2wpkh", "p2wpkh"))
    psbt.inputs[0].sequence = 0
    psbt.inputs[1].sequence = None
    assert [txin.sequence for txin in parse(load_psbt(psbt)).tx.inputs] == [bytes(4), b"\xff" * 4]


@pytest.mark.parametrize(
    ("name", "cause", "words"),
    [
        ("bad-newlines-translated.psbt", Cause.NEWLINES_TRANSLATED, "newlines"),
        ("bad-truncated.psbt", Cause.TRUNCATED, "after 304 bytes"),
        ("bad-raw-transaction.txt", Cause.RAW_TRANSACTION, "raw transaction"),
        ("bad-other-wallet.psbt", Cause.OTHER_WALLET, "need 73C5DA0A, found 37E05CD8"),
        ("bad-too-big.psbt", Cause.TOO_BIG, "22,245 bytes"),
        ("absent.psbt", Cause.BAD_PSBT, "absent.psbt: No such file"),
    ],
)
async def test_a_bad_file_fails_with_its_cause(name, cause, words):
    async with loopback() as pair:
        result = await pair.client.submit_psbt(FOLDER / name, auth=pair.credential())
        assert (result.status, result.cause) == (SignStatus.FAILED, cause)
        assert words in result.reason
        assert ("upload_psbt" in str(pair.bunker.journal)) == (cause is Cause.OTHER_WALLET)
        assert "auth_offer_guess" not in str(pair.bunker.journal)


def test_what_is_no_psbt_at_all():
    assert refusal(" \n") == (Cause.BAD_PSBT, "the PSBT is empty")
    detail = "this is not a PSBT in binary, base64 or hex (a file must be given as a Path)"
    assert refusal("payment.psbt") == refusal("\udc80 text") == (Cause.BAD_PSBT, detail)
    with pytest.raises(TypeError, match="an embit PSBT, not int"):
        load_psbt(1)


def test_text_that_was_cut_anywhere_is_truncated():
    for text in (base64(CLEAN), CLEAN.hex()):
        for size in range(40, 44):
            assert refusal(text[:size])[0] is Cause.TRUNCATED


def padded(size):
    overhead = len(changed(CLEAN, {b"\xf0": bytes(size)}, "globals")) - size
    return changed(CLEAN, {b"\xf0": bytes(size - overhead)}, "globals")


async def test_the_size_limit_is_exact():
    async with loopback() as pair:
        assert await pair.client.submit_psbt(padded(MAX_PSBT_BYTES))
    assert refusal(padded(MAX_PSBT_BYTES + 1))[0] is Cause.TOO_BIG
    assert len(frames.upload(padded(MAX_PSBT_BYTES + 1))) >= 20_000


def test_a_file_past_a_megabyte_is_not_read(tmp_path):
    path = tmp_path / "big.psbt"
    path.write_bytes(padded(1_000_000))
    assert len(load_psbt(path)) == 1_000_000
    path.write_bytes(padded(1_000_001))
    cause, detail = refusal(path, load_psbt)
    assert (cause, "over 1,000,000 bytes" in detail) == (Cause.TOO_BIG, True)


def advice(raw):
    cause, detail = refusal(raw)
    start = f"the PSBT is {len(raw):,} bytes, and CKBunker's 20,000-character frame holds 14,916"
    assert cause is Cause.TOO_BIG
    return detail.removeprefix(start + "; it would fit ")


def without_previous_transactions(raw):
    psbt = parse(raw)
    for fields in psbt.inputs:
        if keys.WITNESS_UTXO in fields:
            del fields[keys.PREVIOUS_TX]
    return encode(psbt.globals, psbt.inputs, psbt.outputs)


@pytest.mark.parametrize("version", [0, 2])
def test_too_big_gives_the_size_of_each_remedy(version):
    kinds = ["p2pkh", "p2sh-p2wpkh", "p2tr"] + ["p2wpkh"] * 87
    raw = unsigned(*kinds, version=version)
    most = int(re.search(r"the first (\d+) of 90", advice(raw))[1])
    fewer = len(unsigned(*kinds[:most], version=version))
    assert fewer <= MAX_PSBT_BYTES < len(unsigned(*kinds[: most + 1], version=version))
    assert advice(raw) == (
        f"with witness UTXOs alone ({len(without_previous_transactions(raw)):,} bytes), "
        f"or with fewer inputs, the first {most} of 90 ({fewer:,} bytes)"
    )


def test_too_big_counts_the_witness_utxo_that_has_to_be_added():
    raw = unsigned(*["p2wpkh"] * 90)
    lean = len(without_previous_transactions(raw))
    assert f"alone ({lean:,} bytes)" in advice(changed(raw, {keys.WITNESS_UTXO: None}))


@pytest.mark.parametrize(
    ("raw", "pattern"),
    [
        (unsigned(*["p2pkh"] * 90), r"with fewer inputs, the first \d+ of 90 \([\d,]+ bytes\)"),
        (unsigned(*["p2wpkh"] * 200), "with witness UTXOs alone and fewer inputs, .*, or with .*"),
        (
            unsigned("p2wpkh", outputs=500),
            "only with fewer outputs or fewer fields: it is too big even with one input",
        ),
    ],
    ids=["legacy", "both", "outputs"],
)
def test_too_big_offers_only_what_would_work(raw, pattern):
    assert re.fullmatch(pattern, advice(raw))
