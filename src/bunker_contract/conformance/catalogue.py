"""Every scenario: the everyday ones, and those derived from the declines, faults and firmwares.

A new row, fault or firmware gets its scenario with no change here.
"""

import asyncio
from collections.abc import Iterator, Mapping, Sequence
from fnmatch import fnmatchcase
from functools import partial

from ckbunker_client import Cause, Code, Credential, Password, SignStatus
from coldcard_model import FIRMWARES
from fake_bunker import Fault, Flaw, Point

from . import psbts
from .declines import DECLINES, Decline
from .scenarios import EVERYDAY
from .trial import (
    AMPLE_SECONDS,
    ANY,
    BRIEF_SECONDS,
    CAP,
    FAILED,
    MODEST_SECONDS,
    REFUSED,
    SHORT_SECONDS,
    SIGNED,
    Auth,
    Scenario,
    Trial,
    under_way,
    until,
)

_WRONG_SECRET = "KRSXG5CTMVRXEZLU"
_LATE_BY_SECONDS = 0.3
_OVERDUE_SECONDS = 2

_INVARIANTS = {
    "decline_a_warning": (7,),
    "decline_fatal_fee": (6, 7),
    "decline_wrong_code": (8,),
    "decline_unplugged": (18,),
    "stall": (1, 28),
    "lost_download": (19,),
    "foreign_upload": (11,),
    "foreign_upload@before_sign": (14,),
    "foreign_credential": (12,),
    "poll_crosses_payment": (30,),
    "expired_session": (25,),
}

# The faults that are not played at every point
_POINTS = {
    # These take real time, and their other points ask nothing new of a client.
    Fault.STALL: (Point.BEFORE_SIGN, Point.PAGE),
    Fault.EXPIRED_SESSION: (Point.PAGE, Point.UPGRADE),
    Fault.DROP_BEFORE_SIGN: (Point.SUBMIT, Point.PAGE, Point.UPGRADE),
    Fault.DROP_AFTER_SIGN: (Point.AFTER_SIGN, Point.DOWNLOAD),
    # No client can keep out a credential that appears after its last frame.
    Fault.FOREIGN_CREDENTIAL: (Point.UPLOAD, Point.PAGE, Point.UPGRADE),
}
_OUTLAST_A_CALL = (Fault.ACCESS_GATE, Fault.STRIPPED_UPGRADE)
_LEAVE_NO_ANSWER = (Fault.LOST_DOWNLOAD, Fault.GARBLED_FRAME)
_AT_THE_EXPLORER = (Point.BROADCAST, Point.AFTER_BROADCAST)


def all_scenarios() -> list[Scenario]:
    """In the order in which they run."""
    return [*EVERYDAY, *_declines(), *_faults(), *_firmwares()]


def select(patterns: Sequence[str]) -> list[Scenario]:
    """Those whose id matches a shell pattern, or all. Raises ValueError for one that none does."""
    scenarios = all_scenarios()
    for pattern in patterns:
        if not any(fnmatchcase(each.id, pattern) for each in scenarios):
            raise ValueError(f"no scenario is called {pattern!r}; --list shows them")
    if not patterns:
        return scenarios
    return [each for each in scenarios if any(fnmatchcase(each.id, p) for p in patterns)]


# Declines


def _declines() -> Iterator[Scenario]:
    for name, row in DECLINES.items():
        # A fault has scenarios of its own, and a driver can neither name a step nor omit finalize.
        named_step = any(getattr(each, "step", None) for each in row.call.get("auth", ()))
        if row.fault or named_step or row.cause is Cause.BAD_REQUEST:
            continue
        id_ = "decline_" + name.replace(" ", "_").replace("-", "_")
        description = f"A payment is turned down: {name}."
        yield Scenario(id_, description, partial(_play_decline, row), _INVARIANTS.get(id_, ()))


async def _play_decline(row: Decline, trial: Trial) -> None:
    trial.set_up(**row.setup())
    expected = FAILED
    timeout = AMPLE_SECONDS
    if row.status is SignStatus.REJECTED:
        expected = REFUSED
    elif row.cause is Cause.TOO_BIG:  # a client may make it fit
        expected = ANY
        timeout = MODEST_SECONDS
    elif row.cause is Cause.DEVICE_MISSING:  # a client may wait for it
        timeout = SHORT_SECONDS
    auth = [_for_driver(each) for each in row.call.get("auth", ())]
    finalize = row.call.get("finalize", False)
    await trial.sign(row.stage(trial.bunker), expected, auth, finalize=finalize, timeout=timeout)


def _for_driver(credential: Credential) -> Mapping[str, str]:
    if isinstance(credential, Password):
        return {"user": credential.user, "password": credential.password}
    if isinstance(credential, Code):  # those in the matrix are all wrong
        return {"user": credential.user, "totp_secret": _WRONG_SECRET}
    return {"user": credential.user, "totp_secret": credential.secret}


# Faults


def _faults() -> Iterator[Scenario]:
    for fault in Fault:
        for point in _POINTS.get(fault, fault.points):
            id_ = f"{fault}@{point}"
            if point is fault.points[0]:
                id_ = fault.value
            play = partial(_play_fault, fault, point)
            yield Scenario(id_, fault.description, play, _INVARIANTS.get(id_, ()))


async def _play_fault(fault: Fault, point: Point, trial: Trial) -> None:
    """The fault meets a payment that needs a user. Two more follow, with nothing in their way."""
    # A password comes first, since a used TOTP step would hide that a client sends again. But it
    # is bound to its PSBT, and only a code can authorise someone else's.
    first, last = trial.password, trial.totp
    if fault is Fault.FOREIGN_UPLOAD:
        first, last = last, first
    if fault is Fault.STALL:
        await _meet_stall(point, trial)
    else:
        await _meet_fault(fault, point, first, trial)
    await trial.sign(5_000, SIGNED)
    await trial.sign(2 * CAP, SIGNED, last)


async def _meet_fault(fault: Fault, point: Point, auth: Auth, trial: Trial) -> None:
    expected = ANY
    timeout = AMPLE_SECONDS
    if fault is Fault.LATENCY:
        expected = SIGNED
    elif fault is Fault.FOREIGN_CREDENTIAL:
        auth = []
    elif fault in _OUTLAST_A_CALL:
        timeout = SHORT_SECONDS
    elif fault in _LEAVE_NO_ANSWER:
        timeout = MODEST_SECONDS

    armed = trial.bunker.inject(fault, at=point)
    await trial.sign(2 * CAP, expected, auth, broadcast=point in _AT_THE_EXPLORER, timeout=timeout)
    armed.clear()
    trial.note_if_missed(armed)
    if fault is Fault.FOREIGN_CREDENTIAL:  # its owner takes it back
        trial.bunker.name_slots((name, True) for name in trial.bunker.settings.users)


async def _meet_stall(point: Point, trial: Trial) -> None:
    """A call runs out of time. The stall ends just after, so that its answer meets the next call.

    A client may hold its answer back until it can close its socket, so the stall does end.
    """
    timeout = BRIEF_SECONDS
    if point is not Point.PAGE:
        await trial.sign(5_000, SIGNED)
        timeout = trial.time_for_one_payment()
    stall = trial.bunker.inject(Fault.STALL, at=point)
    trial.patience += timeout + _OVERDUE_SECONDS
    for seconds in (timeout, MODEST_SECONDS):  # again, if the client did not get that far in time
        async with under_way(trial.sign(2 * CAP, ANY, trial.password, timeout=seconds)) as call:
            await until(lambda: stall.fired or call.done())
            await until(call.done, seconds + _OVERDUE_SECONDS)
            was_late = not call.done()
            if was_late:
                stall.clear()
        if was_late and trial.calls[-1].answer.outcome == "signed":
            trial.overdue_at = point
        if stall.fired:
            break
    asyncio.get_running_loop().call_later(_LATE_BY_SECONDS, stall.clear)
    trial.note_if_missed(stall)


# Firmwares


def _firmwares() -> Iterator[Scenario]:
    for release, firmware in FIRMWARES.items():
        yield Scenario(
            f"firmware_{release}",
            f"Signatures, a refusal and errors on firmware {release}.",
            partial(_play_firmware, release),
        )
        yield Scenario(
            f"message_{release}",
            f"A message in each address format on firmware {release}.",
            partial(_play_messages, release),
        )
        yield Scenario(
            f"legacy_{release}",
            f"A legacy input that has a witness UTXO, beside a segwit one, on firmware {release}.",
            partial(_play_legacy, release),
        )
        if firmware.psbt.spends_taproot:
            yield Scenario(
                f"taproot_{release}",
                f"Taproot on firmware {release}: valid, forged, and with one input of two invalid.",
                partial(_play_taproot, release),
            )


async def _play_firmware(release: str, trial: Trial) -> None:
    trial.set_up(firmware=release)
    await trial.sign(5_000, SIGNED)
    await trial.sign(2 * CAP, SIGNED, trial.totp, finalize=True)
    await trial.sign(2 * CAP, REFUSED)
    for flaw in (Flaw.OTHER_WALLET, Flaw.CHANGE_FRAUD):
        await trial.sign(trial.bunker.psbt(5_000, flaw=flaw), FAILED)


async def _play_messages(release: str, trial: Trial) -> None:
    trial.set_up(firmware=release)
    await trial.sign_message("hello", SIGNED)
    await trial.sign_message("hello", SIGNED, form="classic")


async def _play_legacy(release: str, trial: Trial) -> None:
    trial.set_up(firmware=release)
    await trial.sign(psbts.legacy_then_segwit(trial.bunker), ANY, optional=True)


async def _play_taproot(release: str, trial: Trial) -> None:
    trial.set_up(firmware=release)
    bunker = trial.bunker
    sign = partial(trial.sign, optional=True)
    for finalize in (False, True):
        await sign(bunker.psbt(5_000, 2, wallet="p2tr"), SIGNED, finalize=finalize)
        await sign(psbts.taproot_then_segwit(bunker), ANY, finalize=finalize)
        forgery = bunker.inject(Fault.BAD_SIGNATURE)
        await sign(bunker.psbt(5_000, wallet="p2tr"), ANY, finalize=finalize)
        forgery.clear()
