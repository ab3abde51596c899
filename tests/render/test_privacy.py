"""Credentials reach the page's own origin, and nothing passes from one page to the next."""

import ssl

import pytest
import trustme
from support.origin import Answer

import fetchonce

ASK = "fetch('{}', {{credentials: 'include'}}).then(r => r.text()).then(t => say('got', t))"


def test_credentials_go_to_the_pages_own_origin_only(site, origin, other_site):
    other = other_site.origin
    far = other.url("/lib.js", host="far.localhost")
    headers = {"Authorization": "Bearer t", "X-Team": "red", "User-Agent": "mine"}
    html = site.render(
        "fetch('/api'); say('as', navigator.userAgent)",
        f"<script src={far}></script>",
        headers=headers,
        cookies={"id": "7"},
    )
    assert "as-mine" in html
    names = [*headers, "Cookie"]
    assert [[asked.headers[name] for name in names] for asked in origin.requests] == [
        ["Bearer t", "red", "mine", "id=7"]
    ] * 2
    assert [other.requests[0].headers[name] for name in names] == [None, None, "mine", None]


def test_a_clients_login_holds_in_the_browser(site, origin):
    origin.serve("/login", "in", headers={"Set-Cookie": "user=ann; HttpOnly"})
    origin.route("/me", lambda asked: asked.cookies.get("user", "nobody"))
    url = site.page(ASK.format("/me"))
    with fetchonce.Client() as client:
        client.fetch(origin.url("/login"), "POST")
        assert "got-ann" in client.fetch(url, render=True).text
    assert "got-nobody" in fetchonce.fetch(url, render=True).text


def test_scripts_cannot_read_an_http_only_cookie(site, origin):
    cookies = [("Set-Cookie", "session=s; HttpOnly"), ("Set-Cookie", "csrf=c")]
    origin.serve("/login", "in", headers=cookies)
    url = site.page("say('saw', document.cookie, 'only')")
    with fetchonce.Client() as client:
        client.fetch(origin.url("/login"), "POST")
        assert "saw-csrf=c-only" in client.fetch(url, render=True).text


def test_a_cookie_of_the_page_reaches_its_requests(site, origin):
    origin.route("/me", lambda asked: asked.cookies.get("visit", "none"))
    url = site.page(ASK.format("/me"), headers={"Set-Cookie": "visit=first"})
    assert "got-first" in fetchonce.fetch(url, render=True).text


def test_a_script_made_for_one_user_is_not_run_for_the_next(site, origin):
    lasting = {"Cache-Control": "private, max-age=600"}
    origin.route("/me.js", lambda asked: Answer(f"say('is', '{asked.cookies['u']}')", 200, lasting))
    for user in ("ann", "bob"):
        assert f"is-{user}" in site.render(body="<script src=/me.js></script>", cookies={"u": user})


@pytest.mark.parametrize("frame", ["", "<iframe></iframe>"])
def test_a_reused_tab_keeps_nothing_of_the_page_before(site, origin, frame):
    site.script("/lib.js", "", {"Cache-Control": "max-age=600"})
    script = """
        say('found', document.cookie, localStorage.length, sessionStorage.length, name, 'end');
        function litter() { document.cookie = 'a=1'; localStorage.a = sessionStorage.a = name = 1 }
        litter();
        onpagehide = onbeforeunload = document.onvisibilitychange = litter;
    """
    for _ in range(3):
        assert "found--0-0--end" in site.render(
            script, f"{frame}<script src=/lib.js></script>", ttl=0
        )
    assert origin.count("/lib.js") == 1  # So it was the same tab.


def test_a_page_that_is_over_does_not_run_on(site, origin):
    site.render("setInterval(() => (document.cookie = 'old=1', fetch('/beat')), 1)", "text " * 9)
    beats = origin.count("/beat")
    url = site.page("setTimeout(() => say('found', document.cookie, 'end'), 200)", path="/next")
    assert "found--end" in fetchonce.fetch(url, render=True).text
    assert origin.count("/beat") <= beats + 6  # Those that were under way.


def test_another_origins_data_stays_closed_to_the_page(site, other_site):
    closed = other_site.origin.serve("/closed", "secret")
    shared = other_site.origin.serve(
        "/open", "public", headers={"Access-Control-Allow-Origin": "*"}
    )
    script = f"""
        for (const url of ['{closed}', '{shared}'])
            fetch(url).then(r => r.text()).then(t => say('got', t), () => say('was', 'refused'))
    """
    html = site.render(script)
    assert ["got-public" in html, "was-refused" in html, "got-secret" in html] == [
        True,
        True,
        False,
    ]


def test_verify_holds_for_the_page_and_its_requests(new_origin, tmp_path):
    authority, context = trustme.CA(), ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
    authority.issue_cert("127.0.0.1").configure_cert(context)
    authority.cert_pem.write_to_path(bundle := tmp_path / "ca.pem")
    origin = new_origin(context)
    origin.serve("/app.js", "document.write('over' + 'tls')")
    url = origin.serve("/", "<script src=/app.js></script>")
    with pytest.raises(fetchonce.TLSError):
        fetchonce.fetch(url, render=True)
    assert "overtls" in fetchonce.fetch(url, render=True, verify=bundle).text


def test_nothing_goes_around_a_proxy(site, origin, other_site):
    other = other_site.origin
    script = f"new WebSocket('ws://127.0.0.1:{other.port}/'); fetch('{other.url('/api')}')"
    site.page(script, f"<link rel=preconnect href={other.url()}>")
    fetchonce.fetch("http://site.localhost/", render=True, proxy=origin.url())
    assert origin.targets == ["http://site.localhost/", other.url("/api")]
    assert (other.requests, other.connections) == ([], set())
