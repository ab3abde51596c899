"""`why`: the flow itself, run until it has decided, by a driver that neither sends nor writes."""

from __future__ import annotations

import time
from contextlib import closing, suppress
from copy import deepcopy
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

from fetchonce.core.browse import browse
from fetchonce.core.errors import NotCached
from fetchonce.core.messages import Request
from fetchonce.core.steps import CLOCK
from fetchonce.store.record import DamagedEntry

if TYPE_CHECKING:
    from fetchonce.core.browse import Visitor
    from fetchonce.core.catalog import Catalog
    from fetchonce.core.options import FilePath, Options
    from fetchonce.core.reasons import Decision
    from fetchonce.core.steps import StoreCall
    from fetchonce.core.store import Store


class Explanation(NamedTuple):
    """What a fetch would do. As text it reads like "hit: 12 min old, ttl 1h"."""

    outcome: str
    """"hit", "stale", "miss" or "bypass", for the last of `hops`."""
    reason: str
    hops: list[Decision]
    """The URL, and each that stored redirects lead to: `method`, `url`, `outcome`, `reason`."""

    def __str__(self) -> str:
        return str(self.hops[-1])


def explain(
    request: Request, path: FilePath | None, options: Options, store: Store, visitor: Visitor
) -> Explanation:
    if path is not None:
        from fetchonce.client.partial import matches_receipt

        holds = partial(matches_receipt, Path(path).expanduser())
        request = Request(request.method, request.url, request.headers, request.body, holds)
    _ = visitor.id  # The copy must pass for the same jar.
    decisions: list[Decision] = []
    options = options.overridden({})
    options.listener = decisions.append
    flow = browse(request, options, deepcopy(visitor), time.time())
    with closing(flow), suppress(StopIteration, NotCached):
        step = next(flow)
        while not decisions or decisions[-1].outcome in ("hit", "stale"):
            result = _pretend(store, step) if type(step) is tuple else None
            step = flow.send(time.time() if step is CLOCK else result)
    return Explanation(decisions[-1].outcome, decisions[-1].reason, decisions)


def _pretend(store: Store, step: StoreCall) -> Any:
    """A read that leaves no trace, or what a write would have given."""
    name, *arguments = step
    catalog: Catalog | None = getattr(store, "catalog", None)
    if name not in ("load", "variants", "neighbours", "read_note"):
        return name == "try_lease" or None
    if catalog is not None and name == "load":
        return catalog.entries(arguments[:1])[0]
    if catalog is not None and not catalog.size():  # Asking the store would create it.
        return None
    try:
        return getattr(store, name)(*arguments)
    except DamagedEntry:
        return None
