import pytest
from support.origin import Answer, redirect

import fetchonce


@pytest.mark.parametrize("order", [(True, False), (False, True)])
def test_hops_are_cached_one_by_one(origin, fetch, order):
    new = origin.serve("/new", b"page")
    old = origin.route("/old", lambda asked: redirect("/new", 301))
    for follow in order * 2:
        response = fetch(old, follow_redirects=follow)
        history = [(hop.url, hop.status_code) for hop in response.history]
        expected = (200, new, [(old, 301)]) if follow else (301, old, [])
        assert (response.status_code, response.url, history) == expected
    assert origin.count() == 2


def test_a_gate_that_redirects_to_itself(origin, fetch):
    def gate(asked):
        return "page" if asked.cookies.get("ok") else redirect("/gate", set_cookie="ok=1")

    url = origin.route("/gate", gate)
    assert [fetch(url).text for _ in range(3)] == ["page"] * 3
    assert origin.count() == 2


def test_an_endless_redirect_is_an_error_that_is_not_kept(origin, fetch):
    origin.route("/b", lambda asked: redirect("/a"))
    url = origin.route("/a", lambda asked: redirect("/b"))
    for endless in (url, origin.route("/self", lambda asked: redirect("/self"))):
        with pytest.raises(fetchonce.TooManyRedirects, match="more than 20"):
            fetch(endless)
    origin.serve("/a", "mended")
    assert fetch(url).text == "mended"


def test_twenty_redirects_are_followed(origin, fetch):
    origin.fallback = lambda a: "end" if a.path == "/0" else redirect(f"/{int(a.path[1:]) - 1}")
    assert len(fetch(origin.url("/20")).history) == 20
    with pytest.raises(fetchonce.TooManyRedirects):
        fetch(origin.url("/21"))


@pytest.mark.parametrize(
    ("status", "arrives"), [(301, "GET "), (302, "GET "), (303, "GET "), (307, "POST a=1")]
)
def test_what_follows_a_post(origin, fetch, status, arrives):
    origin.route("/next", lambda asked: f"{asked.method} {asked.body.decode()}")
    url = origin.route("/form", lambda asked: redirect("/next", status))
    assert fetch(url, "POST", data={"a": 1}).text == arrives


def test_credentials_stay_with_their_origin(origin, new_origin, fetch):
    other = new_origin()
    origin.route("/a", lambda asked: redirect("/b"))
    origin.route("/b", lambda asked: redirect(other.serve("/c", b"page")))
    headers = {"X-Api-Key": "k", "Accept-Language": "de"}
    fetch(origin.url("/a"), auth=("ann", "pw"), cookies={"sid": "s"}, headers=headers)
    private = {"Authorization", "Cookie", "X-Api-Key"}
    assert private <= set(origin.requests[1].headers)
    assert private.isdisjoint(other.requests[0].headers)
    assert other.requests[0].headers["Accept-Language"] == "de"


@pytest.mark.parametrize("target", ["file:///nowhere", "ftp://127.0.0.1/", "http://["])
def test_only_http_is_followed(origin, fetch, target):
    with pytest.raises(fetchonce.InvalidURL, match="redirects, but"):
        fetch(origin.route("/a", lambda asked: redirect(target)))


def test_a_redirect_without_a_location_is_a_response(origin, fetch):
    assert fetch(origin.route("/a", lambda asked: Answer(status=302))).status_code == 302


def test_a_location_in_utf8(origin, fetch):
    origin.serve("/caf%C3%A9", b"page")
    url = origin.route("/a", lambda asked: redirect("/café".encode().decode("latin-1")))
    assert [fetch(url).text for _ in range(2)] == ["page", "page"]


def test_a_secret_that_a_redirect_echoes_is_not_stored(origin, fetch, stored_bytes):
    origin.serve("/a/", b"page")
    url = origin.route("/a", lambda asked: redirect(asked.target.replace("/a", "/a/"), 301))
    for _ in range(2):
        assert fetch(url + "?api_key=hunter2").url == url + "/?api_key=hunter2"
    assert origin.count() == 2
    assert b"hunter2" not in stored_bytes()


def test_a_body_with_a_secret_stays_at_its_origin(origin, new_origin, fetch):
    other = new_origin()
    url = origin.route("/a", lambda asked: redirect(other.url("/b"), 307))
    with pytest.raises(fetchonce.InvalidURL, match="secret in the request's body"):
        fetch(url, "POST", data={"code": "s3 cr/t"}, secrets="s3 cr/t")
    assert other.count() == 0
    assert fetch(url, "POST", data={"code": "plain"}, secrets="s3 cr/t").status_code == 404
