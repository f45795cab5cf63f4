"""The device's two files: number 0 is what the host uploaded, and number 1 the latest result.

One running checksum serves both directions, and restarts at offset 0 of either. A command that
uses the upload names that checksum, which is how the device notices another caller's transfer.
"""

from hashlib import sha256

from ..errors import NotModelled
from ..firmware import Firmware
from ..firmware.usb_profiles import UsbProblem

_RESULT = 1
_ALIGNMENT = 256
_LONGEST_DOWNLOAD = 2048
_FIRMWARE_MARK = (0xCC00_1234).to_bytes(4, "little")
_FIRMWARE_MARK_AT = 0x3F80


class Files:
    """Every method that can fail raises DeviceError."""

    def __init__(self, firmware: Firmware) -> None:
        self._firmware = firmware
        self._guarded = firmware.usb.guards_files
        self._file_size = firmware.usb.max_psbt
        self._upload = bytearray()
        self._result = b""
        self._result_is_offered = False
        self._checksum = sha256()
        self._next_offset = 0
        self._total = 0

    @property
    def checksum(self) -> bytes:
        """The SHA-256 of the transfer so far."""
        return self._checksum.digest()

    def abandon_upload(self) -> None:
        """After an error or a new start of the link. Only a guarding firmware forgets anything."""
        if self._guarded:
            self._restart()

    def write(self, offset: int, total: int, block: bytes) -> None:
        """Take one block of an upload of `total` bytes."""
        self.withdraw_result()
        if offset == 0:
            self._restart()
        end = offset + len(block)
        fits = end <= total <= 2 * self._file_size
        self._raise_first(
            {
                UsbProblem.UNALIGNED_UPLOAD: offset % _ALIGNMENT != 0,
                UsbProblem.UPLOAD_OUT_OF_ORDER: self._guarded and offset != self._next_offset,
                UsbProblem.UPLOAD_TOO_LONG: not fits or (self._guarded and total == 0),
            }
        )
        mark_in_block = _FIRMWARE_MARK_AT - offset
        if mark_in_block >= 0 and block.startswith(_FIRMWARE_MARK, mark_in_block):
            raise NotModelled("firmware upgrades")
        self._upload += bytes(max(offset - len(self._upload), 0))
        self._upload[offset:end] = block
        self._checksum.update(block)
        self._next_offset = end
        self._total = total

    def uploaded(self, size: int) -> bytes:
        """The first bytes of file 0, as they are now."""
        return bytes(self._upload[:size]).ljust(size, b"\0")

    def claim(self, size: int, checksum: bytes, sizes: range) -> bytes:
        """The upload that a command names."""
        self._raise_first(
            {
                UsbProblem.WRONG_CHECKSUM: checksum != self.checksum,
                UsbProblem.BAD_LENGTH: size not in sizes,
            }
        )
        return self.uploaded(size)

    def is_whole_upload(self, content: bytes, checksum: bytes) -> bool:
        """Whether this is all of the latest upload, and has that checksum."""
        return len(content) == self._total and sha256(content).digest() == checksum

    def offer_result(self, result: bytes) -> None:
        """Make this file 1."""
        self._result = result
        self._result_is_offered = True

    def withdraw_result(self) -> None:
        """From now on a guarding firmware lets nobody download file 1."""
        self._result_is_offered = False

    def read(self, offset: int, size: int, number: int, encrypted: bool) -> bytes:
        """One block of a download."""
        size = min(size, _LONGEST_DOWNLOAD)
        end = offset + size
        reach = end if self._guarded else offset
        problems = {
            UsbProblem.NO_SUCH_FILE: number > _RESULT,
            UsbProblem.DOWNLOAD_PAST_THE_END: reach > self._file_size,
            UsbProblem.EMPTY_DOWNLOAD: size == 0,
        }
        if self._guarded:
            problems |= {
                UsbProblem.NEEDS_ENCRYPTION: not encrypted,
                UsbProblem.NO_RESULT: not self._result_is_offered,
                UsbProblem.FILE_IS_NO_RESULT: number != _RESULT,
                UsbProblem.OUTSIDE_THE_RESULT: end > len(self._result),
            }
        self._raise_first(problems)
        if offset == 0:
            self._checksum = sha256()
        content = (self._upload, self._result)[number]
        block = bytes(content[offset:end]).ljust(size, b"\0")
        self._checksum.update(block)
        return block

    def _restart(self) -> None:
        self._checksum = sha256()
        self._next_offset = 0
        self._total = 0

    def _raise_first(self, problems: dict[UsbProblem, bool]) -> None:
        for problem, applies in problems.items():
            if applies:
                raise self._firmware.error(problem)
