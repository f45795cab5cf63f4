"""The checks that an expected policy calls for, in their order. Planning touches no bunker."""

from collections import Counter
from collections.abc import Collection, Iterator
from dataclasses import replace
from functools import partial

from coldcard_model import paths

from ..config import ConfigError, Deployment, PolicySource
from ..engine import guards
from ..engine.check import Check, Cost, Stage
from ..engine.probes import Probe
from ..engine.target import NO_WALLET
from . import accounts, messages
from .active import FREE, ONE_REFUSAL, active_check, held_check
from .passive import passive_checks
from .payment_plan import REPLAYED_CODE, WRONG_CODE, PaymentPlan

_FAR_AWAY_PATH = (paths.HARDENED + 1234, 5, 6)
_STAGES = list(Stage)


def plan(
    deployment: Deployment, *, passive: bool = False, only: Collection[str] = ()
) -> list[Check]:
    """All checks, or the `passive` ones, or `only` those with these ids.

    Raises ConfigError for an unknown id, or if one of the operator's PSBTs does not suit its check.
    """
    checks = passive_checks(deployment)
    if not passive:
        checks += _active_checks(deployment)
    if unknown := set(only) - {check.id for check in checks}:
        raise ConfigError(
            f"--only: the plan has no check {min(unknown)}; --dry-run lists the checks"
        )
    if only:
        checks = [_asked_for(check) for check in checks if check.id in only]
    return list(_with_running_costs(checks))


def _asked_for(check: Check) -> Check:
    obstacle = check.obstacle or check.out_of_reach
    return replace(check, asked_for=True, only_if_hidden=False, obstacle=obstacle)


def _active_checks(deployment: Deployment) -> list[Check]:
    checks = list(_message_checks(deployment))
    if deployment.wallet:
        checks += PaymentPlan(deployment, deployment.wallet).checks()
    else:
        checks.append(held_check("payments", Stage.AUTO, NO_WALLET))
    if not deployment.policy.priv_over_ux and deployment.source is not PolicySource.SHORTHAND:
        checks = [check for check in checks if not check.only_if_hidden]
    checks.sort(key=lambda check: _STAGES.index(check.stage))
    timed_users = {name for name, user in deployment.users.items() if user.mode == "totp"}
    return [
        *_overlapping_waits(checks, timed_users),
        active_check(
            "refusal_is_not_a_signature", Stage.HONESTY, accounts.refusal_is_not_a_signature
        ),
        active_check("counters_match", Stage.COUNTERS, accounts.counters_match),
    ]


def _message_checks(deployment: Deployment) -> Iterator[Check]:
    policy = deployment.policy
    own_path = "m/0"
    if deployment.wallet:
        own_path = paths.show(deployment.wallet.account(False, 0).first_origin.path)
    listed = [pattern.replace("*", "0") for pattern in policy.msg_paths]
    allowed = deployment.message_path or next(filter(policy.signs_message, [own_path, *listed]), "")
    if allowed:
        body = partial(messages.message_signs, path=allowed)
        yield active_check("message_signing", Stage.MESSAGE, body, Cost(approvals=1))
    # The nearest path that is not allowed catches the smallest widening.
    for other in _neighbours(paths.parse(allowed or own_path)):
        if not policy.signs_message(other):
            body = partial(messages.message_rejects, path=other)
            yield active_check("message_path_rejects", Stage.MESSAGE, body, ONE_REFUSAL)
            break


def _neighbours(path: paths.Path) -> Iterator[str]:
    for place in reversed(range(len(path))):
        yield paths.show((*path[:place], path[place] ^ 1, *path[place + 1 :]))
    yield paths.show(_FAR_AWAY_PATH)


def _overlapping_waits(checks: list[Check], timed_users: set[str]) -> list[Check]:
    """A user has one TOTP step every 30 s, so the work that needs none goes between two of them.

    The first check is a message, which finds a missing MicroSD card with no credential at stake.
    A wrong code needs an unused step and leaves it so, which is why it comes before any right one.
    """
    opening, *rest = checks
    wrong_code = [check for check in rest if check.id == WRONG_CODE and _timed(check, timed_users)]
    first_step: list[Check] = []
    no_step: list[Check] = []
    later_steps: list[tuple[int, Check]] = []
    steps_used = Counter[str]()
    for check in rest:
        users = _timed(check, timed_users)
        if not users or check.id == REPLAYED_CODE:
            no_step.append(check)
        elif check.id != WRONG_CODE:
            step = max(steps_used[user] for user in users)
            if not check.only_if_hidden:
                for user in users:
                    steps_used[user] = step + 1
            if step == 0 and not check.only_if_hidden:
                first_step.append(check)
            else:
                later_steps.append((step, check))
    later_steps.sort(key=lambda pair: pair[0])
    return [opening, *wrong_code, *first_step, *no_step, *(check for _, check in later_steps)]


def _timed(check: Check, timed_users: set[str]) -> set[str]:
    return timed_users.intersection(check.probe.users if check.probe else ())


def _with_running_costs(checks: list[Check]) -> Iterator[Check]:
    """A probe that was sent already is free, and the refusal guard stops even a first run."""
    sent: set[Probe] = set()
    refusals = 0
    for check in checks:
        if check.probe and check.stage is not Stage.CODES:
            probe = check.probe
            if probe in sent:
                check = replace(check, cost=FREE)
            elif not check.only_if_hidden:
                sent.add(probe)
        if check.cost != FREE and not check.only_if_hidden:
            with_credentials = bool(check.probe and check.probe.users)
            if guards.too_many_refusals(refusals, with_credentials=with_credentials):
                obstacle = (
                    f"the checks before it use up the {guards.REFUSAL_LIMIT} refusals allowed"
                )
                check = replace(check, obstacle=obstacle)
            else:
                refusals += check.cost.refusals
        yield check
