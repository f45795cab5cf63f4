"""Users and their codes. pyotp makes the codes."""

from base64 import b32decode

import pyotp
import pytest

from coldcard_model import CredentialProblem, DeviceError
from coldcard_model.device.users import Offer, Users, local_code, password_key, password_token

SECRET = "JBSWY3DPEHPK3PXP" * 2
FIRST_STEP = 52_622_505
STEP = 60_000_000
HASH = bytes(range(32))


def trier(mode):
    """Offers the code for a count under a step, to one user."""
    users = Users()
    users.create("alice", mode, b32decode(SECRET))

    def attempt(count, step=0):
        code = pyotp.HOTP(SECRET).at(count)
        return users.problem_with("alice", Offer(code.encode(), step), HASH)

    return attempt


def test_totp_takes_the_named_step_or_one_of_two_before_it_and_each_once():
    attempt = trier("totp")
    assert attempt(FIRST_STEP - 1, FIRST_STEP - 1) is CredentialProblem.STEP_TOO_EARLY
    assert attempt(FIRST_STEP, FIRST_STEP) is None
    assert attempt(STEP + 1, STEP) is CredentialProblem.MISMATCH
    assert attempt(STEP - 3, STEP) is CredentialProblem.MISMATCH
    assert attempt(STEP - 2, STEP) is None
    assert attempt(STEP - 2, STEP) is CredentialProblem.MISMATCH
    assert attempt(STEP - 1, STEP) is None
    assert attempt(STEP, STEP) is None
    assert attempt(STEP, STEP) is CredentialProblem.REPLAY


def test_hotp_takes_one_of_the_next_nine_counts():
    attempt = trier("hotp")
    assert attempt(10) is CredentialProblem.MISMATCH
    assert attempt(0) is None
    assert attempt(0) is None  # the device cannot tell "0 was used" from "none was"
    assert attempt(9) is None
    assert attempt(9) is CredentialProblem.MISMATCH
    assert attempt(19) is CredentialProblem.MISMATCH
    assert attempt(10) is None


def test_a_password_is_proved_for_one_psbt():
    users = Users()
    key = password_key("correct horse", "serial")
    users.create("carol", "password", key)
    offer = Offer(password_token(key, HASH), 0)
    assert users.problem_with("carol", offer, HASH) is None
    assert users.problem_with("carol", offer, bytes(32)) is CredentialProblem.MISMATCH
    assert users.problem_with("carl", offer, HASH) is CredentialProblem.UNKNOWN_USER
    assert key != password_key("correct horse", "another serial")
    assert repr(key) not in repr(users)


def test_a_code_has_six_digits():
    users = Users()
    users.create("alice", "totp", bytes(10))
    assert users.problem_with("alice", Offer(b"12345", STEP), HASH) is CredentialProblem.NOT_A_CODE


def test_the_keypad_code_is_the_one_that_coinkites_client_works_out():
    from ckcc.utils import calc_local_pincode

    for key in "AAAAAAAAAAAAAAAAAAAA", "ZZZZZZZZZZZZZZZZZZZZ", "abcdabcdabcdabcdabcd":
        assert local_code(HASH, key) == calc_local_pincode(HASH, key)


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("a", "badlen"),
        ("a" * 17, "badlen"),
        ("_a", "reserved"),
        ("00", "exists"),
        ("x" * 16, "too many"),
    ],
)
def test_who_cannot_be_created(name, text):
    users = Users()
    for number in range(30):
        users.create(f"{number:02}", "totp", bytes(10))
    with pytest.raises(DeviceError, match=f"^{text}$"):
        users.create(name, "totp", bytes(10))
