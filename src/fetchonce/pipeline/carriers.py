"""Where a job's units go, and what they all share."""

from __future__ import annotations

import os
from functools import partial
from typing import TYPE_CHECKING

from xxhash import xxh3_128_hexdigest

from fetchonce.client.travel import has_written_password, options_for_workers
from fetchonce.client.work import cluster_carrier
from fetchonce.core.secrets import is_credential
from fetchonce.core.urls import split_query
from fetchonce.pipeline.asking import carries_credentials
from fetchonce.pipeline.dispatch import Dispatcher, Packing
from fetchonce.pipeline.errors import ConfigError

if TYPE_CHECKING:
    from collections.abc import Iterator

    from fetchonce.client.work import Carrier, Json
    from fetchonce.core.store import Store
    from fetchonce.pipeline.config import Config, Item
    from fetchonce.pipeline.plan import Plan

_PATIENCE = 3
"""A unit hands back what it has not begun after this many times its planned length."""


def new_dispatcher(config: Config, plan: Plan, store: Store) -> Dispatcher:
    if plan.cluster is None:
        packing = Packing(lanes=1, seconds=0.15, ramp=50, interval=plan.interval)
        shared = _shared(config, plan, packing)
        return Dispatcher(partial(_local_carrier, shared, store, plan.concurrency), packing)
    packing = Packing(lanes=plan.concurrency, seconds=1.0, ramp=500, interval=plan.interval)
    _refuse_written_secrets(config)
    shared = _shared(config, plan, packing) | {
        "options": list(map(options_for_workers, plan.given))
    }
    carrier = partial(cluster_carrier, plan.cluster, "pipeline", shared["name"], shared)
    return Dispatcher(carrier, packing)


def _local_carrier(shared: Json, store: Store, concurrency: int) -> Carrier:
    from fetchonce.pipeline.local import LocalCarrier

    return LocalCarrier(shared, store, concurrency)


def _shared(config: Config, plan: Plan, packing: Packing) -> Json:
    from socket import gethostname

    uris = [item.uri.template.text for item in config.items]
    job = (gethostname(), os.path.abspath(config.data_path), uris)
    return {
        "name": xxh3_128_hexdigest(ascii(job).encode()),
        "run": os.urandom(16).hex(),
        "config": config.document,
        "source": os.path.basename(config.source),
        "options": plan.given,
        "interval": plan.interval,
        "lanes": packing.lanes,
        "patience": _PATIENCE * packing.seconds,
    }


def _refuse_written_secrets(config: Config) -> None:
    for item in config.items:
        for key in _written_secrets(item):
            raise ConfigError(
                f"{config.source}: items[{item.index}].{key}: a secret that is written out would "
                "rest in the cluster's Redis; write ${NAME}, and start the workers with --env NAME"
            )


def _written_secrets(item: Item) -> Iterator[str]:
    uri = item.uri.template.text
    parameters = split_query(uri.partition("?")[2])
    if has_written_password(uri) or any(is_credential(n) and "{" not in p for n, p in parameters):
        yield "uri"
    for name, template in item.headers.items():
        if carries_credentials(name) and not template.slots:
            yield f"headers.{name}"
    if item.body and isinstance(item.body.given, dict):
        for name, value in item.body.given.items():
            if is_credential(name) and "{" not in str(value):
                yield f"body.{name}"
