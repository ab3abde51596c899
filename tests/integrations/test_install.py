"""`install()`, and the hosts that it leaves alone, which no test connects to."""

import httpcore
import httpx
import pytest
import requests
from support.libraries import new_tool
from support.processes import python

import fetchonce
from fetchonce.integrations.bridge.hop import flow_request


def test_it_lasts_until_uninstall(origin):
    url, send = origin.serve("/", "page"), requests.adapters.HTTPAdapter.send
    earlier = requests.Session()
    fetchonce.install()
    assert [get(url).from_cache for get in (requests.get, httpx.get, earlier.get)] == [
        False,
        True,
        True,
    ]
    fetchonce.uninstall()
    fetchonce.uninstall()
    assert not hasattr(earlier.get(url), "from_cache")
    assert requests.adapters.HTTPAdapter.send is send
    assert origin.count() == 2


def test_a_block_puts_back_what_was_in_force(origin):
    url = origin.serve("/", "page")
    with fetchonce.install():
        requests.get(url)
        with fetchonce.install(refresh=True):
            assert not requests.get(url).from_cache
        assert requests.get(url).from_cache
    assert not hasattr(requests.get(url), "from_cache")


def test_another_programs_patch_is_kept(origin):
    url, adapter = origin.serve("/", "page"), requests.adapters.HTTPAdapter
    original, calls = adapter.send, []
    try:
        with fetchonce.install():
            ours = adapter.send
            adapter.send = lambda *given, **named: calls.append(1) or ours(*given, **named)
        assert not hasattr(requests.get(url), "from_cache")
        with fetchonce.install():
            assert [requests.get(url).from_cache for _ in range(2)] == [False, True]
        assert len(calls) == 2
    finally:
        adapter.send = original


async def test_a_cached_client_keeps_its_own_options(tool, origin, tmp_path):
    url = origin.serve("/", "page")
    with fetchonce.install(offline=True):
        assert (await tool.once(url, cache=tmp_path / "own")).cache_status == "miss"
    assert not fetchonce.fetch(url).from_cache


def test_mock_transports_stay_uncached():
    answers = iter("ab")
    mock = httpx.MockTransport(lambda request: httpx.Response(200, text=next(answers)))
    with fetchonce.install(), httpx.Client(transport=mock) as client:
        assert [client.get("http://localhost/").text for _ in range(2)] == ["a", "b"]


@pytest.mark.parametrize(
    "where", ["HTTPTransport.handle_request", "Client._send_single_request", "Client.send"]
)
def test_a_mock_above_the_cache_answers_for_a_stored_page_too(origin, monkeypatch, where):
    def mock(owner, request, **named):
        return httpx.Response(200, text="mock", request=request)

    url = origin.serve("/", "real")
    with fetchonce.install(), httpx.Client() as client:
        assert [client.get(url).from_cache for _ in range(3)] == [False, True, True]
        with monkeypatch.context() as patch:
            patch.setattr(f"httpx.{where}", mock)
            assert client.get(url).text == "mock"


def test_a_mock_below_httpx_leaves_nothing_in_the_cache(origin, monkeypatch):
    def mock(pool, request):
        return httpcore.Response(200, content=b"mock")

    url = origin.serve("/", "real")
    with fetchonce.install():
        with monkeypatch.context() as patch:  # Where respx puts itself.
            patch.setattr(httpcore.ConnectionPool, "handle_request", mock)
            assert httpx.get(url).text == "mock"
        assert httpx.get(url).text == "real"


@pytest.mark.parametrize(
    ("headers", "options", "requests_made"),
    [
        ({"Authorization": "Bearer t"}, {}, 2),
        ({"Authorization": "Bearer t"}, {"ttl": "1h"}, 1),
        ({}, {}, 1),
    ],
)
async def test_no_store_with_credentials_is_left_alone(
    tool, origin, headers, options, requests_made
):
    url = origin.serve("/", "secret", headers={"Cache-Control": "no-store"})
    async with new_tool(tool.name, "install").open(**options) as client:
        for _ in range(2):
            await client.get(url, headers=headers)
    assert origin.count() == requests_made


@pytest.mark.parametrize(
    ("host", "is_left_alone"),
    [
        *(
            (host, True)
            for host in ("169.254.0.1", "169.254.255.7:8080", "0xa9.0xfe.1.1", "2851995649")
        ),
        *(
            (host, True)
            for host in ("[fe80::1]", "[FEBF::2]:81", "[::ffff:169.254.1.1]", "metadata.goog.")
        ),
        *(
            (host, False)
            for host in ("169.253.0.1", "169.254.example.org", "10.0.0.1", "[::1]", "[fec0::1]")
        ),
        *((host, False) for host in ("localhost", "metadata.example.org")),
    ],
)
def test_link_local_hosts_are_left_alone(host, is_left_alone):
    parts = "GET", f"http://{host}/", [], b""
    assert (flow_request(*parts, incidental=True) is None) == is_left_alone
    assert flow_request(*parts, incidental=False) is not None


def test_libraries_are_patched_when_they_are_imported(origin):
    program = """
        import asyncio, importlib.resources, sys, fetchonce
        fetchonce.install()
        assert not {"requests", "httpx", "httpx2", "aiohttp"} & set(sys.modules)
        import fetchonce.integrations.requests, requests, httpx2, aiohttp
        httpx2.alias_httpx()
        import httpx
        assert importlib.resources.files("requests").joinpath("api.py").is_file()

        async def main():
            async with aiohttp.request("GET", sys.argv[1]) as response:
                return response
        got = requests.get(sys.argv[1]), httpx.get(sys.argv[1]), asyncio.run(main())
        print(*[response.cache_status for response in got])
    """
    assert python(program, origin.serve("/", "page")) == "miss hit hit\n"


@pytest.mark.parametrize("name", ["requests", "httpx", "httpx2", "aiohttp"])
def test_a_missing_library_is_named_with_its_extra(name):
    program = """
        import importlib, sys, fetchonce
        sys.modules[sys.argv[1]] = None
        fetchonce.install()
        try:
            importlib.import_module("fetchonce.integrations." + sys.argv[1])
        except fetchonce.MissingExtra as error:
            print(error)
    """
    assert f'pip install "fetchonce[{name}]"' in python(program, name)


def test_a_library_that_is_too_old_is_left_alone_with_a_warning(origin, monkeypatch, caplog):
    monkeypatch.setattr("urllib3.__version__", "1.26.20")
    with fetchonce.install():
        assert not hasattr(requests.get(origin.url()), "from_cache")
        assert httpx.get(origin.url()).cache_status == "miss"
    assert "requests is not cached: urllib3 is 1.26.20, and 2.2.2 or later" in caplog.text


async def test_a_library_that_is_too_old_sends_nothing_offline(tool, origin, monkeypatch):
    monkeypatch.setattr(tool.library, "__version__", "0.1")
    old = new_tool(tool.name, "install")
    assert not hasattr((await old.once(origin.url())).own, "from_cache")
    with pytest.raises(fetchonce.NotCached, match=f"this version of {tool.package} is not cached"):
        await old.once(origin.url(), offline=True)
    assert origin.count() == 1
