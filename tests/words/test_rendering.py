"""When a crawl uses the browser."""

import pytest
from support.origin import Answer
from support.processes import command
from support.websites import page, word

import fetchonce

PROSE = (
    "Our bakery sells fresh bread and fine cakes to the whole town on every day of the week. " * 2
)
JAVASCRIPT = {"Content-Type": "text/javascript"}
SCRIPT = '<script src="/app.js" defer></script>'


def scripted_site(new_site, script, count, text=PROSE):
    """Its script gets the page's own word as `name`."""
    links = [f"/{word(n)}" for n in range(count)]
    site = new_site({link: page(f"{text} {link[1:]}", head=SCRIPT) for link in links})
    source = f"const name = location.pathname.slice(1); {script}"
    site.add({"/app.js": Answer(source, headers=JAVASCRIPT)})
    site.add({"/": page("home", *links)})
    return site


def rendered(result):
    return sum(page.rendered for page in result.pages)


def test_an_app_is_rendered_and_then_comes_from_the_cache(new_site, crawl_one):
    app = """<div id=app>Loading</div><script>
        app.innerHTML = location.pathname == '/' ? 'bread <a href=/a>cake</a>' : 'apple'</script>"""
    site = new_site({"/": app, "/a": app})
    assert crawl_one(site).words == {"loading": 1}
    result, asked = crawl_one(site, render="auto"), site.origin.count()
    assert result.words == {"apple": 1, "bread": 1, "cake": 1}
    assert crawl_one(site, render="auto") == crawl_one(site, render="always") == result
    assert site.origin.count() == asked


def test_pages_without_scripts_are_rendered_only_on_demand(new_site, crawl_one):
    site = new_site(
        {"/": page("home", "/a"), "/a": '<iframe src="/b"></iframe>', "/b": page("berry")}
    )
    plain, always = crawl_one(site, render="auto"), crawl_one(site, render="always")
    assert (rendered(plain), rendered(always)) == (0, 2)
    assert plain.words == always.words == {"home": 1, "berry": 1}


def test_scripts_that_add_nothing_are_only_sampled(new_site, crawl_one):
    result = crawl_one(scripted_site(new_site, "window.visits = 1", 30), render="auto")
    assert rendered(result) == 4
    assert result.words == crawl_one(result.url).words


def test_where_scripts_add_text_every_page_is_rendered(new_site, crawl_one):
    site = scripted_site(new_site, "document.body.append(` one${name} two${name} six${name}`)", 8)
    result = crawl_one(site, render="auto")
    assert all(result.words[f"one{word(n)}"] == result.words[word(n)] == 1 for n in range(8))
    assert result.words["bread"] == 16


@pytest.mark.parametrize(
    "lone",
    [
        "<p id=prices>Loading…</p>",
        "<div id=prices>\n</div>",
        "<script>onload = () => show(document.body)</script>",
        '<script src="/shop/app.js" defer></script>',
    ],
)
def test_a_page_that_differs_from_its_neighbours_is_sampled(lone, new_site, crawl_one):
    script = "function show(place) { place?.append(' rye costs little') }; show(window.prices)"
    site = scripted_site(new_site, script, 8)
    site.add({f"/{word(6)}": page(PROSE, head=SCRIPT) + lone})
    site.add({"/shop/app.js": Answer("show(document.body)", headers=JAVASCRIPT)})
    assert "rye" in crawl_one(site, render="auto").words


def test_settings_of_each_page_are_no_reason_to_render_it(new_site, crawl_one):
    site = scripted_site(new_site, "", 12)
    for n in range(12):
        settings = f'<script>var post = {{id: {n}, title: "a \\"{word(n)}\\""}}</script>'
        site.add({f"/{word(n)}": page(f"{PROSE} {word(n)}", head=settings)})
    assert rendered(crawl_one(site, render="auto")) == 3


def test_links_that_scripts_add_are_followed(new_site, crawl_one):
    script = "document.body.insertAdjacentHTML('beforeend', `<a href=/${name}/more></a>`)"
    site = scripted_site(new_site, script, 5)
    site.add({f"/{word(4)}/more": page("hidden")})
    assert "hidden" in crawl_one(site, render="auto").words


def test_a_script_can_send_the_start_page_to_another_site(new_site, crawl_one):
    new = new_site({"/": page("home", "/a"), "/a": page("apple")}, "new.localhost")
    old = new_site({"/": f"<script>location.replace('{new.home}')</script>"})
    result = crawl_one(old, render="auto")
    assert (result.url, set(result.words)) == (new.home, {"home", "apple"})


def test_the_browser_opens_nothing_that_robots_txt_disallows(new_site, crawl_one):
    frames = '<iframe src="/private/frame"></iframe><iframe src="/open"></iframe>'
    site = new_site({"/": page("home", "/away") + frames, "/open": page("open")})
    site.add({"/away": "<script>location = '/private/page'</script>"})
    site.add({"/robots.txt": Answer("User-agent: *\nDisallow: /private")})
    site.add({"/private/frame": page("secret")})
    assert set(crawl_one(site, render="always").words) == {"home", "open"}
    assert site.origin.count("/private/frame") == site.origin.count("/private/page") == 0
    assert "secret" in fetchonce.fetch(site.home, render=True, ttl="7d").text


@pytest.fixture
def no_browser(monkeypatch, tmp_path):
    monkeypatch.setenv("PATH", str(tmp_path))
    monkeypatch.setenv("PLAYWRIGHT_BROWSERS_PATH", str(tmp_path))


def test_without_a_browser_it_names_the_sites_that_need_one(new_site, no_browser, tmp_path):
    app = new_site({"/": page("Loading", head=SCRIPT)})
    plain = new_site({"/": page(PROSE, head=SCRIPT)})
    done = command("words", app.home, plain.home, cwd=tmp_path, text=True)
    assert done.returncode == 0
    assert app.home in done.stderr
    assert plain.home not in done.stderr
    assert "install" in done.stderr
    assert "bread" in (tmp_path / "words.csv").read_text()

    done = command("words", app.home, "--render", "always", cwd=tmp_path, text=True)
    assert done.returncode == 2
    assert "install" in done.stderr
