"""Making an active check: one that asks the device for a signature."""

from dataclasses import replace

from ..engine.check import Body, Check, Cost, Stage
from ..engine.endings import hold, skip
from ..engine.probes import Probe
from ..engine.target import Target
from .passive import POLICY, RIGHT_DEVICE

FREE = Cost()
ONE_REFUSAL = Cost(refusals=1)


def active_check(
    name: str,
    stage: Stage,
    body: Body,
    cost: Cost = FREE,
    probe: Probe | None = None,
    obstacle: str | None = None,
) -> Check:
    """It runs only on the right device, and after the policy was compared: the guards need that."""
    return Check(name, stage, body, RIGHT_DEVICE, (POLICY,), cost, probe, obstacle=obstacle)


def skipped_check(name: str, stage: Stage, reason: str) -> Check:
    """One that the policy calls for and no probe can reach."""

    async def body(target: Target) -> str:
        skip(reason)

    return replace(active_check(name, stage, body), out_of_reach=reason)


def held_check(name: str, stage: Stage, reason: str) -> Check:
    """One that the config does not say enough for."""

    async def body(target: Target) -> str:
        hold(reason)

    return active_check(name, stage, body, obstacle=reason)
