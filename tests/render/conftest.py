import pytest

import fetchonce

HTML = {"Content-Type": "text/html"}
SCRIPT = {"Content-Type": "text/javascript"}
# `say` joins its parts, so that the text it adds is nowhere in a page's source.
_SAY = "<script>const say = (...parts) => document.body.append(parts.join('-'))</script>"


class Site:
    """An origin that serves pages with scripts."""

    def __init__(self, origin):
        self.origin = origin

    def page(self, script="", body="", path="/", status=200, headers=()):
        source = f"<!DOCTYPE html><title>A page</title>{_SAY}<body>{body}<script>{script}</script>"
        return self.origin.serve(path, source, status, HTML | dict(headers))

    def script(self, path, source, headers=()):
        return self.origin.serve(path, source, headers=SCRIPT | dict(headers))

    def render(self, script="", body="", **options):
        """The HTML of such a page once it has been rendered."""
        return fetchonce.fetch(self.page(script, body), **{"render": True} | options).text


@pytest.fixture
def site(origin):
    return Site(origin)


@pytest.fixture
def other_site(new_origin):
    return Site(new_origin())
