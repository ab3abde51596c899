"""Cookies in the session pool: tracking costs no hit, and two logins never share."""

import secrets

import pytest
from crawlee import ConcurrencySettings, Request
from crawlee.sessions import Session, SessionPool
from support.origin import Answer, redirect

import fetchonce
from fetchonce.integrations.crawlee import CacheableCrawlee

NEWSLETTER = '<form method="post"><input name="csrf"></form>'


def visitor_id(asked):
    return [] if "visitor" in asked.cookies else [f"visitor={secrets.token_hex(16)}"]


def rolling_id(asked):
    return [f"visitor={secrets.token_hex(16)}"]


def visitor_id_and_default(asked):
    return [*visitor_id(asked), "region=eu"] if not asked.cookies else []


def id_from_the_api(asked):
    return visitor_id(asked) if asked.path == "/api" else []


@pytest.mark.parametrize("pool_size", [1, 10, 1000])
@pytest.mark.parametrize(
    ("tracker", "footer", "options"),
    [
        (visitor_id, "", {}),
        (rolling_id, "", {}),
        (visitor_id, NEWSLETTER, {}),
        (rolling_id, NEWSLETTER, {"ttl": "1h"}),
        (visitor_id_and_default, "", {"ttl": "1h"}),
        (id_from_the_api, "", {}),
    ],
)
def test_tracking_cookies_cost_a_second_crawl_no_request(
    crawl, origin, pool_size, tracker, footer, options
):
    origin.fallback = lambda asked: Answer(
        asked.path + footer * (asked.path != "/api"),
        headers=[("Set-Cookie", line) for line in tracker(asked)],
    )
    urls = [origin.url(f"/{number}") for number in range(40)]

    async def handler(context):
        await context.send_request(origin.url("/api"))

    def run():
        pool = SessionPool(max_pool_size=pool_size)
        return crawl(urls, CacheableCrawlee(**options), handler=handler, session_pool=pool)

    cold = run()
    origin.requests.clear()
    assert run() == cold
    assert (len(cold), origin.targets) == (40, [])


@pytest.fixture
def site(origin):
    """It keeps a visitor's session id when they log in."""
    accounts = {}

    def form(asked):
        sid = asked.cookies.get("sid") or secrets.token_hex(16)
        page = f'<form method="post"><input name="csrf" value="{sid[::-1]}"></form>'
        return Answer(page, headers={"Set-Cookie": f"sid={sid}"})

    def log_in(asked):
        if asked.form["csrf"][::-1] != asked.cookies.get("sid"):
            return Answer("another session's form", 400)
        accounts[asked.cookies["sid"]] = asked.form["user"]
        return redirect("/me", 303)

    origin.route("/form", form)
    origin.route("/login", log_in)
    origin.route("/me", lambda asked: accounts.get(asked.cookies.get("sid"), "nobody"))
    return origin


def filled_in(form, user):
    return f"user={user}&csrf={form.split(chr(34))[5]}".encode()


def test_two_sessions_that_load_the_form_first_each_get_their_own_account(
    caller, site, client_class
):
    for users in [("ann", "bob"), ("cat", "dan")]:
        client, sessions = caller(client_class()), [Session(), Session()]
        forms = [client.get(site.url("/form"), session).text for session in sessions]
        assert [client.get(site.url("/me"), session).text for session in sessions] == ["nobody"] * 2
        for user, form, session in zip(users, forms, sessions, strict=True):
            client.get(site.url("/login"), session, method="POST", payload=filled_in(form, user))
        assert tuple(client.get(site.url("/me"), session).text for session in sessions) == users
        client.end()


@pytest.mark.parametrize("is_bound", [True, False])
def test_logins_in_one_pool_work_on_every_run(crawl, site, is_bound):
    async def handler(context):
        user, form = context.request.label, (await context.http_response.read()).decode()
        await context.send_request(site.url("/login"), method="POST", payload=filled_in(form, user))
        seen[user] = (await (await context.send_request(site.url("/me"))).read()).decode()

    for users in [("ann", "bob"), ("bob", "ann"), ("cat", "dan")]:
        seen = {}
        # Each is used once, so that chance cannot give one session to both users.
        sessions = (Session(id=str(n), max_usage_count=1) for n in range(10_000))
        pool = SessionPool(max_pool_size=2, create_session_function=sessions.__next__)
        requests = [
            Request.from_url(
                site.url("/form"),
                label=user,
                unique_key=user,
                session_id=str(number) if is_bound else None,
            )
            for number, user in enumerate(users)
        ]
        at_once = ConcurrencySettings(1, 2 if is_bound else 1, desired_concurrency=1 + is_bound)
        crawl(requests, handler=handler, session_pool=pool, concurrency_settings=at_once)
        assert seen == {user: user for user in users}


def test_identity_keeps_the_pages_behind_a_login(caller, site):
    for _ in range(2):
        client, session = caller(identity="ann"), Session()
        payload = filled_in(client.get(site.url("/form"), session).text, "ann")
        client.get(site.url("/login"), session, method="POST", payload=payload)
        client.end()
        assert client.get(site.url("/me"), session).text == "ann"
    assert (site.count("/login"), site.count("/me")) == (2, 1)


def test_cookies_that_the_user_supplied_get_their_own_pages(caller, origin, client_class):
    url = origin.route("/", lambda asked: str(asked.cookies))
    ids = [secrets.token_hex(16) for _ in range(2)]
    for sid in ids * 2:
        session = Session(cookies={"sid": sid})
        assert caller(client_class()).get(url, session).text == str({"sid": sid})
    assert origin.count() == 2


def test_a_requests_own_cookie_header_replaces_the_sessions(caller, origin):
    url = origin.route("/", lambda asked: str(asked.cookies))
    client, session = caller(), Session(cookies={"jar": "1"})
    assert client.get(url, session, headers={"Cookie": "own=1"}).text == str({"own": "1"})
    assert client.get(url, session).text == str({"jar": "1"})


def test_a_choice_kept_in_a_cookie_gets_its_own_pages(crawl, origin):
    price = origin.route("/price", lambda asked: asked.cookies.get("currency", "USD"))
    origin.route("/eur", lambda asked: Answer("chosen", headers={"Set-Cookie": "currency=EUR"}))
    prices = []

    async def handler(context):
        prices.append(await (await context.send_request(price)).read())

    for start in [origin.url("/eur"), price] * 2:
        crawl(start, handler=handler)
    assert (prices, origin.count()) == ([b"EUR", b"USD"] * 2, 3)


def test_the_pool_hands_a_stored_visitor_id_to_one_session_only(crawl, origin):
    api = origin.route(
        "/api", lambda asked: Answer("data", headers={"Set-Cookie": rolling_id(asked)[0]})
    )
    urls = [origin.serve(f"/{number}", "page") for number in range(10)]
    fetchonce.fetch(api)
    holders = set()

    async def handler(context):
        assert (await context.send_request(api)).from_cache
        holders.update(context.session.id for _ in context.session.cookies)

    assert (len(crawl(urls, handler=handler)), len(holders)) == (10, 1)


def test_a_page_stored_with_a_choice_is_not_shown_to_a_pool_that_made_none(crawl, origin):
    price = origin.route("/price", lambda asked: asked.cookies.get("currency", "USD"))
    choose = origin.serve("/eur", "chosen", headers={"Set-Cookie": "currency=EUR"})

    async def handler(context):
        assert await (await context.send_request(price)).read() == b"EUR"

    assert crawl(choose, handler=handler) == {choose: "chosen"}
    assert crawl(price) == {price: "USD"}


def test_a_post_added_to_a_crawl_that_had_none_succeeds_by_its_retry(crawl, site):
    site.route("/comments", lambda asked: site.routes["/form"](asked).body)
    first = site.url("/form")

    async def visit_comments(context):
        await context.send_request(site.url("/comments"))

    async def post(context):
        form = (await (await context.send_request(site.url("/comments"))).read()).decode()
        reply = await context.send_request(
            site.url("/login"), method="POST", payload=filled_in(form, "ann")
        )
        assert await reply.read() == b"ann"

    crawl(first, handler=visit_comments)
    other = site.serve("/other", "page", headers={"Set-Cookie": f"sid={secrets.token_hex(16)}"})
    assert crawl(other, handler=post) == {other: "page"}
