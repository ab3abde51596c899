"""A public page cannot reach the local network. A proxy on loopback plays the public web."""

import pytest
from support.origin import redirect

import fetchonce
from fetchonce import words
from fetchonce.net import reach

PUBLIC = "http://public.example/"
WAYS = {
    "fetch": "fetch(`http://${victim}`, {mode: 'no-cors', method: 'POST'})",
    "script": "document.write(`<script src=http://${victim}><\\/script>`)",
    "frame": "document.write(`<iframe src=http://${victim}></iframe>`)",
    "redirected fetch": "fetch('/away', {mode: 'no-cors'})",
    "redirected frame": "document.write('<iframe src=/away></iframe>')",
    "socket": "until(new WebSocket(`ws://${victim}`))",
    "worker's fetch": "inWorker(`fetch('http://${victim}').catch(postMessage.bind(self, 0, []))`)",
    "worker's socket": "inWorker(`new WebSocket('ws://${victim}').onclose = () => postMessage(0)`)",
}
HELPERS = """
    const done = () => document.body.classList.add('done');
    let isAwaited = false;
    const until = (party) => (isAwaited = party.onclose = party.onmessage = done);
    const inWorker = (code) => until(new Worker(URL.createObjectURL(new Blob([code]))));
"""


@pytest.fixture
def victim(origin, new_origin, monkeypatch):
    """A local server, which is reached directly. For all other hosts, `origin` is the proxy."""
    monkeypatch.setenv("http_proxy", origin.url())
    monkeypatch.setenv("no_proxy", "127.0.0.1,localhost")
    victim = new_origin()
    victim.serve("/admin", "<p>private")
    origin.route("/away", lambda _: redirect(victim.url("/admin")))
    return victim


@pytest.mark.parametrize("way", WAYS)
def test_only_a_local_page_reaches_a_local_server(site, victim, way, caplog):
    address = f"const victim = '127.0.0.1:{victim.port}/admin'"
    local = site.page(f"{HELPERS}; {address}; {WAYS[way]}; isAwaited || done()")
    fetchonce.fetch(PUBLIC, render=".done")
    assert (victim.requests, victim.connections) == ([], set())
    assert "public.example was refused local addresses: 127.0.0.1" in caplog.text
    fetchonce.fetch(local, render=".done")
    assert victim.targets == ["/admin"]


@pytest.mark.parametrize("way", ["status", "script", "script and status", "refresh"])
def test_only_a_local_page_redirects_to_a_local_server(site, origin, victim, way):
    target = "/away" if way == "script and status" else victim.url("/admin")
    if way == "status":
        origin.route("/", lambda _: redirect(target))
    elif way == "refresh":
        site.page(headers={"Refresh": f"0; url={target}"})
    else:
        site.page(f"location = '{target}'")
    with pytest.raises(fetchonce.NetworkError, match=r"not lead to the local address 127\.0\.0\.1"):
        fetchonce.fetch(PUBLIC, render=True)
    assert victim.requests == []
    assert "private" in fetchonce.fetch(origin.url(), render=True).text


def test_a_name_that_turns_local_after_its_look_up_is_refused(site, victim, monkeypatch):
    monkeypatch.setattr(reach, "_evident_addresses", lambda host: [])
    monkeypatch.setattr(reach, "_look_up", lambda host: [])
    url = victim.url("/admin", host="localhost")
    site.page(f"fetch('{url}', {{mode: 'no-cors'}}).catch(() => say('was', 'refused'))")
    assert "was-refused" in fetchonce.fetch(PUBLIC, render=True).text
    assert victim.requests == []


@pytest.mark.parametrize("way", ["status", "refresh"])
def test_a_public_site_does_not_lead_a_crawl_to_a_local_server(origin, victim, way):
    refresh = f"<meta http-equiv=refresh content='0; url={victim.url('/admin')}'>"
    origin.route("/", lambda _: redirect(victim.url("/admin")) if way == "status" else refresh)
    (public,) = words.crawl(PUBLIC, render="never")
    assert public.cause == "a public page may not lead to the local address 127.0.0.1"
    assert victim.requests == []
    (local,) = words.crawl(origin.url(), render="never")
    assert local.words == {"private": 1}


def test_which_addresses_are_local():
    """Only the rule: nothing is connected to."""
    local = ["127.0.0.1", "0.0.0.0", "10.1.2.3", "192.168.0.1", "169.254.1.1", "100.64.0.1"]
    assert all(map(reach.is_local, [*local, "::1", "fd00::1", "::ffff:a01:203"]))
    assert not any(map(reach.is_local, ["93.184.216.34", "::ffff:93.184.216.34"]))
