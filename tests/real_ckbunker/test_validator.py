"""The validator through real CKBunker: the drift matrix and `record`, on each firmware."""

import json

import pytest

from bunker_contract.config import Secret, UserSecret
from bunker_contract.engine.target import Target
from ckbunker_client import BunkerClient
from coldcard_model import FIRMWARES
from fake_bunker import User
from tests.bunker_contract.checks.drifts import DRIFTS, HEALTHY
from tests.common import run
from tests.common.deployments import PRIVATE, expecting, hsm_validate, run_on, write_config

from .stack import NEEDS_CKBUNKER, real_stack

pytestmark = [*NEEDS_CKBUNKER, pytest.mark.parametrize("firmware", FIRMWARES)]

# With passwords there is no TOTP step to wait for.
USERS = {name: User("password", f"the password of {name}") for name in ("alice", "bob", "carol")}
SECRETS = {
    name: UserSecret("password", Secret(name, value=user.secret)) for name, user in USERS.items()
}


def judged(stack, expected, running, *, passive=False, only=()):
    """The device starts the running policy afresh, and keeps its connection to CKBunker."""
    device = stack.coldcard.device
    device.activate(device.load(running))

    async def validate():
        async with BunkerClient(stack.url) as client:
            await client.status(fresh=True)  # in place of the poll
            target = Target(expecting(expected, users=SECRETS), client, passive=passive)
            return await run_on(target, only)

    return run(validate())


@pytest.mark.parametrize("hardware", [False, True], ids=["simulator", "hardware"])
def test_the_healthy_deployment_passes(tmp_path, firmware, hardware):
    with real_stack(tmp_path, firmware=firmware, hardware=hardware, users=USERS) as stack:
        assert judged(stack, HEALTHY, HEALTHY).code == 0
        hidden = judged(stack, HEALTHY | PRIVATE, HEALTHY | PRIVATE, passive=hardware)
    unproved = [] if FIRMWARES[firmware].has_policy_hash else ["policy_matches"]
    assert (hidden.failed, list(hidden.held)) == ({}, unproved)


def test_each_drift_is_judged_rightly(tmp_path, firmware):
    with real_stack(tmp_path, firmware=firmware, users=USERS) as stack:
        for name, drift in DRIFTS.items():
            shown = judged(stack, HEALTHY, drift.policy, passive=True)
            assert list(shown.failed) == ["policy_matches"], name
            assert drift.words in shown.failed["policy_matches"], name

            probes = [drift.probe.replace("totp", "password")] if drift.probe else []
            only = ["policy_matches", *probes]
            hidden = judged(stack, HEALTHY | PRIVATE, drift.policy | PRIVATE, only=only)
            assert (list(hidden.failed), list(hidden.held)) == (probes, ["policy_matches"]), name
        assert stack.is_attached()


def test_the_fake_agrees_with_a_recording_made_after_another(tmp_path, monkeypatch, firmware):
    policy = HEALTHY | {"rules": [HEALTHY["rules"][1] | {"users": ["bob"]}, HEALTHY["rules"][3]]}
    monkeypatch.setenv("BOB", USERS["bob"].secret)
    with real_stack(tmp_path, firmware=firmware, users=USERS, policy=policy) as stack:
        config = write_config(tmp_path, policy, "  bob: {password_env: BOB}", url=stack.url)
        for _ in "first", "second":
            result = hsm_validate("record", "--config", config, "--output", tmp_path / "run.json")
            assert result.exit_code == 0, result.output
    assert json.loads((tmp_path / "run.json").read_text())["device"]["firmware"] in FIRMWARES
