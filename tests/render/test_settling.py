"""How long a page is waited for, and what hostile or careless pages can cost."""

import base64
import hashlib
import random
import threading
import time

import pytest
from support.origin import HANG_UP, Answer

import fetchonce
from fetchonce.net.browser.settling import PATIENCE_SECONDS, Activity, Report

# With this limit, a render that waits for it runs into the test's own.
NO_HURRY = {"timeout": "1h"}


@pytest.fixture
def silent(origin):
    """`/silent` never answers."""
    is_over = threading.Event()
    origin.route("/silent", lambda asked: is_over.wait() and HANG_UP)
    yield
    is_over.set()


LATE = {
    "timer": "setTimeout(done, 500)",
    "timer with source text": "setTimeout('done()', 100)",
    "chain of timers": "let n = 0; (function next() { n++ < 5 ? setTimeout(next, 60) : done() })()",
    "interval": "let n = 0, id = setInterval(() => n++ == 3 && (clearInterval(id), done()), 80)",
    "frames": "let n = 0; (function next() { n++ < 9 ? requestAnimationFrame(next) : done() })()",
    "slices of work": "const c = new MessageChannel(), end = Date.now() + 300;"
    " (c.port1.onmessage = () => Date.now() > end ? done() : c.port2.postMessage(0))()",
    "idle callback": "requestIdleCallback(done)",
    "fetch": "fetch('/slow').then(r => r.text()).then(() => fetch('/slow?2')).then(done)",
    "unread fetch": "fetch('/slow').then(() => setTimeout(done, 50))",
    "xhr": "const x = new XMLHttpRequest(); x.onload = done; x.open('POST', '/slow'); x.send('a')",
    "import": "import('/slow').then(done)",
    "script": "document.head.append(Object.assign(document.createElement('script'),"
    " {src: '/slow', onload: done}))",
    "style sheet": "document.head.append(Object.assign(document.createElement('link'),"
    " {rel: 'stylesheet', href: '/slow', onload: done}))",
    "worker": "new Worker('/worker.js').onmessage = done",
    "database": "indexedDB.open('db').onsuccess = done",
    "coming into view": "new IntersectionObserver(([e]) => e.isIntersecting && done())"
    ".observe(document.querySelector('p'))",
    "layout": "document.querySelector('p').offsetWidth > 1000 && done()",
    "dialogs": "alert('a'); confirm('b'); prompt('c'); print(); onbeforeunload = () => 'd'; done()",
    "pop-up": "open('/slow'); close(); done()",
    "download": "Object.assign(document.createElement('a'), {href: 'data:,x', download: 'x'})"
    ".click(); setTimeout(done, 50)",
    "mail link": "location = 'mailto:a@example.org'; setTimeout(done, 50)",
    "going back": "onload = () => (history.back(), history.go(-2), setTimeout(done, 100))",
    "going blank": "onload = () => (location = 'about:blank', setTimeout(done, 100))",
    "distant timer": "setTimeout(() => {}, 3e6); setInterval(() => {}, 6e4); done()",
}


@pytest.mark.parametrize("script", LATE.values(), ids=LATE)
def test_what_a_page_is_about_to_do_is_waited_for(site, origin, script):
    def slow(asked):
        time.sleep(0.2)
        return Answer("0", headers={"Content-Type": "text/javascript", "Cache-Control": "no-store"})

    origin.route("/slow", slow)
    site.script("/worker.js", "fetch('/slow').then(() => postMessage(1))")
    source = f"function done() {{ say('all', 'done') }}; {script}"
    assert "all-done" in site.render(source, "<p style='margin-top: 1500px'>text</p>", **NO_HURRY)


def test_a_page_that_only_says_loading_is_waited_for(site):
    script = f"setTimeout(() => say('at', 'last'), {PATIENCE_SECONDS * 1000 + 500})"
    assert "at-last" in site.render(script, "Loading…")


def test_pages_that_never_rest_end_with_their_late_text(site, origin):
    origin.serve("/poll", "nothing new")
    restless = [
        "setInterval(() => fetch('/poll?' + Math.random()), 100)",
        "(function poll() { fetch('/poll').then(r => r.text()).then(poll) })()",
        "setInterval(() => document.title = Date.now(), 1)",
        "(function draw() { requestAnimationFrame(draw) })()",
    ]
    urls = [
        site.page(f"setTimeout(() => {{ say('late', 'text'); {script} }}, 500)", path=f"/{number}")
        for number, script in enumerate(restless)
    ]
    for page in fetchonce.fetch_many(urls, render=True, **NO_HURRY):
        assert "late-text" in page.text


@pytest.mark.usefixtures("silent")
def test_a_long_poll_is_given_up(site):
    url = site.page("setTimeout(() => { say('late', 'text'); fetch('/silent') }, 100)")
    assert "late-text" in fetchonce.fetch(url, render=True, timeout=4).text
    assert fetchonce.fetch(url, render=True).from_cache


@pytest.mark.usefixtures("silent")
def test_endless_pages_cost_one_time_limit_and_give_what_they_have(site):
    endless = [
        "while (true);",
        "setInterval(() => { while (true); }, 10)",
        "while (true) alert('again')",
        "while (true) console.log('noise'.repeat(1000))",
        "setInterval(() => say('more'), 50)",
        "document.write('<script src=/silent></scr' + 'ipt>')",
    ]
    urls = [
        site.page(f"say('so', 'far'); {script}", path=f"/{number}")
        for number, script in enumerate(endless)
    ]
    for page in fetchonce.fetch_many(urls, render=True, timeout=5):
        assert "so-far" in page.text
    assert "so-far" in fetchonce.fetch(urls[0], render=True, offline=True).text
    with pytest.raises(fetchonce.NotCached):  # Its script may come the next time.
        fetchonce.fetch(urls[-1], render=True, offline=True)
    assert "still-working" in site.render("say('still', 'working')")


def test_a_page_that_reloads_for_ever_is_let_go(site, origin):
    assert "so-far" in site.render("say('so', 'far'); onload = () => location.reload()", **NO_HURRY)
    assert origin.count() < 10


def test_a_selector_is_waited_for_beyond_the_usual_patience(site):
    delay = PATIENCE_SECONDS * 1000 + 500
    script = f"setTimeout(() => host.attachShadow({{mode: 'open'}}).innerHTML = '<hr>', {delay})"
    body = "<div id=host></div>This page has some text of its own."
    assert '<div id="host"><hr></div>' in site.render(script, body, render="hr")


@pytest.mark.parametrize(
    ("script", "body"),
    [
        ("host.attachShadow({mode: 'open'}).innerHTML = '<hr>'", "<div id=host></div>"),
        ("", "<div id=host><template shadowrootmode=open><hr></template></div>"),
    ],
)
def test_a_selector_leads_into_a_shadow_root_as_in_the_result(site, script, body):
    assert '<div id="host"><hr></div>' in site.render(script, body, render="body #host > hr")


def test_a_selector_that_never_matches_is_an_error_and_stores_nothing(site):
    with pytest.raises(fetchonce.Timeout, match=r"no element matched '#absent' within 1 s"):
        site.render(render="#absent", timeout=1)
    with pytest.raises(fetchonce.NotCached):
        site.render(render="#absent", offline=True)


def test_the_first_server_sent_events_reach_the_page(site, origin):
    def events():
        yield b"data: first\n\n"
        while True:
            time.sleep(0.1)
            yield b": still here\n\n"

    origin.route("/events", lambda _: Answer(events(), 200, {"Content-Type": "text/event-stream"}))
    script = "new EventSource('/events').onmessage = e => (say('got', e.data), e.target.close())"
    assert "got-first" in site.render(script, **NO_HURRY)


def test_a_web_socket_reaches_the_page(site, origin):
    def greet(asked):
        key = asked.headers["Sec-WebSocket-Key"] + "258EAFA5-E914-47DA-95CA-C5AB0DC85B11"
        asked.connection.sendall(
            b"HTTP/1.1 101 OK\r\nUpgrade: websocket\r\nConnection: Upgrade\r\n"
            b"Sec-WebSocket-Accept: %s\r\n\r\n\x81\x02hi"
            % base64.b64encode(hashlib.sha1(key.encode()).digest())
        )
        return HANG_UP

    origin.route("/socket", greet)
    script = "new WebSocket(`ws://${location.host}/socket`).onmessage = e => say('got', e.data)"
    assert "got-hi" in site.render(script)


def report(next_timer=None, text_length=10, is_still=True, is_blank=False):
    return Report(False, is_still, next_timer, text_length, True, is_blank)


def test_a_blank_page_gets_longer_for_its_first_text():
    activity = Activity(0, request_seconds=10)
    assert activity.pause(report(next_timer=3, is_blank=True), 0) == 3
    assert activity.pause(report(next_timer=60, is_blank=True), 0) is None
    assert activity.pause(report(next_timer=3, text_length=15, is_blank=True), 1) is None


@pytest.mark.parametrize("at_once", [True, False], ids=["at once", "each adding text"])
def test_a_slow_query_after_quick_ones_to_the_same_path_is_no_poll(at_once):
    activity = Activity(0, request_seconds=10)
    if at_once:
        activity.began("slow", "http://a/graphql", 0)
    for number in range(5):
        activity.began(str(number), "http://a/graphql", 0)
        activity.ended(str(number), 0)
        activity.pause(report(text_length=10 if at_once else 10 + number), 0)
    if not at_once:
        activity.began("slow", "http://a/graphql", 0)
    assert activity.pause(report(), 2 * PATIENCE_SECONDS) is not None


def test_a_still_page_is_not_waited_for():
    activity = Activity(0, request_seconds=10)
    activity.began("1", "http://a/data", 0)
    assert activity.pause(report(), 0.1) is not None
    activity.ended("1", 0.2)
    assert activity.pause(report(), 0.2) is None
    assert activity.pause(report(next_timer=PATIENCE_SECONDS + 1), 0.2) is None


@pytest.mark.parametrize("seed", range(20))
def test_any_polling_that_adds_no_text_settles(seed):
    pick = random.Random(seed)
    activity, now, paths = Activity(0, request_seconds=10), 0.0, pick.randint(1, 3)
    for number in range(10_000):
        path = number if seed % 2 else number % paths
        activity.began(str(number), f"http://a/{path}?{pick.random()}", now)
        said = report(pick.choice([None, pick.random()]), pick.randint(5, 6), pick.random() < 0.5)
        if activity.pause(said, now) is None:
            break
        now += pick.uniform(0.01, 0.3)
        activity.ended(str(number), now)
    assert PATIENCE_SECONDS <= now < 3 * PATIENCE_SECONDS
