"""Where a job's units go, and what they all share."""

from __future__ import annotations

import os
import re
from functools import partial
from typing import TYPE_CHECKING

from xxhash import xxh3_128_hexdigest

from fetchonce.client.travel import has_written_password, options_for_workers
from fetchonce.client.work import cluster_carrier
from fetchonce.core.secrets import is_credential, may_be_secret
from fetchonce.core.urls import split_query
from fetchonce.pipeline.asking import carries_credentials
from fetchonce.pipeline.dispatch import Dispatcher, Packing
from fetchonce.pipeline.errors import ConfigError

if TYPE_CHECKING:
    from collections.abc import Iterator

    from fetchonce.client.work import Carrier, Json
    from fetchonce.core.store import Store
    from fetchonce.pipeline.config import Config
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
    max_size = plan.settings.options.max_size
    carrier = partial(cluster_carrier, plan.cluster, "pipeline", shared["name"], shared, max_size)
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
    sections = {"": config.document} | {
        f"items[{index}].": item for index, item in enumerate(config.document["items"])
    }
    for place, section in sections.items():
        for key in _written_secrets(section):
            raise ConfigError(
                f"{config.source}: {place}{key}: a secret that is written out would rest in the "
                "cluster's Redis; write ${NAME}, and start the workers with --env NAME"
            )


def _written_secrets(section: Json) -> Iterator[str]:
    uri = section.get("uri", "")
    if has_written_password(uri):
        yield "uri"
    for key, pairs, is_secret in (
        ("uri", split_query(uri.partition("?")[2]), may_be_secret),
        ("headers", _named_values(section["headers"]), carries_credentials),
        ("body", _named_values(section["body"]), is_credential),
    ):
        yield from (f"{key}: {name}" for name, text in pairs if is_secret(name) and "{" not in text)


def _named_values(data: object) -> Iterator[tuple[str, str]]:
    """Each name and value in data, or in the text of a form or of JSON."""
    if isinstance(data, str):
        yield from re.findall(r'"([^"]+)"\s*:\s*"([^"]+)"', data)
        yield from re.findall(r"(?:\A|&)([\w.-]+)=([^&]+)", data)
    elif isinstance(data, list):
        for member in data:
            yield from _named_values(member)
    elif isinstance(data, dict):
        for name, member in data.items():
            if isinstance(member, str | int):
                yield name, str(member)
            yield from _named_values(member)
