import io
import itertools
import random
import sys
import threading
import time
from collections import Counter

import pytest
from support.origin import HANG_UP, redirect
from support.processes import python, wait_until

import fetchonce


class Gauge:
    """A handler that holds requests until a number of them are in flight, and notes the peaks."""

    def __init__(self, expected):
        self._expected, self._full = expected, threading.Event()
        self._lock, self._active, self.peaks = threading.Lock(), Counter(), Counter()

    def __call__(self, asked):
        names = ["all", asked.headers["Host"].partition(".")[0]]
        with self._lock:
            self._active.update(names)
            self.peaks |= self._active
            if self._active["all"] >= self._expected:
                self._full.set()
        self._full.wait(20)
        time.sleep(0.01)
        with self._lock:
            self._active.subtract(names)
        return "page"


def test_results_come_in_input_order(origin, new_client):
    choose = random.Random(1)
    origin.fallback = lambda asked: time.sleep(choose.random() / 200) or asked.path
    paths = [f"/{choose.randrange(80)}" for _ in range(200)]
    for path in paths[::7]:
        fetchonce.fetch(origin.url(path))
    assert [page.text for page in new_client().fetch_many(map(origin.url, paths))] == paths
    assert origin.count() == len(set(paths))


@pytest.mark.parametrize(
    ("hosts", "limits", "peak", "host_peak"),
    [(1, {}, 6, 6), (8, {}, 16, 6), (1, {"per_host": 10}, 10, 10), (3, {"concurrency": 2}, 2, 2)],
)
def test_requests_in_flight_are_bounded(origin, new_client, hosts, limits, peak, host_peak):
    origin.fallback = gauge = Gauge(peak)
    urls = [origin.url(f"/{n}", f"h{n % hosts}.localhost") for n in range(48)]
    assert len(list(new_client().fetch_many(urls, **limits))) == 48
    assert gauge.peaks.pop("all") == peak
    assert max(gauge.peaks.values()) <= host_peak


def test_the_limit_holds_for_a_host_that_others_redirect_to(origin, new_origin):
    target = new_origin()
    target.fallback = gauge = Gauge(6)
    origin.fallback = lambda asked: redirect(target.url(asked.path))
    list(fetchonce.fetch_many(origin.url(f"/{n}", f"h{n}.localhost") for n in range(40)))
    assert gauge.peaks["all"] == 6


def test_a_slow_host_holds_up_no_other(origin, new_origin, new_client):
    fast = new_origin()
    fast.fallback = lambda asked: "fast"
    origin.fallback = lambda asked: wait_until(lambda: fast.count() == 150) or "slow"
    urls = [origin.url(f"/{n}") for n in range(80)] + [fast.url(f"/{n}") for n in range(150)]
    texts = [page.text for page in new_client(retries=0).fetch_many(urls, timeout=90)]
    assert texts == ["slow"] * 80 + ["fast"] * 150


def test_a_throttled_host_holds_no_slot(origin, new_origin):
    free = new_origin()
    fetchonce.fetch(origin.serve("/", status=429, headers={"Retry-After": 110}), retries=0)
    urls = [free.url("/first")] + [origin.url(f"/{n}") for n in range(2)] + [free.url("/last")]
    results = fetchonce.fetch_many(urls, concurrency=2)
    next(results)
    wait_until(lambda: free.count() == 2)
    results.close()
    assert origin.count() == 1


def test_an_endless_input_is_read_lazily(origin):
    numbers = itertools.count()
    results = fetchonce.fetch_many((origin.url(f"/{n}") for n in numbers), concurrency=4)
    assert next(numbers) == 0
    assert len(list(itertools.islice(results, 10))) == 10
    results.close()
    assert next(numbers) < 1000


def test_one_late_page_does_not_make_it_read_ever_further_ahead(origin):
    read = []

    def late(asked):
        wait_until(lambda: len(read) > 100)
        return "page"

    origin.route("/0", late)
    origin.fallback = lambda asked: time.sleep(0.01) or "page"
    urls = (read.append(n) or origin.url(f"/{n}") for n in itertools.count())
    pages = itertools.islice(fetchonce.fetch_many(urls), 1200)
    ahead = [len(read) - taken for taken, _ in enumerate(pages)]
    assert ahead[-1] - ahead[0] < 300


def test_errors(origin, new_client):
    urls = [
        origin.serve("/a", b"a"),
        origin.route("/b", lambda a: HANG_UP),
        "nonsense",
        origin.url(),
    ]
    client = new_client(retries=0)
    kinds = [type(result) for result in client.fetch_many(urls, errors="return")]
    page = fetchonce.Response
    assert kinds == [page, fetchonce.NetworkError, fetchonce.InvalidURL, page]
    with pytest.raises(fetchonce.NetworkError):
        list(client.fetch_many(urls))
    with pytest.raises(fetchonce.UsageError, match="header"):
        list(client.fetch_many(urls, errors="return", headers={"X": "a\nb"}))


def test_a_failing_input_gives_its_earlier_results_first(origin):
    def urls():
        yield origin.serve("/a", b"a")
        raise KeyError("the input")

    results = fetchonce.fetch_many(urls(), errors="return")
    assert next(results).text == "a"
    with pytest.raises(KeyError):
        next(results)


@pytest.mark.parametrize("arguments", [{"concurrency": 0}, {"errors": "skip"}, {"tll": 1}])
def test_bad_arguments_fail_before_any_iteration(arguments):
    with pytest.raises(fetchonce.UsageError, match=next(iter(arguments))):
        fetchonce.fetch_many([], **arguments)


def test_one_url_is_not_a_list():
    with pytest.raises(fetchonce.UsageError, match="iterable of URLs"):
        fetchonce.fetch_many("http://127.0.0.1/")


def test_it_works_inside_a_running_loop_and_after_a_fork(origin):
    origin.fallback = lambda asked: asked.path
    program = """
        import asyncio, fetchonce, multiprocessing, sys
        def texts(name):
            return [page.text for page in fetchonce.fetch_many([f"{sys.argv[1]}{name}"] * 2)]
        async def main():
            print(*texts("loop"))
        asyncio.run(main())
        with multiprocessing.get_context("fork").Pool(1) as pool:
            print(*pool.apply(texts, ["child"]))
    """
    assert python(program, origin.url()).split() == ["/loop", "/loop", "/child", "/child"]


def test_every_url_gets_arguments_that_can_be_read_only_once(origin, new_client):
    origin.fallback = lambda asked: f"{asked.headers['X-A']} {asked.body.decode()}"
    urls, body = [origin.url("/a"), origin.url("/b")], io.BytesIO(b"one\ntwo")
    pages = new_client().fetch_many(urls, method="PUT", headers=iter([("X-A", "1")]), data=body)
    assert [page.text for page in pages] == ["1 one\ntwo"] * 2


def test_an_exit_in_reject_reaches_the_caller(origin):
    url = origin.serve("/a", b"captcha")
    with pytest.raises(SystemExit):
        list(fetchonce.fetch_many([url], reject=lambda page: sys.exit("blocked")))
    assert [page.text for page in fetchonce.fetch_many([url])] == ["captcha"]


def test_an_async_input_needs_the_async_client(origin):
    async def urls():
        yield origin.url()

    with pytest.raises(fetchonce.UsageError, match="AsyncClient"):
        list(fetchonce.fetch_many(urls()))
