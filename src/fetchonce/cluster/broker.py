"""Dramatiq's Redis broker, set up for machines that may differ in their clocks, and fail."""

from __future__ import annotations

import json
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from threading import Lock
from typing import TYPE_CHECKING, Any, cast

from fetchonce.cluster.layout import ACTOR, NAMESPACE, QUEUE, TAKEN
from fetchonce.core.errors import StoreError
from fetchonce.extras import needs_extra

with needs_extra("cluster"):
    import redis
    from dramatiq import Consumer, Message
    from dramatiq.brokers.redis import RedisBroker

if TYPE_CHECKING:
    from fetchonce.store.redis_address import RedisAddress

# Dramatiq dates a heartbeat by its sender's clock, so one that is behind would pass for dead.
_BY_SERVER_CLOCK = b"""
local server_time = redis.call('TIME')
ARGV[2] = string.format('%.0f', server_time[1] * 1000 + server_time[2] / 1000)
"""
# Dramatiq's longest pauses. While its threads are all busy, it asks Redis nothing.
_POLL_MILLISECONDS, _HEARTBEAT_POLL_MILLISECONDS = 10, 1000
_REST_SECONDS, _WAIT_SECONDS = 0.02, 0.5
_YIELD_SECONDS, _MAX_YIELD_SECONDS = 0.001, 0.03
_QUEUE_KEY = f"{NAMESPACE}:{QUEUE}"
_MAX_CONNECTIONS = 2**16  # A thread must never be refused one.


@contextmanager
def _as_store_error() -> Iterator[None]:
    try:
        yield
    except redis.RedisError as error:
        raise StoreError(str(error).partition(" script: ")[0]) from error


class Broker(RedisBroker):
    def __init__(self, address: RedisAddress, name: str) -> None:
        pool = redis.ConnectionPool(address.connection_class, _MAX_CONNECTIONS, **address.arguments)
        super().__init__(  # type: ignore[no-untyped-call]
            client=redis.Redis(connection_pool=pool),
            namespace=NAMESPACE,
            middleware=[],  # No time limit, and no retries: a unit has its own.
            maintenance_chance=0,  # See `members.recover_from_the_dead`.
        )
        self.broker_id = name
        dispatch = cast("bytes", self.scripts["dispatch"].script)
        self.scripts["dispatch"] = self.client.register_script(_BY_SERVER_CLOCK + dispatch)

    def command(self, name: str, queue: str, *arguments: object) -> Any:
        with _as_store_error():
            return self._dispatch(name)(queue, *arguments)  # type: ignore[no-untyped-call]

    def send(self, message_id: str, *arguments: object) -> None:
        # Not `enqueue`, which uses whatever encoder the program has given Dramatiq.
        options = {"redis_message_id": message_id}
        message: Message[None] = Message(QUEUE, ACTOR, arguments, {}, options, message_id)
        self.command("enqueue", QUEUE, message_id, json.dumps(message.asdict()))

    def close(self) -> None:
        self.client.connection_pool.disconnect()


class WorkerBroker(Broker):
    """It hands Dramatiq only well-formed messages, and knows which of them this process holds."""

    def __init__(self, address: RedisAddress, name: str) -> None:
        super().__init__(address, name)
        self.taken_key = f"{TAKEN}{name}.{QUEUE}"
        self.held: set[str] = set()
        self.is_leaving = False
        self._is_silent = False
        self._polling = Lock()

    def consume(self, queue_name: str, prefetch: int = 1, timeout: int = 5000) -> Consumer:
        # Nothing is ever delayed, but polling that other queue is the heartbeat of a full process.
        pause = _POLL_MILLISECONDS if queue_name == QUEUE else _HEARTBEAT_POLL_MILLISECONDS
        return super().consume(queue_name, prefetch, pause)

    def do_fetch(self, queue: str, count: int) -> list[bytes]:
        messages = self._take_one(queue)
        if queue != QUEUE:
            return []
        if not messages and self._wait_for_a_message():
            messages = self._take_one(queue)
        if not messages:
            time.sleep(_REST_SECONDS)  # Each message wakes every process that waits.
        return list(messages.values())

    def _take_one(self, queue: str) -> dict[str, bytes]:
        # The busier a process is, the later it comes, so that a burst is shared among all.
        time.sleep(min(len(self.held) * _YIELD_SECONDS, _MAX_YIELD_SECONDS))
        messages = {}
        with self._polling, suppress(StoreError):  # The worker reports that, once.
            if not self._is_silent:
                fetched = self.command("fetch", queue, 0 if self.is_leaving else 1)
                messages = {id_: text for text in fetched if (id_ := _id_if_well_formed(text))}
                self.held.update(messages if queue == QUEUE else ())
        return messages

    def _wait_for_a_message(self) -> bool:
        """Polling would either burden Redis or leave the start of a job waiting."""
        if self.is_leaving:
            return False
        try:
            # From the queue to itself, so it takes nothing.
            came = self.client.execute_command("BRPOPLPUSH", _QUEUE_KEY, _QUEUE_KEY, _WAIT_SECONDS)
        except redis.RedisError:
            time.sleep(_WAIT_SECONDS)
            return False
        return came is not None

    def do_ack(self, queue: str, message_id: str) -> None:
        if message_id in self.held:
            with suppress(StoreError):  # It then becomes a stray, which the worker drops.
                self.command("ack", queue, message_id)
            self.held.discard(message_id)

    def fall_silent(self) -> None:
        """From now on send no heartbeat, and leave every message to another process."""
        with self._polling:
            self._is_silent = True
            self.held.clear()


def _id_if_well_formed(text: bytes | None) -> str | None:
    """Dramatiq's threads die of some messages that are not, or try them for ever."""
    try:
        message = Message.decode(text or b"")
    except Exception:
        return None
    is_well_formed = (
        (message.queue_name, message.actor_name, message.kwargs) == (QUEUE, ACTOR, {})
        and isinstance(message.message_id, str)
        and message.options == {"redis_message_id": message.message_id}
        and [type(argument) for argument in message.args] == [str, str, str, dict]
        and message.args[0] == message.message_id
    )
    return message.message_id if is_well_formed else None
