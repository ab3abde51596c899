"""Units of work, and what carries them: this machine's threads and processes, or a cluster.

A unit is a JSON object that holds no secret and names no code or file. Its result is one too.
Running a unit twice does no harm, because a cluster delivers each at least once.
"""

from __future__ import annotations

from collections.abc import Callable, Mapping
from importlib import import_module
from typing import TYPE_CHECKING, Any, Literal, Protocol

from fetchonce.core.errors import Error

if TYPE_CHECKING:
    from fetchonce.core.store import Store

Json = dict[str, Any]
Kind = Literal["pipeline", "words"]


class Workplace(Protocol):
    """What the machine that runs a unit provides."""

    @property
    def store(self) -> Store:
        """The cache. Its turns are shared by everyone who works on the job."""

    @property
    def environment(self) -> Mapping[str, str]:
        """The variables that may fill `${NAME}`."""

    def is_withdrawn(self) -> bool:
        """Whether the job was stopped, so that a long unit should end early. It is cheap."""


UnitFunction = Callable[[Json, Json, Workplace], Json]
"""Takes what all units of the job share, and one unit. Many threads call it at once.

What they share has the core's `options`, or a list of those: see `travel`.
It raises `fetchonce.Error` only for what would fail every unit, such as a missing browser.
"""


class UnitLost(Error):
    """A unit kept killing its worker, and was given up."""


class Carrier(Protocol):
    """Takes units to where they run, and brings their results back in any order."""

    @property
    def capacity(self) -> int:
        """How many unfinished units keep everyone busy. Submit no more than this."""

    @property
    def workers(self) -> int | None:
        """The number of workers on a cluster, for the progress display. None on one machine."""

    def submit(self, unit_id: str, unit: Json) -> None: ...

    def collect(self, timeout: float) -> list[tuple[str, Json | UnitLost]]:
        """Results by unit id, each once, waiting up to `timeout` seconds for the first.

        Raises `fetchonce.Error` if the job cannot go on.
        """

    def close(self) -> None:
        """Withdraw the units that are left."""


def cluster_carrier(
    url: str, kind: Kind, name: str, shared: Json, max_size: int | None = None
) -> Carrier:
    """A carrier to the workers of a Redis, whose cache gets `max_size`.

    `name` is the same when the same job starts again.
    """
    # By name, since the cluster is a layer above the work that it carries.
    carrier: Carrier = import_module("fetchonce.cluster.asking").ClusterCarrier(
        url, kind, name, shared, max_size
    )
    return carrier
