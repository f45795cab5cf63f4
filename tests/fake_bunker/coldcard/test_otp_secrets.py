"""A one-time-code secret means the same to the fake as to the client, however it is written."""

from base64 import b32encode
from random import Random

import pyotp
import pytest

from ckbunker_client import Hotp, Totp
from fake_bunker import SetupError, User
from fake_bunker.coldcard import FakeColdcard
from fake_bunker.coldcard.otp_secrets import read_otp_secret

SECRET = "JBSWY3DPEHPK3PXP"
URI = f"otpauth://totp/Cold%20card:alice?secret={SECRET}"


def code_for(secret, mode="totp"):
    return FakeColdcard(users={"alice": User(mode, secret)}).code()


@pytest.mark.parametrize(
    "text",
    [
        SECRET.lower(),
        "JBSW Y3DP EHPK 3PXP",
        "jbsw-y3dp-ehpk-3pxp",
        f"\ufeff {SECRET}\u200b\r\n",
        f'"{SECRET}"',
        f"{SECRET}====",
        URI,
        f"{URI}&issuer=A%26B&digits=6&period=30&algorithm=SHA1&image=https://example.com/a?b",
        f"OTPAUTH://TOTP/alice?Issuer=x&amp;SECRET={SECRET.lower()}%3D%3D",
        "otpauth://totp/alice?secret=JBSW%20Y3DP+EHPK%203PXP",
        f"key={SECRET}&size=6&step=30",
        f"secret={SECRET}",
        f"\u201c{SECRET}\u201d",
        f"\u200e{SECRET}\u200f",
        f"One-time password: {URI}#work",
    ],
)
def test_every_form_gives_the_same_codes(text):
    assert Totp("alice", text).secret == SECRET
    assert code_for(text) == code_for(SECRET)


def test_any_text_means_the_same_to_the_client_and_the_fake():
    starts = ["", "", "key=", "otpauth://totp/a?secret=", "otpauth://hotp/a?secret=", "x://?key="]
    scraps = [*"AQ27 -='\"#&?%+/0\n\u00a0\u0131\u017f\u2019\u200f", "%3D", "%41", "&amp;", SECRET]
    scraps += ["&digits=6", "&digits=8", "&algorithm=SHA-1", "&encoder=", "&encoder=-", "&key=A"]

    def client(text, mode):
        credential = Totp("alice", text) if mode == "totp" else Hotp("alice", text, 7)
        return credential.guess(7)

    def fake(text, mode):
        return pyotp.HOTP(b32encode(read_otp_secret(text, mode).ljust(20, b"\0"))).at(7)

    def meaning(reader, text, mode):
        try:
            return reader(text, mode)
        except ValueError:
            return None

    random = Random(0)
    accepted = 0
    for _ in range(2_000):
        text = random.choice(starts) + SECRET
        for scrap in random.choices(scraps, k=random.randrange(4)):
            at = random.choice([len(text), random.randrange(len(text))])
            text = text[:at] + scrap + text[at:]
        mode = random.choice(["totp", "hotp"])
        code = meaning(client, text, mode)
        assert meaning(fake, text, mode) == code, text
        accepted += code is not None
    assert 400 < accepted < 1_600


def test_a_secret_of_16_bytes_gives_its_own_codes():
    assert (
        code_for("A" * 25 + "Q")
        == FakeColdcard(users={"alice": User("totp", "A" * 25 + "QAAAAAA")}).code()
    )


def test_a_hotp_uri_is_for_a_hotp_user():
    assert code_for(URI.replace("totp", "hotp"), "hotp") == code_for(SECRET, "hotp")


@pytest.mark.parametrize(
    ("text", "reason"),
    [
        (f"{URI}&digits=8", "see digits"),
        (f"{URI}&period=60", "see period"),
        (f"{URI}&algorithm=SHA256", "see algorithm"),
        (f"{URI}&encoder=steam", "see encoder"),
        (f"key={SECRET}&size=8", "see size"),
        (f"{URI}&secret={SECRET}", "exactly one secret="),
        ("otpauth://totp/alice", "exactly one secret="),
        (URI.replace("totp", "hotp"), "starts with otpauth://totp/"),
        (f"steam://{SECRET}", "starts with otpauth://totp/"),
        (f"{SECRET[:-1]}1", "not base32"),
        (f"{SECRET[:-2]}\u00df", "not base32"),
        (SECRET[:8], "this has 5"),
        (SECRET * 3, "this has 30"),
    ],
)
def test_what_a_coldcard_cannot_use_is_refused_without_showing_it(text, reason):
    with pytest.raises(SetupError, match=reason) as caught:
        code_for(text)
    assert SECRET[:8] not in str(caught.value).upper()
    with pytest.raises(ValueError):
        Totp("alice", text)
