"""How a config is to be run, once flags and the environment have had their say."""

from __future__ import annotations

import os
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

from fetchonce.client.settings import Settings
from fetchonce.core.errors import UsageError
from fetchonce.core.units import MINUTE
from fetchonce.pipeline.asking import RequestMaker
from fetchonce.pipeline.parsing import as_concurrency
from fetchonce.pipeline.variables import filled_option, variables_of

if TYPE_CHECKING:
    from fetchonce.pipeline.config import Config

DEFAULT_CALLS_PER_MINUTE = 60.0
_DEFAULTS = {"ttl": 0, "cache_post": True}
_OWN_OPTIONS = ("cache", "max_size", "refresh")
"""Those that are the asking side's business, and not a download's."""


class Plan:
    def __init__(
        self,
        config: Config,
        overrides: Mapping[str, Any],
        concurrency: int | None,
        cluster: str | None,
        *,
        dry_run: bool,
    ) -> None:
        try:
            self.concurrency = as_concurrency(
                config.concurrency if concurrency is None else concurrency
            )
        except ValueError as error:
            raise UsageError(f"concurrency: {error}") from None
        self.cluster = cluster
        self.fetches = not (dry_run or config.skip_fetch)

        overrides = {name: value for name, value in overrides.items() if value is not None}
        given = _DEFAULTS | config.options | overrides
        given["cache"], _ = filled_option("cache", given.get("cache"), os.environ)
        self.settings = Settings(given)
        options = self.settings.options
        self.offline = options.offline
        self.refreshes = options.refresh and not config.skip_fetch
        # The core's `refresh` would send no conditions.
        overrides |= {"offline": options.offline} | ({"ttl": 0} if options.refresh else {})
        self.given = [
            {
                name: value
                for name, value in (given | item.options | overrides).items()
                if name not in _OWN_OPTIONS
            }
            for item in config.items
        ]
        """Each item's options as they were written, for the units."""
        self.options = [options.overridden(given) for given in self.given]

        calls = config.calls_per_minute
        if calls is None:
            calls = 0 if options.rate else DEFAULT_CALLS_PER_MINUTE
        self.interval = MINUTE / calls if calls and not options.offline else 0.0
        """The seconds between two of the job's requests."""
        if cluster is None:
            self._check_machine(config)

    def _check_machine(self, config: Config) -> None:
        """What the first download, or one hours later, would stumble over."""
        RequestMaker(config, variables_of(config, os.environ))
        filled_option("proxy", self.settings.options.proxy, os.environ)
        for options in self.options:
            if options.render and self.fetches and not options.offline:
                from fetchonce.net.browser.installed import find_browser

                find_browser(options.browser)
