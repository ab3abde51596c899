"""What a page may load, and what its HTML includes."""

import re

import pytest
from support.origin import Answer, redirect
from support.processes import command

import fetchonce


def text_of(html):
    return re.sub(r"<(script|style|title)>.*?</\1>|<[^>]*>", " ", html, flags=re.S).split()


def test_images_styles_fonts_and_media_are_not_loaded(site, origin):
    body = """
        <link rel=stylesheet href=/a.css><link rel=icon href=/a.ico><link rel=manifest href=/m>
        <link rel=preload as=font href=/b.woff crossorigin><link rel=prefetch href=/next>
        <style>@import "/b.css"; @font-face { font-family: f; src: url(/a.woff) }
        p { font-family: f; background: url(/b.png) }</style>
        <p>text<img src=/a.png><video autoplay src=/a.mp4 poster=/c.png></video>
    """
    script = "navigator.sendBeacon('/beacon'); new Image().src = '/d.png'; document.body.offsetTop"
    assert text_of(site.render(script, body, timeout="1h")) == ["text"]
    assert origin.targets == ["/"]


def test_analytics_are_blocked(origin):
    """The origin is the proxy, and so sees what is asked of every host."""
    hosts = ["www.google-analytics.com", "mc.yandex.ru", "cdn.localhost"]
    origin.serve("/", "".join(f"<script src=//{host}/tag.js></script>" for host in hosts))
    fetchonce.fetch("http://site.localhost/", render=True, proxy=origin.url())
    assert origin.targets == ["http://site.localhost/", "http://cdn.localhost/tag.js"]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_an_adblock_list_blocks_what_it_names(site, origin, tmp_path, encoding):
    rules = ["/ads/*", "! a comment", "@@/ads/kept.js", "||spy.localhost^", "/api$xhr", "##.banner"]
    path = tmp_path / "list.txt"
    path.write_bytes("\r\n".join(rules).encode(encoding))
    spy = origin.url("/spy.js", host="spy.localhost")
    sources = ["/ads/banner.js", "/ads/kept.js", "/api.js", spy]
    body = "".join(f"<script src={source}></script>" for source in sources)
    site.render("fetch('/api')", body + "<iframe src=/ads/frame></iframe>", adblock=path)
    assert sorted(origin.targets) == ["/", "/ads/kept.js", "/api.js"]


def test_a_changed_list_is_another_entry(site, tmp_path):
    site.script("/ad.js", "say('buy', 'now')")
    url, path = site.page(body="<script src=/ad.js></script>"), tmp_path / "list.txt"
    path.write_text("/ad.js")
    assert b"<body>" in (blocked := command("get", url, "--render", "--adblock", path).stdout)
    assert b"buy-now" not in blocked
    assert fetchonce.fetch(url, render=True, adblock=[path]).from_cache
    path.write_text("/another.js")
    assert "buy-now" in fetchonce.fetch(url, render=True, adblock=path).text
    assert "buy-now" in fetchonce.fetch(url, render=True).text


@pytest.mark.parametrize(
    ("content", "cause"),
    [(None, "No such file"), (b"\x1f\x8b\x08\0", "plain text"), (b"<html>", "plain text")],
)
def test_a_bad_list_is_refused_at_once(origin, tmp_path, content, cause):
    path = tmp_path / "list.txt"
    if content is not None:
        path.write_bytes(content)
    done = command("get", origin.url(), "--render", "--adblock", path, text=True)
    assert (done.returncode, origin.count()) == (2, 0)
    assert all(part in done.stderr for part in ("--adblock", "list.txt", cause))


def test_frames_are_included_in_place(site, other_site, origin):
    other_site.page("setTimeout(() => say('far', 'frame'), 300)", "<a href=x></a>", "/in/far")
    far = other_site.origin.url("/in/far", host="far.localhost")
    site.page("say('near', 'frame')", f"<iframe src={far}></iframe>", "/near")
    origin.route("/moved", lambda asked: redirect("/near"))
    body = """
        one <iframe src=/moved></iframe> two <iframe srcdoc="<p>inline"></iframe>
        <iframe sandbox srcdoc="<p>sandboxed"></iframe> <iframe id=empty></iframe>
        <div style="height: 99999px"></div><iframe loading=lazy srcdoc="<p>lazy"></iframe>
        <noscript><b></b></noscript>
    """
    html = site.render("empty.contentDocument.body.append('written')", body)
    words = text_of(re.sub(r'srcdoc="[^"]*"', "", html))
    assert " ".join(words) == "one far-frame near-frame two inline sandboxed written lazy"
    assert f'<div data-frame="{far}"><a href="{far.removesuffix("far")}x">' in html
    assert "<noscript><b></b></noscript>" in html


def test_a_frame_that_fails_adds_nothing(site, origin):
    origin.serve("/secret", "<p>secret", headers={"X-Frame-Options": "DENY"})
    origin.route("/cut", lambda asked: Answer(b"<p>cut", headers={"Content-Length": 99}))
    body = "own <iframe src=/secret></iframe><iframe src=/cut></iframe>"
    assert text_of(site.render(body=body)) == ["own"]


def test_a_frameset_becomes_a_body(site, origin):
    site.page("say('left', 'side')", path="/left")
    site.page("say('right', 'side')", path="/right")
    source = "<frameset cols=*,*><frame src=left><frameset rows=*><frame src=right></frameset>"
    html = fetchonce.fetch(origin.serve("/", source + "</frameset>"), render=True).text
    assert text_of(html) == ["left-side", "right-side"]
    assert "<frame" not in html


def test_open_shadow_roots_are_included_as_they_are_shown(site):
    body = """
        <x-card><b slot=name>slotted</b><i slot=nowhere>unshown</i></x-card>
        <div><template shadowrootmode=open>declared</template></div><p id=shut></p>
    """
    script = """
        let made = 0;
        customElements.define('x-card', class extends HTMLElement {
            constructor() {
                super();
                this.attachShadow({mode: 'open'}).innerHTML =
                    `before${++made} <slot name=name>unused</slot> <slot>fallback</slot> <p></p>`;
                const inner = this.shadowRoot.querySelector('p').attachShadow({mode: 'open'});
                setTimeout(() => inner.append('nested'), 100);
            }
        });
        shut.attachShadow({mode: 'closed'}).append('closed');
    """
    assert text_of(site.render(script, body)) == [
        "before1",
        "slotted",
        "fallback",
        "nested",
        "declared",
    ]


def test_a_deep_tree_is_read_whole(site):
    script = """
        let inner = document.body.attachShadow({mode: 'open'});
        for (let depth = 0; depth < 6000; depth++)
            inner = inner.appendChild(document.createElement('b'));
        inner.append('bottom');
    """
    assert text_of(site.render(script)) == ["bottom"]


def test_a_strict_policy_and_changed_builtins_do_not_hinder_reading(site):
    policy = {"Content-Security-Policy": "require-trusted-types-for 'script'; style-src 'none'"}
    script = """
        Array.from = JSON.stringify = window.Promise = window.setTimeout = null;
        Array.prototype.toJSON = () => 'broken';
        document.body.attachShadow({mode: 'open'}).append('shown')
    """
    page = fetchonce.fetch(site.page(script, headers=policy), render=True, timeout="1h")
    assert text_of(page.text) == ["shown"]


def test_a_page_cannot_read_local_files(site, tmp_path):
    (secret := tmp_path / "secret.html").write_text("top secret")
    script = f"fetch('{secret.as_uri()}').then(r => r.text()).then(say); location = frame.src"
    assert "top secret" not in site.render(
        script, f"<iframe id=frame src={secret.as_uri()}></iframe>"
    )
