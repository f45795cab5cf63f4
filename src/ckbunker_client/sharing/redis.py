"""Turns kept in Redis, for clients on several hosts or in several containers.

`ckbunker:NAME:turn` is a lock that runs out unless its holder renews it, `…:record` the record, and
`…:queue` the tickets of those who wait, each scored with the time at which its place runs out.
"""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from typing import cast

from redis.asyncio import Redis
from redis.exceptions import LockError, RedisError

from ..causes import Cause
from ..errors import BunkerError
from .record import decode_record
from .store import PLACE_SECONDS, QueuedLease

LEASE_SECONDS = 10.0

_RENEWALS_PER_LEASE = 5
_REPLY_SECONDS = 3
_RECORD_SECONDS = 90 * 24 * 3600


class RedisTurns:
    """Turns for every client that reaches one Redis server."""

    def __init__(self, url: str) -> None:
        """Raises ValueError if the URL is not one of Redis."""
        try:
            # Its own timeout uses `wait_for`, which on Python 3.11 can swallow a cancellation.
            self._redis: Redis = Redis.from_url(url, socket_timeout=None)
        except ValueError:
            # Its own message may repeat the URL, and so the password.
            raise ValueError("redis is a URL such as redis://HOST:6379/0") from None

    def lease(self, name: str, arrival: int) -> "_RedisLease":
        """A claim to the named turn."""
        return _RedisLease(self._redis, name, arrival)

    async def close(self) -> None:
        """Drop the connections."""
        with suppress(RedisError):
            await self._redis.aclose()


class _RedisLease(QueuedLease):
    _now: float
    """The server's time when we last looked at the queue."""

    def __init__(self, redis: Redis, name: str, arrival: int) -> None:
        super().__init__(arrival)
        self._redis = redis
        self._queue_key = f"ckbunker:{name}:queue"
        self._record_key = f"ckbunker:{name}:record"
        self._lock = redis.lock(f"ckbunker:{name}:turn", LEASE_SECONDS, thread_local=False)
        self._timer: asyncio.TimerHandle | None = None
        self._renewal: asyncio.Task[None] | None = None

    async def acquire(self) -> None:
        await self._wait_in_line()
        self._renew_later()
        async with _asking_redis():
            await self._redis.zrem(self._queue_key, self._ticket)
            stored = await self._redis.get(self._record_key)
        self.record = decode_record(cast(bytes, stored or b""))

    async def save(self) -> None:
        async with _asking_redis():
            await self._lock.reacquire()
            await self._redis.set(self._record_key, self.record.encode(), ex=_RECORD_SECONDS)

    async def release(self) -> None:
        if self._timer:
            self._timer.cancel()
        with suppress(BunkerError):
            async with _asking_redis():
                await self._redis.zrem(self._queue_key, self._ticket)
                # By ticket, since a cancelled `acquire` may have got the lock without hearing so.
                await self._lock.do_release(self._ticket.encode())
        if self._renewal:
            await asyncio.wait([self._renewal])

    async def _count_ahead(self) -> int:
        async with _asking_redis():
            seconds, microseconds = await self._redis.time()  # one clock for all hosts
            self._now = seconds + microseconds / 1e6
            tickets = await self._redis.zrangebyscore(self._queue_key, self._now, "+inf")
        return sum(ticket < self._ticket.encode() for ticket in cast(list[bytes], tickets))

    async def _try_lock(self) -> bool:
        async with _asking_redis():
            return bool(await self._lock.acquire(blocking=False, token=self._ticket))

    async def _renew_place(self) -> None:
        async with _asking_redis(), self._redis.pipeline() as pipeline:
            pipeline.zremrangebyscore(self._queue_key, "-inf", self._now)
            pipeline.zadd(self._queue_key, {self._ticket: self._now + PLACE_SECONDS})
            pipeline.expire(self._queue_key, 60)
            await pipeline.execute()

    def _renew_later(self) -> None:
        """A timer, unlike a task, goes on while `asyncio.run` shuts down and we clean up."""
        seconds = LEASE_SECONDS / _RENEWALS_PER_LEASE
        self._timer = asyncio.get_running_loop().call_later(seconds, self._start_renewal)

    def _start_renewal(self) -> None:
        self._renewal = asyncio.create_task(self._renew())
        self._renew_later()

    async def _renew(self) -> None:
        with suppress(BunkerError):  # if the lease is gone, the next `save` says so
            async with _asking_redis():
                await self._lock.reacquire()


@asynccontextmanager
async def _asking_redis() -> AsyncIterator[None]:
    """Bound the wait, and turn whatever goes wrong into NO_TURN."""
    try:
        async with asyncio.timeout(_REPLY_SECONDS):
            yield
    except LockError:
        detail = "the turn was lost: its lease in Redis ran out, or was removed"
        raise BunkerError(Cause.NO_TURN, detail) from None
    except TimeoutError:
        detail = f"cannot keep the turn in Redis: no answer within {_REPLY_SECONDS} s"
        raise BunkerError(Cause.NO_TURN, detail) from None
    except RedisError as error:
        raise BunkerError(Cause.NO_TURN, f"cannot keep the turn in Redis: {error}") from None
