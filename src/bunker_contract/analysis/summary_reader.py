"""Turning the device's summary text back into a policy. It holds everything but the secrets."""

import re
from decimal import Decimal
from typing import Any

from coldcard_model.errors import PolicyError
from coldcard_model.policy.policy import PATTERNS, SINGLE_SIGNER
from coldcard_model.policy.summary import PATH_WORDS, summarise

from .offline import load

UNKNOWN_BOOT_CODE = "000000"
UNKNOWN_LOCKER = "(not shown by the device)"

# The device shows amounts in the unit that its owner chose.
_AMOUNT = re.compile(
    r"(\d{1,20}(?:\.\d{1,8})?) (m?(?:BTC|XTN|XRT)|bits|sats)(?= per (?:period|txn))"
)
_RULE = re.compile(
    r"- Rule #\d+: (?:Any amount|Up to (?:(?P<per_period>\d+) sats per period(?:, and up to )?)?"
    r"(?:(?P<max_amount>\d+) sats per txn)?)"
    r'(?P<single> \(non multisig\))?(?: from multisig wallet "(?P<wallet>.{1,20})")?'
    r"(?: will be approved| may be authorized by "
    r"(?P<quorum>user|all users|any one user|at least \d+ users): (?P<users>.+?))"
    r"(?: (?:provided it goes to|(?P<attest>if outputs attested by one of)): (?P<whitelist>\w+(?:, \w+)*))?"
    r"(?P<zero> while allowing outputs with zero value)?(?P<local_conf> if local user confirms)?"
    r"(?: if self-transfer percentage is at least (?P<share>\d+\.\d\d))?"
    r"(?: with the following patterns: (?P<patterns>.+); )?"
)
_FLAGS = {
    "must_log": "- MicroSD card MUST receive log entries.",
    "never_log": "- No logging.",
    "warnings_ok": "- PSBT warnings will be ignored.",
    "priv_over_ux": "- Status responses optimized for privacy.",
}
_PATH_LISTS = {
    "msg_paths": "- Allowed if path matches: (.+)",
    "share_xpubs": r"- XPUB values will be shared, if path matches: m OR (.+)\.",
    "share_addrs": r"- Address values will be shared, if path matches: (.+)\.",
}


def read_summary(summary: str) -> dict[str, Any] | None:
    """None unless the policy that was read gives the very same text, so that nothing in it can be overlooked."""
    summary = in_sats(summary)
    head, _, body = summary.rpartition("\nTransactions:\n")
    lines = body.split("\n")

    def find(pattern: str) -> str | None:
        return next((found[1] for line in lines if (found := re.fullmatch(pattern, line))), None)

    document: dict[str, Any] = {key: True for key, line in _FLAGS.items() if line in lines}
    if head:
        document["notes"] = head.removeprefix("=-=\n").removesuffix("\n=-=\n")
    if minutes := find(r" (\d{1,4}) minutes"):
        document["period"] = int(minutes)
    words = {shown: word for word, shown in PATH_WORDS.items()}
    for key, pattern in _PATH_LISTS.items():
        if listed := find(pattern):
            document[key] = [words.get(each, each) for each in listed.split(" OR ")]
    if reads := find(r"- Storage Locker .* read (?:only )?(once|\d{1,3})(?: times)?\."):
        document["allow_sl"] = 1 if reads == "once" else int(reads)
    if find("(- Storage Locker will be updated).*"):
        document["set_sl"] = UNKNOWN_LOCKER
    if "- Boot to HSM enabled." in lines:
        document["boot_to_hsm"] = UNKNOWN_BOOT_CODE
    document["rules"] = [_rule(found) for line in lines if (found := _RULE.fullmatch(line))]
    try:
        return document if in_sats(summarise(load(document), "BTC")) == summary else None
    except PolicyError:
        return None


def in_sats(summary: str) -> str:
    def convert(found: re.Match[str]) -> str:
        unit = {"sats": 1, "bits": 100}.get(found[2], 10**5 if found[2].startswith("m") else 10**8)
        return f"{int(Decimal(found[1]) * unit)} sats"

    head, marker, body = summary.rpartition("\nTransactions:\n")
    return head + marker + _AMOUNT.sub(convert, body)


def _rule(found: re.Match[str]) -> dict[str, Any]:
    rule: dict[str, Any] = {
        key: int(found[key]) for key in ("per_period", "max_amount") if found[key]
    }
    if found["single"] or found["wallet"]:
        rule["wallet"] = found["wallet"] or SINGLE_SIGNER
    if quorum := found["quorum"]:
        users = found["users"].split(" OR " if quorum == "any one user" else ", ")
        needed = (
            int(quorum.split()[2])
            if quorum.startswith("at least")
            else len(users)
            if quorum == "all users"
            else 1
        )
        rule |= {"users": users, "min_users": needed}
    if found["whitelist"]:
        rule["whitelist"] = found["whitelist"].split(", ")
    if found["attest"] or found["zero"]:
        rule["whitelist_opts"] = {
            "mode": "ATTEST" if found["attest"] else "BASIC",
            "allow_zeroval_outs": bool(found["zero"]),
        }
    if found["local_conf"]:
        rule["local_conf"] = True
    if found["share"]:
        rule["min_pct_self_transfer"] = float(found["share"])
    if found["patterns"]:
        names = {text: name for name, text in PATTERNS.items()}
        rule["patterns"] = [names.get(text, text) for text in found["patterns"].split("; ")]
    return rule
