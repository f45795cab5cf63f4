"""Setting up a fake as the device of a recording was when it began."""

from base64 import b64decode

from coldcard_model import Keyring, PrivateKey, paths
from fake_bunker import MNEMONIC, FakeBunker

from ..analysis import offline
from .format import Json, upload_in


class _StandInKey(PrivateKey):
    def matches(self, pubkey: bytes) -> bool:
        return True


class _StandInKeys(Keyring):
    """For a seed that we lack: it answers to its fingerprint, and its signatures mean nothing."""

    def __init__(self, fingerprint: str) -> None:
        super().__init__(MNEMONIC)
        self.fingerprint = bytes.fromhex(fingerprint)

    def key(self, path: paths.Path) -> PrivateKey:
        key = super().key(path)
        return _StandInKey(key.secret, key.chain_code)


def fake_for(recording: Json) -> FakeBunker:
    """Raises SetupError or PolicyError if the recording describes no device."""
    bunker = FakeBunker()
    if "live" in recording:
        _stage_live(bunker, recording)
    else:
        bunker.reset(recording["device"], recording["bunker"])
    return bunker


def _stage_live(bunker: FakeBunker, recording: Json) -> None:
    """A live device had a past, and perhaps a seed and wallets that the recording does not hold."""
    settings = recording["device"]
    status = recording["initial_status"]
    bunker.reset(settings | {"mnemonic": MNEMONIC, "policy": None}, recording["bunker"])
    device = bunker.device
    if settings["mnemonic"] is None:
        device.keys = _StandInKeys(status["xfp"])
    if psbt := next(filter(None, map(upload_in, recording["steps"])), None):
        address = offline.first_address(b64decode(psbt))
        device.wallets = offline.assumed_wallets(address, recording["live"]["wallet_name"])
    for user, step in recording["live"].get("used_steps", {}).items():
        device.users[user].counter = step
    hsm = device.activate(offline.load(settings["policy"], device.firmware))
    hsm.approvals = status["hsm.approvals"]
    hsm.refusals = status["hsm.refusals"]
    hsm.last_refusal = status["hsm.last_refusal"]
    for index, sats in enumerate(status.get("hsm.has_spent", ())):
        hsm.spend(index, sats)
    bunker.reconnect()
    hsm.locker_reads = status.get("hsm.sl_reads", 0)
    bunker.poll()
    bunker.name_slots((slot["name"], slot["has_name"]) for slot in status["pending_auth"])
