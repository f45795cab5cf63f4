"""Active checks of message signing."""

from ckbunker_client import SignStatus
from coldcard_model import RefusalProblem, paths

from ..engine.endings import fail
from ..engine.target import Target
from .surprises import surprised


async def message_signs(target: Target, path: str) -> str:
    """A message is signed at an allowed path, by the wallet's key there."""
    entry = await target.sign_message(path)
    result = entry.result
    if result.status is not SignStatus.SIGNED:
        surprised(target, entry, f"a signature by {path}")
    wallet = target.deployment.wallet
    pubkey = wallet and wallet.pubkey_at(paths.parse(path), target.status.xfp or "")
    if not pubkey:
        return (
            f"signed by {result.address}; "
            f"the wallet's public keys do not reach {path}, so the key was not compared"
        )
    if result.pubkey != pubkey:
        fail(
            f"the wallet's key at {path}",
            f"a signature by {result.address}",
            "The device has the right fingerprint and another key. "
            "Do not use it until you know why.",
        )
    return f"signed by {result.address}, the wallet's key at {path}"


async def message_rejects(target: Target, path: str) -> str:
    """A message is refused at a path that the policy does not allow, and for that reason."""
    entry = await target.sign_message(path)
    policy = target.expected_policies[0]
    problem = RefusalProblem.MESSAGE_PATH if policy.msg_paths else RefusalProblem.NO_MESSAGES
    reason = policy.firmware.word(problem)
    if not entry.refused or entry.last_refusal != reason:
        surprised(target, entry, f'a message at {path} is refused with "{reason}"')
    return f"{path}: {reason}"
