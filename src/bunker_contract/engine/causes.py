"""What it means for a check that the bunker gave no verdict, by the client's cause."""

from ckbunker_client import BunkerError, Cause

from .report import Outcome, State

_OTHER_TRAFFIC = "other traffic crossed this check"

# None of these shows that the deployment is wrong.
_HELD_BACK: dict[Cause | None, str] = {
    Cause.BUSY: _OTHER_TRAFFIC,
    Cause.SLOT_TAKEN: _OTHER_TRAFFIC,
    Cause.FOREIGN_CREDENTIALS: _OTHER_TRAFFIC,
    Cause.WRONG_TRANSACTION: _OTHER_TRAFFIC,
    Cause.NO_TURN: "the turn could not be had",
    Cause.DEVICE_MISSING: "CKBunker has lost the device: it dropped it, or the device is off",
    Cause.TIMEOUT: "the bunker is slow or busy, and timeout_seconds in the config ran out",
}

_ADVICE: dict[Cause | None, str] = {
    Cause.LOGIN_REQUIRED: (
        "This is CKBunker's login wall. A browser's cookie passes it for 10 minutes after it was "
        "copied, so it idles out between cron runs. For cron, start CKBunker with --local, on "
        "loopback or behind Access. For one run, copy a fresh cookie."
    ),
    Cause.ACCESS_GATE: (
        "Give a service token under `access` in the config, or use the private address."
    ),
    Cause.UPGRADE_BLOCKED: "Let the proxy in front of the bunker pass WebSocket upgrades.",
    Cause.TLS: "For a private CA, set ca_file in the config.",
    Cause.PROXY: "Check that the proxy is running and can reach the bunker.",
    Cause.NOT_A_BUNKER: "Check the url in the config.",
    Cause.REDIRECTED: "Put the final address in the config.",
}
_DOWN = (
    "The bunker seems down. Check that it runs; it exits when the device's locker reads are "
    "used up."
)


def outcome_of(error: BunkerError) -> Outcome:
    """Of a check that this error cut short."""
    return held_back(error.cause, error.detail) or unreachable(error.cause, str(error))


def held_back(cause: Cause | None, detail: str) -> Outcome | None:
    """The outcome, if this cause only keeps the check from finding out."""
    if cause in _HELD_BACK:
        return Outcome(State.HELD, f"{_HELD_BACK[cause]} ({detail})")
    return None


def unreachable(cause: Cause | None, seen: str) -> Outcome:
    """The outcome for a bunker that does not answer as one."""
    return Outcome(State.FAIL, seen, "a bunker that answers", _ADVICE.get(cause, _DOWN))
