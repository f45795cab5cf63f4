"""The checks that only look, and what each needs. They cost the device nothing."""

from dataclasses import replace

from ..config import Deployment
from ..engine.check import Body, Check, Stage
from . import headroom, policy_match, session
from .exposure import public_url_gated


def _check(body: Body, *needs: Check) -> Check:
    return Check(body.__name__, Stage.SESSION, body, needs)


SESSION = _check(session.session)
ATTACHED = _check(session.device_attached, SESSION)
ACTIVE = _check(session.hsm_active, ATTACHED)
FINGERPRINT = _check(session.wallet_fingerprint, ATTACHED)
CHAIN = _check(session.chain, ATTACHED)
POLICY = _check(policy_match.policy_matches, ACTIVE)

RIGHT_DEVICE = (ACTIVE, FINGERPRINT, CHAIN)
"""What every active check needs."""


def passive_checks(deployment: Deployment) -> list[Check]:
    """In the order in which they run."""
    checks = [
        SESSION,
        _check(session.setup_mode_off, SESSION),
        _check(session.clock_agrees, SESSION),
        ATTACHED,
        ACTIVE,
        FINGERPRINT,
        CHAIN if deployment.chain else replace(CHAIN, obstacle=session.NO_CHAIN),
        _check(policy_match.firmware_fits, ACTIVE),
        replace(POLICY, obstacle=policy_match.why_unprovable(deployment)),
        _check(headroom.refusal_headroom, ACTIVE),
        _check(headroom.locker_headroom, ACTIVE),
        _check(headroom.budget_headroom, ACTIVE),
        _check(headroom.tick_wrap, ACTIVE),
        _check(session.no_credentials_waiting, ACTIVE),
    ]
    if deployment.public_url:
        checks.append(_check(public_url_gated))
    return checks
