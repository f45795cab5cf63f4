"""A bunker under test, fake or live. Whatever costs the device anything goes through its guards.

Each request has a turn of its own: the guards read a fresh status, the request goes, and the
counters are read again. Between requests the turn is free, so payouts go on during a run.
"""

from collections.abc import AsyncIterator, Callable, Sequence
from contextlib import asynccontextmanager, suppress
from typing import TypeVar
from uuid import uuid4

from ckbunker_client import (
    TOTP_SECONDS,
    BunkerClient,
    BunkerError,
    Cause,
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
from coldcard_model import CredentialProblem, RefusalProblem, judge

from ..config import Deployment
from ..config.wallet import WatchedWallet
from . import guards
from .attempts import Attempt, right_credential, wrong_credential
from .endings import hold
from .ledger import Entry, Ledger
from .observer import Observer
from .probes import Probe

Answer = TypeVar("Answer", bound=Result)

MESSAGE = "hsm-validate: this is only a check"
"""How the text of each message check begins."""

NO_WALLET = "probes need wallet.descriptor or fixtures in the config"
NO_CARD = "the device refuses everything until its MicroSD card is back"


class Target(Observer):
    """One run against one bunker. Making it reads the users' secrets, unless it is `passive`."""

    def __init__(
        self,
        deployment: Deployment,
        client: BunkerClient,
        *,
        passive: bool = False,
        announce: Callable[[str], None] = lambda text: None,
    ) -> None:
        super().__init__(deployment, client, passive=passive)
        self.announce = announce
        self.credentials = {} if passive else deployment.credentials()
        self.ledger: Ledger = []
        self.halted: str | None = None
        """Why nothing more may be sent."""
        self.spending_barred: str | None = None
        """Why no more probes that pay may be sent."""
        self.accepted_steps: dict[str, int] = {}
        """By user, the TOTP step at which the device last accepted them."""
        self.steps_of_others: dict[str, int] = {}
        """By user, the last TOTP step that the device turned out to know as used already."""
        self._answered: dict[Probe, Entry[SignResult]] = {}

    @property
    def wallet(self) -> WatchedWallet:
        """Holds the check back if the config has none."""
        return self.deployment.wallet or hold(NO_WALLET)

    def note_surprise(self) -> None:
        """The policy is not the expected one. Unless it is shown, nothing more may be spent."""
        if not self.running.shown:
            self.spending_barred = (
                "the hidden policy has failed a check, so there is no telling what this would spend"
            )

    async def sign_message(self, path: str) -> Entry[MessageResult]:
        """Ask for a signature on a text of its own, so that no earlier answer fits it."""
        text = f"{MESSAGE}, number {uuid4().hex}"
        async with self._turn([]) as before:
            self._require_clear(before, [])
            started = self.client.clock.time()
            result = await self.client.sign_message(text, path)
            return await self._enter(result, before.hsm, started)

    async def send(
        self, *choices: Probe, meant_for: int | None = None, attempt: Attempt = Attempt.RIGHT
    ) -> Entry[SignResult]:
        """Send the first of these probes that the budget guard lets go. They have the same users.

        `meant_for` is the rule that should sign it. The same probe is paid for once in a run.
        """
        if attempt is Attempt.REPLAYED:
            return await self._send_once(choices, meant_for, attempt)
        if attempt is Attempt.RIGHT and choices[0] in self._answered:
            return self._answered[choices[0]]
        # Someone who shares no memory of steps with us may just have used this one.
        for _ in range(2):
            entry = await self._send_once(choices, meant_for, attempt)
            if not self._replaying(entry.result):
                if attempt is Attempt.RIGHT and entry.probe:
                    self._answered[entry.probe] = entry
                return entry
        hold(
            f"two TOTP steps in a row were used up for {', '.join(entry.result.auth_failures)}: "
            "other traffic, or a code from the future locked them out"
        )

    async def _send_once(
        self, choices: Sequence[Probe], meant_for: int | None, attempt: Attempt
    ) -> Entry[SignResult]:
        users = choices[0].users
        if reason := guards.missing_secrets(users, self.credentials):
            hold(reason)
        secrets = [self.credentials[user] for user in users]
        waiting_for = [secret for secret in secrets if isinstance(secret, Totp)]
        if attempt is Attempt.REPLAYED:
            waiting_for = []
        if waiting_for:
            # No wait for a step that the guards would not let us use.
            self._require_clear(self.last_status or self.status, secrets)
            if seconds := await self.client.seconds_until_totp_step(waiting_for):
                self.announce(f"waiting {seconds:.0f} s for a fresh TOTP step")
        async with self._turn(waiting_for) as before:
            self._require_clear(before, secrets)
            probe = self._affordable(choices, meant_for, before.hsm)
            if probe.own:
                self.announce(f"sending {probe}")
            started = self.client.clock.time()
            step = int(started // TOTP_SECONDS)
            auth = [self._credential(secret, step, attempt) for secret in secrets]
            result = await self.client.submit_psbt(probe.build(self.wallet), auth=auth)
            if attempt is Attempt.RIGHT and (result.approved or result.cause is Cause.POLICY):
                self.accepted_steps |= dict.fromkeys(users, step)
            if attempt is not Attempt.REPLAYED:
                self.steps_of_others |= dict.fromkeys(self._replaying(result), step)
            rule = self._signer(probe, meant_for, before.hsm)
            return await self._enter(result, before.hsm, started, probe, rule)

    @asynccontextmanager
    async def _turn(self, waiting_for: Sequence[Credential]) -> AsyncIterator[Status]:
        """The turn, at a TOTP step that these users have not used, and a fresh status."""
        if self.halted:
            hold(self.halted)
        timeout = self.client.timeout
        if waiting_for:
            timeout += 2 * TOTP_SECONDS  # a payout may get the next step first
        async with self.client.turn(auth=waiting_for, timeout=timeout):
            yield await self.read_status()

    def _require_clear(self, status: Status, secrets: Sequence[Totp | Password]) -> None:
        reason = (
            self.halted
            or guards.changed_device(self.status, status)
            or guards.others_at_work(status)
            or guards.too_many_refusals(status.hsm.refusals, with_credentials=bool(secrets))
        )
        if reason:
            hold(reason)
        timed = any(isinstance(secret, Totp) for secret in secrets)
        if timed and (skew := guards.skewed_clock(status)):
            hold(f"no TOTP code is sent while {skew}")

    def _affordable(self, choices: Sequence[Probe], meant_for: int | None, hsm: HsmStatus) -> Probe:
        reasons = []
        for probe in choices:
            reason = self._over_budget(probe, meant_for, hsm)
            if reason is None:
                return probe
            reasons.append(reason)
        hold(reasons[0])

    def _over_budget(self, probe: Probe, meant_for: int | None, hsm: HsmStatus) -> str | None:
        if probe.sats and self.spending_barred:
            return self.spending_barred
        if shown := self.running.shown:
            spend = probe.spend(self.wallet)
            spent = hsm.has_spent or ()
            return guards.over_shown_budget(shown, spent, probe, spend, should_sign=bool(meant_for))
        if meant_for:
            expected = self.deployment.policy
            return guards.over_hidden_budget(expected, meant_for, hsm, self.ledger, probe.sats)
        return None

    def _credential(self, secret: Totp | Password, step: int, attempt: Attempt) -> Credential:
        if attempt is Attempt.WRONG:
            return wrong_credential(secret, step)
        if attempt is Attempt.REPLAYED:
            return right_credential(secret, self.accepted_steps[secret.user])
        return right_credential(secret, step)

    def _replaying(self, result: SignResult) -> list[str]:
        """The users whose code the device refused as a used one."""
        replay = self.deployment.policy.firmware.word(CredentialProblem.REPLAY)
        return [user for user, problem in result.auth_failures.items() if problem == replay]

    def _signer(self, probe: Probe, meant_for: int | None, hsm: HsmStatus) -> int | None:
        if shown := self.running.shown:
            spend = probe.spend(self.wallet)
            return judge(shown, spend, probe.users, spent=hsm.has_spent or ()).rule
        return meant_for

    async def _enter(
        self,
        result: Answer,
        before: HsmStatus,
        started: float,
        probe: Probe | None = None,
        rule: int | None = None,
    ) -> Entry[Answer]:
        """Read the counters again, and put the request into the ledger."""
        after = None
        if result.status not in (SignStatus.TIMEOUT, SignStatus.WS_ERROR):
            with suppress(BunkerError):
                status = await self.read_status()
                after = status.hsm if status.hsm.active else None
        entry = Entry(result, before, after, self.client.clock.time() - started, probe, rule)
        self.ledger.append(entry)
        no_card = self.deployment.policy.firmware.word(RefusalProblem.CANNOT_LOG)
        if after is None:
            self.halted = "the device gave no answer during an earlier check"
        elif entry.refused and entry.last_refusal == no_card:
            self.halted = NO_CARD
        if entry.approved and not result:
            self.spending_barred = "an earlier probe was approved, spent its amount and then failed"
        return entry
