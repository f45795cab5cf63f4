"""The device's USB port: give it each packet that arrives, and send what it gives back.

    answer = port.receive(packet)   # None until a command is complete
    send(answer.packets)
    port.work()                     # if that command was a request for a signature

Whoever drives the port decides when `work` and an answer's timer run, and so how slow it is.
"""

from random import Random
from typing import NamedTuple

from ..device.coldcard import Coldcard
from ..device.state import LONGEST_ERROR
from ..errors import Busy, DeviceError, NotModelled, Refused
from ..firmware.usb_profiles import FramingProblem, UsbProblem
from . import requests, wallets
from .commands import COMMANDS, unpack
from .framing import COMMAND_SIZE, FramingError, packet_of
from .state import PortState, Request, Timer
from .values import OKAY, text_of

_POLLS = (b"stok", b"smok")
_LOGOUT_SECONDS = 0.25
_CODE_LENGTH = 6
_EDGE_PROBE = b"import version; RV.write(str(int(getattr(version, 'is_edge', 0))))"


class Answer(NamedTuple):
    """What the device does about one command."""

    command: bytes
    """Empty if the packets made none."""
    packets: list[bytes]
    timer: Timer | None = None
    fault: Exception | None = None
    """A defect of the fake, or a use of what it does not model. The host got an error."""


class UsbPort:
    """One device's port, from a power-up to the next. It never raises for what a host sends."""

    def __init__(self, device: Coldcard, random: Random) -> None:
        self._state = PortState(device, random)
        lacks = device.firmware.usb.lacks
        self._commands = {name: each for name, each in COMMANDS.items() if name not in lacks}
        self._knows_miniscript = b"mins" in self._commands

    @property
    def unstarted_request(self) -> Request | None:
        """What `work` would take up."""
        return self._state.unstarted_request

    def work(self) -> None:
        """Review the accepted request, and put it to the policy or on the screen."""
        requests.work(self._state)

    def receive(self, packet: bytes) -> Answer | None:
        """Take one packet."""
        state = self._state
        try:
            message = state.link.take(packet)
            if message:
                return self._answer(message[:COMMAND_SIZE], message[COMMAND_SIZE:])
        except FramingError as error:
            state.files.abandon_upload()
            return Answer(b"", self._framing_error(error.problem))
        if message is not None:
            state.files.abandon_upload()
        return None

    def _framing_error(self, problem: FramingProblem) -> list[bytes]:
        state = self._state
        text = b"fram" + state.firmware.word(problem).encode()
        if state.firmware.usb.reports_framing_errors:
            return state.link.packets(text)
        return [packet_of(text)]

    def _answer(self, name: bytes, arguments: bytes) -> Answer:
        state = self._state
        state.timer = None
        fault: Exception | None = None
        try:
            reply = self._run(name, arguments)
        except Busy:
            reply = b"busy"
        except Refused:
            reply = b"refu"
        except DeviceError as error:
            text = str(error).encode(errors="replace")
            if name not in _POLLS:  # only the reason why a request failed is sent whole
                text = text[:LONGEST_ERROR]
            reply = b"err_" + text
        except NotModelled as error:
            fault = error
            reply = b"err_" + str(error).encode()
        except FramingError:
            if state.firmware.usb.reports_framing_errors:
                raise
            reply = self._crash_reply()
        except Exception as error:
            fault = error
            reply = self._crash_reply()
        return Answer(name, state.link.packets(reply), state.timer, fault)

    def _crash_reply(self) -> bytes:
        return b"err_" + self._state.firmware.word(UsbProblem.CRASH).encode()

    def _run(self, name: bytes, arguments: bytes) -> bytes:
        state = self._state
        command = self._commands.get(name)
        if command is None and _readable(name)[0].isupper():
            return self._simulator_command(name, arguments)
        if state.device.hsm:
            state.require(command and command.in_hsm_mode, UsbProblem.FORBIDDEN_IN_HSM_MODE)
        if command is None:
            if name.startswith(b"ms") and self._knows_miniscript:  # `msck` too names a wallet there
                state.require(state.link.encrypted, UsbProblem.NEEDS_ENCRYPTION)
                wallets.wallet_named(state, arguments)
            if state.link.final:  # it takes this for an attack
                state.timer = Timer(_LOGOUT_SECONDS, state.device.shut_down)
            raise state.firmware.error(UsbProblem.UNKNOWN_COMMAND)
        state.require(
            state.link.encrypted or not command.encrypted_only, UsbProblem.NEEDS_ENCRYPTION
        )
        fields = []
        if command.layout:
            fields = unpack(state, command.layout, arguments, command.rest)
            arguments = arguments[command.layout.size :]
        if command.rest:
            fields.append(arguments)
        return command.run(state, *fields)

    def _simulator_command(self, name: bytes, arguments: bytes) -> bytes:
        """The simulator takes these in any mode. A real device has none of them."""
        firmware = self._state.firmware
        if name == b"XKEY":
            self._press(text_of(arguments))
            return OKAY
        if name == b"EXEC" and arguments == _EDGE_PROBE:  # how HWI and ckcc ask a simulator
            return b"biny%d" % self._knows_miniscript
        if name in (b"EVAL", b"EXEC"):
            raise NotModelled("running Python on the device")
        raise firmware.error(UsbProblem.UNKNOWN_SIMULATOR_COMMAND)

    def _press(self, key: str) -> None:
        """`y` and `x` answer the screen or, in HSM mode, end the digits of a confirmation code."""
        state = self._state
        has_whole_code = len(state.digits) == _CODE_LENGTH
        if not state.device.hsm:
            if key in ("y", "x"):
                state.device.answer(approve=key == "y")
        elif key.isdigit():
            state.digits = (state.digits + key[0])[:_CODE_LENGTH]
            if len(state.digits) == _CODE_LENGTH:
                state.device.type_code(state.digits)
        elif key == "x" or (key == "y" and has_whole_code):
            state.digits = ""


def _readable(name: bytes) -> str:
    try:
        return name.decode()
    except UnicodeDecodeError:
        raise FramingError(FramingProblem.UNREADABLE_COMMAND) from None
