"""Content codings, cut-off bodies, size limits and text."""

import gzip
import itertools
import pickle
import random
import tracemalloc
import zlib

import brotli
import pytest
import zstandard
from support.origin import HANG_UP, Answer

import fetchonce

PAGE = b"".join(b"line %d of the page\n" % number for number in range(5000))
CODINGS = [
    ("gzip", gzip.compress),
    ("GZIP", lambda data: gzip.compress(data[:99]) + gzip.compress(data[99:])),
    ("deflate", zlib.compress),
    ("deflate", lambda data: zlib.compress(data, wbits=-15)),
    ("br", lambda data: brotli.compress(data, quality=1)),
    ("zstd", zstandard.compress),
    ("gzip, br", lambda data: brotli.compress(gzip.compress(data), quality=1)),
]


@pytest.mark.parametrize(("coding", "encode"), CODINGS)
def test_bodies_are_decoded_once_however_they_are_split(origin, fetch, coding, encode):
    encoded = encode(PAGE)
    cuts = [0, 1, *sorted(random.Random(coding).sample(range(2, len(encoded)), 30)), len(encoded)]
    chunks = (encoded[start:end] for start, end in itertools.pairwise(cuts))
    url = origin.serve("/a", chunks, headers={"Content-Encoding": coding})
    for _ in range(3):
        response = fetch(url)
        assert response.content == PAGE
        assert "content-encoding" not in response.headers
        assert response.headers["content-length"] == str(len(PAGE))
    assert origin.count() == 1


@pytest.mark.parametrize(("coding", "encode"), CODINGS)
def test_the_limit_applies_after_decoding(origin, fetch, coding, encode):
    url = origin.serve("/a", encode(bytes(3_000_000)), headers={"Content-Encoding": coding})
    with pytest.raises(fetchonce.BodyTooLarge, match="download"):
        fetch(url, max_body="2MB")
    assert len(fetch(url, max_body="3MB").content) == 3_000_000


@pytest.mark.parametrize(("coding", "encode"), CODINGS)
def test_a_cut_off_coding_is_an_error(origin, fetch, coding, encode):
    url = origin.serve("/a", encode(PAGE)[:-20], headers={"Content-Encoding": coding})
    with pytest.raises(fetchonce.DecodingError):
        fetch(url, retries=0)


def test_an_unknown_coding_passes_through(origin, fetch):
    url = origin.serve("/a", b"as it is", headers={"Content-Encoding": "rot13"})
    for response in (fetch(url), fetch(url)):
        assert (response.content, response.headers["content-encoding"]) == (b"as it is", "rot13")


def test_a_promise_of_too_much_is_refused_at_once(origin, fetch):
    url = origin.serve("/a", b"start", headers={"Content-Length": 2**40})
    with pytest.raises(fetchonce.BodyTooLarge, match="128 MiB"):
        fetch(url)
    assert fetch(url, "HEAD").ok


def test_a_stump_is_never_returned_or_stored(origin, fetch):
    stump = Answer(bytes(4000), 200, {"Content-Length": 10_000})
    url = origin.sequence("/a", stump, bytes(10_000))
    with pytest.raises(fetchonce.NetworkError):
        fetch(url, retries=0)
    assert len(fetch(url).content) == 10_000


def test_interim_responses_and_trailers_are_not_the_head(origin, fetch):
    def handler(asked):
        asked.connection.sendall(
            b"HTTP/1.1 103 Early Hints\r\nLink: </a.css>\r\n\r\n"
            b"HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\nX-Head: 1\r\n\r\n"
            b"4\r\npage\r\n0\r\nX-Trailer: 1\r\n\r\n"
        )
        return HANG_UP

    response = fetch(origin.route("/a", handler))
    assert (response.status_code, response.text) == (200, "page")
    assert set(response.headers) == {"Transfer-Encoding", "X-Head"}


@pytest.mark.parametrize(
    ("content_type", "body", "text"),
    [
        ("text/html", "grüße".encode(), "grüße"),
        ("text/html; charset=ISO-8859-1", b"gr\xfc\xdfe \x80", "grüße €"),
        ("text/html", '<meta charset="koi8-r">да'.encode("koi8-r"), '<meta charset="koi8-r">да'),
        ("text/plain", "hi".encode("utf-16"), "hi"),
        ("text/plain; charset=nonsense", b"a\xffb", "aÿb"),
    ],
)
def test_text(origin, fetch, content_type, body, text):
    url = origin.serve("/a", body, headers={"Content-Type": content_type})
    assert [fetch(url).text for _ in range(2)] == [text, text]


def test_json_is_not_misled_by_markup_inside_it(origin, fetch):
    body = '{"html": "<meta charset=latin1>é"}'
    url = origin.serve("/a", body, headers={"Content-Type": "application/json"})
    assert fetch(url).json() == {"html": "<meta charset=latin1>é"}


def test_errors_of_a_response_name_it_without_secrets(origin, fetch):
    response = fetch(origin.serve("/a", b"<html>", 404) + "?token=hunter2")
    assert not response.ok
    with pytest.raises(fetchonce.InvalidJSON, match=r"token=\*\*\* \(status 404\)"):
        response.json()
    with pytest.raises(fetchonce.HTTPStatusError, match=r"token=\*\*\* answered 404") as caught:
        response.raise_for_status()
    assert caught.value.response is response
    assert "hunter2" not in repr(response)


def test_headers_keep_their_order_and_repeats(origin, fetch):
    sent = [("X-A", "1"), ("x-b", "caf\xe9"), ("X-A", "2"), ("Content-Length", "0")]
    url = origin.serve("/a", headers=sent)
    for response in (fetch(url), fetch(url)):
        assert response.headers.multi_items() == sent
        assert (response.headers["x-a"], response.headers.get("X-C")) == ("1, 2", None)


def test_a_response_can_be_sent_to_another_process(origin, fetch):
    copy = pickle.loads(pickle.dumps(fetch(origin.serve("/a", b"page"), ignore="_ts")))
    assert (copy.text, copy.status_code) == ("page", 200)


def test_a_notebook_shows_the_webs_text_as_text(origin, fetch):
    url = origin.serve("/a", b"<script>run()</script>", headers={"X-Note": "<b>bold</b>"})
    shown = fetch(url + "?token=hunter2")._repr_html_()
    assert "&lt;script&gt;run()" in shown
    assert not any(raw in shown for raw in ("<script", "<b>bold", "hunter2"))


@pytest.mark.parametrize("filler", [gzip.compress(b""), b"\0"], ids=["empty members", "zeros"])
def test_endless_padding_is_refused(origin, fetch, filler):
    body = itertools.chain([gzip.compress(b"a")], itertools.repeat(filler * 10_000))
    url = origin.serve("/a", body, headers={"Content-Encoding": "gzip"})
    with pytest.raises(fetchonce.DecodingError, match="padding"):
        fetch(url)


def test_padding_inside_another_coding_is_refused(origin):
    body = gzip.compress(gzip.compress(gzip.compress(b"") * 100_000) * 1000)
    with pytest.raises(fetchonce.DecodingError, match="padding"):
        fetchonce.fetch(origin.serve("/a", body, headers={"Content-Encoding": "gzip, gzip, gzip"}))


def test_an_error_that_is_kept_does_not_keep_the_body(origin, new_client):
    body = gzip.compress(bytes(20 << 20), 1)
    origin.fallback = lambda asked: Answer(body, 200, {"Content-Encoding": "gzip"})
    urls = [origin.url(f"/{number}") for number in range(4)]
    client = new_client(max_body="16MiB")
    tracemalloc.start()
    try:
        errors = list(client.fetch_many(urls, errors="return"))
        with pytest.raises(fetchonce.BodyTooLarge) as caught:
            client.fetch(urls[0])
        assert tracemalloc.get_traced_memory()[0] < 16 << 20
    finally:
        tracemalloc.stop()
    assert {type(error) for error in errors} == {caught.type}


@pytest.mark.parametrize("line", [b"HTTP/1.1 200\tOK", b"HTTP/1.1 200OK", b"http/1.1 200 OK"])
def test_a_sloppy_status_line(origin, fetch, line):
    def answer(asked):
        asked.connection.sendall(line + b"\r\nContent-Length: 2\r\n\r\nhi")
        return HANG_UP

    page = fetch(origin.route("/a", answer))
    assert (page.status_code, page.reason, page.text) == (200, "OK", "hi")


def test_json_with_a_parameter_in_its_type_is_utf8(origin):
    text = "<meta charset=koi8-r> é"
    url = origin.serve("/a", f'"{text}"', headers={"Content-Type": "application/json; v=2"})
    assert fetchonce.fetch(url).json() == text
