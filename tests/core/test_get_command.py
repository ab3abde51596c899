import os
import subprocess

import pytest
from support.origin import HANG_UP, Answer
from support.processes import COMMAND, command

import fetchonce


def test_a_page_comes_again_with_the_server_stopped(origin):
    body = bytes(range(256)) + b"\r\n"
    url = origin.serve("/a", body)
    first = command("get", url)
    origin.stop()
    second = command("get", url, "--ttl", "7d")
    assert (first.stdout, second.stdout, second.returncode) == (body, body, 0)
    assert first.stderr.startswith(b"miss: ")
    assert second.stderr.startswith(b"hit: ")
    assert b" s old" in second.stderr
    assert second.stderr.count(b"\n") == 1


def test_several_urls_come_in_order_and_a_failure_stops_none(origin):
    urls = [origin.serve("/a", b"a"), origin.route("/b", lambda asked: HANG_UP), origin.url("/c")]
    done = command("get", urls[0], "--retries", "0", *urls[1:], text=True)
    assert (done.stdout, done.returncode) == ("anot found", 1)
    assert [line.split(":")[0] for line in done.stderr.splitlines()] == [
        "miss",
        "fetchonce",
        "miss",
    ]


def test_curls_spellings(origin, tmp_path):
    url = origin.route(
        "/a", lambda asked: Answer(asked.body, 201, {"X-Seen": asked.headers["X-A"]})
    )
    (tmp_path / "body").write_bytes(b"b=2")
    flags = ["-X", "PUT", "-H", "X-A: one: two", "-d", "a=1", "-d", f"@{tmp_path / 'body'}", "-i"]
    assert command("get", url, *flags).stdout == (
        b"HTTP/1.1 201 Created\r\nX-Seen: one: two\r\nContent-Length: 7\r\n\r\na=1&b=2"
    )
    assert origin.requests[0].method == "PUT"


def test_output_to_a_file(origin, tmp_path):
    done = command("get", origin.serve("/a", b"page"), "-o", tmp_path / "page.html")
    assert (done.stdout, (tmp_path / "page.html").read_bytes()) == (b"", b"page")
    assert command("get", origin.url("/a"), "-o", os.devnull).stderr.startswith(b"hit")
    assert command("get", origin.url("/missing"), "-o", tmp_path / "page.html").returncode == 1
    assert (tmp_path / "page.html").read_bytes() == b"page"


@pytest.mark.parametrize(
    ("arguments", "status", "cause"),
    [
        (["get"], 2, "URL"),
        (["get", "example.org"], 2, "no scheme"),
        (["get", "{url}", "--ttl", "soon"], 2, "--ttl cannot be 'soon'"),
        (["get", "{url}", "-H", "nonsense"], 2, "no colon"),
        (["get", "{url}", "-d", "@missing"], 2, "cannot read missing"),
        (["get", "{url}", "{url}", "-o", "file"], 2, "one URL"),
        (["gte", "{url}"], 2, "did you mean 'get'"),
        (["--ttl", "1h", "get", "{url}"], 2, "options follow the command"),
        (["get", "{url}", "--offline"], 1, "not in the cache"),
    ],
)
def test_mistakes_get_a_message(origin, arguments, status, cause):
    done = command(*[argument.format(url=origin.url()) for argument in arguments], text=True)
    assert (done.returncode, origin.count()) == (status, 0)
    assert cause in done.stderr
    assert "Traceback" not in done.stderr


def test_a_closed_pipe_is_no_error(origin):
    line = [*COMMAND, "get", origin.serve("/a", bytes(5_000_000))]
    with subprocess.Popen(line, stdout=subprocess.PIPE, stderr=subprocess.PIPE) as process:
        process.stdout.read(1)
        process.stdout.close()
        assert b"Error" not in process.stderr.read()
    assert process.returncode == 0


def test_version():
    assert command("--version", text=True).stdout == f"fetchonce {fetchonce.__version__}\n"


@pytest.mark.parametrize("flags", [[], ["-o", "page.html"]])
def test_a_bad_redirect_is_a_failure_and_not_bad_usage(origin, tmp_path, flags):
    url = origin.serve("/a", status=302, headers={"Location": "mailto:ann@example.org"})
    done = command("get", url, *flags, cwd=tmp_path, text=True)
    assert (done.returncode, "redirects, but" in done.stderr) == (1, True)


def test_a_form_in_a_file_loses_what_an_editor_adds(origin, tmp_path):
    url, saved = origin.route("/a", lambda asked: asked.body), b"\xef\xbb\xbfq=rye\r\n"
    (tmp_path / "body").write_bytes(saved)
    assert command("get", url, "-d", "@body", cwd=tmp_path).stdout == b"q=rye"
    flags = ["-d", "@body", "-H", "Content-Type: text/csv"]
    assert command("get", url, *flags, cwd=tmp_path).stdout == saved


def test_output_to_standard_output_by_name_keeps_a_file_that_is_appended_to(origin, tmp_path):
    (tmp_path / "log").write_bytes(b"before ")
    with (tmp_path / "log").open("ab") as log:
        line = [*COMMAND, "get", origin.serve("/a", b"page"), "-o", "/dev/stdout"]
        subprocess.run(line, stdout=log, check=True)
    assert (tmp_path / "log").read_bytes() == b"before page"


@pytest.mark.parametrize("flags", [["--stale-if-error"], ["-L", "--stale-if-error", "1h"]])
def test_a_flag_with_an_optional_time_may_stand_before_the_url(origin, flags):
    url = origin.sequence("/a", b"good", Answer(b"down", 500))
    command("get", url)
    assert command("get", "--ttl", "0", *flags, url).stdout == b"good"


def test_closed_standard_error_leaves_the_body_alone(origin):
    done = command("get", origin.serve("/a", b"body"), preexec_fn=lambda: os.close(2))
    assert (done.returncode, done.stdout) == (0, b"body")
