"""What goes wrong in a pipeline: its config, or one download."""

from __future__ import annotations

from fetchonce.core.errors import Error, UsageError


class ConfigError(UsageError):
    """A config that cannot run. The message names the file, the place and the cause."""


class Failure(Error):
    """One download failed. It is logged, and the run goes on."""
