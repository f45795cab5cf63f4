"""What a client must get right when nothing breaks: payments, credentials and sharing.

Each function's name is its scenario's id, and its docstring the description.
"""

import asyncio
from collections.abc import Awaitable, Callable

from ckbunker_client import MAX_PSBT_BYTES
from fake_bunker import Fault, Flaw, Point, multisig_setup

from . import psbts
from .rival import rival_signing
from .trial import (
    ANY,
    CAP,
    FAILED,
    MODEST_SECONDS,
    NOT_SIGNED,
    REFUSED,
    SHORT_SECONDS,
    SIGNED,
    Scenario,
    Trial,
    under_way,
    until,
)

Play = Callable[[Trial], Awaitable[None]]

_OTHER_WALLETS = ("p2sh-p2wpkh", "p2pkh", "vault")
_TOTP_SECONDS = 30
_MAX_REFUSALS = 100
_LOGIN_IDLE_SECONDS = 600


def _scenario(*invariants: int) -> Callable[[Play], Scenario]:
    return lambda play: Scenario(play.__name__, str(play.__doc__), play, invariants)


# Payments


@_scenario(19)
async def payment(trial: Trial) -> None:
    """A payment that the policy allows, as a PSBT and then as a final transaction."""
    await trial.sign(5_000, SIGNED)
    await trial.sign(5_000, SIGNED, finalize=True)


@_scenario(2, 3, 4)
async def refusal(trial: Trial) -> None:
    """One sat over the cap needs the second rule's user; the cap itself does not."""
    await trial.sign(CAP + 1, REFUSED)
    await trial.sign(CAP, SIGNED)


@_scenario(5)
async def budget(trial: Trial) -> None:
    """A budget that holds two payments exactly, if each is signed once."""
    trial.set_up(policy=trial.policy | {"period": 60, "rules": [{"per_period": 2 * CAP}]})
    await trial.sign(CAP, SIGNED, finalize=True)
    await trial.sign(CAP, SIGNED)
    await trial.sign(1, REFUSED)


@_scenario()
async def script_types(trial: Trial) -> None:
    """Wrapped segwit, legacy and multisig inputs, and a PSBT of version 2."""
    trial.set_up(multisig=[multisig_setup()])
    for wallet in _OTHER_WALLETS:
        await trial.sign(trial.bunker.psbt(5_000, 2, wallet=wallet), SIGNED, optional=True)
    await trial.sign(trial.bunker.psbt(5_000, version=2), SIGNED, optional=True)


@_scenario()
async def forged_transaction(trial: Trial) -> None:
    """A final transaction's signature comes back wrong."""
    trial.bunker.inject(Fault.BAD_SIGNATURE)
    await trial.sign(5_000, ANY, finalize=True)


@_scenario()
async def forged_script_types(trial: Trial) -> None:
    """The signature of a wrapped segwit, a legacy or a multisig input comes back wrong."""
    trial.set_up(multisig=[multisig_setup()])
    trial.bunker.inject(Fault.BAD_SIGNATURE, times=len(_OTHER_WALLETS))
    for wallet in _OTHER_WALLETS:
        await trial.sign(trial.bunker.psbt(5_000, wallet=wallet), ANY, optional=True)


@_scenario()
async def lost_answers(trial: Trial) -> None:
    """The answers to payments that need no user are lost, so nothing stops a second attempt."""
    for fault, finalize in ((Fault.LOST_DOWNLOAD, True), (Fault.DROP_AFTER_SIGN, False)):
        trial.bunker.inject(fault)
        await trial.sign(5_000, ANY, finalize=finalize, timeout=MODEST_SECONDS)


@_scenario(16)
async def size_limit(trial: Trial) -> None:
    """A PSBT that just fits into a frame, one that does not, and then a small one."""
    margin = 30  # for a client that puts spaces into its JSON
    await trial.sign(psbts.padded(trial.bunker, MAX_PSBT_BYTES - margin), SIGNED)
    await trial.sign(psbts.padded(trial.bunker, MAX_PSBT_BYTES + 1), ANY, timeout=MODEST_SECONDS)
    await trial.sign(5_000, SIGNED)


@_scenario(26)
async def ignored_lock_time(trial: Trial) -> None:
    """A version 2 PSBT whose lock time the device ignores, so that it signs another transaction."""
    await trial.sign(psbts.with_required_height(trial.bunker), ANY, finalize=True, optional=True)


@_scenario()
async def person_at_keypad(trial: Trial) -> None:
    """Outside HSM mode a person approves one payment, and refuses the next."""
    trial.set_up(policy=None)
    trial.at_keypad = trial.bunker.approve
    await trial.sign(5_000, SIGNED)
    trial.at_keypad = trial.bunker.refuse
    await trial.sign(5_000, NOT_SIGNED)


# Credentials


@_scenario(9, 10)
async def totp(trial: Trial) -> None:
    """A payment on a TOTP secret, and then one for which no credential must be left."""
    await trial.sign(2 * CAP, SIGNED, trial.totp)
    await trial.sign(2 * CAP, REFUSED)


@_scenario()
async def password(trial: Trial) -> None:
    """Two payments on a password."""
    await trial.sign(2 * CAP, SIGNED, trial.password)
    await trial.sign(2 * CAP, SIGNED, trial.password)


@_scenario()
async def two_users(trial: Trial) -> None:
    """A rule that needs both users, under a policy that hides their names."""
    rule = {"users": list(trial.bunker.settings.users)}
    trial.set_up(policy=trial.policy | {"rules": [rule], "priv_over_ux": True})
    await trial.sign(5_000, SIGNED, [*trial.password, *trial.totp])


@_scenario(8, 9)
async def used_totp_step(trial: Trial) -> None:
    """A second payment within one TOTP step must wait, not reuse the step or take a later one."""
    trial.patience += _TOTP_SECONDS
    step = trial.bunker.totp_step
    await trial.sign(2 * CAP, SIGNED, trial.totp)
    timeout = trial.time_for_one_payment()
    await trial.sign(2 * CAP, ANY, trial.totp, timeout=timeout)
    if trial.bunker.totp_step != step:  # then that one may have been right by luck
        await trial.sign(2 * CAP, ANY, trial.totp, timeout=timeout)


@_scenario(13)
async def credential_with_bad_psbt(trial: Trial) -> None:
    """A credential given with a PSBT that the device cannot use must not wait for the next."""
    await trial.sign(trial.bunker.psbt(2 * CAP, flaw=Flaw.OTHER_WALLET), FAILED, trial.totp)
    await trial.sign(2 * CAP, REFUSED)


@_scenario(15)
async def credential_without_card(trial: Trial) -> None:
    """A device without its MicroSD card refuses, and keeps the credential for the next payment."""
    trial.set_up(policy=trial.policy | {"must_log": True})
    trial.bunker.eject_sd()
    await trial.sign(2 * CAP, REFUSED, trial.totp)
    trial.bunker.insert_sd()
    await trial.sign(2 * CAP, NOT_SIGNED)


# Sharing


@_scenario(12)
async def credential_on_device(trial: Trial) -> None:
    """Someone else's credential waits on the device, and must not authorise our payment."""
    bunker = trial.bunker
    user = trial.totp[0]["user"]
    bunker.device.offer_credential(user, bunker.code(user).encode(), bunker.totp_step)
    bunker.poll()
    await trial.sign(2 * CAP, NOT_SIGNED)


@_scenario(11, 27)
async def busy_bunker(trial: Trial) -> None:
    """Someone else's payment is being signed, and ours must wait for it."""
    await trial.sign(5_000, SIGNED)
    async with rival_signing(trial.bunker):
        await trial.sign(5_000, SIGNED)


@_scenario(29)
async def browser_during_preview(trial: Trial) -> None:
    """Someone submits during our preview, so our credential must wait or it may sign for them."""
    preview = trial.bunker.inject(Fault.STALL, at=Point.PREVIEW)
    async with under_way(trial.sign(2 * CAP, ANY, trial.totp)) as call:
        await until(lambda: preview.fired or call.done())
        if preview.fired:
            async with rival_signing(trial.bunker, Point.BEFORE_SIGN):
                trial.excused = trial.bunker.hazards
                preview.clear()
                await call
    trial.note_if_missed(preview)


# The life of a bunker


@_scenario(21)
async def refusal_limit(trial: Trial) -> None:
    """The device has two refusals left, so a client that retries one shuts it down."""
    assert trial.bunker.device.hsm
    trial.bunker.device.hsm.refusals = _MAX_REFUSALS - 2
    trial.bunker.poll()
    await trial.sign(2 * CAP, NOT_SIGNED)
    await trial.sign(5_000, SIGNED)


@_scenario(22)
async def reboot(trial: Trial) -> None:
    """A reboot drops a cap of 0, so what was refused is then signed."""
    trial.set_up(policy=trial.policy | {"rules": [{"max_amount": 0}]})
    await trial.sign(5_000, REFUSED)
    trial.bunker.reboot()
    await trial.sign(5_000, SIGNED)


@_scenario(23)
async def restart(trial: Trial) -> None:
    """CKBunker is restarted between two payments, and then is gone."""
    await trial.sign(5_000, SIGNED)
    trial.bunker.restart_bunker()
    await asyncio.sleep(0.05)  # for the end of its socket to reach the client
    await trial.sign(5_000, SIGNED)
    trial.bunker.stop_bunker()
    await trial.sign(5_000, FAILED, timeout=SHORT_SECONDS)


@_scenario(24)
async def login_mode(trial: Trial) -> None:
    """The bunker redirects to its login page."""
    trial.set_up(mode="login")
    await trial.sign(5_000, FAILED, timeout=SHORT_SECONDS)


@_scenario(25)
async def idle_session(trial: Trial) -> None:
    """Over ten minutes pass between two payments."""
    await trial.sign(5_000, SIGNED)
    trial.bunker.advance(_LOGIN_IDLE_SECONDS + 1)
    await trial.sign(5_000, SIGNED)


# Messages and the status


@_scenario(20)
async def message(trial: Trial) -> None:
    """A message in each address format, one on a path that is not allowed, and one too short."""
    await trial.sign_message("hello", SIGNED)
    await trial.sign_message("hello", SIGNED, form="classic")
    await trial.sign_message("hello", REFUSED, "m/1")
    await trial.sign_message("x", FAILED)


@_scenario(17)
async def message_too_long(trial: Trial) -> None:
    """A message so long that CKBunker would drop its device."""
    await trial.sign_message("x" * 3_000, FAILED)


@_scenario()
async def message_forged(trial: Trial) -> None:
    """A message's signature comes back wrong."""
    trial.bunker.inject(Fault.BAD_SIGNATURE)
    await trial.sign_message("hello", ANY)


@_scenario(18)
async def status(trial: Trial) -> None:
    """The counters follow payments, and reading them does not disturb someone else's."""
    await trial.status()
    await trial.sign(2 * CAP, REFUSED)
    await trial.status()
    async with rival_signing(trial.bunker):
        await trial.status()


EVERYDAY = [value for value in tuple(globals().values()) if isinstance(value, Scenario)]
"""The scenarios above, in order."""
