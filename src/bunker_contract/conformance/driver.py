"""A client under test, behind its driver: one JSON object a line in, and one answer a line out."""

import asyncio
import json
import os
import signal
from collections.abc import Mapping, Sequence
from contextlib import suppress
from typing import Any, Literal, Protocol

import msgspec

Told = Literal["signed", "refused", "failed", "unknown", "unsupported", "ok"]

_START_SECONDS = 10
"""Added to the first call, for an interpreter or a virtual machine to start."""
_EXIT_SECONDS = 2
_LONGEST_LINE = 1_000_000
_KEPT_STDERR = 4_000
_SHOWN_JUNK = 200


class Answer(msgspec.Struct, frozen=True):
    """What a driver says of one call. Other keys are ignored."""

    outcome: Told
    result: str | dict[str, Any] | None = None
    reason: Any = None


class CannotStart(Exception):
    """The driver's command could not be run at all."""


class DriverFault(Exception):
    """The driver crashed, hung or printed junk."""


class Driver(Protocol):
    """What a scenario needs of a driver."""

    async def ask(self, call: Mapping[str, Any], seconds: float) -> Answer:
        """Make one call and wait that long for its answer. Raises DriverFault or CannotStart."""

    def take_stderr(self) -> str:
        """What it has written to stderr since the last scenario."""


class DriverProcess:
    """A command that is started at the first call, and again after each fault."""

    def __init__(self, command: Sequence[str], environment: Mapping[str, str]) -> None:
        self._command = command
        self._environment = environment
        self._process: asyncio.subprocess.Process | None = None
        self._readers: list[asyncio.Task[None]] = []
        self._lines: asyncio.Queue[bytes] = asyncio.Queue(1)
        self._stderr = b""

    async def ask(self, call: Mapping[str, Any], seconds: float) -> Answer:
        """Make one call and wait that long for its answer. Raises DriverFault or CannotStart."""
        try:
            self._require_silence()
            if self._process is None:
                seconds += _START_SECONDS
            return await self._exchange(await self._running(), call, seconds)
        except DriverFault:
            await self._kill()
            raise

    def take_stderr(self) -> str:
        """What it has written to stderr since the last scenario."""
        text = self._stderr.decode(errors="replace").strip()
        self._stderr = b""
        return text

    async def close(self) -> None:
        """End its input, give it a moment to exit, and kill what is left."""
        try:
            if self._process and self._process.stdin:
                self._process.stdin.close()
                await self._exit_code(self._process)
        finally:
            await self._kill()

    async def _running(self) -> asyncio.subprocess.Process:
        if self._process:
            return self._process
        pipe = asyncio.subprocess.PIPE
        try:
            process = await asyncio.create_subprocess_exec(
                *self._command,
                stdin=pipe,
                stdout=pipe,
                stderr=pipe,
                env=self._environment,
                limit=_LONGEST_LINE,
                start_new_session=True,  # so that a wrapper's children can be killed with it
            )
        except OSError as error:
            raise CannotStart(f"cannot run {self._command[0]}: {error.strerror}") from None
        assert process.stdout and process.stderr
        self._process = process
        self._lines = asyncio.Queue(1)
        self._readers = [
            asyncio.create_task(self._read_lines(process.stdout)),
            asyncio.create_task(self._read_stderr(process.stderr)),
        ]
        return process

    async def _exchange(
        self, process: asyncio.subprocess.Process, call: Mapping[str, Any], seconds: float
    ) -> Answer:
        assert process.stdin
        process.stdin.write(json.dumps(call).encode() + b"\n")
        try:
            line = await asyncio.wait_for(self._lines.get(), seconds)
        except TimeoutError:
            raise DriverFault(f"gave no answer in {seconds:g} s") from None
        if not line:
            raise DriverFault(f"ended without an answer ({await self._exit_code(process)})")
        try:
            return msgspec.json.decode(line.decode("utf-8-sig"), type=Answer)
        except (ValueError, msgspec.DecodeError, RecursionError) as error:
            raise DriverFault(f"printed junk: {_shown(line)} ({error})") from None

    def _require_silence(self) -> None:
        """A spare line would be taken for the next call's answer."""
        if self._lines.empty():
            return
        if line := self._lines.get_nowait():
            raise DriverFault(f"printed a line that answers no call: {_shown(line)}")
        raise DriverFault("ended after its last answer; it must read calls until stdin closes")

    async def _read_lines(self, stdout: asyncio.StreamReader) -> None:
        """Queue each line that is not blank, and then an empty one for the end."""
        try:
            async for line in stdout:
                if line.strip():
                    await self._lines.put(line)
        except ValueError:
            await self._lines.put(b"a line of over a megabyte")
        await self._lines.put(b"")

    async def _read_stderr(self, stderr: asyncio.StreamReader) -> None:
        while data := await stderr.read(_KEPT_STDERR):
            self._stderr = (self._stderr + data)[-_KEPT_STDERR:]

    async def _exit_code(self, process: asyncio.subprocess.Process) -> str:
        try:
            return f"exit code {await asyncio.wait_for(process.wait(), _EXIT_SECONDS)}"
        except TimeoutError:
            return "it closed its stdout"

    async def _kill(self) -> None:
        process = self._process
        if process is None:
            return
        self._process = None
        with suppress(ProcessLookupError, PermissionError):
            os.killpg(process.pid, signal.SIGKILL)
        lines, stderr = self._readers
        lines.cancel()
        await asyncio.wait([lines, stderr], timeout=_EXIT_SECONDS)
        stderr.cancel()
        # Its pipes close only once they are read to the end.
        with suppress(TimeoutError):
            await asyncio.wait_for(process.communicate(), _EXIT_SECONDS)
        self._lines = asyncio.Queue(1)


def _shown(line: bytes) -> str:
    return repr(line.decode(errors="replace").strip()[:_SHOWN_JUNK])
