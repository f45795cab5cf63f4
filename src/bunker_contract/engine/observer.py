"""What a run knows of a bunker by looking. The passive checks need nothing more."""

from functools import cached_property

from ckbunker_client import BunkerClient, Status
from coldcard_model import Policy

from ..config import Deployment
from .running import RunningPolicy, read_running


class Observer:
    """A bunker, the deployment that it should be, and the statuses that it has shown."""

    def __init__(self, deployment: Deployment, client: BunkerClient, *, passive: bool) -> None:
        self.deployment = deployment
        self.client = client
        self.passive = passive
        self.name = deployment.name or client.url
        self.first_status: Status | None = None
        self.last_status: Status | None = None

    @property
    def status(self) -> Status:
        """The one that the run began with, which all passive checks judge."""
        if self.first_status is None:
            raise RuntimeError("a check that reads the status must need the session check")
        return self.first_status

    async def read_status(self) -> Status:
        """A passive run sees what the bunker last read. Any other takes the turn and asks."""
        self.last_status = await self.client.status(fresh=not self.passive)
        self.first_status = self.first_status or self.last_status
        return self.last_status

    @property
    def in_hsm_mode(self) -> bool:
        """Whether the run began with a device in HSM mode."""
        return self.first_status is not None and self.first_status.hsm.active

    @cached_property
    def running(self) -> RunningPolicy:
        """What the first status tells of the policy and the firmware."""
        return read_running(self.deployment, self.status.hsm)

    @property
    def hidden(self) -> bool:
        """The device runs a policy that neither its summary nor its hash gives away."""
        return self.in_hsm_mode and self.running.policy is None

    @cached_property
    def expected_policies(self) -> list[Policy]:
        """The expected policy on each firmware that fits, or else as it was planned."""
        fitting = self.running.firmwares
        policies = [each for each in self.deployment.policies if each.firmware in fitting]
        return policies or [self.deployment.policy]
