"""An HSM policy as a value, with the form that the firmware saves and the hash that it reports."""

from dataclasses import dataclass, field, fields
from functools import cached_property
from hashlib import sha256
from typing import Any

from ..firmware.micropython import dumps, loads

Json = dict[str, Any]

PATTERNS = {
    "EQ_NUM_INS_OUTS": "the number of inputs and outputs must be equal",
    "EQ_NUM_OWN_INS_OUTS": "the number of OWN inputs and outputs must be equal",
    "EQ_OUT_AMOUNTS": "all outputs must have equal amounts",
}
SINGLE_SIGNER = "1"


@dataclass(frozen=True)
class WhitelistOptions:
    mode: str = "BASIC"
    allow_zeroval_outs: bool = False


@dataclass(frozen=True)
class Rule:
    # The order of the fields is the order in the hash.
    per_period: int | None = None
    max_amount: int | None = None
    users: tuple[str, ...] = ()
    min_users: int = 0
    local_conf: bool = False
    whitelist: tuple[str, ...] = ()
    wallet: str | None = None
    min_pct_self_transfer: float | None = None
    patterns: tuple[str, ...] = ()
    whitelist_opts: WhitelistOptions | None = None

    @property
    def attested(self) -> bool:
        return self.whitelist_opts is not None and self.whitelist_opts.mode == "ATTEST"

    @property
    def ignores_zero_outputs(self) -> bool:
        return self.whitelist_opts is not None and self.whitelist_opts.allow_zeroval_outs

    @cached_property
    def listed(self) -> frozenset[str]:
        return frozenset(self.whitelist)


@dataclass(frozen=True)
class Policy:
    # The order of the fields is the order in the hash.
    must_log: bool = False
    never_log: bool = False
    msg_paths: tuple[str, ...] = ()
    share_xpubs: tuple[str, ...] = ()
    share_addrs: tuple[str, ...] = ()
    notes: str | None = None
    period: int | None = None
    allow_sl: int | None = None
    warnings_ok: bool = False
    boot_to_hsm: str | None = field(default=None, repr=False)
    priv_over_ux: bool = False
    rules: tuple[Rule, ...] = ()
    set_sl: str | None = field(default=None, repr=False)

    def saved(self) -> Json:
        """What the next boot loads: no locker secret, and nothing that is zero, so not a cap of 0 either."""
        saved: Json = loads(dumps(self._canonical()))
        return saved

    def _canonical(self) -> Json:
        form: Json = _saved(self)
        form.pop("set_sl", None)
        return form | {"rules": form.get("rules", [])}

    @cached_property
    def hash(self) -> str:
        hashed = self._canonical()
        if self.set_sl:
            hashed["sl_hash"] = sha256(self.set_sl.encode() + b"pepper").hexdigest()
        return sha256(dumps(hashed).encode()).hexdigest()


def _saved(value: Any) -> Any:
    if isinstance(value, Policy | Rule | WhitelistOptions):
        return {
            each.name: _saved(item) for each in fields(value) if (item := getattr(value, each.name))
        }
    return [_saved(item) for item in value] if isinstance(value, tuple) else value
