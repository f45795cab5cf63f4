"""The contract on an embedded fake: the two-tier deployment of the recordings."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from fake_bunker import ALICE_SECRET, TWO_TIER, DescriptorAccount, FakeBunker

from ..config import Deployment, Secret, UserSecret
from ..config.wallet import WatchedWallet
from ..engine.target import Target
from .harness import MEMORY_URL, loopback


def demo_deployment() -> Deployment:
    """What a `FakeBunker()` is, on any firmware."""
    wallet = WatchedWallet(DescriptorAccount(FakeBunker().descriptor()), "XTN", "")
    return Deployment(
        name="the embedded fake",
        url=MEMORY_URL,
        document=TWO_TIER,
        chain=wallet.chain,
        fingerprints=wallet.fingerprints,
        wallet=wallet,
        users={"alice": UserSecret("totp", Secret("alice", value=ALICE_SECRET))},
    )


@asynccontextmanager
async def fake_target(
    deployment: Deployment, bunker: FakeBunker | None = None, *, passive: bool = False
) -> AsyncIterator[Target]:
    """The deployment's URL is not used: the target is in memory, on the fake's clock."""
    async with loopback(bunker) as pair:
        yield Target(deployment, pair.client, passive=passive)
