"""Connections, TLS, proxies, timeouts, retries and pacing."""

import asyncio
import itertools
import selectors
import shutil
import signal
import socket
import ssl
import subprocess
import threading
import time
from email.utils import formatdate

import pytest
import trustme
from support.origin import HANG_UP, Answer
from support.processes import python_line, wait_until

import fetchonce


@pytest.fixture(scope="module")
def authority(tmp_path_factory):
    authority, folder = trustme.CA(), tmp_path_factory.mktemp("tls")
    authority.bundle, authority.server, authority.client = (
        str(folder / name) for name in ("ca.pem", "server.pem", "client.pem")
    )
    authority.cert_pem.write_to_path(authority.bundle)
    for name, path in (("127.0.0.1", authority.server), ("ann", authority.client)):
        authority.issue_cert(name).private_key_and_cert_chain_pem.write_to_path(path)
    return authority


@pytest.fixture
def secure(new_origin, authority):
    context = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH, cafile=authority.bundle)
    context.load_cert_chain(authority.server)
    context.verify_mode = ssl.CERT_OPTIONAL
    return new_origin(context)


@pytest.fixture
def release():
    event = threading.Event()
    yield event
    event.set()


def test_a_connection_is_reused(origin, fetch):
    for number in range(5):
        fetch(origin.url(f"/{number}"))
    assert len({asked.client_port for asked in origin.requests}) == 1


def test_tls_is_verified_and_unverified_copies_stay_apart(secure, fetch, authority, monkeypatch):
    url = secure.serve("/a", b"page")
    assert fetch(url, verify=False).text == "page"
    with pytest.raises(fetchonce.TLSError):
        fetch(url)
    assert not fetch(url, verify=authority.bundle).from_cache
    monkeypatch.setenv("REQUESTS_CA_BUNDLE", authority.bundle)
    assert fetch(url, refresh=True).text == "page"
    with pytest.raises(fetchonce.TLSError):
        fetch(secure.url("/a", "localhost"))
    with pytest.raises(fetchonce.UsageError, match="does not exist"):
        fetch(url, refresh=True, verify="missing.pem")


def test_a_client_certificate_is_a_credential(secure, fetch, authority):
    url = secure.route("/me", lambda asked: "ann" if asked.connection.getpeercert() else "nobody")
    for cert, text in [(authority.client, "ann"), (None, "nobody")] * 2:
        assert fetch(url, verify=authority.bundle, cert=cert).text == text
    assert secure.count() == 2


def test_a_certificate_is_known_by_its_content(secure, fetch, authority, tmp_path):
    url = secure.route("/me", lambda asked: asked.connection.getpeercert()["subjectAltName"][0][1])
    path = tmp_path / "me.pem"
    with pytest.raises(fetchonce.UsageError, match=r"me\.pem"):
        fetch(url, verify=authority.bundle, cert=path)
    for name in ("ann", "bob"):
        authority.issue_cert(name).private_key_and_cert_chain_pem.write_to_path(path)
        assert fetch(url, verify=authority.bundle, cert=path).text == name
    moved = path.rename(tmp_path / "moved.pem")
    assert fetch(url, verify=authority.bundle, cert=moved).from_cache


def test_a_proxys_password_may_have_any_letter(origin, new_origin):
    proxy = new_origin()
    fetchonce.fetch(origin.url(), proxy=f"http://a:ä@127.0.0.1:{proxy.port}")
    assert proxy.requests[0].headers["Proxy-Authorization"] == "Basic YTrDpA=="


def test_http2(fetch, authority, tmp_path):
    (tmp_path / "a.txt").write_text("over h2")
    with socket.create_server(("127.0.0.1", 0)) as listener:
        port = listener.getsockname()[1]
    program = shutil.which("nghttpd") or "/usr/sbin/nghttpd"  # It speaks nothing but HTTP/2.
    line = [program, "-a", "127.0.0.1", "-d", tmp_path, str(port), *[authority.server] * 2]
    with subprocess.Popen(line) as server:
        try:
            url = f"https://127.0.0.1:{port}/a.txt"
            assert fetch(url, verify=authority.bundle, retries=8).text == "over h2"
        finally:
            server.terminate()


@pytest.mark.parametrize("variable", [None, "http_proxy", "HTTP_PROXY", "ALL_PROXY"])
def test_proxies(origin, new_origin, fetch, monkeypatch, variable):
    proxy, url = new_origin(), origin.serve("/a", b"direct")
    proxy.serve("/a", b"proxied")
    if variable is None:
        assert fetch(url, proxy=proxy.url()).text == "proxied"
    else:
        monkeypatch.setenv(variable, proxy.url())
        assert fetch(url).text == "proxied"
        monkeypatch.setenv("NO_PROXY", "127.0.0.1")
    assert fetch(url, refresh=True).text == "direct"
    assert proxy.targets == [url]


def test_a_tunnels_answer_is_not_the_servers(secure, origin, fetch, authority):
    def tunnel(asked):
        asked.connection.sendall(b"HTTP/1.1 200 Established\r\nX-Proxy: 1\r\n\r\n")
        with socket.create_connection(("127.0.0.1", secure.port)) as far:
            ends = selectors.DefaultSelector()
            ends.register(far, selectors.EVENT_READ, asked.connection)
            ends.register(asked.connection, selectors.EVENT_READ, far)
            while data := (end := ends.select()[0][0]).fileobj.recv(65536):
                end.data.sendall(data)
        return HANG_UP

    origin.fallback = tunnel
    response = fetch(secure.serve("/a", b"gone", 410), proxy=origin.url(), verify=authority.bundle)
    assert (response.status_code, response.text, origin.count()) == (410, "gone", 1)
    assert "x-proxy" not in response.headers


@pytest.mark.parametrize("in_the_body", [False, True])
def test_a_silent_server_times_out(origin, fetch, release, in_the_body):
    def stalling():
        yield b"start"
        release.wait()

    url = origin.route("/a", lambda asked: stalling() if in_the_body else release.wait() and "")
    with pytest.raises(fetchonce.Timeout, match=r"silent for 0\.3 s"):
        fetch(url, timeout=(30, 0.3))


def test_a_refused_connection_is_an_error_without_secrets(fetch):
    with socket.socket() as unused:
        unused.bind(("127.0.0.1", 0))
        url = f"http://ann:hunter2@127.0.0.1:{unused.getsockname()[1]}/?key=hunter2"
        with pytest.raises(fetchonce.NetworkError, match="connect") as caught:
            fetch(url, retries=0)
    assert "hunter2" not in str(caught.value)


def test_reads_are_retried_and_writes_are_not(origin, fetch):
    assert fetch(origin.sequence("/a", HANG_UP, Answer(status=503), "page")).text == "page"
    assert fetch(origin.serve("/b", status=502), retries=1).status_code == 502
    assert fetch(origin.serve("/c", status=503), "POST").status_code == 503
    assert fetch(origin.serve("/d", status=500)).status_code == 500
    assert [origin.count(path) for path in ("/b", "/c", "/d")] == [2, 1, 1]


@pytest.fixture
def sleeps(clock, monkeypatch):
    """Sleeping moves the clock, so that a test can see how long a fetch chose to wait."""
    slept = []

    def sleep(seconds):
        slept.append(seconds)
        clock.advance(seconds)

    async def async_sleep(seconds):
        sleep(seconds)

    monkeypatch.setattr(time, "sleep", sleep)
    monkeypatch.setattr(asyncio, "sleep", async_sleep)
    return slept


def test_hits_are_free_and_misses_are_spaced(origin, fetch, sleeps):
    arrivals = []
    origin.fallback = lambda asked: arrivals.append(time.time()) or "page"
    urls = [origin.url(f"/{number}") for number in range(105)]
    for url in urls[:100]:
        fetch(url)
    assert all(fetch(url, rate="1/min").from_cache for url in urls[:100])
    assert sleeps == []
    for url in urls[100:]:
        fetch(url, rate="1/min")
    gaps = [later - earlier for earlier, later in itertools.pairwise(arrivals[100:])]
    assert [round(gap / 60) for gap in gaps] == [1] * 4
    sleeps.clear()
    fetch(origin.url("/", "other.localhost"), rate="1/min")
    assert sleeps == []


def test_the_rate_is_shared_with_other_processes(origin, fetch, sleeps):
    origin.fallback = lambda asked: "page"
    program = "import fetchonce, sys; fetchonce.fetch(sys.argv[1], rate='1/h')"
    subprocess.run(python_line(program, origin.url("/a")), check=True)
    fetch(origin.url("/b"), rate="1/h")
    assert round(sum(sleeps) / 3600) == 1


@pytest.mark.parametrize("status", [429, 503])
@pytest.mark.parametrize("as_date", [False, True])
def test_retry_after_holds_the_whole_host(origin, fetch, sleeps, status, as_date):
    arrivals = []

    def handler(asked):
        arrivals.append(time.time())
        wait = formatdate(time.time() + 91, usegmt=True) if as_date else "90"
        return Answer(status=status, headers={"Retry-After": wait}) if len(arrivals) % 2 else "page"

    origin.fallback = handler
    assert fetch(origin.url("/a")).text == "page"
    assert fetch(origin.url("/b"), retries=0).status_code == status
    assert fetch(origin.url("/c")).text == "page"
    assert arrivals[1] - arrivals[0] >= 90 <= arrivals[3] - arrivals[2]


def test_a_long_retry_after_is_reported_and_not_slept_through(origin, fetch, sleeps):
    assert fetch(origin.serve("/a", status=429, headers={"Retry-After": 900})).status_code == 429
    with pytest.raises(fetchonce.Throttled, match="asked for no requests"):
        fetch(origin.url("/b"))
    assert (origin.count(), sleeps) == (1, [])


@pytest.mark.parametrize(
    "call",
    ["fetch(url)", "asyncio.run(afetch(url))", "list(fetch_many([url]))", "download(url, 'f')"],
)
@pytest.mark.parametrize("is_flowing", [False, True])
def test_ctrl_c_ends_a_call_and_leaves_the_library_usable(
    origin, release, tmp_path, call, is_flowing
):
    def trickle():
        while not release.wait(0.0005 if is_flowing else None):
            yield b"more"

    url = origin.sequence("/a", trickle(), "page")
    program = f"""
        import asyncio, signal, sys
        from fetchonce import afetch, download, fetch, fetch_many
        signal.signal(signal.SIGINT, signal.default_int_handler)
        url = sys.argv[1]
        try:
            {call}
        except KeyboardInterrupt:
            print(fetch(url).text)
    """
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    with subprocess.Popen(python_line(program, url), cwd=tmp_path, **pipes) as process:
        wait_until(origin.count)
        time.sleep(0.05)
        process.send_signal(signal.SIGINT)
        assert process.communicate() == ("page\n", "")
