"""Deployments in each state that the checks tell apart, with the line that must come of it."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace

from msgspec import structs

from bunker_contract.config import PolicySource
from bunker_contract.config.wallet import WatchedWallet
from bunker_contract.engine.report import State
from ckbunker_client import SignStatus
from coldcard_model import FIRMWARES, load_policy
from fake_bunker import TWO_TIER, DescriptorAccount, FakeBunker, User, multisig_setup
from tests.common import USERS
from tests.common.deployments import ANOTHER_SEED, PRIVATE, secrets_of

PASS, WARN, FAIL, HELD, SKIP = State

USER_RULE, AUTO_RULE = TWO_TIER["rules"]
HIDDEN = TWO_TIER | PRIVATE
OTHER_LOCKER = {"set_sl": "not what the config has"}
ZERO_CAP = HIDDEN | {"rules": [USER_RULE, {"max_amount": 0}]}
MUST_LOG = TWO_TIER | {"must_log": True}
BUDGET_ONLY = HIDDEN | {"rules": [{"per_period": 50}]}
KEYPAD = TWO_TIER | {"rules": [{"local_conf": True, "per_period": 100, "max_amount": 100}]}
SHARE = TWO_TIER | {"rules": [{"per_period": 100, "max_amount": 100, "min_pct_self_transfer": 50}]}
DESCRIPTOR = FakeBunker().descriptor()


@dataclass
class Scene:
    check: str
    state: State
    words: str
    """What that check must say, which names the cause."""
    expected: dict = field(default_factory=lambda: TWO_TIER)
    running: dict = field(default_factory=dict)
    """How the running policy differs."""
    setup: dict = field(default_factory=dict)
    config: dict = field(default_factory=dict)
    event: Callable | None = None
    """What happens to the fake before the run."""
    meddle: Callable | None = None
    """What is done to the target before the run."""
    also: tuple = ()
    """Other checks to run, or None for all."""


def hash_of(policy):
    return load_policy(policy, USERS, [], FIRMWARES["5.6.1"]).hash


def pinning(policy):
    return {"pinned_hashes": (hash_of(policy),)}


def wallet(descriptor):
    return {"wallet": WatchedWallet(DescriptorAccount(descriptor), "XTN", "")}


def counters(**values):
    def event(bunker):
        for name, value in values.items():
            setattr(bunker.device.hsm, name, value)

    return event


def spent(*by_rule):
    def event(bunker):
        for index, sats in enumerate(by_rule):
            bunker.device.hsm.spend(index, sats)

    return event


def reporting(**changes):
    def event(bunker):
        honest = bunker.device.hsm.status
        bunker.device.hsm.status = lambda: honest() | changes

    return event


def fault(name, **options):
    return lambda bunker: bunker.inject(name, **options)


def answering(**changes):
    """A client that alters each result of a payment."""

    def meddle(target, bunker):
        honest = target.client.submit_psbt

        async def submit_psbt(*args, **options):
            return replace(await honest(*args, **options), **changes)

        target.client.submit_psbt = submit_psbt

    return meddle


def crossed_by(sats):
    """Someone who takes no turn has a payment judged during each of ours."""

    def meddle(target, bunker):
        honest = target.client.submit_psbt

        async def submit_psbt(*args, **options):
            result = await honest(*args, **options)
            bunker.device.sign_psbt(bunker.psbt(sats))
            return result

        target.client.submit_psbt = submit_psbt

    return meddle


def without_date(target, bunker):
    honest = target.client.status

    async def status(**options):
        return structs.replace(await honest(**options), clock_skew=None)

    target.client.status = status


def uncounted_message(target, bunker):
    honest = target.client.sign_message

    async def sign_message(*args):
        result = await honest(*args)
        bunker.device.hsm.approvals -= 1
        return result

    target.client.sign_message = sign_message


def unclear_then_forgetful(target, bunker):
    """The first answer cannot be judged, and the second is at odds with the budget."""
    honest = target.client.sign_message

    async def sign_message(*args):
        return replace(await honest(*args), status=SignStatus.FAILED, approved=False)

    target.client.sign_message = sign_message
    forgetting_spending(bunker)


def forgetting_spending(bunker):
    bunker.device.hsm._budgets.spend = lambda *args: None


def forgetting_steps(target, bunker):
    honest = target.client.submit_psbt

    async def submit_psbt(*args, **options):
        bunker.device.users["alice"].counter = 0
        return await honest(*args, **options)

    target.client.submit_psbt = submit_psbt


def locked_out(bunker):
    bunker.device.users["alice"].counter = bunker.totp_step + 100


def credential_on_bunker(bunker):
    slot = bunker.server().status.slots[0]
    slot.name = "alice"
    slot.offer(bunker.totp_step, bunker.code())


def waiting_for_approval(bunker):
    bunker.reboot(approve=False)


def with_another_xpub():
    """The right fingerprint in front of another seed's key."""
    other = FakeBunker(mnemonic=ANOTHER_SEED).descriptor()
    return DESCRIPTOR[: DESCRIPTOR.index("]")] + other[other.index("]") :].partition("#")[0]


def unhardened():
    return DESCRIPTOR.partition("#")[0].replace("84h/1h/0h", "84/1/0")


PASSIVE = {
    "another seed": Scene(
        "wallet_fingerprint", FAIL, "the wrong fingerprint", setup={"mnemonic": ANOTHER_SEED}
    ),
    "none of a multisig wallet's seeds": Scene(
        "wallet_fingerprint",
        FAIL,
        "AAAAAAAA or BBBBBBBB",
        config={"fingerprints": ["A" * 8, "B" * 8]},
    ),
    "another chain": Scene("chain", FAIL, "the wrong chain, BTC", setup={"chain": "BTC"}),
    "no chain in the config": Scene("chain", HELD, "wallet.chain", config={"chain": None}),
    "not in HSM mode": Scene("hsm_active", FAIL, "HSM mode is off", setup={"policy": None}),
    "a policy waits for approval": Scene(
        "hsm_active", FAIL, "waiting for approval", event=waiting_for_approval
    ),
    "set-up mode": Scene("setup_mode_off", FAIL, "was left on", setup={"mode": "setup"}),
    "login mode": Scene("session", FAIL, "idles out between cron runs", setup={"mode": "login"}),
    "unplugged": Scene("device_attached", FAIL, "detached", event=FakeBunker.unplug),
    "CKBunker has exited": Scene("session", FAIL, "seems down", event=FakeBunker.stop_bunker),
    "no upgrade": Scene("session", FAIL, "WebSocket upgrades", event=fault("stripped_upgrade")),
    "49 refusals": Scene("refusal_headroom", PASS, "49 refusals", event=counters(refusals=49)),
    "50 refusals": Scene("refusal_headroom", WARN, "50 refusals", event=counters(refusals=50)),
    "79 refusals": Scene("refusal_headroom", WARN, "79 refusals", event=counters(refusals=79)),
    "80 refusals": Scene("refusal_headroom", FAIL, "80 refusals", event=counters(refusals=80)),
    "no locker read left": Scene("locker_headroom", WARN, "0 of 1", running={"allow_sl": 1}),
    "no locker": Scene(
        "locker_headroom",
        WARN,
        "allows no locker reads",
        running={"allow_sl": None, "set_sl": None},
    ),
    "a tenth of a budget": Scene("budget_headroom", PASS, "5,000 of", event=spent(0, 45_000)),
    "under a tenth": Scene("budget_headroom", WARN, "refilled in 86400 s", event=spent(0, 45_001)),
    "no budget left": Scene("budget_headroom", WARN, "has 0 of", event=spent(0, 50_000)),
    "no budget left of one sat": Scene(
        "budget_headroom",
        WARN,
        "has 0 of 1",
        TWO_TIER | {"rules": [{"per_period": 1}]},
        event=spent(1),
    ),
    "no Date": Scene("clock_agrees", SKIP, "sends no Date", meddle=without_date),
    "spending of other rules": Scene(
        "budget_headroom", HELD, "other rules", event=reporting(has_spent=[1, 2, 3])
    ),
    "no budgets": Scene("tick_wrap", SKIP, "no rule has a budget", {"rules": [{}], "allow_sl": 13}),
    "a period stuck at the wrap": Scene(
        "tick_wrap",
        WARN,
        "will not renew until a reboot",
        event=reporting(period_ends=1_100_000, has_spent=[0, 50_000]),
    ),
    "the wrap is near": Scene("tick_wrap", WARN, "wraps within", event=reporting(uptime=1_000_000)),
    "a credential on the device": Scene(
        "no_credentials_waiting",
        FAIL,
        "waiting on the device",
        event=lambda bunker: bunker.device.offer_credential("alice", b"123456", 1),
    ),
    "a credential on the bunker": Scene(
        "no_credentials_waiting", HELD, "alice is waiting", event=credential_on_bunker
    ),
    "a pinned firmware that fits": Scene(
        "firmware_fits", PASS, "5.4.5", config={"firmware": FIRMWARES["5.4.5"]}
    ),
    "a pinned firmware that does not": Scene(
        "firmware_fits", FAIL, "expected: firmware 4.2.0", config={"firmware": FIRMWARES["4.2.0"]}
    ),
    "unknown words in the summary": Scene(
        "policy_matches", FAIL, "Anyone may sign", event=reporting(summary="- Anyone may sign.")
    ),
    "two changes": Scene(
        "policy_matches", FAIL, "period: expected", running={"period": 5, "warnings_ok": True}
    ),
    "a saved copy, and boot_to_hsm": Scene(
        "policy_matches",
        PASS,
        "boot_to_hsm is on",
        running={"boot_to_hsm": "123456"},
        config={"source": PolicySource.SAVED_COPY},
    ),
    "shown, and pinned": Scene(
        "policy_matches",
        PASS,
        "unchanged since pinned",
        running=OTHER_LOCKER,
        config=pinning(TWO_TIER | OTHER_LOCKER),
    ),
    "shown, pinned, and rebooted": Scene(
        "policy_matches",
        PASS,
        "as expected",
        running=OTHER_LOCKER,
        config=pinning(TWO_TIER | OTHER_LOCKER),
        event=FakeBunker.reboot,
    ),
    "shown, pinned, and with another secret": Scene(
        "policy_matches", FAIL, "changed since", running=OTHER_LOCKER, config=pinning(TWO_TIER)
    ),
    "shown on an Mk3, and pinned": Scene(
        "policy_matches", PASS, "as expected", setup={"firmware": "4.2.0"}, config=pinning(TWO_TIER)
    ),
    "hidden unexpectedly": Scene("policy_matches", FAIL, "priv_over_ux is on", running=PRIVATE),
    "hidden, with the expected hash": Scene("policy_matches", PASS, "the hash is that of", HIDDEN),
    "hidden, with a locker that the config lacks": Scene(
        "policy_matches", HELD, "reboot the device", HIDDEN, OTHER_LOCKER
    ),
    "hidden, and rebooted": Scene(
        "policy_matches",
        PASS,
        "the hash is that of",
        HIDDEN,
        OTHER_LOCKER | {"allow_sl": 1},
        event=FakeBunker.reboot,
    ),
    "hidden, with locker reads that neither the config nor CKBunker gives": Scene(
        "policy_matches", HELD, "does not prove", HIDDEN, {"set_sl": None, "allow_sl": 50}
    ),
    "hidden, and pinned": Scene(
        "policy_matches",
        PASS,
        "unchanged since pinned",
        HIDDEN,
        OTHER_LOCKER,
        config=pinning(HIDDEN | OTHER_LOCKER),
    ),
    "hidden, and changed since pinned": Scene(
        "policy_matches",
        FAIL,
        "changed since it was pinned",
        HIDDEN,
        {"period": 60},
        config={"pinned_hashes": (hash_of(HIDDEN), "0" * 64)},
    ),
    "hidden on an Mk3, and pinned": Scene(
        "policy_matches",
        HELD,
        "no hash",
        HIDDEN,
        setup={"firmware": "4.2.0"},
        config=pinning(HIDDEN),
    ),
    "hidden, pinned, and a cap of 0 is gone": Scene(
        "policy_matches",
        HELD,
        "cap of 0",
        ZERO_CAP,
        {"rules": [USER_RULE, {}]},
        config=pinning(ZERO_CAP),
    ),
}

AUTO = "rule2_auto_approves"
WITH_TOTP = "rule1_with_totp_signs"
WITHOUT_TOTP = "rule1_without_totp_rejects"
ACCOUNTS = ("refusal_is_not_a_signature", "counters_match")

ACTIVE = {
    "healthy": Scene("counters_match", PASS, "approvals +3, refusals +5", also=None),
    "healthy, hidden and pinned": Scene(
        "warning_rejects",
        PASS,
        "has 1 warning(s)",
        HIDDEN,
        OTHER_LOCKER,
        config=pinning(HIDDEN | OTHER_LOCKER) | {"users": secrets_of("alice", "carol")},
        also=None,
    ),
    "nothing is sent": Scene("counters_match", SKIP, "nothing was sent", also=ACCOUNTS),
    "the wrong device": Scene(
        AUTO, SKIP, "needs wallet_fingerprint", setup={"mnemonic": ANOTHER_SEED}
    ),
    "an unknown chain": Scene(AUTO, HELD, "it needs chain", config={"chain": None}),
    "no wallet": Scene(
        "payments", HELD, "wallet.descriptor", config={"wallet": None}, also=("message_signing",)
    ),
    "no secret": Scene(WITH_TOTP, HELD, "no secret for alice", config={"users": {}}),
    "another key under the fingerprint": Scene(
        "message_signing", FAIL, "another key", config=wallet(with_another_xpub())
    ),
    "messages are refused": Scene(
        "message_signing", FAIL, "Message signing not permitted", running={"msg_paths": []}
    ),
    "any message is signed": Scene(
        "message_path_rejects", FAIL, "seen: SIGNED", running={"msg_paths": ["any"]}
    ),
    "a message is refused for another reason": Scene(
        "message_path_rejects", FAIL, "not permitted", running={"msg_paths": []}
    ),
    "no message may be signed": Scene(
        "message_path_rejects", PASS, "not permitted", TWO_TIER | {"msg_paths": []}
    ),
    "no payment may be signed": Scene(
        "no_payment_signs", PASS, "no txn signing allowed", TWO_TIER | {"rules": []}
    ),
    "no card": Scene(
        "message_signing", FAIL, "MicroSD", MUST_LOG, event=FakeBunker.eject_sd, also=(AUTO,)
    ),
    "a rotated secret": Scene(
        WITH_TOTP,
        FAIL,
        "secret has drifted",
        setup={"users": {"alice": User("totp", USERS["bob"].secret)}},
        also=("replayed_code_rejects",),
    ),
    "a user who is locked out": Scene(
        WITH_TOTP, HELD, "two TOTP steps in a row", event=locked_out, also=ACCOUNTS
    ),
    "a replay on its own": Scene("replayed_code_rejects", PASS, "a used code", also=ACCOUNTS),
    "a replay is accepted": Scene(
        "replayed_code_rejects", FAIL, "refused as replay", meddle=forgetting_steps
    ),
    "a wrong password": Scene(
        "wrong_code_rejects",
        PASS,
        "of carol: mismatch",
        TWO_TIER | {"rules": [{"users": ["carol"]}]},
        config={"users": secrets_of("carol")},
    ),
    "the second factor is missing": Scene(
        WITHOUT_TOTP,
        FAIL,
        "rule #1: amount exceeded",
        running={"rules": [AUTO_RULE]},
        also=(WITH_TOTP,),
    ),
    "the second factor is weakened": Scene(
        WITHOUT_TOTP,
        FAIL,
        "seen: SIGNED",
        running={"rules": [USER_RULE | {"users": []}, AUTO_RULE]},
        also=ACCOUNTS,
    ),
    "one rule too many": Scene(
        WITHOUT_TOTP, FAIL, "rule #3", running={"rules": [USER_RULE, AUTO_RULE, AUTO_RULE]}
    ),
    "a spent budget": Scene(
        WITH_TOTP, HELD, "less than half", event=spent(240_000, 50_000), also=(AUTO, *ACCOUNTS)
    ),
    "a spent budget hides a condition": Scene(
        "rule1_low_self_transfer_rejects", HELD, "did not get as far", SHARE, event=spent(100)
    ),
    "a hidden budget is spent": Scene(WITH_TOTP, HELD, "is spent", HIDDEN, event=spent(500_000)),
    "a hidden budget may be spent": Scene(
        WITH_TOTP, HELD, "hides its spending", HIDDEN, OTHER_LOCKER, event=counters(approvals=3)
    ),
    "a proved hidden budget may be spent": Scene(
        WITH_TOTP, PASS, "a self-transfer as alice", HIDDEN, event=counters(approvals=3)
    ),
    "over a budget that is proved": Scene(
        "rule1_over_budget_rejects", PASS, "would exceed period spending", BUDGET_ONLY
    ),
    "over a budget that is not": Scene(
        "rule1_over_budget_rejects", SKIP, "the whole budget", BUDGET_ONLY, OTHER_LOCKER
    ),
    "a rule with the keypad": Scene(
        "rule1_auto_approves", SKIP, "keypad", KEYPAD, also=("rule1_without_keypad_rejects",)
    ),
    "approved, then failed": Scene(
        AUTO,
        FAIL,
        "the policy approved it, which counts as an approval and spent 1 sat",
        config=wallet(unhardened()),
        also=(WITHOUT_TOTP, *ACCOUNTS),
    ),
    "a wrong signature": Scene(AUTO, FAIL, "bad_signature", event=fault("bad_signature")),
    "an answer that cannot be trusted": Scene(
        AUTO,
        FAIL,
        "may have been signed",
        meddle=answering(status=SignStatus.FAILED, approved=False),
        also=ACCOUNTS,
    ),
    "a request that never arrived": Scene(
        AUTO,
        FAIL,
        "did not reach the policy",
        meddle=answering(status=SignStatus.FAILED, approved=False, may_have_signed=False),
        also=ACCOUNTS,
    ),
    "the connection breaks": Scene(
        AUTO,
        FAIL,
        "a bunker that answers",
        event=fault("drop_after_sign"),
        also=(WITHOUT_TOTP, *ACCOUNTS),
    ),
    "the device is dropped": Scene(
        AUTO, HELD, "has lost the device", event=fault("poll_crosses_payment"), also=(WITHOUT_TOTP,)
    ),
    "another upload takes the slot": Scene(
        AUTO, HELD, "other traffic crossed", event=fault("foreign_upload"), also=ACCOUNTS
    ),
    "a credential waits": Scene(AUTO, HELD, "alice is waiting", event=credential_on_bunker),
    "a browser pays meanwhile": Scene(
        "counters_match", HELD, "other traffic moved", meddle=crossed_by(7), also=(AUTO,)
    ),
    "a browser is refused meanwhile": Scene(
        WITHOUT_TOTP,
        HELD,
        "may not be ours",
        running={"rules": [AUTO_RULE]},
        meddle=crossed_by(70_000),
    ),
    "a client takes a refusal for a signature": Scene(
        "refusal_is_not_a_signature",
        FAIL,
        "the client reported SIGNED",
        meddle=answering(status=SignStatus.SIGNED),
        also=(WITHOUT_TOTP, *ACCOUNTS),
    ),
    "a client takes a refusal for a failure": Scene(
        "refusal_is_not_a_signature",
        FAIL,
        "the client reported FAILED",
        meddle=answering(status=SignStatus.FAILED),
        also=(WITHOUT_TOTP,),
    ),
    "the device does not count a message": Scene(
        "counters_match", FAIL, "for a message", meddle=uncounted_message, also=("message_signing",)
    ),
    "one unclear answer excuses no other": Scene(
        "counters_match",
        FAIL,
        "rule #2 sats +1",
        meddle=unclear_then_forgetful,
        also=("message_signing", AUTO),
    ),
    "a later rule pays for one whose budget is spent": Scene(
        "counters_match",
        PASS,
        "rule #1 sats +0, rule #2 sats +10,001",
        running={"rules": [{"per_period": 30_000}, {"per_period": 90_000}]},
        event=spent(25_000),
        also=(WITHOUT_TOTP,),
    ),
    "a rule that no probe reaches": Scene(
        "rule2_auto_approves",
        SKIP,
        "no probe from this wallet",
        TWO_TIER | {"rules": [{"local_conf": True}, {"wallet": "vault"}]},
        setup={"multisig": [multisig_setup()]},
    ),
    "a hidden budget may be spent, and a plain self-transfer has too high a fee": Scene(
        "rule1_auto_approves",
        PASS,
        "signed a self-transfer",
        HIDDEN | {"rules": [{"per_period": 100, "min_pct_self_transfer": 99.9}]},
        event=counters(approvals=3),
    ),
    "a refusal carries a PSBT": Scene(
        "refusal_is_not_a_signature",
        FAIL,
        "with no signature",
        meddle=answering(psbt=b"signed"),
        also=(WITHOUT_TOTP,),
    ),
    "the device forgets its spending": Scene(
        "counters_match", FAIL, "rule #2 sats +1", event=forgetting_spending, also=(AUTO,)
    ),
}
