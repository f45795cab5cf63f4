"""Coinkite's own client, joined to the model's USB port with no socket between them."""

from collections import deque
from random import Random

import pytest
from ckcc.client import ColdcardDevice
from ckcc.protocol import CCProtocolPacker as Pack
from ckcc.protocol import CCProtoError

from coldcard_model.usb import UsbPort
from fake_bunker.coldcard import FakeColdcard


class Cable:
    """What ckcc expects of a HID device. With `prompt` off, a request waits for `port.work()`."""

    def __init__(self, **setup):
        self.fake = FakeColdcard(**setup)
        self.port = UsbPort(self.fake.device, Random(0))
        self.prompt = True
        self.unread = deque()
        self.faults = []
        self.timers = []

    def write(self, report):
        if answer := self.port.receive(bytes(report[1:])):
            self.unread.extend(answer.packets)
            self.faults += filter(None, [answer.fault])
            self.timers += filter(None, [answer.timer])
        if self.prompt:
            self.port.work()
        return len(report)

    def read(self, size, timeout_ms):
        return self.unread.popleft() if self.unread else None

    def error(self):
        return ""

    def get_serial_number_string(self):
        return self.fake.device.serial


class Host(ColdcardDevice):
    def __init__(self, cable=None, *, version=1, encrypt=True, **setup):
        self.cable = cable or Cable(**setup)
        self.fake = self.cable.fake
        super().__init__(dev=self.cable, ncry_ver=version, encrypt=encrypt)

    def ask(self, command, *arguments, **options):
        return self.send_recv(getattr(Pack, command)(*arguments, **options))

    def error(self, command, *arguments, **options):
        """The text of the error that a command gets. Bytes are sent as they are."""
        with pytest.raises(CCProtoError) as caught:
            if isinstance(command, bytes):
                self.send_recv(command, **options)
            else:
                self.ask(command, *arguments, **options)
        return str(caught.value).removeprefix("Coldcard Error: ")

    def request(self, psbt, **options):
        self.ask("sign_transaction", *self.upload_file(psbt), **options)

    def collect(self):
        return self.download_file(*self.ask("get_signed_txn"))

    def sign(self, psbt, **options):
        self.request(psbt, **options)
        return self.collect()

    def press(self, keys):
        for key in keys:
            self.ask("sim_keypress", key.encode())
