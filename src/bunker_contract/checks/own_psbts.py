"""Giving the operator's own PSBTs the place of invented probes."""

from collections.abc import Collection
from dataclasses import replace

from coldcard_model import DeviceError, NotModelled, Rule, explain, judge, spend_of

from ..config import ConfigError, Deployment
from ..config.wallet import WatchedWallet
from ..engine.probes import OwnPsbt, Probe

_NEEDS = {"small": "be signed without a user", "large": "need a user, and be signed with one"}


def quorum(rule: Rule, known: Collection[str], including: str | None = None) -> tuple[str, ...]:
    """Just enough of a rule's users, those whose secrets are `known` first."""
    ranked = sorted(rule.users, key=lambda user: (user != including, user not in known))
    return tuple(ranked[: rule.min_users])


def adopt_own_psbts(deployment: Deployment, wallet: WatchedWallet) -> dict[int, Probe]:
    """By the rule that signs each. Raises ConfigError if one, or the wallet, is of no use."""
    try:
        wallet.review(Probe(1).build(wallet), deployment.policy.firmware)
    except (DeviceError, NotModelled) as error:
        raise ConfigError(f"wallet: a Coldcard cannot sign for it: {explain(error)}") from None
    return dict(_adopt(deployment, wallet, *fixture) for fixture in deployment.fixtures.items())


def _adopt(
    deployment: Deployment, wallet: WatchedWallet, size: str, psbt: bytes
) -> tuple[int, Probe]:
    policy = deployment.policy
    try:
        spend = spend_of(wallet.review(psbt, policy.firmware))
    except (DeviceError, NotModelled) as error:
        raise ConfigError(
            f"fixtures.{size}: it does not suit this wallet: {explain(error)}"
        ) from None
    probe = Probe(spend.sats_sent, own=OwnPsbt(psbt, spend))
    alone = judge(policy, spend)
    if size == "small" and alone.rule:
        return alone.rule, probe
    if size == "large" and not alone.rule:
        for number, rule in enumerate(policy.rules, 1):
            users = quorum(rule, deployment.users)
            if judge(policy, spend, users).rule == number:
                return number, replace(probe, users=users)
    outcome = f"without a user: {alone.refusal}"
    if alone.rule:
        outcome = f"rule #{alone.rule} signs it unattended"
    raise ConfigError(
        f"fixtures.{size}: it must {_NEEDS[size]}, but it sends {probe.sats:,} sats, and {outcome}"
    )
