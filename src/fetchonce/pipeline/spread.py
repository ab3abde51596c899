"""Further processes for a local job that one core cannot keep up with.

They are plain subprocesses, since `multiprocessing` would run the user's script again in each.
Run as a module, this is one of them: it takes lines of JSON and answers in lines of JSON.
In an answer each body is only a length, and the bodies follow the line as they are.
"""

from __future__ import annotations

import json
import os
import subprocess
import sys
import threading
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from typing import IO, TYPE_CHECKING

from fetchonce.pipeline.unit import Units, with_bodies
from fetchonce.store.registry import open_store

if TYPE_CHECKING:
    from concurrent.futures import Future

    from fetchonce.client.work import Json

_READY = b"ready\n"


class UnitProcess:
    """`on_result` gets None for a unit that this process cannot run, whatever the reason."""

    def __init__(
        self, shared: Json, cache: str, on_result: Callable[[str, Json | None], None]
    ) -> None:
        self.is_ready = False
        self.units: set[str] = set()
        self._on_result = on_result
        self._lock = threading.Lock()
        self.child = subprocess.Popen(
            [sys.executable, "-P", "-m", __name__],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            env=os.environ | {"PYTHONPATH": os.pathsep.join(filter(None, sys.path))},
            start_new_session=True,  # Ctrl-C is for the parent to handle.
        )
        self._setup = [shared, cache]
        threading.Thread(target=self._listen, name="fetchonce-spread", daemon=True).start()

    def submit(self, unit_id: str, unit: Json) -> bool:
        with self._lock:
            if not self.is_ready:
                return False
            self.units.add(unit_id)
        _send(self.child.stdin, _line([unit_id, unit]))
        return True

    def _listen(self) -> None:
        answers = self.child.stdout
        assert answers
        _send(self.child.stdin, _line(self._setup))
        with answers, suppress(ValueError):  # An answer that its death cut short.
            self.is_ready = answers.readline() == _READY
            while self.is_ready:
                unit_id, result = _read_answer(answers)
                self.units.remove(unit_id)
                self._on_result(unit_id, result)
        with self._lock:
            self.is_ready = False
        for unit_id in self.units:
            self._on_result(unit_id, None)

    def stop(self) -> None:
        assert self.child.stdin
        if not self.is_ready:
            self.child.kill()
        with suppress(OSError):
            self.child.stdin.close()

    def wait(self) -> None:
        self.child.wait()


def _line(message: object) -> bytes:
    return json.dumps(message).encode() + b"\n"


def _answer(unit_id: str, result: Json | None) -> bytes:
    bodies = []
    for outcome in with_bodies(result) if result else ():
        bodies.append(outcome["body"])
        outcome["body"] = len(outcome["body"])
    return b"".join([_line([unit_id, result]), *bodies])


def _read_answer(pipe: IO[bytes]) -> tuple[str, Json | None]:
    unit_id, result = json.loads(pipe.readline())
    for outcome in with_bodies(result) if result else ():
        length = outcome["body"]
        outcome["body"] = pipe.read(length)
        if len(outcome["body"]) < length:
            raise ValueError("the body is cut short")
    return unit_id, result


def _send(pipe: IO[bytes] | None, message: bytes) -> None:
    assert pipe
    with suppress(OSError, ValueError):  # The reader will find the end of the pipe.
        pipe.write(message)
        pipe.flush()


def _serve() -> None:
    out, lock = sys.stdout.buffer, threading.Lock()

    def answer(unit_id: str, work: Future[Json]) -> None:
        message = _answer(unit_id, None if work.exception() else work.result())
        with lock:
            _send(out, message)

    with suppress(ValueError):  # The parent was killed in the middle of a line.
        shared, cache = json.loads(sys.stdin.buffer.readline())
        units = Units(shared, open_store(cache), os.environ)
        _send(out, _READY)
        for line in sys.stdin.buffer:
            unit_id, unit = json.loads(line)
            units.start(unit).add_done_callback(partial(answer, unit_id))
    lock.acquire()  # Python cannot exit while another thread is writing to `out`.


if __name__ == "__main__":
    _serve()
