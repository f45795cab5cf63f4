"""A policy at work: the counters, budgets and waiting credentials that last until the power goes."""

from base64 import b64encode
from collections.abc import Callable
from hashlib import sha256
from random import Random
from typing import NoReturn

from ..bitcoin import paths
from ..bitcoin.chain import Chain
from ..errors import DeviceError, Refused
from ..firmware import DEFAULT_FIRMWARE, Firmware
from ..firmware.micropython import table_order
from ..policy import rules
from ..policy.policy import Json, Policy
from ..policy.summary import summarise
from ..review import story
from ..review.findings import Review
from .audit import AuditEntry, Card
from .users import MAX_USERS, Offer, Users, check_name, local_code

MAX_REFUSALS = 100


class Hsm:
    def __init__(
        self,
        policy: Policy,
        chain: Chain,
        users: Users,
        card: Card,
        ticks: Callable[[], float],
        random: Random,
        firmware: Firmware = DEFAULT_FIRMWARE,
    ) -> None:
        self.policy = policy
        self.approvals = self.refusals = self.locker_reads = 0
        self.last_refusal: str | None = None
        self.spent = [0] * len(policy.rules)
        self.offers: dict[str, Offer] = {}
        self.typed_code = ""
        self._users, self._card, self._ticks, self._random = users, card, ticks, random
        self._summary = summarise(policy, chain)
        self._started = ticks()
        self._period_started: int | None = None
        self._next_local_code = self._new_local_code()

    @property
    def uptime(self) -> float:
        return round(self._ticks() - self._started, 3)

    def status(self) -> Json:
        policy = self.policy
        status: Json = {
            "policy_hash": policy.hash,
            "last_refusal": self.last_refusal,
            "approvals": self.approvals,
            "refusals": self.refusals,
        }
        if any(rule.local_conf for rule in policy.rules):
            status["next_local_code"] = self._next_local_code
        if policy.priv_over_ux:
            return status
        if seconds_left := self._roll_period():
            status |= {"period_ends": seconds_left, "has_spent": list(self.spent)}
        return status | {
            "summary": self._summary,
            "sl_reads": self.locker_reads,
            "period": policy.period,
            "uptime": self.uptime,
            "users": sorted(self._users),
            "pending_auth": len(self.offers),
        }

    def offer(self, name: str, offer: Offer) -> None:
        check_name(name)
        if len(self.offers) >= MAX_USERS:
            raise DeviceError("toomany")
        self.offers[name] = offer

    def count_locker_read(self) -> None:
        if not self.policy.allow_sl:
            raise DeviceError("not allowed")
        if self.locker_reads >= self.policy.allow_sl:
            raise DeviceError("consumed")
        self.locker_reads += 1

    def spend(self, rule_index: int, sats: int) -> None:
        """The period starts with the first spend under a rule that has a budget, even one of nothing."""
        self.spent[rule_index] += sats
        if self._period_started is None:
            self._period_started = int(self._ticks())

    def approve_message(self, text: str, path: str, address: str) -> None:
        """Raises Refused."""
        digest = sha256(text.encode()).digest()
        request = f"Message signing requested:\nSHA256(msg) = {digest.hex()}\n"
        request += f"\n{len(text)} bytes to be signed by {path} => {address}"
        log = self._open_log(AuditEntry("messages", digest, lambda: request))
        if not self.policy.msg_paths:
            self._refuse(log, "Message signing not permitted")
        if not paths.allowed(path, self.policy.msg_paths):
            self._refuse(log, "Message signing not enabled for that path")
        self._approve(log, "Message signing allowed")

    def approve_transaction(self, found: Review, digest: bytes) -> None:
        """Raises Refused."""
        self._roll_period()
        heading = f"Transaction signing requested:\nSHA256(PSBT) = {digest.hex()}"
        # A missing card refuses here, before the credentials are taken: they stay for the next PSBT.
        log = self._open_log(
            AuditEntry("psbt", digest, lambda: f"{heading}\n-vvv-\n{story.tell(found)}\n-^^^-")
        )
        offers, self.offers = self.offers, {}
        confirmed = bool(self.typed_code) and self.typed_code == local_code(
            digest, self._next_local_code
        )
        self.typed_code, self._next_local_code = "", self._new_local_code()

        if found.warnings and self.policy.warnings_ok:
            log.append("Txn has warnings, but policy is to accept anyway.")
        users = [] if rules.veto(self.policy, found) else table_order(offers)
        for name in users:
            if problem := self._users.problem_with(name, offers[name], digest):
                self._refuse(log, f"User '{name}' gave wrong auth value: {problem}")
        if confirmed:
            log.append("Local operator gave correct code.")
        if users:
            log.append("These users gave correct auth codes: " + ", ".join(users))

        verdict = rules.judge(self.policy, found, users, confirmed=confirmed, spent=self.spent)
        if verdict.rule is None:
            self._refuse(log, verdict.refusal)
        self._approve(log, f"Acceptable by rule #{verdict.rule}")
        if self.policy.rules[verdict.rule - 1].per_period is not None:
            self.spend(verdict.rule - 1, found.sats_sent)

    def _roll_period(self) -> int:
        """Seconds left in the period, or 0 if none is running."""
        if self._period_started is None or self.policy.period is None:
            return 0
        seconds_left = self._period_started + self.policy.period * 60 - int(self._ticks())
        if seconds_left <= 0:
            self._period_started, self.spent = None, [0] * len(self.spent)
        return max(seconds_left, 0)

    def _new_local_code(self) -> str:
        return b64encode(self._random.randbytes(15)).decode()

    def _open_log(self, entry: AuditEntry) -> list[str]:
        if self._card.inserted and not self.policy.never_log:
            self._card.entries.append(entry)
        elif self.policy.must_log:
            self._refuse(entry.outcome, "Could not log details, and must_log is set")
        return entry.outcome

    def _approve(self, log: list[str], reason: str) -> None:
        log.append(f"\nAPPROVED: {reason}")
        self.approvals += 1
        self.last_refusal = None

    def _refuse(self, log: list[str], reason: str) -> NoReturn:
        log.append(f"\nREFUSED: {reason}")
        self.refusals += 1
        self.last_refusal = reason
        raise Refused
