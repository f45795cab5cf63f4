"""All that the control page shows, in one answer.

It looks inside the device, so it knows the budgets even where the policy hides them from a host.
"""

from typing import Any

from coldcard_model import FIRMWARES, MAX_REFUSALS, Hsm, describe_rule, summarise

from ..bunker import FakeBunker
from ..coldcard import FakeColdcard
from ..server.faults import Fault

_SHOWN_RECORDS = 50
_SHOWN_JOURNAL_ENTRIES = 200


def overview(fake: FakeColdcard) -> dict[str, Any]:
    """The fake's state, with its rules and budgets in plain terms, and its latest records."""
    shown = fake.state()
    shown.pop("broadcasts", None)
    device = fake.device
    with fake.lock:
        hsm = device.hsm
        shown["hsm"] = hsm and _running_policy(hsm, fake)
    shown["known_firmwares"] = list(FIRMWARES)
    shown["bunker"] = None
    if isinstance(fake, FakeBunker):
        shown["bunker"] = _bunker(fake)
    return shown


def _running_policy(hsm: Hsm, fake: FakeColdcard) -> dict[str, Any]:
    policy = hsm.policy
    chain = fake.device.chain
    rules = [
        {
            "text": describe_rule(rule, chain, policy.firmware),
            "max_amount": rule.max_amount,
            "budget": rule.per_period,
            "spent": spent,
        }
        for rule, spent in zip(policy.rules, hsm.spent, strict=True)
    ]
    return {
        "summary": summarise(policy, chain).strip(),
        "rules": rules,
        "period_minutes": policy.period,
        "renews_in": hsm.seconds_left,
        "approvals": hsm.approvals,
        "refusals": hsm.refusals,
        "max_refusals": MAX_REFUSALS,
        "last_refusal": hsm.last_refusal,
        "locker_reads": hsm.locker_reads,
        "max_locker_reads": policy.allow_sl or 0,
        "asks_for_local_code": fake.device.asks_for_local_code,
        "code_is_typed": fake.device.has_typed_code,
    }


def _bunker(bunker: FakeBunker) -> dict[str, Any]:
    journal = tuple(bunker.journal.entries)[-_SHOWN_JOURNAL_ENTRIES:]
    hazards = bunker.hazards
    return {
        "mode": bunker.bunker_settings.mode,
        "payments": [payment.public() for payment in bunker.payments[-_SHOWN_RECORDS:]],
        "hazards": [hazard.public() for hazard in hazards[-_SHOWN_RECORDS:]],
        "hazard_count": len(hazards),
        "journal": [entry._asdict() for entry in journal],
        "known_faults": {fault: fault.description for fault in Fault},
    }
