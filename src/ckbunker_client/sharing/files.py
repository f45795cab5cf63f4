"""Turns kept in a directory that all users of a machine share.

`ckbunker-NAME.turn` is the lock and holds the record. The system frees the lock when its holder
dies. Each client that waits has an empty `ckbunker-NAME.TICKET.wait`, which it keeps touching.

Anyone may write to the directory, so a file there is used only if it is a plain file with no other
name. Nothing can then be overwritten through a link.
"""

import errno
import os
import stat
import time
from contextlib import suppress
from functools import lru_cache
from pathlib import Path

from filelock import lock_descriptor

from ..causes import Cause
from ..errors import BunkerError
from .record import decode_record
from .store import PLACE_SECONDS, SIMULATED, QueuedLease

DIRECTORY_VARIABLE = "CKBUNKER_TURN_DIR"

_PREFIX = "ckbunker-"
_MAX_RECORD_BYTES = 1 << 16
_LITTER_SECONDS = 3600
_ADVICE = "turn_dir= names another directory"


class DirectoryTurns:
    """Turns for every process on this machine."""

    def __init__(self, directory: str | os.PathLike[str] | None = None) -> None:
        chosen = directory or os.environ.get(DIRECTORY_VARIABLE) or _default_directory()
        self.directory = Path(chosen).absolute()

    def lease(self, name: str, arrival: int) -> "_FileLease":
        """A claim to the named turn."""
        _sweep_once(self.directory)
        return _FileLease(self.directory, name, arrival)

    async def close(self) -> None:
        """There is nothing to close."""


class _FileLease(QueuedLease):
    def __init__(self, directory: Path, name: str, arrival: int) -> None:
        super().__init__(arrival)
        self._directory = directory
        self._stem = f"{_PREFIX}{name}."
        self._path = directory / f"{self._stem}turn"
        self._place_name = f"{self._stem}{self._ticket}.wait"
        self._descriptor: int | None = None

    async def acquire(self) -> None:
        try:
            _make_directory(self._directory)
            await self._wait_in_line()
        except OSError as error:
            raise self._unusable(error) from None
        finally:
            with suppress(OSError):
                (self._directory / self._place_name).unlink()

    async def save(self) -> None:
        # systemd-logind can remove a user's files from /dev/shm. Others then lock a new file.
        if self._descriptor is None or not _is_at(self._descriptor, self._path):
            raise BunkerError(Cause.NO_TURN, f"the turn was lost, since {self._path} was removed")
        try:
            data = self.record.encode()
            os.pwrite(self._descriptor, data, 0)
            os.ftruncate(self._descriptor, len(data))
        except OSError as error:
            raise self._unusable(error) from None

    async def release(self) -> None:
        self.close()

    def close(self) -> None:
        if self._descriptor is not None:
            os.close(self._descriptor)  # which unlocks it
        self._descriptor = None
        _held.discard(self)

    async def _count_ahead(self) -> int:
        count = 0
        for name in os.listdir(self._directory):
            is_place = name.startswith(self._stem) and name.endswith(".wait")
            if is_place and name < self._place_name:
                with suppress(FileNotFoundError):
                    count += _age(self._directory / name) < PLACE_SECONDS
        return count

    async def _try_lock(self) -> bool:
        try:
            descriptor = _open_shared(self._path)
        except PermissionError:
            # Another user may have made it this instant, and not yet opened it to all.
            if self._path.exists() and _age(self._path) < PLACE_SECONDS:
                return False
            raise
        try:
            if lock_descriptor(descriptor, blocking=False) and _is_at(descriptor, self._path):
                self.record = decode_record(os.pread(descriptor, _MAX_RECORD_BYTES, 0))
                os.utime(descriptor)  # so that it is not taken for litter
                self._descriptor = descriptor
                _held.add(self)
        finally:
            if self._descriptor is None:
                os.close(descriptor)
        return self._descriptor is not None

    async def _renew_place(self) -> None:
        descriptor = _open_shared(self._directory / self._place_name)
        try:
            os.utime(descriptor)
        finally:
            os.close(descriptor)

    def _unusable(self, error: OSError) -> BunkerError:
        detail = f"cannot keep the turn in {self._path}: {error.strerror}; {_ADVICE}"
        return BunkerError(Cause.NO_TURN, detail)


def _let_go_in_child() -> None:
    """A lock lasts until every process that has the file open has closed it."""
    for lease in list(_held):
        lease.close()


_held: set[_FileLease] = set()
os.register_at_fork(after_in_child=_let_go_in_child)


def _default_directory() -> str:
    """systemd's PrivateTmp hides /tmp and /var/tmp, and /run/lock is often root's alone."""
    if os.path.isdir("/dev/shm"):
        return "/dev/shm"
    return "/var/tmp"  # macOS and the BSDs


def _make_directory(directory: Path) -> None:
    if not directory.is_dir():
        with suppress(FileExistsError):
            directory.mkdir(parents=True)
            directory.chmod(0o1777)


def _open_shared(path: Path) -> int:
    """Open a file that every user may write, making it if need be. Raises OSError."""
    flags = os.O_RDWR | os.O_NOFOLLOW | os.O_NONBLOCK
    while True:
        # Under fs.protected_regular, O_CREAT fails on another user's file, even for root.
        with suppress(FileNotFoundError):
            descriptor = os.open(path, flags)
            break
        with suppress(FileExistsError):
            descriptor = os.open(path, flags | os.O_CREAT | os.O_EXCL)
            os.fchmod(descriptor, 0o666)  # whatever the umask
            break
    found = os.fstat(descriptor)
    if not stat.S_ISREG(found.st_mode) or found.st_nlink > 1:
        os.close(descriptor)
        raise OSError(errno.EMLINK, "it is a link, or not a plain file")
    return descriptor


def _is_at(descriptor: int, path: Path) -> bool:
    """Whether this is the open file's one name."""
    try:
        found = path.lstat()
    except OSError:
        return False
    return os.path.samestat(found, os.fstat(descriptor)) and found.st_nlink == 1


def _age(path: Path) -> float:
    """A time in the future counts as old too, so that no file is fresh for ever."""
    return abs(time.time() - path.lstat().st_mtime)


@lru_cache  # each fake leaves a file, so a sweep by each client would slow a test suite ever more
def _sweep_once(directory: Path) -> None:
    """Remove what killed waiters and long-gone fakes have left, where we may."""
    for pattern in (f"{_PREFIX}*.wait", f"{_PREFIX}{SIMULATED}*.turn"):
        for path in directory.glob(pattern):
            with suppress(OSError):
                if _age(path) > _LITTER_SECONDS:
                    path.unlink()
