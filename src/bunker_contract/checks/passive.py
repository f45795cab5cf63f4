"""Checks that only look. They cost the device nothing."""

from dataclasses import replace

from coldcard_model.bitcoin import paths
from coldcard_model.device.hsm import MAX_REFUSALS as FATAL_REFUSALS
from coldcard_model.policy.policy import Policy

from ..analysis import offline
from ..analysis.differences import differences
from ..config.deployment import Deployment
from ..engine import guards
from ..engine.check import Body, Check, Stage, expect, fail, hold, skip, warn
from ..engine.target import Target
from .exposure import public_url_gated

_ALARMING_REFUSALS = 80
REINSTALL = "If the change is not yours, stop the payouts. Then reboot the device and install the expected policy."


async def session(target: Target) -> str:
    await target.client.connect()
    await target.refresh()
    return f"the page loads and the socket answers at {target.client.url}"


async def setup_mode_off(target: Target) -> str:
    seen = "set-up mode was left on, which turns the login off"
    expect(
        not target.status.setup_mode,
        "`ckbunker run`",
        seen,
        "Restart it with `ckbunker run`, not `ckbunker setup`.",
    )
    return "the bunker is not in set-up mode"


async def device_attached(target: Target) -> str:
    advice = "Check the USB cable and the PIN prompt. After 100 refusals it shuts down and needs a power cycle."
    expect(
        target.status.connected,
        "a Coldcard",
        "the Coldcard is detached, though the page looks fine",
        advice,
    )
    return f"Coldcard {target.status.serial_number}"


async def hsm_active(target: Target) -> str:
    waiting = (
        "; a policy is on its screen, waiting for approval"
        if target.status.hsm.approval_wait
        else ""
    )
    expect(
        target.status.hsm.active,
        "HSM mode",
        f"HSM mode is off{waiting}",
        "Approve the policy on the device.",
    )
    return "HSM mode is on"


async def wallet_fingerprint(target: Target) -> str:
    wanted, seen = target.deployment.fingerprints, target.status.xfp
    advice = "This is another seed or passphrase. Find out why before you correct the config."
    expect(
        seen in wanted,
        f"fingerprint {' or '.join(wanted)}",
        f"the wrong fingerprint, {seen}",
        advice,
    )
    return f"fingerprint {seen}"


async def chain(target: Target) -> str:
    wanted, seen = target.deployment.chain, target.status.hsm.chain
    if wanted is None:
        hold(
            f"the device is on {seen}, and the config gives no descriptor or wallet.chain to compare with"
        )
    advice = "Change the device's blockchain setting, or state wallet.chain in the config."
    expect(seen == wanted, f"chain {wanted}", f"the wrong chain, {seen}", advice)
    return f"chain {seen}"


async def policy_matches(target: Target) -> str:
    deployment, summary = target.deployment, target.status.hsm.summary
    if not summary:
        return _hidden_policy_matches(target)
    if (running := target.running_policy) is None:
        advice = "Compare it by eye, and report this firmware version: its summary has words that we do not know."
        fail("a summary in the firmware's known wording", summary, advice)
    expected, unseen = deployment.policy, ""
    if deployment.source == "shorthand" and _only_siblings(running, deployment):
        expected = replace(expected, msg_paths=running.msg_paths)
    if deployment.source == "saved copy" and running.boot_to_hsm:
        expected = replace(expected, boot_to_hsm=running.boot_to_hsm)
        unseen = "; boot_to_hsm is on, which CKBunker's saved copy does not record"
    if lines := differences(expected, running):
        fail(
            "the policy in the config",
            "\n".join(["the running policy differs:", *lines]),
            REINSTALL,
        )
    return f"the {len(running.rules)} rule(s) and all settings are as expected{unseen}"


def _only_siblings(running: Policy, deployment: Deployment) -> bool:
    path = deployment.message_path
    if path is None or not paths.allowed(path, running.msg_paths):
        return False
    return all(each in (path, paths.starred(path)) for each in running.msg_paths)


def _hidden_policy_matches(target: Target) -> str:
    deployment, expected = target.deployment, target.deployment.policy
    if deployment.source != "shorthand":
        seen = "the running policy differs: priv_over_ux is on, and hides the rest"
        expect(expected.priv_over_ux, "a policy without priv_over_ux", seen, REINSTALL)
    private = replace(expected, priv_over_ux=True)
    variants = [private, offline.load(private.saved())]
    if deployment.source == "shorthand" and deployment.message_path:
        variants.append(replace(private, msg_paths=(deployment.message_path,)))
    variants += [
        replace(each, set_sl=None, allow_sl=reads)
        for each in variants
        for reads in (None, *range(1, 101))
    ]
    # A cap of 0 is not in the hash, so there a match proves too little.
    hashed_whole = all(0 not in (rule.max_amount, rule.per_period) for rule in expected.rules)
    if hashed_whole and any(each.hash == target.status.hsm.policy_hash for each in variants):
        return "priv_over_ux hides the text, but the hash is that of the expected policy"
    target.hidden = True
    unseen = "priv_over_ux hides the rules, period, message paths and other settings, and the hash does not prove them"
    if target.passive:
        hold(f"{unseen}; run the active checks")
    skip(f"{unseen}; the active checks decide")


async def clock_agrees(target: Target) -> str:
    if target.status.clock_skew is None:
        skip("the bunker sends no Date")
    if problem := guards.skewed_clock(target.status):
        advice = "Fix the clock that is wrong. A TOTP step from the future locks its user out until then."
        if any(rule.users for rule in target.deployment.policy.rules):
            fail("clocks within 30 s of each other", problem, advice)
        warn(problem, advice)
    return "our clock agrees with the bunker's"


async def refusal_headroom(target: Target) -> str:
    refusals = target.status.hsm.refusals or 0
    seen = f"{refusals} refusals since boot; at {FATAL_REFUSALS} the device shuts down"
    advice = "Find out what is being refused, and reboot the device to reset the count."
    expect(refusals < _ALARMING_REFUSALS, f"fewer than {_ALARMING_REFUSALS} refusals", seen, advice)
    if refusals >= guards.MAX_REFUSALS:
        warn(seen, advice)
    return seen


async def locker_headroom(target: Target) -> str:
    if (running := target.running_policy) is None:
        skip("locker reads are not shown")
    allowed = running.allow_sl or 0
    left = allowed - (target.status.hsm.sl_reads or 0)
    seen = f"{left} of {allowed} locker reads left; each start of CKBunker uses one"
    if left <= 0:
        warn(
            seen,
            "CKBunker will exit at its next start"
            + (" unless the device is rebooted first" if allowed else ""),
        )
    return seen


async def budget_headroom(target: Target) -> str:
    if (running := target.running_policy) is None:
        skip("budgets are not shown")
    spent = target.status.hsm.has_spent or [0] * len(running.rules)
    budgets = {
        number: (rule.per_period - used, rule.per_period)
        for number, (rule, used) in enumerate(zip(running.rules, spent, strict=False), 1)
        if rule.per_period
    }
    seen = "; ".join(
        f"rule #{n} has {left:,} of {whole:,} sats left" for n, (left, whole) in budgets.items()
    )
    if any(10 * left < whole for left, whole in budgets.values()):
        warn(seen, f"budgets are refilled in {target.status.hsm.period_ends} s")
    return seen or "no rule has a budget"


async def no_credentials_waiting(target: Target) -> str:
    status = target.status
    if status.busy_signing:
        skip("someone else is signing, so credentials may be on their way")
    seen = "a credential is left waiting on the device, and will authorise the next PSBT, whoever sends it"
    expect(
        not status.hsm.pending_auth,
        "no credential",
        seen,
        "Call the client's discard_credentials(), or reboot it.",
    )
    if waiting := guards.others_at_work(status):
        hold(
            f"{waiting}; unless someone is about to sign, clear it with the client's discard_credentials()"
        )
    return "none on the bunker" + (
        " or the device" if status.hsm.pending_auth == 0 else "; the device does not say"
    )


SESSION = Check("session", Stage.SESSION, session)
ATTACHED = Check("device_attached", Stage.SESSION, device_attached, (SESSION,))
ACTIVE = Check("hsm_active", Stage.SESSION, hsm_active, (ATTACHED,))
FINGERPRINT = Check("wallet_fingerprint", Stage.SESSION, wallet_fingerprint, (ATTACHED,))
CHAIN = Check("chain", Stage.SESSION, chain, (ATTACHED,))
POLICY = Check("policy_matches", Stage.SESSION, policy_matches, (ACTIVE,))
RIGHT_DEVICE = (ACTIVE, FINGERPRINT, CHAIN)


def passive_checks(deployment: Deployment) -> list[Check]:
    def checks(needs: tuple[Check, ...], *functions: Body) -> list[Check]:
        return [Check(function.__name__, Stage.SESSION, function, needs) for function in functions]

    return [
        SESSION,
        *checks((SESSION,), setup_mode_off, clock_agrees),
        ATTACHED,
        *RIGHT_DEVICE,
        POLICY,
        *checks(
            (ACTIVE,), refusal_headroom, locker_headroom, budget_headroom, no_credentials_waiting
        ),
        *(checks((), public_url_gated) if deployment.public_url else ()),
    ]
