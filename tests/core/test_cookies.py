"""Replayed cookies make a session's second run hit, and never join two sessions."""

import re
import secrets

import pytest
from support.origin import Answer, redirect
from support.processes import python

import fetchonce


class Site:
    """A login that keeps its session id, or renews it."""

    def __init__(self, origin, *, renews=False):
        self.accounts, self._renews = {}, renews
        self.login = origin.route("/login", self._login)
        self.me = origin.route("/me", lambda a: self.accounts.get(a.cookies.get("sid"), "nobody"))

    def _login(self, asked):
        session = asked.cookies.get("sid")
        if session is None or (self._renews and asked.method == "POST"):
            session = secrets.token_hex(16)
        if asked.method == "GET":
            form = f'<form method="post"><input name="csrf" value="{session}"><input type=password>'
            return Answer(form, 200, {"Set-Cookie": f"sid={session}; Path=/"})
        self.accounts[session] = asked.form["user"]
        return redirect("/me", set_cookie=f"sid={session}; Path=/")

    def sign_in(self, client, user):
        return client.fetch(self.login, "POST", data={"user": user, "password": "pw"}).text


@pytest.mark.parametrize("renews", [False, True])
def test_a_login_works_on_every_run(origin, new_client, renews):
    site = Site(origin, renews=renews)
    for user in ("ann", "bob", "ann"):
        with new_client() as client:
            client.fetch(site.login)
            assert client.fetch(site.me).text == "nobody"
            assert site.sign_in(client, user) == user
            assert client.fetch(site.me).text == user
            assert client.fetch(site.me).from_cache


def test_with_an_identity_pages_behind_a_login_are_hits(origin, new_client):
    site = Site(origin)
    for user in ("ann", "bob", "ann", "bob"):
        with new_client(identity=user) as client:
            client.fetch(site.login)
            assert site.sign_in(client, user) == user
    assert origin.count("/me") == 2


@pytest.mark.parametrize("is_warm", [False, True])
def test_two_clients_that_load_the_form_first_stay_apart(origin, new_client, is_warm):
    site = Site(origin)
    if is_warm:
        fetchonce.fetch(site.login)
    clients = {"ann": new_client(), "bob": new_client()}
    for client in clients.values():
        client.fetch(site.login)
    for user, client in clients.items():
        site.sign_in(client, user)
    for user, client in clients.items():
        assert client.fetch(site.me, refresh=True).text == user


def test_between_processes_the_first_write_claims_the_cookie(origin, new_client):
    site = Site(origin)
    ann, onlooker = new_client(), new_client()
    ann.fetch(site.login)
    program = """
        import fetchonce, sys
        client = fetchonce.Client()
        assert client.fetch(sys.argv[1]).from_cache
        print(client.cookies["sid"])
        client.fetch(sys.argv[1], "POST", data={"user": "bob", "password": "pw"})
    """
    bobs_session = python(program, site.login).strip()
    assert ann.fetch(site.me).text == "nobody"
    assert site.sign_in(ann, "ann") == "ann"
    assert site.accounts[bobs_session] == "bob"
    onlooker.fetch(site.login)
    assert onlooker.fetch(site.me).text == "nobody"


def test_a_cookie_from_a_redirect_is_replayed(origin, new_client):
    origin.serve("/home", b"home")
    enter = origin.route("/enter", lambda asked: redirect("/home", set_cookie="ticket=yes"))
    origin.fallback = lambda asked: asked.cookies.get("ticket", "no")
    for page in ("/one", "/two"):
        with new_client() as client:
            client.fetch(enter)
            assert client.fetch(origin.url(page)).text == "yes"
    assert origin.count("/enter") == 1


def test_a_choice_in_a_cookie_gets_its_own_pages(origin, new_client):
    choose = origin.route("/set", lambda a: Answer("", 200, {"Set-Cookie": f"c={a.query['c']}"}))
    price = origin.route("/price", lambda asked: asked.cookies.get("c", "none"))
    for _ in range(2):
        with new_client() as client:
            assert client.fetch(price).text == "none"
            for currency in ("EUR", "USD"):
                client.fetch(choose, params={"c": currency})
                assert client.fetch(price).text == currency
    assert origin.count("/price") == 3


@pytest.mark.parametrize("changes_every_time", [False, True])
def test_visitor_ids_do_not_spoil_a_re_run(origin, new_client, changes_every_time):
    def page(asked):
        is_new = changes_every_time or "vid" not in asked.cookies
        return Answer(
            asked.path, 200, {"Set-Cookie": f"vid={secrets.token_hex(12)}"} if is_new else {}
        )

    origin.fallback = page
    for order in ([0, 0, 1, 2, 3], [3, 1, 0, 2], [0, 1, 2, 3]):
        with new_client() as client:
            assert [client.fetch(origin.url(f"/{n}")).text for n in order] == [
                f"/{n}" for n in order
            ]
    assert origin.count() == 4


def test_a_visitor_id_counts_under_vary_cookie(origin, new_client):
    start = origin.route(
        "/", lambda a: Answer("", 200, {"Set-Cookie": f"v={secrets.token_hex(12)}"})
    )
    cart = origin.route("/cart", lambda asked: Answer(asked.cookies["v"], 200, {"Vary": "Cookie"}))
    clients = [new_client(), new_client()]
    for client in clients * 2:
        client.fetch(start)
        assert client.fetch(cart).text == client.cookies["v"]
    assert clients[0].cookies != clients[1].cookies


def test_functions_keep_cookies_only_within_one_call(origin, fetch):
    echo = origin.route("/echo", lambda asked: asked.headers.get("Cookie", "none"))
    assert fetch(origin.route("/set", lambda a: redirect("/echo", set_cookie="a=1"))).text == "a=1"
    assert fetch(echo).text == "none"


def test_the_jar_minds_scope_and_expiry(origin, new_client, clock):
    lines = [
        "host=1",
        "site=1; Domain=shop.localhost",
        "deep=1; Path=/deep",
        "safe=1; Secure",
        "brief=1; Max-Age=60",
        "gone=1; Expires=Thu, 01 Jan 1970 00:00:00 GMT",
        "foreign=1; Domain=other.localhost",
    ]
    origin.serve("/set", headers=[("Set-Cookie", line) for line in lines])
    origin.fallback = lambda asked: " ".join(sorted(asked.cookies))
    client = new_client(ttl=0)
    client.fetch(origin.url("/set", "shop.localhost"))
    assert client.fetch(origin.url("/deep/x", "shop.localhost")).text == "brief deep host site"
    assert client.fetch(origin.url("/", "www.shop.localhost")).text == "site"
    assert client.fetch(origin.url("/", "other.localhost")).text == ""
    clock.advance(61)
    assert client.fetch(origin.url("/deeper", "shop.localhost")).text == "host site"


def test_only_its_own_site_replaces_a_clients_cookie(origin, new_client):
    origin.serve("/set", headers={"Set-Cookie": "sid=theirs"})
    origin.fallback = lambda asked: asked.headers.get("Cookie", "none")
    client = new_client(cookies={"sid": "mine"})
    client.fetch(origin.url("/set", "other.localhost"))
    assert client.fetch(origin.url("/", "other.localhost")).text == "sid=theirs"
    assert client.fetch(origin.url("/", "shop.localhost")).text == "sid=mine"


def test_a_change_to_a_clients_cookies_is_not_lost_in_silence():
    with pytest.raises(TypeError):
        fetchonce.Client().cookies["sid"] = "1"


class GuardedSite:
    """Its session begins before the login form, and every write needs the session's token."""

    def __init__(self, origin, form):
        self._origin, self._form, self._tokens = origin, form, {}
        origin.fallback = self._answer

    def _answer(self, asked):
        session = asked.cookies.get("sid") or secrets.token_hex(16)
        token = self._tokens.setdefault(session, secrets.token_hex(12))
        headers = {} if "sid" in asked.cookies else {"Set-Cookie": f"sid={session}"}
        if asked.method == "POST":
            return Answer("", 200 if asked.form["t"] == token else 403)
        if asked.path == "/private":
            return Answer("", 302, {"Location": "/", **headers})
        pages = {"/form": self._form, "/edit": '<form method="post"><input name="t" value="@">'}
        return Answer(pages.get(asked.path, "plain").replace("@", token), 200, headers)

    def token_from(self, client, path):
        return re.search("[0-9a-f]{24}", client.fetch(self._origin.url(path)).text)[0]

    def accepts(self, client, token):
        return client.fetch(self._origin.url("/send"), "POST", data={"t": token}).ok


FORMS = ['<input type="password"><input name="t" value="@">', '{"token": "@"}']


@pytest.mark.parametrize("form", [*FORMS, "window.guard = '@'"])
@pytest.mark.parametrize("start", ["/", "/private"])
@pytest.mark.parametrize("identity", [None, "ann"])
def test_a_token_that_was_sent_back_is_not_replayed(origin, form, start, identity):
    site = GuardedSite(origin, form)
    for _ in range(3):
        with fetchonce.Client(identity=identity) as client:
            client.fetch(origin.url(start))
            assert site.accepts(client, site.token_from(client, "/form"))
            client.fetch(origin.url("/orders"))
            assert site.accepts(client, site.token_from(client, "/edit"))
    assert origin.count("/orders") == (1 if identity else 3)


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize("start", ["/", "/private"])
@pytest.mark.parametrize("identity", [None, "ann"])
def test_two_sessions_never_get_one_login_token(origin, form, start, identity):
    site = GuardedSite(origin, form)
    clients = [fetchonce.Client(identity=identity) for _ in range(2)]
    for client in clients:
        client.fetch(origin.url(start))
    tokens = [site.token_from(client, "/form") for client in clients]
    assert all(map(site.accepts, clients, tokens))


def test_a_write_that_names_a_record_leaves_its_list_stored(origin):
    record = secrets.token_hex(12)
    listing = origin.serve("/items", record)
    client = fetchonce.Client(cookies={"sid": "1"})
    client.fetch(listing)
    client.fetch(origin.serve("/like"), "POST", json={"item_id": record})
    assert fetchonce.fetch(listing, cookies={"sid": "1"}).from_cache


@pytest.mark.parametrize("identity", [None, "ann"])
def test_a_link_that_logs_out_is_followed_on_every_run(origin, new_client, identity):
    site = Site(origin)
    logout = origin.route("/logout", lambda asked: site.accounts.pop(asked.cookies["sid"]))
    for _ in range(2):
        with new_client(identity=identity) as client:
            client.fetch(site.login)
            assert site.sign_in(client, "ann") == "ann"
            client.fetch(logout)
            assert (client.fetch(site.me).text, site.accounts) == ("nobody", {})


def test_pages_after_a_failed_login_are_not_the_accounts(origin):
    site = Site(origin)
    accept = origin.routes["/login"]
    origin.route("/login", lambda a: redirect("/sorry") if b"typo" in a.body else accept(a))
    for password, user in (("typo", "nobody"), ("pw", "ann")):
        with fetchonce.Client(identity="ann") as client:
            client.fetch(site.login)
            client.fetch(site.login, "POST", data={"user": "ann", "password": password})
            assert client.fetch(site.me).text == user
