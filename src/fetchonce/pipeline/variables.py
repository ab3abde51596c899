"""`${NAME}`: values from the environment, all of which count as secrets."""

from __future__ import annotations

import os
from collections.abc import Mapping
from typing import TYPE_CHECKING

from fetchonce.core.secrets import mask_values
from fetchonce.pipeline.errors import ConfigError
from fetchonce.pipeline.templates import Template

if TYPE_CHECKING:
    from fetchonce.pipeline.config import Config

_SHORTEST_ECHO = 6
"""A shorter value turns up in downloaded data by chance."""


def variables_of(config: Config, environment: Mapping[str, str]) -> dict[str, str]:
    return {
        name: _value(name, environment, f"{config.source}: {place}")
        for name, place in config.variables.items()
    }


def filled_option(
    name: str, given: object, environment: Mapping[str, str]
) -> tuple[object, list[str]]:
    """An option that may be a URL with a password, and the secrets that went into it."""
    if not isinstance(given, str) or "${" not in given:
        return given, []
    try:
        template = Template(given)
    except ValueError as error:
        raise ConfigError(f"{name}: {error}") from None
    secrets = [_value(slot.name, environment, name) for slot in template.slots]
    return template.join(secrets), secrets


def _value(name: str, environment: Mapping[str, str], place: str) -> str:
    # A token that was read from a file often ends in a line break.
    if value := environment.get(name, "").strip():
        if not value.isprintable():
            raise ConfigError(f"{place}: the variable {name} holds a line break or a control code")
        return value
    if environment is os.environ:
        raise ConfigError(f"{place}: the environment variable {name} is not set, or is empty")
    raise ConfigError(f"{place}: a worker lacks ${{{name}}}; start each with --env {name}")


class Echoes:
    """Servers repeat secrets in links and messages. This keeps them out of names and logs."""

    def __init__(self, config: Config) -> None:
        values = (os.environ.get(name, "").strip() for name in config.variables)
        self._secrets = [value for value in values if len(value) >= _SHORTEST_ECHO]

    def hidden(self, text: str) -> str:
        return mask_values(text, self._secrets) if self._secrets else text
