"""Finding the cheapest PSBT that proves a point, by trying candidates on the fake's engine."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field, replace
from random import Random

from coldcard_model.policy.loader import MAX_SATS
from coldcard_model.policy.policy import Policy, Rule
from coldcard_model.policy.rules import Verdict, judge
from coldcard_model.review.findings import Review
from fake_bunker import Flaw, Payment, build_psbt

from ..analysis.offline import is_of_chain
from ..config.wallet import WatchedWallet

_CHANGE = 50_000


@dataclass(frozen=True)
class Probe:
    sats: int
    """What leaves the wallet. With 0 it is a self-transfer, which spends no budget."""
    to: str | None = None
    users: tuple[str, ...] = ()
    inputs: int = 1
    change: tuple[int, ...] = (_CHANGE,)
    fee: int = 200
    flaw: Flaw | None = None
    own: bytes | None = field(default=None, repr=False)
    """The operator's PSBT, sent in place of an invented one."""

    def __str__(self) -> str:
        what = f"{self.sats:,} sat{'s' * (self.sats > 1)}" if self.sats else "a self-transfer"
        what += f" to {self.to}" if self.to else ""
        what += " with a warning" if self.flaw else ""
        what += f" as {', '.join(self.users)}" if self.users else " without credentials"
        return what + (" (your own PSBT: a signature on it is real)" if self.own else "")

    def build(self, wallet: WatchedWallet, random: Random | None = None) -> bytes:
        """On fresh coins each time."""
        payments = [Payment(self.sats, self.to)] if self.to and self.sats else self.sats
        return self.own or build_psbt(
            wallet.account,
            payments,
            inputs=self.inputs,
            change=self.change,
            fee=self.fee,
            flaw=self.flaw,
            random=random,
        )


class Prober:
    def __init__(self, policy: Policy, wallet: WatchedWallet) -> None:
        self.policy, self.wallet = policy, wallet
        self._reviews: dict[Probe, Review] = {}
        self._random = Random(0)  # these candidates are only looked at, never sent
        caps = {
            cap
            for rule in policy.rules
            for cap in (rule.max_amount, rule.per_period)
            if cap is not None
        }
        self.amounts = sorted({1, *(cap + 1 for cap in caps if cap < MAX_SATS)})
        """One in each range that the caps cut out."""

    def review(self, probe: Probe) -> Review:
        shape = replace(probe, users=())
        if shape not in self._reviews:
            self._reviews[shape] = self.wallet.review(shape.build(self.wallet, self._random))
        return self._reviews[shape]

    def verdict(
        self, probe: Probe, spent: list[int] | None = None, policy: Policy | None = None
    ) -> Verdict:
        return judge(policy or self.policy, self.review(probe), probe.users, spent=spent or ())

    def signed_by(self, number: int, users: tuple[str, ...]) -> list[Probe]:
        """The cheapest payment and a self-transfer; if possible, such that no later rule would sign in its place."""
        later = replace(self.policy, rules=self.policy.rules[number:])

        def signed(probe: Probe) -> bool:
            return self.verdict(probe).rule == number

        def only_by_it(probe: Probe) -> bool:
            return signed(probe) and self.verdict(probe, policy=later).rule is None

        for proves in only_by_it, signed:
            found = [
                self._find(number, [users], amounts, proves) for amounts in (self.amounts, [0])
            ]
            if any(found):
                break
        return [probe for probe in found if probe]

    def refused_by(
        self,
        number: int,
        reason: str,
        groups: list[tuple[str, ...]],
        amounts: Iterable[int] | None = None,
    ) -> Probe | None:
        """One that every rule refuses, and this rule for a reason that starts like this."""

        def proves(probe: Probe) -> bool:
            verdict = self.verdict(probe)
            return (
                verdict.rule is None
                and not verdict.veto
                and verdict.reasons[number - 1].startswith(reason)
            )

        return self._find(number, groups, self.amounts if amounts is None else amounts, proves)

    def _find(
        self,
        number: int,
        groups: list[tuple[str, ...]],
        amounts: Iterable[int],
        proves: Callable[[Probe], bool],
    ) -> Probe | None:
        rule, amounts = self.policy.rules[number - 1], list(amounts)
        payees = self._payees(rule)
        candidates = (
            replace(shape, to=to if sats else None, users=users)
            for users in groups
            for sats in amounts
            for to in payees
            for shape in self._shapes(sats)
        )
        return next(filter(proves, candidates), None)

    def _payees(self, rule: Rule) -> list[str | None]:
        """A stranger first: that way a probe is still refused if only a cap is wrong."""
        others = [other.listed for other in self.policy.rules if other is not rule]
        ranked = sorted(
            rule.whitelist, key=lambda address: sum(address in listed for listed in others)
        )
        listed = next(
            (address for address in ranked if is_of_chain(address, self.wallet.chain)), None
        )
        return [None, listed] if listed and not rule.attested else [None]

    def _shapes(self, sats: int) -> Iterator[Probe]:
        yield Probe(sats)
        if any(rule.patterns or rule.min_pct_self_transfer for rule in self.policy.rules):
            mostly_change = min(max(_CHANGE, sats * 100_000), MAX_SATS)
            for change in (
                [(mostly_change,), (sats,), ()] if sats else [(_CHANGE,), (_CHANGE, _CHANGE + 1)]
            ):
                yield from (Probe(sats, inputs=inputs, change=change, fee=0) for inputs in (1, 2))
