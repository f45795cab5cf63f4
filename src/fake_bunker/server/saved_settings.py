"""CKBunker's own settings. It files them under a key that it keeps in the device's locker."""

from base64 import b64decode, b64encode
from typing import Any

from .environment import Environment

_PREFIX = b"Bunk"
_KEY_SIZE = 32
_LOCKER_SIZE = 48
_READS_WITH_REBOOTS = 13


class SavedSettings:
    """The settings in force, and the file that they are saved in."""

    def __init__(self, environment: Environment) -> None:
        self._environment = environment
        self.forget()

    def forget(self) -> None:
        """With the device goes the key, so the password is the default again until it is back."""
        self._key = self._environment.random.randbytes(_KEY_SIZE)
        self.values: dict[str, Any] = {
            "tor_enabled": None,
            "allow_reboots": True,
            "master_pw": self._environment.settings.password,
        }

    def open(self, key: bytes) -> bool:
        """Use the file of that key from now on, and say whether it existed."""
        disk = self._environment.disk
        self._key = key
        self.values |= disk.get(key, {})
        return key in disk

    def save(self) -> None:
        """Write the file."""
        self._environment.disk[self._key] = dict(self.values)

    def claim_locker(self, policy: dict[str, Any]) -> None:
        """Put the key into a policy that is about to be installed, or adopt the key in it."""
        if key := key_in(policy.get("set_sl")):
            self._environment.disk.pop(self._key, None)
            self._key = key
            self.save()
        else:
            policy["set_sl"] = b64encode(_PREFIX + self._key).decode()
        policy["allow_sl"] = _READS_WITH_REBOOTS if self.values["allow_reboots"] else 1


def key_in(locker: object) -> bytes | None:
    """The key in a locker's content, if CKBunker could have put it there."""
    if not isinstance(locker, str | bytes) or len(locker) != _LOCKER_SIZE:
        return None
    try:
        content = b64decode(locker)
    except ValueError:
        return None
    if content[:-_KEY_SIZE] != _PREFIX:
        return None
    return content[-_KEY_SIZE:]
