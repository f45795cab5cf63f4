"""One pytest session's walk through the contract, on the fake or on a live bunker."""

import asyncio
from collections.abc import Callable, Sequence
from contextlib import AsyncExitStack
from functools import partial
from pathlib import Path

import pytest

from ..checks.plan import plan
from ..config import ConfigError, Deployment, load_deployments
from ..engine.check import Check, Stage
from ..engine.report import Outcome, State
from ..engine.runner import Runner
from ..engine.target import Target
from ..text import printable
from .demo import demo_deployment
from .evidence import Conversation, Evidence, Request
from .harness import loopback


class ContractSession:
    """Turns the checks of each deployment into test parameters, and runs them."""

    def __init__(self, config: pytest.Config, firmwares: Sequence[str], *, hardware: bool) -> None:
        """Without `hardware`, there is a fake for each of `firmwares`."""
        self.passed = 0
        self._hardware = hardware
        # With a factory, the runner leaves the thread's current loop alone.
        self._loop = asyncio.Runner(loop_factory=asyncio.new_event_loop)
        try:
            if hardware:
                self._walks = [_Walk(each.name, each) for each in _live_deployments(config)]
                for walk in self._walks:
                    walk.aim_at_live_bunker()
            else:
                self._walks = [_Walk(release, demo_deployment()) for release in firmwares]
        except ConfigError as error:
            pytest.exit(printable(str(error)), pytest.ExitCode.USAGE_ERROR)

    def parameters(self, stages: Sequence[str], only: str | None) -> list[object]:
        """One for each check of these stages, or of any, whose id ends with `only`."""
        wanted = set(map(Stage, stages)) or set(Stage)
        return [
            self._parameter(walk, check)
            for walk in self._walks
            for check in walk.checks
            if check.stage in wanted and check.id.endswith(only or "")
        ]

    def close(self) -> None:
        """Wait for any request that is still running, and close the connections."""
        with self._loop:
            for walk in self._walks:
                self._loop.run(walk.stack.aclose())

    def _parameter(self, walk: "_Walk", check: Check) -> object:
        run: Callable[[], Evidence] = partial(self._verify, walk, check)
        name = f"{walk.name}-{check.id}" if len(self._walks) > 1 else check.id
        marks = [pytest.mark.hardware] if self._hardware else []
        return pytest.param(run, id=name, marks=marks)

    def _verify(self, walk: "_Walk", check: Check) -> Evidence:
        __tracebackhide__ = True
        outcome, evidence = self._loop.run(walk.verify(check))
        text = printable(str(outcome))
        if outcome.state is State.FAIL:
            pytest.fail(text, pytrace=False)
        if outcome.state is State.HELD:
            pytest.fail(f"held back, so not verified: {text}", pytrace=False)
        if outcome.state is State.SKIP:
            pytest.skip(text)
        self.passed += 1
        print(text)
        return evidence()


class _Walk:
    """The checks of one bunker. They share a connection and a ledger, as under `hsm-validate`."""

    def __init__(self, name: str, deployment: Deployment) -> None:
        self.name = name
        self.checks = plan(deployment)
        self.stack = AsyncExitStack()
        self._deployment = deployment
        self._runner: Runner | None = None
        self._heard: list[Conversation] = []
        self._requests: dict[str, Request] = {}

    def aim_at_live_bunker(self) -> None:
        """It reads the secrets and connects to nothing. Raises ConfigError."""
        client = self._deployment.client(listen=self._listen)
        self.stack.push_async_callback(client.close)
        self._runner = Runner(Target(self._deployment, client))

    async def verify(self, check: Check) -> tuple[Outcome, Callable[[], Evidence]]:
        """The outcome, and a way to the evidence if it passed."""
        runner = self._runner = self._runner or await self._start_fake()
        applies = await runner.applies(check)
        heard_before = len(self._heard)
        outcome = Outcome(State.SKIP, "only for a hidden policy")
        if applies:
            outcome = await runner.verify(check)
        heard = self._heard[heard_before:]
        self._note_request(check, heard, runner.target)
        return outcome, partial(self._evidence, check, heard, runner.target)

    async def _start_fake(self) -> Runner:
        pair = await self.stack.enter_async_context(loopback(firmware=self.name))
        client = pair.new_client(listen=self._listen)
        self.stack.push_async_callback(client.close)
        return Runner(Target(self._deployment, client))

    def _listen(self, sent: Sequence[str], received: Sequence[bytes]) -> None:
        __tracebackhide__ = True
        self._heard.append(Conversation.overheard(sent, received))

    def _note_request(self, check: Check, heard: list[Conversation], target: Target) -> None:
        if heard and heard[-1].asks_for_signature:
            previews = [each for each in heard[-2:] if not each.asks_for_signature]
            preview = next(iter(previews), None)
            self._requests[check.id] = Request(heard[-1], target.ledger[-1], preview)

    def _evidence(self, check: Check, heard: list[Conversation], target: Target) -> Evidence:
        requests = list(self._requests.values())
        same_probe = (each for each in requests if check.probe and each.entry.probe == check.probe)
        request = self._requests.get(check.id) or next(same_probe, None)
        return Evidence(target.status, heard, request, requests)


def _live_deployments(config: pytest.Config) -> list[Deployment]:
    # Only the command line counts, so that no variable or ini file can aim the suite at a device.
    arguments = map(str, config.invocation_params.args)
    if not any(argument.startswith("--bunker-config") for argument in arguments):
        raise ConfigError("-m hardware needs --bunker-config FILE on the command line")
    if hasattr(config, "workerinput"):
        raise ConfigError("-m hardware runs serially: leave out -n")
    return load_deployments(config.invocation_params.dir / Path(config.getoption("bunker_config")))
