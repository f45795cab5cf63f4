"""Configs for the validator, and running its checks on a fake in memory."""

import json
from dataclasses import replace

from click.testing import CliRunner

from bunker_contract.checks.plan import plan
from bunker_contract.cli import main
from bunker_contract.config import Secret, UserSecret
from bunker_contract.engine.report import State, exit_code
from bunker_contract.engine.runner import Runner
from bunker_contract.testing.demo import demo_deployment, fake_target
from ckbunker_client import RealClock
from fake_bunker import FakeBunker

from . import FIXTURES, USERS

SAMPLE_CONFIG = FIXTURES / "inputs" / "config.yaml"
PRIVATE = {"priv_over_ux": True}
TAPROOT_PAYEE = "tb1pqqqqp399et2xygdj5xreqhjjvcmzhxw4aywxecjdzew6hylgvsesf3hn0c"
ANOTHER_SEED = "legal winner thank year wave sausage worth useful legal winner thank yellow"

_DEMO = demo_deployment()


def secrets_of(*names):
    return {
        name: UserSecret(USERS[name].mode, Secret(name, value=USERS[name].secret)) for name in names
    }


def expecting(policy, **changes):
    """The test wallet under this policy, with the secrets of every TOTP and password user."""
    defaults = {"document": policy, "users": secrets_of("alice", "bob", "carol")}
    return replace(_DEMO, **(defaults | changes))


class Run:
    """A report, by check."""

    def __init__(self, report):
        self.report = report
        self.code = exit_code([report])
        self.outcomes = {line.check: line.outcome for line in report.lines}
        self.failed = self._texts(State.FAIL)
        self.held = self._texts(State.HELD)
        self.warned = self._texts(State.WARN)
        self.skipped = self._texts(State.SKIP)

    def _texts(self, state):
        return {line.check: str(line.outcome) for line in self.report.having(state)}


async def run_on(target, only=(), checks=None):
    checks = checks or plan(target.deployment, passive=target.passive, only=only)
    return Run(await Runner(target).report(checks))


async def validate(deployment, bunker, *, passive=False, only=(), checks=None):
    async with fake_target(deployment, bunker, passive=passive) as target:
        return await run_on(target, only, checks)


def write_config(folder, policy, extra="", descriptor=None, url="http://127.0.0.1:1"):
    """With alice's secret. An empty `descriptor` leaves the wallet out."""
    (folder / "policy.json").write_text(json.dumps(policy))
    (folder / "alice.txt").write_text(USERS["alice"].secret + "\n")
    lines = [f"url: {url}"]
    if descriptor != "":
        lines += ["wallet:", f'  descriptor: "{descriptor or FakeBunker().descriptor()}"']
    lines += ["policy:", "  file: policy.json"]
    lines += ["users:", "  alice:", "    totp_secret_file: alice.txt", extra]
    (folder / "config.yaml").write_text("\n".join(lines))
    return folder / "config.yaml"


def hsm_validate(*arguments):
    """The command, in this process."""
    return CliRunner().invoke(main, list(map(str, arguments)), catch_exceptions=False)


def skip_real_waits(monkeypatch, bunker):
    """Put the clients that a command makes on the fake's clock."""
    monkeypatch.setattr(RealClock, "time", lambda _: bunker.clock.time())
    monkeypatch.setattr(RealClock, "sleep", lambda _, seconds: bunker.clock.sleep(seconds))
