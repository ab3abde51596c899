"""One download's request, with the secrets filled in where they may go."""

from __future__ import annotations

import json
from html import escape
from typing import TYPE_CHECKING

from fetchonce.client.arguments import Template as RequestTemplate
from fetchonce.core.errors import InvalidURL, UsageError
from fetchonce.core.secrets import is_credential, mask_values
from fetchonce.core.urls import Url
from fetchonce.pipeline.addresses import has_variable, revealed
from fetchonce.pipeline.errors import ConfigError, Failure

if TYPE_CHECKING:
    from fetchonce.core.messages import Request
    from fetchonce.pipeline.config import Config, Item
    from fetchonce.pipeline.templates import Values

_PLAIN = RequestTemplate()


class RequestMaker:
    def __init__(self, config: Config, variables: Values) -> None:
        self._variables = variables
        self.secrets = sorted(
            {
                spelling
                for value in variables.values()
                for spelling in (value, json.dumps(value)[1:-1], escape(value))
            }
        )
        self._origins = {self._origin(config, item) for item in config.items}

    def _origin(self, config: Config, item: Item) -> str | None:
        try:
            return item.uri.origin(self._variables)
        except InvalidURL as error:
            cause = mask_values(str(error), self.secrets)
            raise ConfigError(f"{config.source}: items[{item.index}].uri: {cause}") from None

    def request(self, item: Item, address: str, values: Values) -> Request:
        """Raises `Failure` if the values do not make one that may be sent."""
        try:
            return self._request(item, address, values)
        except UsageError as error:
            raise Failure(str(error)) from None

    def _request(self, item: Item, address: str, values: Values) -> Request:
        variables, url = self._variables, revealed(address, self._variables)
        if item.paging.next:
            first = Url(revealed(item.uri.fill(values), variables))
            target = Url(url, first)
            userinfo = target.userinfo or (first.userinfo if target.origin == first.origin else "")
            url = target.href.replace("//", f"//{userinfo}@", 1) if userinfo else target.href
        if not (item.headers or item.body or has_variable(address)):
            return _PLAIN.request(url, item.method)

        origin = Url(url).origin
        is_trusted = origin in self._origins
        if not is_trusted and (
            has_variable(address) or any(template.variables for template in item.body_templates)
        ):
            raise Failure(f"it would send a secret to {origin}, which the config does not name")
        headers = {
            name: template.fill(values, variables)
            for name, template in item.headers.items()
            if is_trusted or not (template.variables or carries_credentials(name))
        }
        if item.body is None:
            return _PLAIN.request(url, item.method, headers=headers)
        if not any(name.lower() == "content-type" for name in headers):
            headers["Content-Type"] = item.body.content_type
        body = item.body.fill(values, variables)
        return _PLAIN.request(url, item.method, headers=headers, data=body)


def carries_credentials(header: str) -> bool:
    return is_credential(header) or header.lower() == "cookie"
