"""A bunker under test, fake or live. Everything that costs the device anything goes through its guards."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property
from typing import Literal

from ckbunker_client import (
    BunkerClient,
    Cause,
    Code,
    Credential,
    HsmStatus,
    MessageResult,
    Password,
    Result,
    SignResult,
    SignStatus,
    Status,
    Totp,
)
from ckbunker_client.sharing.steps import Clock, RealClock, Steps
from coldcard_model.policy.policy import Policy

from ..analysis import offline
from ..analysis.summary_reader import read_summary
from ..config.deployment import Deployment
from . import guards
from .check import hold
from .probes import Probe, Prober

Manner = Literal["right", "wrong", "replayed"]

_CROSSED = (Cause.SLOT_TAKEN, Cause.FOREIGN_CREDENTIALS, Cause.WRONG_TRANSACTION, Cause.BUSY)


@dataclass
class Ledger:
    """What we did, for comparing with the device's counters."""

    before: Status
    approvals: int = 0
    refusals: int = 0
    sats: dict[int, int] = field(default_factory=dict)
    refused: list[Result] = field(default_factory=list)
    """Each answer to a request for which the device counted a refusal."""
    unsure: bool = False


def counted_between(before: HsmStatus, after: HsmStatus) -> tuple[int, int]:
    """Approvals and refusals."""
    return (after.approvals or 0) - (before.approvals or 0), (after.refusals or 0) - (
        before.refusals or 0
    )


class Target:
    def __init__(
        self,
        deployment: Deployment,
        client: BunkerClient,
        *,
        passive: bool = False,
        clock: Clock | None = None,
        announce: Callable[[str], None] = lambda text: None,
    ) -> None:
        self.deployment, self.client, self.passive, self.announce = (
            deployment,
            client,
            passive,
            announce,
        )
        self.name = deployment.name or client.url
        self.credentials = {} if passive else deployment.credentials()
        self.clock = clock or RealClock()
        self.ledger: Ledger | None = None
        self.hidden = False
        """The running policy is neither shown nor proved by its hash."""
        self.halted: str | None = None
        """Why nothing more may be sent."""
        self.distrusted = False
        """A probe has shown that the policy is not the expected one."""
        self.crossed = False
        """The counters moved by more than the last request explains."""
        self.accepted_steps: dict[str, int] = {}
        self._steps = Steps(self.clock)
        self._answers: dict[Probe, SignResult] = {}
        self._status: Status | None = None

    @property
    def has_status(self) -> bool:
        return self._status is not None

    @property
    def status(self) -> Status:
        """The last that was fetched."""
        if self._status is None:
            raise RuntimeError("a check that reads the status must need the session check")
        return self._status

    async def refresh(self) -> Status:
        self._status = await self.client.status()
        return self._status

    @cached_property
    def running_policy(self) -> Policy | None:
        document = read_summary(self.status.hsm.summary or "")
        return None if document is None else offline.load(document)

    @cached_property
    def prober(self) -> Prober:
        if self.deployment.wallet is None:
            hold("probes need wallet.descriptor or fixtures in the config")
        return Prober(self.deployment.policy, self.deployment.wallet)

    def objection_to(self, probe: Probe, meant_for: int | None) -> str | None:
        """Why the budget guard would not let this probe go now. `meant_for` is the rule that should sign it."""
        expected, running, hsm = self.deployment.policy, self.running_policy, self.status.hsm
        if running:
            # What a probe costs depends on the policy that is really there, now or once the period ends.
            fresh = [0] * len(running.rules)
            spent = list(hsm.has_spent or fresh)
            signers = [
                (self.prober.verdict(probe, state, running).rule, state) for state in (spent, fresh)
            ]
            signers.append((signers[1][0] if meant_for else None, spent))
            reasons = (
                guards.over_half_budget(running, rule, probe.sats, state, known=True)
                for rule, state in signers
            )
            return next(filter(None, reasons), None)
        if self.distrusted and probe.sats:
            return (
                "the hidden policy has failed a check, so there is no telling what this would spend"
            )
        # Budgets are hidden, but no approval can have spent more than the rule's cap.
        ledger = self.ledger or Ledger(self.status)
        others = (hsm.approvals or 0) - ledger.approvals
        caps = [
            rule.per_period if rule.max_amount is None else rule.max_amount
            for rule in expected.rules
        ]
        worst = [
            others * (cap or 0) + ledger.sats.get(number, 0) for number, cap in enumerate(caps, 1)
        ]
        return guards.over_half_budget(expected, meant_for, probe.sats, worst, known=False)

    async def send(
        self, probe: Probe, meant_for: int | None = None, manner: Manner = "right"
    ) -> SignResult:
        """The same probe is paid for once. A step that someone else had just used is tried again with the next."""
        if manner == "right" and probe in self._answers:
            return self._answers[probe]
        for _ in range(2):
            result = await self._send_once(probe, meant_for, manner)
            if manner == "replayed" or "replay" not in result.auth_failures.values():
                if manner == "right":
                    self._answers[probe] = result
                return result
        user = next(iter(result.auth_failures))
        hold(
            f"two TOTP steps in a row were used up for {user}: other traffic, or a code from the future locked them out"
        )

    async def sign_message(self, path: str) -> MessageResult:
        ledger = await self._clear_to_send(1)
        result = await self.client.sign_message("hsm-validate: this is only a check", path)
        await self._account(ledger, result)
        return result

    async def _send_once(self, probe: Probe, meant_for: int | None, manner: Manner) -> SignResult:
        if missing := [user for user in probe.users if user not in self.credentials]:
            hold(f"the config has no secret for {', '.join(missing)}")
        credentials = [self.credentials[user] for user in probe.users]
        at_stake = 2 if credentials else 1  # taking a credential back can cost a refusal too
        if reason := self.halted or guards.too_many_refusals(self.status, at_stake):
            hold(reason)  # before waiting for a step that would not be used
        if manner != "replayed":
            if seconds := self._steps.seconds_until_unused(credentials):
                self.announce(f"waiting {seconds:.0f} s for a fresh TOTP step")
            await self._steps.wait_for_unused(credentials)
        ledger = await self._clear_to_send(at_stake)
        if reason := self.objection_to(probe, meant_for):
            hold(reason)
        if any(isinstance(each, Totp) for each in credentials) and (
            reason := guards.skewed_clock(self.status)
        ):
            hold(f"no TOTP code is sent while {reason}")
        if probe.own:
            self.announce(f"sending {probe}")

        step, spent = self._steps.current, self.status.hsm.has_spent
        auth = [self._credential(each, step, manner) for each in credentials]
        result = await self.client.submit_psbt(probe.build(self.prober.wallet), auth=auth)
        if manner == "right" or (manner == "wrong" and "replay" in result.auth_failures.values()):
            self._steps.mark_used(credentials, step)
        if manner == "right" and (result or result.cause is Cause.POLICY):
            self.accepted_steps |= {
                each.user: step for each in credentials if isinstance(each, Totp)
            }
        running = self.running_policy
        signer = (
            self.prober.verdict(probe, list(spent or ()), running).rule if running else meant_for
        )
        if result.status is SignStatus.SIGNED and signer:
            ledger.sats[signer] = ledger.sats.get(signer, 0) + probe.sats
        await self._account(ledger, result)
        return result

    def _credential(self, credential: Totp | Password, step: int, manner: Manner) -> Credential:
        user = credential.user
        if isinstance(credential, Password):
            return (
                credential
                if manner == "right"
                else Password(user, "hsm-validate: a wrong password")
            )
        step = self.accepted_steps[user] if manner == "replayed" else step
        if manner != "wrong":
            return Code(user, credential.guess(step), step)
        window = {credential.guess(step - back) for back in range(3)}
        return Code(user, next(code for digit in "0123" if (code := digit * 6) not in window), step)

    async def _clear_to_send(self, at_stake: int) -> Ledger:
        status = self.status if self.halted else await self.refresh()
        gone = None if status.hsm.active else "the device is no longer attached and in HSM mode"
        if (
            reason := self.halted
            or gone
            or guards.others_at_work(status)
            or guards.too_many_refusals(status, at_stake)
        ):
            hold(reason)
        self.ledger = self.ledger or Ledger(status)
        return self.ledger

    async def _account(self, ledger: Ledger, result: Result) -> None:
        signed, refused = result.status is SignStatus.SIGNED, result.status is SignStatus.REJECTED
        ledger.approvals, ledger.refusals = ledger.approvals + signed, ledger.refusals + refused
        ledger.unsure |= result.may_have_signed and not signed
        if result.status in (SignStatus.TIMEOUT, SignStatus.WS_ERROR):
            self.halted = "an earlier request got no answer"
            return
        before, after = self.status.hsm, (await self.refresh()).hsm
        approvals, refusals = counted_between(before, after)
        self.crossed = refusals + approvals > 1
        if (refusals, approvals) == (1, 0):
            ledger.refused.append(result)
        if (after.last_refusal or "").startswith("Could not log") and refused:
            self.halted = "the device refuses everything until its MicroSD card is back"
        if result.cause in _CROSSED:
            hold(f"other traffic crossed this check: {result.reason}")
