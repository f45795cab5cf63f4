"""The contract on real CKBunker: the tests that run on the fake, as an operator would run them."""

import json

import pytest

from coldcard_model import FIRMWARES
from fake_bunker import TWO_TIER, User
from tests.common import ROOT

from .stack import NEEDS_CKBUNKER, real_stack

pytestmark = NEEDS_CKBUNKER

PASSWORD_USER = User("password", "correct horse")
TOTP_USER = User("totp", "JBSWY3DPEHPK3PXP")


def run_contract(pytester, stack, user, expected_policy):
    pytester.makefile(".txt", secret=user.secret)
    pytester.makefile(".json", policy=json.dumps(expected_policy))
    secret_key = {"totp": "totp_secret_file", "password": "password_file"}[user.mode]
    config = {
        "url": stack.url,
        "wallet": {"descriptor": stack.coldcard.descriptor()},
        "policy": {"file": "policy.json"},
        "users": {"alice": {secret_key: "secret.txt"}},
    }
    path = pytester.makefile(".yaml", config=json.dumps(config))
    options = ["-m", "hardware", "--bunker-config", path, "-p", "no:cacheprovider"]
    return pytester.runpytest_subprocess(*options, ROOT / "tests/contract")


@pytest.mark.parametrize(
    ("firmware", "user"),
    [*((release, PASSWORD_USER) for release in FIRMWARES), ("5.6.1", TOTP_USER)],
    ids=str,
)
def test_a_healthy_deployment_keeps_the_contract(pytester, tmp_path, firmware, user):
    with real_stack(tmp_path, firmware=firmware, users={"alice": user}) as stack:
        result = run_contract(pytester, stack, user, TWO_TIER)

        assert result.ret == 0
        assert stack.coldcard.device.hsm.approvals == 3
        assert stack.is_attached()


def test_a_rule_without_its_user_breaks_it(pytester, tmp_path):
    first, second = TWO_TIER["rules"]
    weakened = TWO_TIER | {"rules": [first | {"users": []}, second]}
    with real_stack(tmp_path, policy=weakened, users={"alice": PASSWORD_USER}) as stack:
        result = run_contract(pytester, stack, PASSWORD_USER, TWO_TIER)

    assert result.ret == 1
    result.stdout.fnmatch_lines(["FAILED *policy_matches*", "FAILED *rule1_without_password*"])
