"""A rendered page as a response: its status, URL and encoding, and its place in the cache."""

import asyncio
import itertools

import pytest
from support.origin import Answer, redirect
from support.processes import command, python

import fetchonce


def test_a_rendered_page_is_stored_apart_from_its_source(site, origin):
    url = site.page("say('from', 'script')", headers={"X-Served-By": "origin"})
    raw, first, again = (fetchonce.fetch(url, render=render) for render in (False, True, True))
    assert "from-script" not in raw.text
    assert "from-script" in first.text
    assert first.text.startswith("<!DOCTYPE html><html>")
    assert first.headers["x-served-by"] == "origin"
    assert int(first.headers["content-length"]) == len(first.content)
    assert (first.cache_status, again.cache_status, again.text) == ("miss", "hit", first.text)
    assert fetchonce.fetch(url).text == raw.text
    assert origin.targets == ["/", "/"]


def test_a_rerun_starts_no_browser(site):
    url = site.page("say('from', 'script')")
    fetchonce.fetch(url, render=True)
    program = """
        import sys, fetchonce
        print(fetchonce.fetch(sys.argv[1], render=True).text, "fetchonce.net" in sys.modules)
    """
    output = python(program, url)
    assert "from-script" in output
    assert output.split()[-1] == "False"


def test_each_fragment_has_its_own_entry(site, origin):
    url = site.page("say('route', location.hash.slice(2))", path="/app")
    for _ in range(2):
        assert "route-one" in fetchonce.fetch(f"{url}#/one", render=True).text
        assert "route-two" in fetchonce.fetch(f"{url}#/two", render=True).text
    assert origin.count() == 2


def test_afetch_on_one_loop_after_another(site):
    for name in ("a", "b"):
        url = site.page(f"say('page', '{name}')", path=f"/{name}")
        assert f"page-{name}" in asyncio.run(fetchonce.afetch(url, render=True)).text


def test_fetch_many_gives_each_page_its_own_text(site):
    url = site.page("setTimeout(() => say('page', location.search.slice(1), 'end'), 20)")
    pages = fetchonce.fetch_many([f"{url}?{n}" for n in range(20)], render=True, per_host=12)
    assert [f"page-{n}-end" in page.text for n, page in enumerate(pages)] == [True] * 20


def test_the_get_command(site, tmp_path):
    url = site.page("say('from', 'script')", "<p id=here>")
    assert b"from-script" in command("get", "--render", url).stdout
    saved = tmp_path / "page.html"
    assert command("get", url, "--wait-for", "#here", "--render", "-o", saved).returncode == 0
    assert "from-script" in saved.read_text()
    assert fetchonce.fetch(url, render="#here").from_cache


@pytest.mark.parametrize(("status", "is_stored"), [(404, True), (403, False), (599, False)])
def test_the_status_is_the_servers(site, status, is_stored):
    url = site.page("say('from', 'script')", status=status)
    page = fetchonce.fetch(url, render="#absent")
    assert (page.status_code, "from-script" in page.text) == (status, True)
    assert fetchonce.fetch(url, render="#absent").from_cache == is_stored


@pytest.mark.parametrize(
    "source",
    [
        "<script>location.replace('/new')</script>",
        "<script>setTimeout(() => location = '/new', 200)</script>",
        "<meta http-equiv=Refresh content='0; URL=/new'>",
        "<meta http-equiv=refresh content='1;url=/new'>",
        "<body onload='document.forms[0].submit()'><form method=post action=/post></form>",
        None,
    ],
)
def test_redirects_of_every_kind_give_the_final_url_and_status(site, origin, source):
    new = site.page("say('at', location.pathname)", path="/new", status=404)
    origin.route("/post", lambda asked: redirect("new", 303))
    old = site.page(body=source) if source else origin.route("/", lambda asked: redirect("/new"))
    for is_stored in (False, True):
        page = fetchonce.fetch(old, render=True)
        assert (page.url, page.status_code, page.from_cache) == (new, 404, is_stored)
        assert [hop.url for hop in page.history] == [old]
        assert "at-/new" in page.text
    assert [asked.path for asked in origin.requests if asked.method == "GET"] == ["/", "/new"]


@pytest.mark.parametrize(
    "script",
    [
        "location = '/file'",
        "location = '/to-file'",
        "location = '/endless'",
        "location = '/nothing'",
        "link.click()",
        "link.download = 'saved'; link.click()",
        "form.submit()",
        "document.body.append(Object.assign(document.createElement('iframe'), {src: '/file'}))",
    ],
)
def test_a_page_that_starts_a_download_is_still_the_result(site, origin, script):
    def endless(asked):
        chunks = itertools.repeat(b"0" * 1000)
        return Answer(chunks, 501 if asked.method == "HEAD" else 200, {"Content-Type": "a/zip"})

    origin.serve("/file", "<p>file", headers={"Content-Disposition": "attachment"})
    origin.route("/to-file", lambda asked: redirect("/file"))
    origin.route("/endless", endless)
    origin.serve("/nothing", status=204)
    body = "<a id=link href=/file></a><form id=form method=post action=/file></form>"
    html = site.render(f"onload = () => {{ say('thank', 'you'); {script} }}", body, timeout="1h")
    assert "thank-you" in html


def test_a_refresh_header_is_a_redirect(site):
    new = site.page(path="/new")
    assert fetchonce.fetch(site.page(headers={"Refresh": "1; url=/new"}), render=True).url == new


@pytest.mark.parametrize("onward", ["location.reload()", "location = '/inside'"])
def test_a_cookie_set_by_a_script_opens_the_gate(origin, onward):
    def gate(asked):
        if asked.cookies.get("pass") == "yes":
            return "<p>welcome"
        return Answer(f"<script>document.cookie = 'pass=yes'; {onward}</script>", 403)

    origin.fallback = gate
    page = fetchonce.fetch(origin.url(), render=True)
    assert (page.status_code, "welcome" in page.text) == (200, True)


def test_pages_that_send_each_other_back_end_in_an_error(site):
    site.page("location = '/'", path="/back")
    with pytest.raises(fetchonce.TooManyRedirects):
        site.render("location = '/back'")


def test_links_stay_right_after_push_state(site, origin):
    html = site.render("history.pushState(null, '', '/deep/er')")
    assert f'<base href="{origin.url("/deep/er")}">' in html


def test_an_unchanged_source_is_rendered_again_when_it_expires(origin, clock):
    origin.sequence("/data", "old news", "new news")
    source = (
        "<body><script>fetch('/data').then(r => r.text()).then(t => document.write(t))</script>"
    )
    url = origin.serve("/", source, etag='"same"')
    assert "old news" in fetchonce.fetch(url, render=True).text
    clock.advance(7200)
    page = fetchonce.fetch(url, render=True)
    assert ("new news" in page.text, page.changed) == (True, True)


def test_refresh_loads_scripts_anew(site):
    for version in ("one", "two"):
        site.script("/app.js", f"say('v', '{version}')", {"Cache-Control": "max-age=600"})
        assert f"v-{version}" in site.render(body="<script src=/app.js></script>", refresh=True)


def test_a_page_whose_data_failed_for_the_moment_is_not_stored(site, origin):
    origin.sequence("/data", Answer("busy", 503), "ready")
    script = "fetch('/data').then(r => r.text()).then(text => say('is', text))"
    assert "is-busy" in site.render(script)
    assert "is-ready" in site.render(script)


@pytest.mark.parametrize(
    ("body", "headers"),
    [
        (b'{"a": "<b>"}', {"Content-Type": "application/json"}),
        (b"%PDF-1.7\0\xff", {"Content-Type": "application/pdf"}),
        (b"<p>file", {"Content-Type": "text/html", "Content-Disposition": "attachment"}),
        (b"<p>still", {"Content-Type": "text/html", "Content-Security-Policy": "sandbox"}),
        (b"plain words", {}),
        (b"", {"Content-Type": "text/html"}),
    ],
)
def test_what_is_no_page_comes_back_as_it_was_sent(origin, body, headers):
    assert fetchonce.fetch(origin.serve("/", body, headers=headers), render=True).content == body


@pytest.mark.parametrize(
    ("head", "encoding", "content_type"),
    [
        ("", "utf-8", "text/html"),
        ("", "utf-16", "text/html"),
        ("", "koi8-r", "text/html; charset=koi8-r"),
        ("<meta charset='windows-1251'/>", "cp1251", "text/html"),
        ("<meta charset='utf-8'/>", "utf-8", "application/xhtml+xml"),
    ],
)
def test_the_result_is_html_in_utf8(origin, head, encoding, content_type):
    source = (
        f"<html xmlns='http://www.w3.org/1999/xhtml'><head>{head}</head><body><p>Привет</p>"
        "<script>document.body.append('ми' + 'р\\ud800')</script></body></html>"
    )
    url = origin.serve("/", source.encode(encoding), headers={"Content-Type": content_type})
    page = fetchonce.fetch(url, render=True)
    assert page.headers["content-type"] == "text/html; charset=utf-8"
    assert all(word in page.content.decode() for word in ("Привет", "мир"))
    assert "1251" not in page.text


def test_a_post_is_rendered(origin):
    url = origin.route("/", lambda asked: f"<script>document.write({asked.form['n']} * 2)</script>")
    assert "<body>42" in fetchonce.fetch(url, "POST", data={"n": 21}, render=True).text
    assert origin.count() == 1


def test_max_body_holds_for_the_dom(site):
    with pytest.raises(fetchonce.BodyTooLarge):
        site.render("say('x'.repeat(20000))", max_body=10_000)


def test_a_dead_server_is_the_usual_error(origin):
    url = origin.route("/", lambda asked: Answer(b"<p>cut", headers={"Content-Length": 100}))
    with pytest.raises(fetchonce.NetworkError, match=url):
        fetchonce.fetch(url, render=True, retries=0)


@pytest.mark.parametrize("value", ["", "auto", 3, ["p"], "p[", "p >>> b"])
def test_a_bad_value_is_refused_by_name(site, value):
    with pytest.raises(fetchonce.UsageError, match="render cannot be"):
        site.render(render=value)
