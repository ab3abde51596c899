import socket

import pytest
from support.websites import Website

from fetchonce import words


@pytest.fixture
def new_site(new_origin):
    return lambda pages=(), host="site.localhost": Website(new_origin(), dict(pages), host)


@pytest.fixture
def crawl_one():
    """Crawls one site, without a browser or retries unless they are asked for."""

    def crawl(site, **options):
        options = {"render": "never", "retries": 0} | options
        (result,) = words.crawl(getattr(site, "home", site), **options)
        return result

    return crawl


@pytest.fixture
def dead_url():
    """A port of our own that refuses connections."""
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        yield f"http://127.0.0.1:{closed.getsockname()[1]}/"
