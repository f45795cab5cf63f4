"""Traps in a policy that the firmware loads without a word, and what one firmware lacks for it."""

from collections.abc import Iterator
from dataclasses import dataclass, fields, replace
from itertools import combinations
from typing import Any, NamedTuple

from coldcard_model import (
    MAX_NAME,
    MAX_SATS,
    MAX_USERS,
    Chain,
    DeviceError,
    Policy,
    PolicyError,
    Rule,
    Users,
    WhitelistOptions,
    after_reboot,
    summarise,
)

from .. import offline
from ..diff.settings import can_leave_hsm_mode
from ..exposure import self_transfer_trap
from ..requests.callers import users_of, welcomes
from ..requests.sketches import boldest, ceiling, could_object, unlisted_address
from ..sources import (
    CAPS,
    FirmwareChoice,
    PolicySource,
    chosen_firmware,
    not_loaded,
    read_document,
    require_few_rules,
)
from ..summary.fitting import loaded_by_each
from ..words import counted
from .firmware_gaps import missing_protections, refused_keys, unpayable_addresses

# The least that nodes relay to every kind of address.
_DUST_SATS = 546
_SATS_IN_BTC = 100_000_000
_USER_NAMES = (
    f"a device takes {MAX_USERS} names of 2 to {MAX_NAME} characters, none starting with _"
)
_FLAGS = (
    "must_log",
    "never_log",
    "warnings_ok",
    "priv_over_ux",
    "local_conf",
    "allow_zeroval_outs",
)


class Finding(NamedTuple):
    """One trap."""

    code: str
    text: str


@dataclass(frozen=True)
class Lint:
    """The traps in a policy, for a chain and a firmware."""

    findings: tuple[Finding, ...]
    chain: Chain
    firmware: str


def lint_policy(
    policy: PolicySource, *, chain: Chain | None = None, firmware: FirmwareChoice = None
) -> Lint:
    """Find the traps in a policy. Raises PolicyError if no firmware would load it."""
    profile = chosen_firmware(firmware)
    document = read_document(policy)
    found: list[tuple[str, str]] = []
    try:
        loaded = offline.load(document, profile)
        rebooted = after_reboot(loaded)
    except PolicyError as error:
        elsewhere = loaded_by_each(document)
        if not elsewhere:
            raise not_loaded(policy, profile, error) from None
        loaded = replace(elsewhere[0], firmware=profile)
        rebooted = loaded if profile.dialect.saves_zeros else after_reboot(elsewhere[0])
        found += refused_keys(document, profile, error)
    require_few_rules(loaded)
    chain = chain or offline.likely_chain(loaded)
    for number, (rule, saved) in enumerate(zip(loaded.rules, rebooted.rules, strict=True), 1):
        traps = [*_in_amounts(rule, saved), *_in_limits(rule)]
        traps += unpayable_addresses(loaded, rule, chain)
        found += [(code, f"rule #{number} {text}") for code, text in traps]
    found += _between_rules(loaded, chain)
    found += _in_users(loaded)
    found += _in_spelling(document)
    found += _in_settings(loaded)
    found += missing_protections(loaded)
    return Lint(tuple(map(Finding._make, found)), chain, profile.release)


def _in_amounts(rule: Rule, saved: Rule) -> Iterator[tuple[str, str]]:
    for key in CAPS:
        sats = getattr(rule, key)
        if sats == 0 and getattr(saved, key) is None:
            yield (
                "zero-cap",
                f"has a zero {key}, which is not saved: after a reboot it is unlimited",
            )
        if sats and sats < _DUST_SATS:
            text = (
                f"has a {key} of {counted(sats, 'sat')}, which is dust: amounts are in sats, and "
                f"{sats} BTC is {sats * _SATS_IN_BTC}"
            )
            yield "amount-in-btc", text
    share = rule.min_pct_self_transfer
    if share and share <= 1:
        text = f"has a min_pct_self_transfer of {share:g}%: {share:.0%} is written {share * 100:g}"
        yield "share-as-fraction", text


def _in_limits(rule: Rule) -> Iterator[tuple[str, str]]:
    unattended = not rule.users and not rule.local_conf
    if ceiling(rule) == MAX_SATS and unattended:
        if rule.min_pct_self_transfer:
            text = f"has no budget and needs no user. It {self_transfer_trap(rule)}"
            yield "self-transfer", f"{text}. So the wallet can be drained{_restrictions(rule)}"
        elif restrictions := _restrictions(rule):
            yield "unlimited", f"has no cap and needs no user: everything can go{restrictions}"
        else:
            yield "unlimited", "is unlimited and needs no user: it signs any amount unattended"
    elif rule.max_amount and rule.per_period is None:
        text = "has a cap but no period limit (per_period): repeated payments can empty the wallet"
        yield "no-period-limit", text


def _restrictions(rule: Rule) -> str:
    """What still binds a rule without a cap, as the end of a sentence."""
    clauses = []
    if rule.attested:
        clauses.append("to addresses that a listed key attests")
    elif rule.whitelist:
        clauses.append("to its listed addresses")
    if rule.patterns:
        clauses.append("in transactions of its pattern, which anyone can build")
    return "".join(f", {clause}" for clause in clauses)


def _in_users(policy: Policy) -> Iterator[tuple[str, str]]:
    """The device loads a policy only once it has all of its users."""
    users = Users(policy.firmware)
    for name in users_of(policy):
        try:
            users.create(name, "totp", b"")
        except DeviceError:
            yield "impossible-user", f"the user {name!r} cannot be created: {_USER_NAMES}"


def _between_rules(policy: Policy, chain: Chain) -> Iterator[tuple[str, str]]:
    stranger = unlisted_address(policy.rules, chain)
    sketches = [boldest(policy, rule, stranger) for rule in policy.rules]
    for (first, earlier), (second, later) in combinations(enumerate(policy.rules, 1), 2):
        # A second budget for the same people is a deliberate overflow.
        overflow = earlier.per_period is not None and welcomes(later, earlier)
        if (
            not overflow
            and welcomes(earlier, later)
            and not could_object(policy, earlier, sketches[second - 1])
        ):
            text = f"rule #{second} is shadowed: rule #{first} signs all that it would"
            if earlier.per_period is not None:
                text += " until its budget is spent"
            yield "shadowed", text
    yield from _split_whitelists(policy)


def _split_whitelists(policy: Policy) -> Iterator[tuple[str, str]]:
    """Each rule against the first that it cannot share a batch with."""
    listing = [(number, rule) for number, rule in enumerate(policy.rules, 1) if rule.whitelist]
    for place, (second, later) in enumerate(listing):
        admitting = [rule for rule in policy.rules if _admits(rule, later)]
        for first, earlier in listing[:place]:
            if not any(
                _admits(rule, earlier) and (welcomes(rule, earlier) or welcomes(rule, later))
                for rule in admitting
            ):
                text = f"the whitelist is split over rule #{first} and rule #{second}"
                yield "split-whitelist", f"{text}: a batch that pays both is refused"
                break


def _admits(rule: Rule, other: Rule) -> bool:
    """Whether it takes every address that the other lists, in the same role."""
    return not rule.whitelist or (rule.attested == other.attested and rule.listed >= other.listed)


def _in_spelling(document: dict[str, Any]) -> Iterator[tuple[str, str]]:
    places = [("the policy", document)]
    known_options = {each.name for each in fields(WhitelistOptions)}
    for number, rule in enumerate(document.get("rules") or (), 1):
        options = rule.get("whitelist_opts") or {}
        places += [(f"rule #{number}", rule), (f"rule #{number}", options)]
        for key in sorted(options.keys() - known_options):
            yield "ignored-key", f"rule #{number} has {key} in whitelist_opts, which is ignored"
    for place, given in places:
        for key in _FLAGS:
            value = given.get(key)
            if isinstance(value, str) and value:
                text = f'{place} has {key} as the string "{value}"; any such string means true'
                yield "string-flag", text


def _in_settings(policy: Policy) -> Iterator[tuple[str, str]]:
    if not policy.allow_sl:
        text = "CKBunker exits at start unless its own set-up page installs this and adds one"
        yield "no-allow-sl", f"there is no allow_sl: {text}"
    if not policy.priv_over_ux and not summarise(policy, "BTC").isascii():
        text = "CKBunker cannot read a status that holds it, so it would never find the device"
        yield "not-ascii", f"the notes or a name has a character that is not ASCII: {text}"
    if policy.boot_to_hsm:
        text = "the device can never leave HSM mode"
        if can_leave_hsm_mode(policy):
            text = "the only way out of HSM mode is its code in the first minute"
        yield "boot-to-hsm", f"with boot_to_hsm {text}, and each boot starts with the budgets spent"
