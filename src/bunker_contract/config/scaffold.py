"""A first config, from what a bunker shows of itself."""

import json
import re
from typing import Any

from ckbunker_client import Status
from coldcard_model import CHAINS
from fake_bunker import names_in

from ..analysis.summary.reader import read_status

_CONFIG = """\
# Written from what the bunker shows. REVIEW IT, and the policy file: a wrong policy on
# the device was copied as it is, and would then pass every check.
{connection}
# public_url: https://bunker.example.com   # must be behind Cloudflare Access

wallet:
  fingerprint: "{fingerprint}"
  chain: {chain}
  # The bunker does not show the descriptor. Active checks need it; export it from the Coldcard.
  # descriptor: "wpkh([{origin}]xpub.../<0;1>/*)"

policy:
  file: {policy_file}
{policy_note}

# Only active checks read secrets. For a password user, write password_env; *_file reads a file.
users:
{users}"""

_SHOWN = """\
  # Read back from the device's summary. A boot_to_hsm code in it is only a placeholder."""

# The hash that the device gives now is left out: nobody has seen the policy that it stands for.
_HIDDEN = """\
  # The device does not show its policy. Save the copy from CKBunker's set-up page under this name.
  # A reboot then proves it. So does policy.hash, taken when you next install the policy and
  # review its summary on the device."""


def shown_policy(status: Status) -> dict[str, Any] | None:
    """The running policy in the firmware's JSON, if the status shows it."""
    reading = read_status(status.hsm.summary or "", status.hsm.policy_hash, status.hsm.users)
    if reading is None:
        return None
    return {key: value for key, value in reading.document.items() if key != "set_sl"}


def config_text(
    connection: dict[str, str | None],
    status: Status,
    policy: dict[str, Any] | None,
    policy_file: str,
) -> str:
    """`connection` holds the keys that say how the bunker was reached."""
    keys = [f"{key}: {_quoted(value)}" for key, value in connection.items() if value]
    users, _ = names_in(policy or {})
    return _CONFIG.format(
        connection="\n".join(keys),
        fingerprint=status.xfp,
        chain=_chain(status),
        origin=f"{status.xfp}/84h/{int(status.is_testnet)}h/0h".lower(),
        policy_file=json.dumps(policy_file),
        policy_note=_SHOWN if policy else _HIDDEN,
        users="".join(map(_user_entry, users)),
    )


def _quoted(address: str) -> str:
    without_password = re.sub("//[^/]*@", "//", address)
    return json.dumps(without_password)


def _chain(status: Status) -> str:
    if status.hsm.chain in CHAINS:
        return status.hsm.chain
    return "XTN" if status.is_testnet else "BTC"


def _user_entry(name: str) -> str:
    variable = re.sub("[^A-Z0-9]", "_", name.upper())
    return f"  {json.dumps(name)}:\n    totp_secret_env: {variable}_TOTP_SECRET\n"
