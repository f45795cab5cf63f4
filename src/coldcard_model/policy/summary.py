"""The text in which the device describes a policy."""

from collections.abc import Iterator

from ..bitcoin import paths
from ..bitcoin.chain import Chain, short_coins
from ..firmware import DEFAULT_FIRMWARE, Firmware
from .policy import PATTERNS, SINGLE_SIGNER, Policy, Rule

ANY_PATH = "(any path)"
"""How a summary shows the pattern `any`."""


def summarise(policy: Policy, chain: Chain) -> str:
    """The `summary` of the status, as the policy's firmware words it."""
    sections = {
        "Transactions": _transaction_lines(policy, chain),
        "Velocity Period": _period_lines(policy),
        "Message signing": _message_lines(policy),
        "Other policy": _setting_lines(policy),
    }
    lines = ["=-=", policy.notes, "=-="] if policy.notes else []
    for title, body in sections.items():
        if body:
            lines += ["", f"{title}:", *body]
    return "\n".join(lines) + "\n"


def describe_rule(rule: Rule, chain: Chain, firmware: Firmware = DEFAULT_FIRMWARE) -> str:
    """A rule's line in the summary, without its number."""
    return " ".join(_clauses(rule, chain, firmware))


def _clauses(rule: Rule, chain: Chain, firmware: Firmware) -> Iterator[str]:
    yield _caps(rule, chain)
    if rule.wallet == SINGLE_SIGNER:
        yield f"({firmware.dialect.single_signer})"
    elif rule.wallet:
        yield f'from {firmware.dialect.wallet_kinds[0]} wallet "{rule.wallet}"'
    yield _approval(rule)
    if rule.whitelist:
        yield "if outputs attested by one of:" if rule.attested else "provided it goes to:"
        yield ", ".join(rule.whitelist)
    if rule.ignores_zero_outputs:
        yield "while allowing outputs with zero value"
    if rule.local_conf:
        yield "if local user confirms"
    if rule.min_pct_self_transfer:
        share = firmware.floats.fixed(rule.min_pct_self_transfer, 2)
        yield f"if self-transfer percentage is at least {share}"
    if rule.patterns:
        shapes = "".join(f"{PATTERNS[name]}; " for name in rule.patterns)
        yield f"with the following patterns: {shapes}"


def _caps(rule: Rule, chain: Chain) -> str:
    spans = {"period": rule.per_period, "txn": rule.max_amount}
    caps = [
        f"{short_coins(cap)} {chain} per {span}" for span, cap in spans.items() if cap is not None
    ]
    if not caps:
        return "Any amount"
    return "Up to " + ", and up to ".join(caps)


def _approval(rule: Rule) -> str:
    if not rule.users:
        return "will be approved"
    names = ", ".join(rule.users)
    if len(rule.users) == 1:
        who = f"user: {names}"
    elif rule.min_users == 1:
        who = "any one user: " + " OR ".join(rule.users)
    elif rule.min_users == len(rule.users):
        who = f"all users: {names}"
    else:
        who = f"at least {rule.min_users} users: {names}"
    return f"may be authorized by {who}"


def _transaction_lines(policy: Policy, chain: Chain) -> list[str]:
    lines = [
        f"- Rule #{number}: {describe_rule(rule, chain, policy.firmware)}"
        for number, rule in enumerate(policy.rules, 1)
    ]
    return lines or ["- No transaction will be signed."]


def _period_lines(policy: Policy) -> list[str]:
    if policy.period is None:
        return []
    lines = [f" {policy.period} minutes"]
    if policy.period >= 60:
        floats = policy.firmware.floats
        hours = floats.significant(floats.divide(policy.period, 60), 3)
        lines.append(f" = {hours} hrs")
    return lines


def _message_lines(policy: Policy) -> list[str]:
    if not policy.msg_paths:
        return ["- Not allowed."]
    return [f"- Allowed if path matches: {_alternatives(policy.msg_paths, policy.firmware)}"]


def _setting_lines(policy: Policy) -> list[str]:
    firmware = policy.firmware
    xpubs = _alternatives(("m", *policy.share_xpubs), firmware)
    addresses = _alternatives(policy.share_addrs, firmware)
    shared = "will be shared, if path matches:"
    sentences = (
        (True, _logging(policy)),
        (policy.allow_sl, _locker(policy)),
        (policy.warnings_ok, "PSBT warnings will be ignored"),
        (policy.share_xpubs, f"XPUB values {shared} {xpubs}"),
        (policy.share_addrs, f"{firmware.dialect.address_values} {shared} {addresses}"),
        (policy.priv_over_ux, "Status responses optimized for privacy"),
        (policy.boot_to_hsm, "Boot to HSM enabled"),
    )
    return [f"- {sentence}." for applies, sentence in sentences if applies]


def _logging(policy: Policy) -> str:
    if policy.never_log:
        return "No logging"
    if policy.must_log:
        return "MicroSD card MUST receive log entries"
    return "MicroSD card will receive log entries"


def _locker(policy: Policy) -> str:
    if policy.set_sl:
        return f"Storage Locker will be updated, and can be read {policy.allow_sl} times"
    if policy.allow_sl == 1:
        return "Storage Locker can be read only once"
    return f"Storage Locker can be read only {policy.allow_sl} times"


def _alternatives(patterns: tuple[str, ...], firmware: Firmware) -> str:
    words = {paths.ANY: ANY_PATH, **firmware.dialect.multisig_words}
    return " OR ".join(words.get(each) or paths.respell(each, firmware) for each in patterns)
