"""Credentials as people have them, and nowhere on show."""

import logging

import pytest

from bunker_contract import loopback
from ckbunker_client import Code, Hotp, Password, SignStatus, Totp
from tests.common import ANYTHING, USERS

SECRET = "JBSWY3DPEHPK3PXP"
URI = f"otpauth://totp/CC?secret={SECRET}"
RFC_SECRET = "GEZDGNBVGY3TQOJQGEZDGNBVGY3TQOJQ"


def test_the_codes_of_rfc_4226_and_rfc_6238():
    assert [Hotp("al", RFC_SECRET, n).guess(5) for n in (0, 9)] == ["755224", "520489"]
    assert Totp("al", RFC_SECRET).guess(1111111109 // 30) == "081804"
    assert Totp("al", SECRET).guess(1) == "996554"


def test_a_secret_of_any_length_is_padded_as_hmac_does():
    assert Totp("al", SECRET + "AB").guess(1) == Totp("al", SECRET).guess(1)
    assert Totp("al", SECRET + "AAAAAAA").guess(1) == Totp("al", SECRET).guess(1)


@pytest.mark.parametrize(
    "text",
    [
        "jbsw y3dp ehpk 3pxp",
        "JBSW-Y3DP-EHPK-3PXP",
        f"\ufeff{SECRET}\r\n",
        "JBSW\xa0Y3DP\u200bEHPK\t3PXP====",
        f'"{SECRET}"',
        URI,
        f" '{URI.upper()}'\n",
        f"otpauth://totp/alice?secret={SECRET}&issuer=Coldcard%20F1F1F1F1F1F1",
        f"otpauth://totp/A%20B:c@d.example?issuer=Other&amp;secret={SECRET.lower()}%3D%3D",
        "otpauth://totp/x?secret=JBSW+Y3DP%20EHPK3PXP&algorithm=sha1&digits=6&period=30",
        f"otpauth://totp?algorithm=SHA-1&digits=&secret={SECRET}#note",
        f"key={SECRET}&size=6&step=30&otpHashMode=Sha1",
        f"secret={SECRET}",
    ],
)
def test_every_form_of_a_secret_is_the_same_secret(text):
    assert Totp("alice", text) == Totp("alice", SECRET)
    assert Totp("alice", text).secret == SECRET


def test_an_hotp_uri():
    assert Hotp("dave", f"otpauth://hotp/CC?secret={SECRET}&counter=9", 1) == Hotp(
        "dave", SECRET, 1
    )


@pytest.mark.parametrize(
    ("text", "words"),
    [
        (URI + "&digits=8", "a Coldcard can only do digits=6"),
        (URI + "&\n  digits=8", "a Coldcard can only do digits=6"),
        (URI + "&period=60", "a Coldcard can only do period=30"),
        (URI + "&algorithm=SHA256", "a Coldcard can only do algorithm=SHA1"),
        (f"key={SECRET}&step=60", "a Coldcard can only do step=30"),
        (URI + "&encoder=steam", "the URI names an encoder"),
        (f"steam://{SECRET}", "a URI, but not otpauth://"),
        ("otpauth-migration://offline?data=AAAA", "an export of several accounts"),
        (URI.replace("totp", "hotp"), "a TOTP secret starts with otpauth://totp/"),
        ("otpauth://totp/CC?issuer=x", "exactly one secret="),
        (f"{URI}&secret={RFC_SECRET}", "exactly one secret="),
        ("JBSWY3DPEHPK3PX0", r"not base32 \(A to Z, 2 to 7\)"),
        (SECRET[:-1], "at least 16 characters"),
        (SECRET + "A", "is part missing"),
        (SECRET + "AAA", "is part missing"),
        (SECRET + "AAAAAA", "is part missing"),
        (RFC_SECRET + "AA", "longer than the 32 characters"),
    ],
)
def test_a_secret_that_no_coldcard_can_have(text, words):
    with pytest.raises(ValueError, match=words) as caught:
        Totp("alice", text)
    assert SECRET[:8] not in str(caught.value).upper()


@pytest.mark.parametrize(
    ("make", "good", "bad", "words"),
    [
        (lambda x: Totp(x, SECRET), ["ab", "a" * 16], ["a", "a" * 17, "zoë"], "2 to 16 ASCII"),
        (lambda x: Hotp(x, SECRET, 0), ["ab"], ["a"], "2 to 16 ASCII"),
        (lambda x: Code(x, "123456"), ["ab"], ["a"], "2 to 16 ASCII"),
        (lambda x: Password(x, "pw"), ["ab"], ["a"], "2 to 16 ASCII"),
        (lambda x: Hotp("al", SECRET, x), [0, 2**64 - 1], [-1, 2**64], "out of range"),
        (lambda x: Code("al", x), ["123 456"], ["12345", "1234567", "12345a"], "not six digits"),
        (lambda x: Code("al", "123456", x), [None, 1], [0], "at least 1"),
        (lambda x: Password("al", x), ["x", "x" * 1000], ["", "x" * 1001], "1 to 1,000"),
        (lambda x: Password("al", x), ["12345", "1234567", "abcdef"], ["123456"], "one-time code"),
    ],
)
def test_limits(make, good, bad, words):
    for value in good:
        make(value)
    for value in bad:
        with pytest.raises(ValueError, match=words):
            make(value)


def test_bytes_are_no_password():
    with pytest.raises(TypeError, match="a password is text"):
        Password("al", b"correct horse")


@pytest.mark.parametrize(
    ("kind", "arguments"),
    [
        (Totp, ("alice", SECRET + "!")),
        (Totp, ("alice", URI + "&digits=8")),
        (Totp, ("alice", SECRET.encode())),
        (Totp, (SECRET, "alice")),
        (Totp, (SECRET,)),
        (Hotp, ("alice", SECRET, -1)),
        (Code, ("alice", SECRET)),
        (Password, ("a", SECRET)),
    ],
    ids=range(8),
)
def test_a_constructor_that_raises_shows_its_arguments_in_no_frame(kind, arguments):
    with pytest.raises((ValueError, TypeError)) as caught:
        kind(*arguments)
    caught.traceback = caught.traceback[1:]
    shown = str(caught.getrepr(style="long", funcargs=True, showlocals=True, tbfilter=False))
    assert "secrecy.py" in shown
    assert SECRET not in shown.upper()


async def test_several_kinds_of_credential_go_together_and_reach_no_log_or_repr(caplog):
    caplog.set_level(logging.DEBUG)
    async with loopback(users=USERS, policy={"rules": [{"users": list(USERS)}]}) as pair:
        code = pair.bunker.code("bob")
        auth = [
            Totp("alice", URI),
            Code("bob", f"{code[:3]} {code[3:]}"),
            pair.credential("carol"),
            pair.credential("dave"),
        ]
        guesses = [each.guess(pair.bunker.totp_step) for each in auth]
        result = await pair.client.submit_psbt(pair.psbt(1), auth=auth)
    assert result.status is SignStatus.SIGNED
    text = repr([auth, [vars(each) for each in auth], guesses, result]) + caplog.text
    assert not any(secret in text for secret in (*guesses, *(u.secret for u in USERS.values())))


async def test_a_private_policys_blank_slots_are_named():
    policy = ANYTHING | {"priv_over_ux": True, "rules": [{"users": ["alice"]}]}
    async with loopback(policy=policy) as pair:
        assert await pair.client.submit_psbt(pair.psbt(1), auth=pair.credential())
