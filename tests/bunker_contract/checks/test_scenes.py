"""Each state of a deployment is told apart, and reported in the words of reports.txt.

After changing a report on purpose, run this module to write that file anew, and read the diff.
"""

import asyncio
from dataclasses import replace
from functools import cache
from pathlib import Path

import click
import pytest

from bunker_contract.checks.plan import plan
from bunker_contract.reports.console import text_line
from bunker_contract.testing.demo import fake_target
from fake_bunker import TWO_TIER, FakeBunker
from tests.common import USERS, run
from tests.common.deployments import expecting, run_on, secrets_of, validate

from .scenes import ACTIVE, PASSIVE
from .transcripts import read_sections, write_sections

SCENES = PASSIVE | ACTIVE
REPORTS = Path(__file__).with_name("reports.txt")


async def play(name):
    scene = SCENES[name]
    setup = {"policy": scene.expected | scene.running, "users": USERS} | scene.setup
    bunker = FakeBunker(**setup)
    if scene.event:
        scene.event(bunker)
    bunker.poll()
    deployment = expecting(scene.expected, **({"users": secrets_of("alice")} | scene.config))
    async with fake_target(deployment, bunker, passive=name in PASSIVE) as target:
        if scene.meddle:
            scene.meddle(target, bunker)
        if name in PASSIVE or scene.also is None:
            return await run_on(target)
        # As in a whole run, where a check that does not apply is skipped.
        checks = plan(deployment, only=(scene.check, *scene.also))
        return await run_on(target, checks=[replace(each, asked_for=False) for each in checks])


@cache
def healthy_outcomes():
    return run(validate(expecting(TWO_TIER), FakeBunker(), passive=True)).outcomes


def transcript(name, result):
    """Without the lines that a healthy deployment has too."""
    usual = {} if name == "healthy" else healthy_outcomes()
    lines = [line for line in result.report.lines if line.outcome != usual.get(line.check)]
    return click.unstyle("\n".join([f"exit {result.code}", *map(text_line, lines)]))


@cache
def reports():
    return read_sections(REPORTS)


@pytest.mark.parametrize("name", SCENES)
def test_scene(name):
    scene = SCENES[name]
    result = run(play(name))
    outcome = result.outcomes[scene.check]
    assert outcome.state is scene.state, outcome
    assert scene.words in str(outcome)
    assert transcript(name, result) == reports()[name]


if __name__ == "__main__":
    write_sections(REPORTS, {name: transcript(name, asyncio.run(play(name))) for name in SCENES})
