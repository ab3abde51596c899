"""Reaching Redis: its URL, passwords and TLS, and a Redis that is away, silent or restarted."""

import asyncio
import random
import signal
import socket
from contextlib import suppress
from pathlib import Path
from urllib.parse import quote

import pytest
from support.processes import command, python, wait_until
from support.redis_server import free_port, tls_settings

import fetchonce
from fetchonce.store.registry import open_store

PASSWORD = "p@ss/w#rd?"


@pytest.fixture
def url(origin):
    return origin.serve("/a", "page")


def is_cached(url, cache):
    return [fetchonce.fetch(url, cache=cache).from_cache for _ in range(2)][-1]


def test_an_unreachable_redis_costs_one_warning(url, fetch, warnings):
    cache = f"redis://:s3cret@127.0.0.1:{free_port()}/0"
    assert [fetch(url, cache=cache, rate="100/s").text for _ in range(3)] == ["page"] * 3
    (warning,) = warnings()
    assert "redis://127.0.0.1" in warning and "s3cret" not in warning
    with pytest.raises(fetchonce.NotCached):
        fetch(url, cache=cache, offline=True)


def test_a_silent_redis_is_not_waited_for_again_at_once(url):
    with socket.create_server(("127.0.0.1", 0)) as listener:
        cache = f"redis://127.0.0.1:{listener.getsockname()[1]}?socket_timeout=1"
        assert [fetchonce.fetch(url, cache=cache).text for _ in range(5)] == ["page"] * 5
        listener.setblocking(False)
        listener.accept()[0].close()
        with pytest.raises(BlockingIOError):
            listener.accept()


def test_the_event_loop_runs_while_redis_is_slow(redis_server, url):
    async def main():
        redis_server.process.send_signal(signal.SIGSTOP)
        fetching = asyncio.create_task(fetchonce.afetch(url, cache=redis_server.url))
        await asyncio.sleep(0.1)
        redis_server.process.send_signal(signal.SIGCONT)
        return await fetching

    fetchonce.fetch(url, cache=redis_server.url)
    assert asyncio.run(main()).from_cache


def test_a_restart_between_two_fetches_goes_unnoticed(redis_server, url, fetch, warnings):
    fetch(url, cache=redis_server.url)
    redis_server.snapshot()
    redis_server.stop()
    redis_server.start()
    assert fetch(url, cache=redis_server.url).from_cache
    assert fetch(url, cache=redis_server.url, refresh=True).text == "page"
    assert warnings() == []


def test_the_cache_is_used_again_once_redis_is_back(redis_server, url, fetch, warnings):
    fetch(url, cache=redis_server.url)
    redis_server.stop()
    assert fetch(url, cache=redis_server.url).cache_status == "miss"
    redis_server.start()
    wait_until(lambda: fetch(url, cache=redis_server.url).from_cache)
    assert len(warnings()) == 1


def test_scripts_are_loaded_again_after_an_outage(redis_server, entry):
    store = open_store(redis_server.url)
    redis_server.stop()
    with pytest.raises(fetchonce.Error):
        store.delete(entry().key)
    redis_server.start()

    def works():
        with suppress(fetchonce.Error):
            return store.variants(entry().key) == []

    wait_until(works)


def test_a_password_comes_from_the_url_or_the_environment(new_redis, url, monkeypatch, warnings):
    place = f"127.0.0.1:{new_redis(password=PASSWORD).port}"
    assert is_cached(url, f"redis://:{quote(PASSWORD, safe='')}@{place}")
    assert not is_cached(url, f"redis://:wr0ng@{place}")
    assert not is_cached(url, f"redis://{place}")
    assert ["password is missing or wrong" in warning for warning in warnings()] == [True] * 2
    assert "wr0ng" not in str(warnings())
    monkeypatch.setenv("FETCHONCE_REDIS_PASSWORD", PASSWORD)
    assert is_cached(url, f"redis://{place}/1")


def test_an_account_needs_only_our_keys_and_no_dangerous_command(redis_server, url, warnings):
    rules = ("on", ">s3cret", "~fetchonce:*", "+@all", "-@dangerous")
    redis_server.client.execute_command("ACL", "SETUSER", "app", *rules)
    assert is_cached(url, f"redis://app:s3cret@127.0.0.1:{redis_server.port}")
    assert warnings() == []


def test_tls_checks_the_certificate_and_the_host(new_redis, url, tmp_path, fetch, warnings):
    settings, place = tls_settings(tmp_path)
    new_redis(*settings)
    cache = f"rediss://{place}"
    assert [fetch(url, cache=cache).from_cache for _ in range(2)] == [False, True]
    assert not fetch(url, cache=cache.partition("?")[0]).from_cache
    assert not fetch(url, cache=cache.replace("localhost", "127.0.0.1")).from_cache
    assert ["certificate" in warning for warning in warnings()] == [True] * 2


@pytest.mark.parametrize(
    ("cache", "cause"),
    [
        ("redis://:s3cret@/0", "needs a host"),
        ("redis://:s3cret@127.0.0.1/cache", "a number as its database"),
        ("redis://:s3cret@127.0.0.1:port", "not valid"),
        ("redis://:s3cret/x@127.0.0.1", "%2F"),
        ("redis://:s3cret#x@127.0.0.1", "%23"),
        ("redis://:s3cret@127.0.0.1?decode_responses=1", "only the parameters"),
        ("redis://:s3cret@127.0.0.1?socket_timeout=-1", "socket_timeout"),
        ("rediss://:s3cret@127.0.0.1?ssl_cert_reqs=maybe", "ssl_cert_reqs"),
        ("rediss://:s3cret@127.0.0.1?ssl_ca_certs=absent.pem", "no file absent.pem"),
        (Path("redis://:s3cret@127.0.0.1"), "not a Redis URL"),
        ("memcached://:s3cret@127.0.0.1", "a folder or a redis://"),
    ],
)
def test_a_bad_url_is_refused_without_being_repeated(url, cache, cause):
    with pytest.raises(fetchonce.Error, match=cause) as refusal:
        fetchonce.fetch(url, cache=cache)
    assert "s3cret" not in str(refusal.value)


def test_any_text_is_a_cache_or_a_usage_error():
    choose = random.Random(1)
    pieces = [
        *":/@?&=#[]%. é\0",
        "127.0.0.1",
        "6379",
        "99999",
        "db",
        "socket_timeout",
        "nan",
        "::1",
    ]
    outcomes = set()
    for _ in range(3000):
        text = "redis://" + "".join(choose.choices(pieces, k=choose.randrange(8)))
        try:
            fetchonce.Client(cache=text).close()  # It connects only when it is used.
            outcomes.add("taken")
        except fetchonce.UsageError:
            outcomes.add("refused")
    assert outcomes == {"taken", "refused"}


def test_a_url_may_have_capitals_and_spaces_around_it(empty_redis, url):
    fetchonce.fetch(url, cache=empty_redis.url)
    done = command("get", url, "--offline", "--cache", f" {empty_redis.url.upper()}/ ")
    assert done.stdout == b"page"


def test_a_missing_extra_names_its_install_command():
    program = """
        import sys, fetchonce
        sys.modules["redis"] = None
        try:
            fetchonce.Client(cache="redis://127.0.0.1")
        except fetchonce.Error as error:
            print(error)
    """
    assert 'pip install "fetchonce[redis]"' in python(program)
