"""Configs for the validator, and running its checks on a fake in memory."""

import json
from dataclasses import replace

from bunker_contract.analysis import offline
from bunker_contract.checks.plan import plan
from bunker_contract.config.deployment import Secret
from bunker_contract.engine.check import State
from bunker_contract.engine.runner import Runner, exit_code
from bunker_contract.testing.demo import demo_deployment, fake_target
from fake_bunker import FakeBunker

from . import FIXTURES, USERS

SAMPLE_CONFIG = FIXTURES / "inputs" / "config.yaml"


def expecting(policy, **changes):
    """The test wallet under this policy, with the secrets of every TOTP and password user."""
    users = {
        name: (user.mode, Secret(name, value=user.secret))
        for name, user in USERS.items()
        if user.mode != "hotp"
    }
    return replace(
        demo_deployment(), **({"policy": offline.load(dict(policy)), "users": users} | changes)
    )


class Run:
    def __init__(self, report):
        self.report = report
        self.code = exit_code([report])
        self.outcomes = {line.check: line.outcome for line in report.lines}
        self.failed = {line.check: str(line.outcome) for line in report.having(State.FAIL)}
        self.held = {line.check: str(line.outcome) for line in report.having(State.HELD)}


async def validate(deployment, bunker, *, passive=False, checks=None):
    async with fake_target(deployment, bunker, passive=passive) as target:
        return Run(await Runner(target).report(checks or plan(deployment, passive=passive)))


def write_config(folder, policy, extra="", descriptor=None, url="http://127.0.0.1:1"):
    (folder / "policy.json").write_text(json.dumps(policy))
    (folder / "alice.txt").write_text(USERS["alice"].secret + "\n")
    wallet = (
        f'wallet:\n  descriptor: "{descriptor or FakeBunker().descriptor()}"\n'
        if descriptor != ""
        else ""
    )
    users = "users:\n  alice:\n    totp_secret_file: alice.txt\n"
    (folder / "config.yaml").write_text(
        f"url: {url}\n{wallet}policy:\n  file: policy.json\n{users}{extra}"
    )
    return folder / "config.yaml"
