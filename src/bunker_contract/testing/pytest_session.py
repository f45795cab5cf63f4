"""One pytest session's walk through the contract: on the fake, or with `-m hardware` on a live bunker."""

import asyncio
from collections.abc import Sequence
from contextlib import AsyncExitStack
from functools import partial
from pathlib import Path

import pytest

from ..checks.plan import plan
from ..config.config_file import ConfigError
from ..config.deployment import Deployment, load_deployments
from ..engine.check import Check, Outcome, Stage, State
from ..engine.runner import Runner
from ..engine.target import Target
from ..text import printable
from .demo import demo_deployment, fake_target


class ContractSession:
    """The checks share one connection and one ledger, as they do under `hsm-validate run`."""

    def __init__(self, config: pytest.Config, *, hardware: bool) -> None:
        self.passed = 0
        self._hardware = hardware
        self._loop = asyncio.Runner(
            loop_factory=asyncio.new_event_loop
        )  # with a factory it leaves the current loop be
        self._stack = AsyncExitStack()
        self._runners: dict[str, Runner] = {}
        try:
            deployments = _live_deployments(config) if hardware else [demo_deployment()]
            self._plans = [(each, plan(each)) for each in deployments]
            if hardware:
                self._runners = {
                    each.name: Runner(Target(each, each.client())) for each in deployments
                }
        except ConfigError as error:
            pytest.exit(printable(str(error)), pytest.ExitCode.USAGE_ERROR)

    def parameters(self, stages: Sequence[str]) -> list[object]:
        wanted = set(map(Stage, stages)) or set(Stage)
        return [
            pytest.param(
                partial(self._verify, deployment, check),
                id=f"{deployment.name}-{check.id}" if len(self._plans) > 1 else check.id,
                marks=[pytest.mark.hardware] if self._hardware else [],
            )
            for deployment, checks in self._plans
            for check in checks
            if check.stage in wanted
        ]

    def close(self) -> None:
        with self._loop:
            for runner in self._runners.values():
                self._stack.push_async_callback(runner.target.client.close)
            self._loop.run(self._stack.aclose())

    def _verify(self, deployment: Deployment, check: Check) -> None:
        __tracebackhide__ = True
        outcome = self._loop.run(self._outcome(deployment, check))
        text = printable(str(outcome))
        if outcome.state is State.SKIP:
            pytest.skip(text)
        if outcome.state in (State.FAIL, State.HELD):
            pytest.fail(
                text if outcome.state is State.FAIL else f"held back, so not verified: {text}",
                pytrace=False,
            )
        self.passed += 1
        print(text)

    async def _outcome(self, deployment: Deployment, check: Check) -> Outcome:
        if deployment.name not in self._runners:
            self._runners[deployment.name] = Runner(
                await self._stack.enter_async_context(fake_target(deployment))
            )
        runner = self._runners[deployment.name]
        if not await runner.applies(check):
            return Outcome(State.SKIP, "only for a hidden policy")
        return await runner.verify(check)


def _live_deployments(config: pytest.Config) -> list[Deployment]:
    # Only the command line counts: neither PYTEST_ADDOPTS nor an ini file can point the suite at a device.
    if not any(
        str(argument).startswith("--bunker-config") for argument in config.invocation_params.args
    ):
        raise ConfigError("-m hardware needs --bunker-config FILE on the command line")
    if hasattr(config, "workerinput"):
        raise ConfigError("-m hardware runs serially: leave out -n")
    return load_deployments(config.invocation_params.dir / Path(config.getoption("bunker_config")))
