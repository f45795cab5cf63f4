"""A first config, from what a bunker shows of itself."""

import json
import re
from typing import Any

from ckbunker_client import Status
from coldcard_model.bitcoin.chain import CHAINS
from fake_bunker.builders.policies import names_in

from ..analysis.summary_reader import read_summary

_CONFIG = """\
# Written from what the bunker shows. REVIEW IT, and the policy file: a wrong policy on
# the device was copied as it is, and would then pass every check.
{connection}
# public_url: https://bunker.example.com   # must be behind Cloudflare Access

wallet:
  fingerprint: "{fingerprint}"
  chain: {chain}
  # The bunker does not show the descriptor. Active checks need it; export it from the Coldcard.
  # descriptor: "wpkh([{lower}/84h/{coin}h/0h]xpub.../<0;1>/*)"

policy:
  # {policy_note}
  file: {policy_file}

# Only active checks read secrets. For a password user, write password_env; *_file reads a file.
users:
{users}"""
_SHOWN = "Read back from the device's summary. A boot_to_hsm code in it is only a placeholder."
_NOT_SHOWN = "The device does not show its policy. Save the copy from CKBunker's set-up page under this name."


def scaffold(
    connection: dict[str, str | None], status: Status, policy_file: str
) -> tuple[str, dict[str, Any] | None]:
    """The config's text, and the policy if it could be read."""
    policy = read_summary(status.hsm.summary or "")
    if policy:
        policy.pop("set_sl", None)
    users = "".join(
        f"  {json.dumps(name)}:\n    totp_secret_env: {re.sub('[^A-Z0-9]', '_', name.upper())}_TOTP_SECRET\n"
        for name in names_in(policy or {})[0]
    )
    chain = (
        status.hsm.chain if status.hsm.chain in CHAINS else "XTN" if status.is_testnet else "BTC"
    )
    text = _CONFIG.format(
        connection="\n".join(
            f"{key}: {json.dumps(_without_password(value))}"
            for key, value in connection.items()
            if value
        ),
        fingerprint=status.xfp,
        lower=str(status.xfp).lower(),
        chain=chain,
        coin=int(status.is_testnet),
        policy_note=_SHOWN if policy else _NOT_SHOWN,
        policy_file=json.dumps(policy_file),
        users=users,
    )
    return text, policy


def _without_password(address: str) -> str:
    return re.sub("//[^/]*@", "//", address)
