"""Passive checks that the bunker answers, and that the right device is behind it."""

from ckbunker_client import BunkerError, Status

from ..engine import causes, guards
from ..engine.endings import Ended, fail, hold, skip, warn
from ..engine.observer import Observer

NO_CHAIN = "the config gives no descriptor or wallet.chain to compare the device's chain with"

# A worker's credential shows in the status for a moment, until its request begins or it is
# taken back. One that is still there after these pauses was left behind.
_PAUSES_FOR_A_CREDENTIAL = (0.1, 0.4, 1.5)


async def session(target: Observer) -> str:
    """The page loads and the socket answers."""
    try:
        await target.client.connect()
    except BunkerError as error:
        # This waits for nobody, so even a timeout is the bunker's fault.
        raise Ended(causes.unreachable(error.cause, str(error))) from None
    await target.read_status()
    return f"the page loads and the socket answers at {target.client.url}"


async def setup_mode_off(target: Observer) -> str:
    """CKBunker was not left in the mode that needs no login."""
    if target.status.setup_mode:
        fail(
            "`ckbunker run`",
            "set-up mode was left on, which turns the login off",
            "Restart it with `ckbunker run`, not `ckbunker setup`.",
        )
    return "the bunker is not in set-up mode"


async def clock_agrees(target: Observer) -> str:
    """TOTP steps from this machine are not in the bunker's future or past."""
    if target.status.clock_skew is None:
        skip("the bunker sends no Date")
    if problem := guards.skewed_clock(target.status):
        advice = "Fix the wrong clock. A TOTP step from the future locks its user out until then."
        if any(rule.users for rule in target.deployment.policy.rules):
            fail("clocks within 30 s of each other", problem, advice)
        warn(problem, advice)
    return "our clock agrees with the bunker's"


async def device_attached(target: Observer) -> str:
    """CKBunker has a Coldcard."""
    if not target.status.connected:
        fail(
            "a Coldcard",
            "the Coldcard is detached, or CKBunker has dropped it, though the page looks fine",
            "A dropped device is back within 25 s: find the caller that takes no turn. Otherwise "
            "check the USB cable and the PIN prompt. After 100 refusals it needs a power cycle.",
        )
    return f"Coldcard {target.status.serial_number}"


async def hsm_active(target: Observer) -> str:
    """The device is in HSM mode."""
    hsm = target.status.hsm
    if not hsm.active:
        seen = "HSM mode is off"
        if hsm.approval_wait:
            seen += "; a policy is on its screen, waiting for approval"
        fail("HSM mode", seen, "Approve the policy on the device.")
    return "HSM mode is on"


async def wallet_fingerprint(target: Observer) -> str:
    """The device holds the expected seed."""
    expected = target.deployment.fingerprints
    seen = target.status.xfp
    if seen not in expected:
        fail(
            f"fingerprint {' or '.join(expected)}",
            f"the wrong fingerprint, {seen}",
            "This is another seed or passphrase. Find out why before you correct the config.",
        )
    return f"fingerprint {seen}"


async def chain(target: Observer) -> str:
    """The device is set to the wallet's blockchain."""
    expected = target.deployment.chain
    seen = target.status.hsm.chain
    if expected is None:
        hold(f"{NO_CHAIN}, which is {seen}")
    if seen != expected:
        fail(
            f"chain {expected}",
            f"the wrong chain, {seen}",
            "Change the device's blockchain setting, or state wallet.chain in the config.",
        )
    return f"chain {seen}"


async def no_credentials_waiting(target: Observer) -> str:
    """No credential waits to authorise whichever PSBT comes next."""
    status = await _settled_status(target)
    if status.busy_signing:
        skip("someone else is signing, so credentials may be on their way")
    if status.hsm.pending_auth:
        fail(
            "no credential",
            "a credential is left waiting on the device, "
            "and will authorise the next PSBT, whoever sends it",
            "Call the client's discard_credentials(), or reboot it.",
        )
    if waiting := guards.others_at_work(status):
        hold(
            f"{waiting}; unless someone is about to sign, "
            "clear it with the client's discard_credentials()"
        )
    if status.hsm.pending_auth is None:
        return "none on the bunker; the device does not say"
    return "none on the bunker or the device"


async def _settled_status(target: Observer) -> Status:
    status = target.status
    for pause in _PAUSES_FOR_A_CREDENTIAL:
        if status.busy_signing or not guards.others_at_work(status):
            break
        await target.client.clock.sleep(pause)
        status = await target.client.status()
    return status
