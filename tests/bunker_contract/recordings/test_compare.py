"""`hsm-validate compare`: what it masks, which firmware it plays on, and what it refuses."""

import json
from base64 import b64decode, b64encode

import pytest
from embit.transaction import Transaction

from bunker_contract.recordings import format as recording_format
from bunker_contract.recordings.compare import compare
from bunker_contract.recordings.masks import comparable
from coldcard_model.bitcoin import psbt as container
from coldcard_model.bitcoin.psbt_fields import TAP_KEY_SIG
from tests.common import FIXTURES
from tests.common.deployments import hsm_validate

FIRST_FORMAT = FIXTURES / "formats" / "recording-1.json"
TAPROOT = FIXTURES / "firmware/6.6.0X/taproot/key-path.json"


def same(one, other):
    masked = [comparable([{"html": text}], seedless=False) for text in (one, other)]
    return masked[0] == masked[1]


@pytest.mark.parametrize(
    ("one", "other"),
    [
        ("too many values to unpack (expected 3)", "too many values to unpack (expected 3, got 4)"),
        ("&#39;list&#39; object has no attribute 'a'", "'tuple' object has no attribute 'a'"),
        ("Invalid PSBT (psbt.py:12)", "Invalid PSBT (psbt.py:345)"),
    ],
)
def test_the_interpreters_words_may_differ(one, other):
    assert same(one, other)


@pytest.mark.parametrize(
    ("one", "other"),
    [
        ("No such attribute: action", "No such attribute: args"),
        ("No such attribute: action", "Transaction signed."),
        ("too many values to unpack (expected 3)", "too many values to unpack (expected 2)"),
        ("too many values to unpack (expected 3)", "Transaction signed."),
        ("'list' object has no attribute 'a'", "'list' object has no attribute 'b'"),
        ("Rejected: user 'codec' gave mismatch", "Rejected: user 'codec' gave replay"),
    ],
)
def test_nothing_else_may(one, other):
    assert not same(one, other)


def test_a_recording_of_the_first_format_opens_whole():
    result = hsm_validate("compare", FIRST_FORMAT)
    steps = len(json.loads(FIRST_FORMAT.read_text())["steps"])
    assert result.exit_code == 0
    assert f"0 difference(s) in {steps} steps, on firmware 5.6.1" in result.output


def test_a_recording_is_played_on_its_own_firmware_unless_another_is_given():
    path = FIXTURES / "firmware/4.2.0/two-tier/happy-path.json"
    assert "0 difference(s)" in hsm_validate("compare", path).output
    result = hsm_validate("compare", path, "--firmware", "5.6.1")
    assert (result.exit_code, "initial status hsm.policy_hash" in result.output) == (1, True)


@pytest.mark.parametrize("final", [False, True], ids=["PSBT", "transaction"])
async def test_a_schnorr_signature_is_verified_since_it_cannot_be_compared(final):
    recording = json.loads(TAPROOT.read_text())
    assert await compare(recording) == []
    files = [
        frame["local_download"]
        for step in recording["steps"]
        for frame in step.get("replies", ())
        if "local_download" in frame
    ]
    file = next(each for each in files if bool(each.get("is_b64")) != final)
    if final:
        [signature] = Transaction.from_string(file["data"]).vin[0].witness.items
        file["data"] = file["data"].replace(signature[:64].hex(), "11" * 64)
    else:
        raw = b64decode(file["data"])
        signature = container.parse(raw).inputs[0][TAP_KEY_SIG]
        file["data"] = b64encode(raw.replace(signature[:64], b"\x11" * 64)).decode()
    [difference] = await compare(recording)
    assert difference.endswith("signatures verify\n    recorded: false\n    the fake: true")


def test_every_file_is_compared_and_any_difference_counts(tmp_path):
    healthy = FIXTURES / "recordings/two-tier/happy-path.json"
    (tmp_path / "x.json").write_text(healthy.read_text().replace("Transaction signed", "Done"))
    result = hsm_validate("compare", tmp_path / "x.json", healthy)
    assert (result.exit_code, result.output.count("difference(s)")) == (1, 2)


@pytest.mark.parametrize(
    ("content", "words"),
    [
        ("{", "line 1 column 2"),
        ("[]", "it is not a JSON object"),
        ('{"format": 2}', "it is in format 2, and this release reads format 1"),
        ('{"device": {}}', "it has no `bunker`"),
        ("[" * 33 + "]" * 33, "nested more than 32 levels"),
        ("[" * 5_000 + "]" * 5_000, "nested more than 32 levels"),
        (" " * 10_001, "larger than 10,000 bytes"),
        (
            '{"device": {"firmware": "9"}, "bunker": {}, "initial_status": {}, "steps": []}',
            "unknown firmware",
        ),
        ('{"device": {}, "bunker": {}, "initial_status": {}, "steps": [{}]}', "'send'"),
    ],
    ids=lambda text: text[:20],
)
def test_a_file_that_is_no_recording(tmp_path, monkeypatch, content, words):
    monkeypatch.setattr(recording_format, "MAX_RECORDING_BYTES", 10_000)
    (tmp_path / "x.json").write_text(content)
    result = hsm_validate("compare", tmp_path / "x.json")
    assert (result.exit_code, "cannot be played as a recording" in result.stderr) == (2, True)
    assert words in result.stderr
