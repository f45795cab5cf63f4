"""A policy at work: the counters, budgets and waiting credentials that last until power-off."""

from base64 import b64encode
from collections.abc import Callable
from functools import cached_property, lru_cache
from hashlib import sha256
from random import Random
from typing import NoReturn

from ..bitcoin import paths
from ..bitcoin.chain import Chain
from ..errors import Objection, Refused
from ..firmware import Firmware
from ..firmware.micropython import table_order
from ..firmware.problems import CommandProblem, RefusalProblem
from ..firmware.ticks import Uptime
from ..policy.budgets import Budgets
from ..policy.policy import Json, Policy
from ..policy.summary import summarise
from ..policy.verdict import find_veto, judge
from ..review import story
from ..review.findings import Review
from .audit import AuditEntry, Card
from .spending import spend_of
from .users import MAX_USERS, Offer, Users, check_name, local_code

MAX_REFUSALS = 100
"""The device shuts down at this many since it was switched on."""


class Hsm:
    """A device in HSM mode. `ticks` gives the seconds since it was switched on."""

    def __init__(
        self,
        policy: Policy,
        chain: Chain,
        users: Users,
        card: Card,
        ticks: Callable[[], float],
        random: Random,
    ) -> None:
        self.policy = policy
        self.approvals = 0
        self.refusals = 0
        self.locker_reads = 0
        self.last_refusal: str | None = None
        self.last_rule: int | None = None
        """The number of the rule that signed the last PSBT; None if it was refused."""
        self.last_users: list[str] = []
        """Those whose credentials were right for the last PSBT."""
        self.offers: dict[str, Offer] = {}
        """The credentials that wait for the next PSBT, by user."""
        self.typed_code = ""
        """What the person at the keypad entered for the next PSBT."""
        self._firmware = policy.firmware
        self._chain = chain
        self._users = users
        self._card = card
        self._ticks = ticks
        self._random = random
        self._budgets = Budgets(policy)
        self._uptime = Uptime(ticks(), policy.firmware)
        self._has_keypad_rule = any(rule.local_conf for rule in policy.rules)
        self._has_whitelist = any(rule.whitelist for rule in policy.rules)
        self.next_local_code = self._new_local_code()
        """The key from which, with a PSBT's hash, the keypad code is worked out."""

    @property
    def uptime(self) -> float:
        """Seconds in HSM mode, as the firmware reckons them."""
        return self._uptime.read(self._ticks())

    @property
    def seconds_left(self) -> int | None:
        """Of the period, or None if none is running."""
        return self._budgets.seconds_left(self._ticks()) or None

    @property
    def spent(self) -> list[int]:
        """The sats that each rule has signed in the running period."""
        if self.seconds_left is None:
            return [0] * len(self.policy.rules)
        return self._budgets.spent

    @cached_property
    def _summary(self) -> str:
        return _summary_of(self.policy, self._firmware, self._chain)

    def status(self) -> Json:
        """The policy's part of the device's status."""
        policy = self.policy
        status: Json = {
            "last_refusal": self.last_refusal,
            "approvals": self.approvals,
            "refusals": self.refusals,
        }
        if policy.hash:
            status["policy_hash"] = policy.hash
        if self._has_keypad_rule:
            status["next_local_code"] = self.next_local_code
        if policy.priv_over_ux:
            return status
        if seconds_left := self._budgets.roll(self._ticks()):
            status["period_ends"] = seconds_left
            status["has_spent"] = list(self._budgets.spent)
        return status | {
            "summary": self._summary,
            "sl_reads": self.locker_reads,
            "period": policy.period,
            "uptime": self.uptime,
            "users": sorted(self._users),
            "pending_auth": len(self.offers),
        }

    def offer(self, name: str, offer: Offer) -> None:
        """Keeps a credential, unchecked, for the next PSBT. Raises DeviceError."""
        check_name(name, self._firmware)
        if len(self.offers) >= MAX_USERS:
            raise self._firmware.error(CommandProblem.TOO_MANY_CREDENTIALS)
        self.offers[name] = offer

    def count_locker_read(self) -> None:
        """Raises DeviceError if the policy allows no more."""
        if not self.policy.allow_sl:
            raise self._firmware.error(CommandProblem.LOCKER_FORBIDDEN)
        if self.locker_reads >= self.policy.allow_sl:
            raise self._firmware.error(CommandProblem.LOCKER_USED_UP)
        self.locker_reads += 1

    def spend(self, rule_index: int, sats: int) -> None:
        """Counts an amount against a rule's budget, if it has one."""
        self._budgets.spend(rule_index, sats, self._ticks())

    def exhaust_budgets(self) -> None:
        """Uses every budget up, as a boot into HSM mode does."""
        self._budgets.exhaust(self._ticks())

    def approve_message(self, text: str, path: str, address: str) -> None:
        """Judges and counts a request to sign with the key at a normalised path. Raises Refused."""
        digest = sha256(text.encode()).digest()
        request = (
            f"Message signing requested:\nSHA256(msg) = {digest.hex()}\n\n"
            f"{len(text)} bytes to be signed by {paths.respell(path, self._firmware)} => {address}"
        )
        log = self._open_log(AuditEntry("messages", digest, lambda: request))
        if not self.policy.msg_paths:
            self._refuse(log, self._firmware.objection(RefusalProblem.NO_MESSAGES))
        if not self.policy.signs_message(path):
            self._refuse(log, self._firmware.objection(RefusalProblem.MESSAGE_PATH))
        self._approve(log, "Message signing allowed")

    def approve_transaction(self, review: Review, digest: bytes) -> None:
        """Judges and counts a PSBT with this hash. Raises Refused."""
        self.last_rule = None
        self.last_users = []
        self._budgets.roll(self._ticks())
        # A missing card refuses before the credentials are taken: they stay for the next PSBT.
        log = self._open_log(AuditEntry("psbt", digest, lambda: _request(review, digest)))
        offers = self.offers
        self.offers = {}
        confirmed = self._take_typed_code(digest)

        spend = spend_of(review, with_payees=self._has_whitelist)
        if spend.warnings and self.policy.warnings_ok:
            log.append("Txn has warnings, but policy is to accept anyway.")
        if not find_veto(self.policy, spend):
            self._authenticate(offers, digest, log)
            if confirmed:
                log.append("Local operator gave correct code.")
            if self.last_users:
                log.append("These users gave correct auth codes: " + ", ".join(self.last_users))

        spent = self._budgets.spent
        verdict = judge(self.policy, spend, self.last_users, confirmed=confirmed, spent=spent)
        if verdict.rule is None:
            assert verdict.rejection
            self._refuse(log, verdict.rejection)
        self.last_rule = verdict.rule
        self._approve(log, f"Acceptable by rule #{verdict.rule}")
        self.spend(verdict.rule - 1, spend.sats_sent)

    def _authenticate(self, offers: dict[str, Offer], digest: bytes, log: list[str]) -> None:
        """One wrong credential refuses the PSBT, even if no rule needs it."""
        firmware = self._firmware
        for name in table_order(offers):
            if problem := self._users.problem_with(name, offers[name], digest):
                why = firmware.objection(problem)
                refusal = firmware.objection(RefusalProblem.BAD_CREDENTIAL, user=name, why=why)
                self._refuse(log, refusal)
            self.last_users.append(name)

    def _take_typed_code(self, digest: bytes) -> bool:
        """Whether the keypad code is right for this PSBT. Any PSBT uses it and its key up."""
        typed = self.typed_code
        right = bool(typed) and typed == local_code(digest, self.next_local_code)
        self.typed_code = ""
        self.next_local_code = self._new_local_code()
        return right

    def _new_local_code(self) -> str:
        return b64encode(self._random.randbytes(15)).decode()

    def _open_log(self, entry: AuditEntry) -> list[str]:
        if self._card.inserted and not self.policy.never_log:
            self._card.entries.append(entry)
        elif self.policy.must_log:
            self._refuse(entry.outcome, self._firmware.objection(RefusalProblem.CANNOT_LOG))
        return entry.outcome

    def _approve(self, log: list[str], reason: str) -> None:
        log.append(f"\nAPPROVED: {reason}")
        self.approvals += 1
        self.last_refusal = None

    def _refuse(self, log: list[str], reason: Objection) -> NoReturn:
        self.last_refusal = str(reason)
        log.append(f"\nREFUSED: {self.last_refusal}")
        self.refusals += 1
        raise Refused(reason)


@lru_cache(maxsize=16)  # every test makes a device, and most with the same policy
def _summary_of(policy: Policy, firmware: Firmware, chain: Chain) -> str:
    """Policies are equal whatever their firmware, so that is part of the key."""
    return summarise(policy, chain)


def _request(review: Review, digest: bytes) -> str:
    heading = f"Transaction signing requested:\nSHA256(PSBT) = {digest.hex()}"
    return f"{heading}\n-vvv-\n{story.tell(review)}\n-^^^-"
