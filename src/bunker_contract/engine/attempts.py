"""The credentials that go with a probe: the right ones, and two kinds that must be refused."""

from enum import Enum, auto

from ckbunker_client import Code, Credential, Password, Totp

_STEPS_THAT_THE_DEVICE_TRIES = 3


class Attempt(Enum):
    """How a probe's users try to prove who they are."""

    RIGHT = auto()
    WRONG = auto()
    REPLAYED = auto()
    """With the code that the device accepted last."""


def right_credential(secret: Totp | Password, step: int) -> Credential:
    """A `Code` and not the `Totp` itself, so that the step is known and can be replayed."""
    if isinstance(secret, Password):
        return secret
    return Code(secret.user, secret.guess(step), step)


def wrong_credential(secret: Totp | Password, step: int) -> Credential:
    """One that is sure not to match."""
    if isinstance(secret, Password):
        return Password(secret.user, "hsm-validate: a wrong password")
    accepted = {secret.guess(step - back) for back in range(_STEPS_THAT_THE_DEVICE_TRIES)}
    return Code(secret.user, min({digit * 6 for digit in "0123"} - accepted), step)
