"""CKBunker's own settings. They are filed under a key that it keeps in the device's storage locker."""

from base64 import b64decode, b64encode
from typing import Any

from .host import Host

_PREFIX = b"Bunk"


class Stored:
    def __init__(self, host: Host) -> None:
        self._host = host
        self.forget()

    def forget(self) -> None:
        """With the device goes the key, so the password is the default again until it is back."""
        self.key = self._host.random.randbytes(32)
        self.values: dict[str, Any] = {
            "tor_enabled": None,
            "allow_reboots": True,
            "master_pw": self._host.settings.password,
        }

    def open(self, key: bytes) -> bool:
        self.key = key
        self.values |= self._host.disk.get(key, {})
        return key in self._host.disk

    def save(self) -> None:
        self._host.disk[self.key] = dict(self.values)

    def claim_locker(self, policy: dict[str, Any]) -> None:
        """Put the key into a policy that is about to be installed, or adopt the key that is in it."""
        if key := key_in(policy.get("set_sl")):
            self._host.disk.pop(self.key, None)
            self.key = key
            self.save()
        else:
            policy["set_sl"] = b64encode(_PREFIX + self.key).decode()
        policy["allow_sl"] = 13 if self.values["allow_reboots"] else 1


def key_in(locker: object) -> bytes | None:
    try:
        content = (
            b64decode(locker) if isinstance(locker, str | bytes) and len(locker) == 48 else b""
        )
    except ValueError:
        return None
    return content[4:] if content.startswith(_PREFIX) and len(content) == 36 else None
