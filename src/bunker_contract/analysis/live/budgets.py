"""What is left of a running policy's budgets, from a status that cost the device nothing."""

from collections.abc import Collection
from dataclasses import dataclass, replace
from functools import lru_cache

from ckbunker_client import Status
from coldcard_model import MAX_REFUSALS, Policy

from ..sources import FirmwareChoice, PolicySource, chosen_firmware, read_document
from ..summary.fitting import loaded_by_each, with_hash
from ..summary.reader import read_status
from .tick_wrap import TickWrap, tick_wrap

STATUS_AGE = 15
"""CKBunker reads the device this often, in seconds, and after each payment."""


class Unknown(Exception):
    """The status does not say. The text says why."""


@dataclass(frozen=True)
class Budget:
    """One rule's `per_period`, in sats."""

    rule: int
    limit: int
    spent: int | None
    """None if the device does not say."""
    left: int | None


@dataclass(frozen=True)
class BudgetStatus:
    """The budgets of a live bunker."""

    unknown: str | None
    """Why what is left cannot be told. None if it can."""
    budgets: tuple[Budget, ...]
    """Of the rules that have one."""
    renews_in: int | None
    """Seconds from when the bunker last read the device. None if no period is open, if that is
    unknown, or if the period will never end."""
    refusals_left: int | None
    """The last of them shuts the device down."""
    locker_reads_left: int | None
    wrap: TickWrap


def budget_status(
    status: Status,
    policy: PolicySource | None = None,
    *,
    pinned: Collection[str] = (),
    firmware: FirmwareChoice = None,
) -> BudgetStatus:
    """What is left of each budget, and when it renews, from `await client.status()`.

    The rules are read from the status. `policy` is needed only under `priv_over_ux`, and is
    believed only if the device's hash is its own or one of those `pinned` for it.
    Raises PolicyError if it cannot be read.
    """
    hsm = status.hsm
    refusals_left = None
    if hsm.refusals is not None:
        refusals_left = max(MAX_REFUSALS - hsm.refusals, 0)
    try:
        running, *_ = running_policies(status, policy, pinned, firmware)
    except Unknown as why:
        return BudgetStatus(str(why), (), None, refusals_left, None, TickWrap())
    limits = {
        index: rule.per_period
        for index, rule in enumerate(running.rules)
        if rule.per_period is not None
    }
    spent = spending(status, running)
    if spent is None:
        budgets = tuple(Budget(index + 1, limit, None, None) for index, limit in limits.items())
        unknown = "the device hides its spending (priv_over_ux)" if budgets else None
        return BudgetStatus(unknown, budgets, None, refusals_left, None, TickWrap())
    wrap = tick_wrap(hsm)
    return BudgetStatus(
        unknown=None,
        budgets=tuple(
            Budget(index + 1, limit, spent[index], limit - spent[index])
            for index, limit in limits.items()
        ),
        renews_in=None if wrap.stuck else hsm.period_ends,
        refusals_left=refusals_left,
        locker_reads_left=(running.allow_sl or 0) - (hsm.sl_reads or 0),
        wrap=wrap,
    )


def spending(status: Status, running: Policy) -> list[int] | None:
    """By rule, in the open period. None if the device does not say."""
    if status.hsm.summary is None:
        return None
    return list(status.hsm.has_spent or [0] * len(running.rules))


def running_policies(
    status: Status, policy: PolicySource | None, pinned: Collection[str], firmware: FirmwareChoice
) -> list[Policy]:
    """The running policy, for each way in which the device may treat a PSBT. Raises Unknown."""
    hsm = status.hsm
    if not status.connected:
        raise Unknown("the bunker has lost its device")
    if not hsm.active:
        raise Unknown("the device is not in HSM mode, so a person decides")
    if hsm.summary is None:
        policies = _proved_by_hash(policy, pinned, hsm.policy_hash)
    else:
        policies = _shown_in(hsm.summary, hsm.policy_hash, hsm.users)
    if hsm.has_spent and len(hsm.has_spent) != len(policies[0].rules):
        raise Unknown("the status gives spending for other rules than it shows")
    if firmware:
        return [replace(policies[0], firmware=chosen_firmware(firmware))]
    distinct: dict[object, Policy] = {}
    for each in policies:
        distinct.setdefault(each.firmware.psbt, each)
    return list(distinct.values())


@lru_cache(maxsize=16)
def _shown_in(summary: str, policy_hash: str | None, users: tuple[str, ...] | None) -> list[Policy]:
    reading = read_status(summary, policy_hash, users)
    if reading is None:
        raise Unknown("the device's summary is not in words that any modelled firmware uses")
    fitting = [replace(reading.policy, firmware=firmware) for firmware in reading.firmwares]
    return fitting or [reading.policy]


def _proved_by_hash(
    policy: PolicySource | None, pinned: Collection[str], policy_hash: str | None
) -> list[Policy]:
    hidden = "the device hides its policy (priv_over_ux)"
    if policy is None:
        raise Unknown(f"{hidden}, and none was given")
    if policy_hash is None:
        raise Unknown(f"{hidden}, and its firmware has no hash by which to know it")
    loaded = loaded_by_each(read_document(policy))
    proved = with_hash(loaded, policy_hash)
    if not proved and policy_hash in pinned:
        proved = [each for each in loaded if each.firmware.has_policy_hash]
    if not proved:
        raise Unknown(f"{hidden}, and its hash is not that of the given one")
    return proved
