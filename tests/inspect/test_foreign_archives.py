"""Imports of what other programs wrote."""

import gzip
import io
import json
import random
import shutil
import subprocess

import pytest
from playwright.sync_api import sync_playwright
from support.origin import Answer, redirect
from warcio.statusandheaders import StatusAndHeaders
from warcio.warcwriter import WARCWriter

import fetchonce
from fetchonce.client.archives.capture import Damaged
from fetchonce.client.archives.json_stream import JsonStream

HOME = """<!doctype html><meta charset=utf-8><title>Grüße</title>
<img src=/image.png><script src=/moved></script><link rel=stylesheet href=/chunked.css>
<iframe src=/latin></iframe><img src=/missing><img src=/broken>""".encode()
BODIES = {
    "/": HOME,
    "/image.png": b"\x89PNG\r\n" + random.Random(1).randbytes(3000),
    "/moved": b"var zipped = 1;",
    "/chunked.css": b"a { color: red }",
    "/latin": "<p>café</p>".encode("latin-1"),
}


@pytest.fixture
def shop(origin):
    origin.serve("/", HOME, headers={"Content-Type": "text/html", "Set-Cookie": "session=s3cret"})
    origin.serve("/image.png", BODIES["/image.png"], headers={"Content-Type": "image/png"})
    origin.route("/moved", lambda asked: redirect("/zipped.js", 301))
    zipped = {"Content-Type": "text/javascript", "Content-Encoding": "gzip"}
    origin.serve("/zipped.js", gzip.compress(BODIES["/moved"]), headers=zipped)
    style = {"Content-Type": "text/css"}
    origin.route("/chunked.css", lambda asked: Answer(iter([b"a { color", b": red }"]), 200, style))
    latin = {"Content-Type": "text/html; charset=iso-8859-1"}
    origin.serve("/latin", BODIES["/latin"], headers=latin)
    origin.serve("/broken", b"sorry", 500)
    return origin


def check_replay(client, shop, archive):
    shop.stop()
    client.cache.import_(archive)
    for path, body in BODIES.items():
        for headers in ({}, {"User-Agent": "another", "Authorization": "Bearer any"}):
            assert client.fetch(shop.url(path), headers=headers).content == body
    assert client.cache.variants(shop.url("/broken")) == []
    assert client.cookies == {}
    assert client.cache.show(shop.url("/latin")).tags == ["private", "imported"]


@pytest.mark.parametrize("flags", [[], ["--no-warc-compression"]])
def test_wget(client, shop, tmp_path, flags):
    options = ["-q", "--no-config", "--page-requisites", "--tries=1", "--warc-file=shop", *flags]
    subprocess.run(["wget", *options, shop.url()], cwd=tmp_path, check=False)
    check_replay(client, shop, next(tmp_path.glob("shop.warc*")))


def test_chromium(shop, tmp_path):
    path = tmp_path / "shop.har"
    loopback_only = "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"
    with sync_playwright() as playwright:
        program = shutil.which("chromium")
        browser = playwright.chromium.launch(executable_path=program, args=[loopback_only])
        context = browser.new_context(record_har_path=path)
        context.new_page().goto(shop.url(), wait_until="networkidle", timeout=120_000)
        context.close()
        browser.close()
    check_replay(fetchonce.Client(), shop, path)


def har_entry(url, text="page", status=200, headers=(), when="2024-05-01T10:00:00.000Z", **request):
    content = {"size": 4} if text is None else {"size": len(text), "text": text}
    listed = [{"name": name, "value": value} for name, value in dict(headers).items()]
    return {
        "startedDateTime": when,
        "request": {"method": "GET", "url": url, "headers": [], **request},
        "response": {"status": status, "headers": listed, "content": content},
    }


@pytest.fixture
def har(tmp_path):
    def write(*entries, encoding="utf-8"):
        text = json.dumps(
            {"log": {"pages": [{}], "entries": entries}}, indent=1, ensure_ascii=False
        )
        (tmp_path / "a.har").write_text(text, encoding, newline="\r\n")
        return tmp_path / "a.har"

    return write


def test_what_cannot_stand_for_a_page_is_left_out(elsewhere, har):
    url, login = "http://localhost/", {"mimeType": "application/json", "text": '{"password": "x"}'}
    done = elsewhere.cache.import_(
        har(
            har_entry(url, "second", when="2024-05-01T13:00:00+02:00"),
            har_entry(url, "first"),
            *(har_entry(url, status=status) for status in (101, 206, 304, 403, 503)),
            har_entry(url, None),
            har_entry(url, "", status=0),
            har_entry("data:text/plain,a"),
            har_entry(url, method="DELETE"),
            har_entry(url, method="POST", postData=login),
            encoding="utf-8-sig",
        )
    )
    assert done.entries == 1
    assert done.skipped == {
        "of a status that is not stored": 5,
        "recorded without their whole body": 2,
        "not http or https": 1,
        "writes or logins": 2,
        "older than what is stored": 1,
    }
    assert elsewhere.fetch(url).text == "second"


def test_searches_stay_apart(elsewhere, har):
    url, posted = "http://localhost/", {"mimeType": "application/json"}
    searches = [
        har_entry(url, q, method="POST", postData=posted | {"text": json.dumps({"q": q})})
        for q in "ab"
    ]
    elsewhere.cache.import_(har(*searches))
    assert elsewhere.fetch(url, "POST", json={"q": "a"}, cache_post=True).text == "a"
    with pytest.raises(fetchonce.NotCached):
        elsewhere.fetch(url, "POST", json={"q": "c"}, cache_post=True)


@pytest.mark.parametrize("charset", ["utf-8", "shift_jis", "iso-8859-1", "unknown"])
def test_text_reads_as_it_did_in_the_browser(elsewhere, har, charset):
    headers = {"content-type": f"text/html; charset={charset}", "content-encoding": "br"}
    headers |= {":status": "200", "content-length": "3"}
    elsewhere.cache.import_(har(har_entry("http://localhost/", "世界", headers=headers)))
    page = elsewhere.fetch("http://localhost/")
    assert page.text == "世界"
    assert dict(page.headers).keys() <= {"content-type", "Content-Type", "Content-Length"}
    assert page.headers["content-length"] == str(len(page.content))


def test_renewing_an_import_with_credentials_does_not_share_the_answer(origin, har):
    url = origin.route("/", lambda asked: asked.headers.get("Authorization", "public"))
    client = fetchonce.Client()
    client.cache.import_(har(har_entry(url, "archived")))
    assert client.fetch(url, headers={"Authorization": "ann"}).text == "ann"
    assert client.fetch(url, headers={"Authorization": "bob"}, ttl="forever").text == "archived"
    assert client.fetch(url).text == "public"
    assert client.fetch(url, headers={"Authorization": "bob"}).text == "bob"


@pytest.mark.parametrize(
    ("text", "said"),
    [
        ("{}", "no log.entries"),
        ('{"log": {"entries": [{}]}}', "entry 1 has no 'request'"),
        ('{"log": {"entries": [7]}}', "entry 1 is malformed"),
        ('{"log": {"entries": [', "cut off"),
        ("[" * 200_000, "nested"),
        ("1" * 5000, "JSON"),
        ('{"log": {"entries": []} "a"}', "not valid JSON at '\"a\"}'"),
        ('{"log": {"entries": []}}{}', "goes on after"),
        (b'{"\xe9": 1}', "not valid UTF-8"),
    ],
    ids=range(9),
)
def test_a_bad_har_is_explained(elsewhere, tmp_path, text, said):
    (tmp_path / "a.har").write_bytes(text if isinstance(text, bytes) else text.encode())
    with pytest.raises(fetchonce.UsageError, match=said):
        elsewhere.cache.import_(tmp_path / "a.har")


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16"])
def test_half_a_character_spoils_nothing_else(elsewhere, tmp_path, encoding):
    entries = [har_entry("http://localhost/", "a\ud83d 😀", headers={"x-cut": "\udc00"})]
    log = {"pages": [{"title": "cut \ud83d"}], "entries": entries}
    (tmp_path / "a.har").write_text(json.dumps({"log": log}), encoding)
    assert elsewhere.cache.import_(tmp_path / "a.har") == (1, {})
    assert elsewhere.fetch("http://localhost/").text == "a\ufffd 😀"


def test_json_reads_the_same_wherever_its_pieces_end():
    class Trickle(io.StringIO):
        def read(self, size):
            return super().read(choose.randint(1, 9))

    def value(depth):
        plain = choose.choice([None, False, -1.5e-300, 10**30, "", 'a"\\ é😀' * 3])
        members = [value(depth - 1) for _ in range(choose.randrange(3) if depth else 0)]
        return choose.choice([plain, members, {f"k{n}": v for n, v in enumerate(members)}])

    choose = random.Random(2)
    for _ in range(300):
        items = [value(2) for _ in range(choose.randrange(4))]
        document = {"a": value(2), "log": {"b": value(2), "entries": items, "c": value(2)}}
        text = json.dumps(document, indent=choose.choice([None, 2]))
        assert list(JsonStream(Trickle(text), 10**6).items(("log", "entries"))) == items
        with pytest.raises(Damaged, match="cut off"):
            list(JsonStream(Trickle(text[: choose.randrange(1, len(text))]), 10**6).items(("log",)))


def test_a_har_entry_that_is_too_large_to_parse_is_refused(elsewhere, tmp_path):
    start, end = json.dumps({"log": {"entries": [har_entry("http://a.localhost/", "@")]}}).split(
        "@"
    )
    text = gzip.compress(b"a" * 2**20) * 257
    path = tmp_path / "a.har.gz"
    path.write_bytes(gzip.compress(start.encode()) + text + gzip.compress(end.encode()))
    with pytest.raises(fetchonce.UsageError, match="an entry of over 256 MiB"):
        elsewhere.cache.import_(path)


def write_warc(path, *exchanges):
    with open(path, "wb") as file:
        writer = WARCWriter(file, gzip=True)
        for method, url, headers, body, fields in exchanges:
            asked = StatusAndHeaders(f"{method} / HTTP/1.1", [], is_http_request=True)
            head = StatusAndHeaders("200 OK", list(headers.items()), "HTTP/1.1")
            details = {"http_headers": head, "warc_headers_dict": fields}
            writer.write_request_response_pair(
                writer.create_warc_record(url, "request", http_headers=asked),
                writer.create_warc_record(url, "response", io.BytesIO(body), len(body), **details),
            )
    return path


def test_a_warc_whose_requests_follow_their_responses(tmp_path):
    url, zipped = "http://localhost/", {"Content-Encoding": "gzip"}
    client = fetchonce.Client(offline=True, max_body="1MB")
    path = write_warc(
        tmp_path / "a.warc.gz",
        ("GET", url, {"Transfer-Encoding": "chunked"}, b"already joined", {}),
        ("PUT", url, {}, b"a write's answer", {}),
        ("GET", url, {"Content-Length": "99"}, b"cut off", {}),
        ("GET", url, {"Transfer-Encoding": "chunked"}, b"9\r\ncut", {}),
        ("GET", url, zipped, gzip.compress(b"cut off")[:-9], {}),
        ("GET", url, {}, b"cut off", {"WARC-Truncated": "length"}),
        ("GET", url, zipped, gzip.compress(bytes(2_000_000)), {}),
        ("GET", url, {}, bytes(6_000_000), {}),
    )
    assert client.cache.import_(path).skipped == {
        "writes or logins": 1,
        "recorded without their whole body": 4,
        "larger than max_body": 2,
    }
    assert client.fetch(url).text == "already joined"


def test_any_http_message_in_a_warc_is_taken_or_left_out(elsewhere, tmp_path):
    choose = random.Random(7)
    parts = [b"HTTP/1.1 200 OK\r\n", b"HTTP/1.1 100 Continue\r\n", b"HTTP/1.1 301 \xff\n", b"\r\n"]
    parts += [b"\r\n", b"Transfer-Encoding: chunked\r\n", b"Content-Length: 3\r\n", b"3\r\nabc"]
    parts += [b"0\r\n", b"Content-Encoding: br\r\n", b"Location: //[\r\n", b" fold\0:\xff\r\n"]
    with open(tmp_path / "a.warc", "wb") as file:
        for number in range(2000):
            block = choose.choice(parts[:4]) + b"".join(choose.choices(parts, k=8))
            file.write(
                b"WARC/1.0\r\nWARC-Type: response\r\nWARC-Date: 2024-01-01T00:00:00Z\r\n"
                b"WARC-Target-URI: http://localhost/%d\r\nContent-Length: %d\r\n\r\n%b\r\n\r\n"
                % (number, len(block), block)
            )
    done = elsewhere.cache.import_(tmp_path / "a.warc")
    assert done.entries > 200
    assert done.entries + sum(done.skipped.values()) == 2000
    assert elsewhere.cache.export(tmp_path / "b.har").entries == done.entries
