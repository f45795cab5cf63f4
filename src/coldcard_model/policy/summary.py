"""The text in which the device describes a policy."""

from ..bitcoin.chain import Chain, short_coins
from ..firmware import DEFAULT_FIRMWARE, Firmware
from ..firmware.micropython import fixed, significant
from .policy import PATTERNS, SINGLE_SIGNER, Policy, Rule

PATH_WORDS = {"any": "(any path)", "p2sh": "(any P2SH)"}


def summarise(policy: Policy, chain: Chain, firmware: Firmware = DEFAULT_FIRMWARE) -> str:
    rules = [
        f"- Rule #{number}: {describe_rule(rule, chain)}"
        for number, rule in enumerate(policy.rules, 1)
    ]
    sections = [["Transactions:", *(rules or ["- No transaction will be signed."])]]
    if policy.period:
        hours = [f" = {significant(policy.period / 60, 3)} hrs"] if policy.period >= 60 else []
        sections.append(["Velocity Period:", f" {policy.period} minutes", *hours])
    messages = (
        f"Allowed if path matches: {_paths(policy.msg_paths)}"
        if policy.msg_paths
        else "Not allowed."
    )
    sections.append(["Message signing:", f"- {messages}"])
    sections.append(["Other policy:", *(f"- {line}." for line in _other_settings(policy))])
    notes = f"=-=\n{policy.notes}\n=-=\n" if policy.notes else ""
    return notes + "".join("\n" + "\n".join(lines) + "\n" for lines in sections)


def describe_rule(rule: Rule, chain: Chain, firmware: Firmware = DEFAULT_FIRMWARE) -> str:
    caps = [
        f"{short_coins(cap)} {chain} per {span}"
        for cap, span in ((rule.per_period, "period"), (rule.max_amount, "txn"))
        if cap is not None
    ]
    text = "Up to " + ", and up to ".join(caps) if caps else "Any amount"
    if rule.wallet:
        text += (
            " (non multisig)"
            if rule.wallet == SINGLE_SIGNER
            else f' from multisig wallet "{rule.wallet}"'
        )
    text += f" may be authorized by {_approvers(rule)}" if rule.users else " will be approved"
    if rule.whitelist:
        text += " if outputs attested by one of: " if rule.attested else " provided it goes to: "
        text += ", ".join(rule.whitelist)
        text += " while allowing outputs with zero value" if rule.ignores_zero_outputs else ""
    if rule.local_conf:
        text += " if local user confirms"
    if rule.min_pct_self_transfer:
        text += f" if self-transfer percentage is at least {fixed(rule.min_pct_self_transfer, 2)}"
    if rule.patterns:
        text += " with the following patterns: " + "".join(
            f"{PATTERNS[name]}; " for name in rule.patterns
        )
    return text


def _approvers(rule: Rule) -> str:
    if len(rule.users) == 1:
        return f"user: {rule.users[0]}"
    if rule.min_users == 1:
        return "any one user: " + " OR ".join(rule.users)
    quorum = "all" if rule.min_users == len(rule.users) else f"at least {rule.min_users}"
    return f"{quorum} users: " + ", ".join(rule.users)


def _paths(patterns: tuple[str, ...]) -> str:
    return " OR ".join(PATH_WORDS.get(pattern, pattern) for pattern in patterns)


def _other_settings(policy: Policy) -> list[str]:
    reads = "once" if policy.allow_sl == 1 else f"{policy.allow_sl} times"
    lines = (
        (policy.never_log, "No logging"),
        (
            not policy.never_log,
            f"MicroSD card {'MUST' if policy.must_log else 'will'} receive log entries",
        ),
        (policy.set_sl, f"Storage Locker will be updated, and can be read {policy.allow_sl} times"),
        (policy.allow_sl and not policy.set_sl, f"Storage Locker can be read only {reads}"),
        (policy.warnings_ok, "PSBT warnings will be ignored"),
        (
            policy.share_xpubs,
            f"XPUB values will be shared, if path matches: m OR {_paths(policy.share_xpubs)}",
        ),
        (
            policy.share_addrs,
            f"Address values will be shared, if path matches: {_paths(policy.share_addrs)}",
        ),
        (policy.priv_over_ux, "Status responses optimized for privacy"),
        (policy.boot_to_hsm, "Boot to HSM enabled"),
    )
    return [line for applies, line in lines if applies]
