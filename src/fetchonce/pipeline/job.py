"""One run of a config: its items in order, and what they share."""

from __future__ import annotations

import time
from collections.abc import Mapping
from contextlib import ExitStack, closing
from typing import TYPE_CHECKING, Any

from fetchonce.pipeline.carriers import new_dispatcher
from fetchonce.pipeline.combinations import Collection
from fetchonce.pipeline.errors import ConfigError
from fetchonce.pipeline.folder import ERROR_LOG, ErrorLog, Folder
from fetchonce.pipeline.items import ItemRun
from fetchonce.pipeline.names import Names
from fetchonce.pipeline.notes import Notes
from fetchonce.pipeline.plan import Plan
from fetchonce.pipeline.summary import Summary
from fetchonce.pipeline.variables import Echoes

if TYPE_CHECKING:
    from fetchonce.pipeline.config import Config
    from fetchonce.pipeline.progress import Progress


class Job:
    def __init__(
        self,
        config: Config,
        options: Mapping[str, Any],
        concurrency: int | None,
        cluster: str | None,
        *,
        dry_run: bool,
    ) -> None:
        self.config = config
        self.plan = Plan(config, options, concurrency, cluster, dry_run=dry_run)
        _, gateway = self.plan.settings.for_call()
        self.dispatcher = new_dispatcher(config, self.plan, gateway.store)
        self.notes = Notes(gateway)
        self.echoes = Echoes(config)
        self.error_log = ErrorLog(enabled=not dry_run)
        self.folder = Folder(config.data_path)
        if not dry_run:
            self._prepare_folder()
        self.names = Names(self.folder, self.notes, self.echoes, [ERROR_LOG, config.source])
        self.collections = {
            name: Collection(config.fields.get(name, ()))
            for item in config.items
            for name, _ in [*item.extractions, *item.additions]
        }
        self.summary = Summary()
        """So far, if the run is interrupted."""

    def _prepare_folder(self) -> None:
        try:
            self.folder.prepare()
        except OSError as error:
            cause = f"{self.folder.path} cannot be the folder: {error.strerror}"
            raise ConfigError(f"{self.config.source}: dataPath: {cause}") from None

    def run(self, progress: Progress) -> Summary:
        started_at = time.monotonic()
        with ExitStack() as stack:
            for part in (
                self.plan.settings,
                self.folder,
                self.error_log,
                self.dispatcher,
                progress,
            ):
                stack.enter_context(closing(part))
            for item in self.config.items:
                running = ItemRun(self, item, progress)
                progress.begin(f"{item.index + 1}/{len(self.config.items)}", running.summary)
                try:
                    running.run()
                finally:
                    self.summary.add(running.summary)
                    self.summary.seconds = time.monotonic() - started_at
                progress.end()
        return self.summary
