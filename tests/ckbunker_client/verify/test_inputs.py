"""PSBTs and credentials as people have them, and parsers that are fed anything."""

import json
import logging
from base64 import b64encode

import pytest
from embit.psbt import PSBT
from hypothesis import given, settings
from hypothesis import strategies as st

from bunker_contract import loopback
from ckbunker_client import (
    MAX_PSBT_BYTES,
    BunkerClient,
    BunkerError,
    Cause,
    Code,
    ConnectError,
    Hotp,
    Login,
    Password,
    SignStatus,
    Totp,
    load_psbt,
)
from ckbunker_client.wire import frames
from tests.common import ANYTHING, FIXTURES, USERS, wally
from tests.common.edits import edited, with_sequences

FOLDER = FIXTURES / "inputs" / "psbt"
CLEAN = (FOLDER / "binary.psbt").read_bytes()
GOOD = sorted(path for path in FOLDER.iterdir() if not path.name.startswith("bad-"))


@pytest.mark.parametrize(
    "source",
    [
        *GOOD,
        CLEAN,
        CLEAN + b"\r\n",
        bytearray(CLEAN),
        CLEAN.hex(),
        b64encode(CLEAN).decode().rstrip("="),
        PSBT.parse(CLEAN),
    ],
    ids=lambda source: getattr(source, "name", type(source).__name__),
)
async def test_every_form_gives_the_same_result(source):
    async with loopback() as pair:
        result, clean = await pair.client.submit_psbt(source), await pair.client.submit_psbt(CLEAN)
    assert result == clean
    assert wally.verified_signatures(result.psbt) == 1


@pytest.mark.parametrize(
    ("name", "cause", "words"),
    [
        ("bad-newlines-translated.psbt", Cause.NEWLINES_TRANSLATED, "newlines"),
        ("bad-truncated.psbt", Cause.TRUNCATED, "after 304 bytes"),
        ("bad-raw-transaction.txt", Cause.RAW_TRANSACTION, "raw transaction"),
        ("bad-other-wallet.psbt", Cause.OTHER_WALLET, "need 73C5DA0A, found 37E05CD8"),
        (
            "bad-too-big.psbt",
            Cause.TOO_BIG,
            "22,245 bytes, and CKBunker's 20,000-character frame holds 14,916",
        ),
        ("absent.psbt", Cause.BAD_PSBT, "No such file"),
    ],
)
async def test_a_bad_file_fails_with_its_cause(name, cause, words):
    async with loopback() as pair:
        result = await pair.client.submit_psbt(FOLDER / name, auth=pair.credential())
        assert (result.status, result.cause, words in result.reason) == (
            SignStatus.FAILED,
            cause,
            True,
        )
        assert bool(pair.bunker.journal.entries) == (cause is Cause.OTHER_WALLET)
        assert "auth_offer_guess" not in str(pair.bunker.journal)


async def test_the_size_limit_is_exact():
    async with loopback() as pair:
        for size, cause in (MAX_PSBT_BYTES, None), (MAX_PSBT_BYTES + 1, Cause.TOO_BIG):
            padded = edited(
                CLEAN, lambda psbt: psbt.globals.update({b"\xf0": bytes(size - len(CLEAN) - 5)})
            )
            assert (len(padded), (await pair.client.submit_psbt(padded)).cause) == (size, cause)
    assert len(frames.upload(padded)) >= 20_000


def test_an_embit_object_keeps_a_sequence_of_zero():
    psbt = PSBT.parse(CLEAN)
    psbt.inputs[0].sequence = 0
    assert load_psbt(psbt) == with_sequences(CLEAN, 0) != psbt.serialize()


@pytest.mark.parametrize(
    ("make", "words"),
    [
        (lambda: Totp("alice", "not base32!"), "not base32"),
        (lambda: Totp("a", USERS["alice"].secret), "2 to 16 ASCII"),
        (lambda: Code("alice", "12345"), "not six digits"),
        (lambda: Code("alice", "123456", step=0), "at least 1"),
        (lambda: Password("carol", "123456"), "for a one-time code"),
        (lambda: Hotp("dave", USERS["dave"].secret, -1), "out of range"),
        (lambda: BunkerClient("bunker:9823"), "must start with http"),
        (lambda: BunkerClient("http://abc.onion"), "needs a proxy"),
        (lambda: BunkerClient("http://localhost", proxy="tor"), "a proxy is socks5h"),
        (
            lambda: BunkerClient("http://localhost", headers={"X": "a\r\nY: b"}),
            "characters that a header cannot",
        ),
    ],
)
def test_a_bad_setting_is_named(make, words):
    with pytest.raises(ValueError, match=words):
        make()


async def test_several_kinds_of_credential_go_together_and_reach_no_log_or_repr(caplog):
    caplog.set_level(logging.DEBUG)
    spaced = Totp("alice", "jbsw y3dp ehpk 3pxp")
    async with loopback(users=USERS, policy={"rules": [{"users": list(USERS)}]}) as pair:
        code = pair.bunker.code("bob")
        auth = [
            spaced,
            Code("bob", f"{code[:3]} {code[3:]}"),
            pair.credential("carol"),
            pair.credential("dave"),
        ]
        result = await pair.client.submit_psbt(pair.psbt(1), auth=auth)
    assert result.status is SignStatus.SIGNED
    text = (
        repr(
            [
                auth,
                result,
                Login("correct horse", input),
                BunkerClient("http://u:correct horse@localhost"),
            ]
        )
        + caplog.text
    )
    assert not any(secret in text for secret in (code, *(user.secret for user in USERS.values())))


async def test_a_private_policys_blank_slots_are_named():
    async with loopback(
        policy=ANYTHING | {"priv_over_ux": True, "rules": [{"users": ["alice"]}]}
    ) as pair:
        assert await pair.client.submit_psbt(pair.psbt(1), auth=pair.credential())


NAMES = "_pong vue_app_cb update_status msg_signing_result selector html local_download data connected hsm pending_auth"
KEYS = st.sampled_from(NAMES.split())
VALUES = (
    st.none()
    | st.booleans()
    | st.floats()
    | st.text()
    | st.sampled_from([".js-api-fail", ".js-api-success", "a\nb"])
)
DOCUMENTS = st.recursive(
    VALUES, lambda inner: st.lists(inner) | st.dictionaries(KEYS, inner), max_leaves=8
).map(json.dumps)


@settings(max_examples=200)
@given(DOCUMENTS | st.text() | st.binary() | st.just("[" * 100_000))
def test_any_frame_is_an_event(data):
    assert isinstance(frames.parse_frame(data), frames.Event)


@settings(max_examples=200)
@given(st.text(), DOCUMENTS | st.just('{"connected": true, "hsm": {}}'))
def test_any_page_is_a_page_or_a_typed_error(noise, status):
    try:
        page = frames.parse_page(
            f'{noise}\nwindow.WEBSOCKET_URL = "/websocket/ABC";\n    STATUS: {status},\n'
        )
    except ConnectError as error:
        assert error.cause is Cause.NOT_A_BUNKER
    else:
        assert page.status.connected == json.loads(status)["connected"]


@settings(max_examples=200)
@given(st.integers(0, len(CLEAN)), st.binary(max_size=9), st.integers(0, 9))
def test_any_psbt_is_read_or_a_typed_error(at, inserted, cut):
    try:
        assert load_psbt(CLEAN[:at] + inserted + CLEAN[at + cut :]).startswith(b"psbt\xff")
    except BunkerError as error:
        assert error.cause in (Cause.BAD_PSBT, Cause.TRUNCATED, Cause.NEWLINES_TRANSLATED)


async def test_a_policys_notes_cannot_pass_for_the_status():
    async with loopback(
        policy={"notes": '\n STATUS: {"connected": false, "hsm": {}},\n</script>'}
    ) as pair:
        assert (await pair.client.status()).connected
