"""Under any sequence of calls, clock steps and server changes, an answer is one that the server
gave to that same request, and no older than its `ttl` allows."""

import contextlib
import random
import time
from collections import Counter

import pytest
from support.origin import HANG_UP, Answer, redirect

import fetchonce

TARGETS = ["/a", "/a?x=1", "/a?x=1&y=2", "/b"]
HEADERS = [{}, {}, {"Accept": "text/csv"}, {"Authorization": "ann"}, {"Cookie": "sid=bob"}]
TTLS = [0, 10, 100, 1000, float("inf")]


def request_name(target, headers):
    return str([target, *(headers.get(n, "*/*") for n in ("Accept", "Authorization", "Cookie"))])


class Model:
    def __init__(self, origin):
        self.versions, self.failure = Counter(), None
        self.confirmed_at = {}
        """When the server last stood by each body."""
        self.written = Counter()
        """By target, the first version since its last write."""
        origin.fallback = self.handle

    def handle(self, asked):
        if self.failure is not None:
            return self.failure
        if asked.target.startswith("/old"):
            return redirect(asked.target.removeprefix("/old"), 301)
        if asked.method == "PUT":
            self.versions[asked.target] += 1
            self.written[asked.target] = self.versions[asked.target]
            return Answer(status=204)
        version = self.versions[asked.target]
        body = f"{request_name(asked.target, asked.headers)}@{version}"
        self.confirmed_at[body] = time.time()
        # One tag for all variants, as careless servers have it.
        is_same = asked.headers.get("If-None-Match") == f'"{version}"'
        return Answer(body, 304 if is_same else 200, {"ETag": f'"{version}"'})


@pytest.mark.parametrize("seed", range(6))
def test_every_answer_is_the_servers_and_young_enough(origin, new_client, clock, seed):
    choose, model, seen = random.Random(seed), Model(origin), Counter()
    client = new_client(retries=0)
    for _ in range(500):
        action, target = choose.random(), choose.choice(TARGETS)
        if action < 0.1:
            clock.advance(choose.choice([1, 9, 50, 600]))
        elif action < 0.17:
            model.versions[target] += 1
        elif action < 0.22:
            stump = Answer(b"stump", 200, {"Content-Length": 99})
            model.failure = choose.choice([None] * 5 + [HANG_UP, stump, Answer(status=503)])
        elif action < 0.25:
            client.close()
        elif action < 0.28:
            with contextlib.suppress(fetchonce.NetworkError):
                client.fetch(origin.url(target), "PUT")
        else:
            seen[check_a_fetch(origin, client, model, choose, target)] += 1
    assert min(seen[outcome] for outcome in ("hit", "miss", "revalidated")) > 5


def check_a_fetch(origin, client, model, choose, target):
    headers, ttl = choose.choice(HEADERS), choose.choice(TTLS)
    refresh, offline, lenient = (choose.random() < 0.1 for _ in range(3))
    options = {"ttl": ttl, "refresh": refresh, "offline": offline, "stale_if_error": lenient}
    url, asked_at, before = (
        origin.url(choose.choice(["", "/old"]) + target),
        time.time(),
        origin.count(),
    )
    try:
        response = client.fetch(url, headers=headers, **options)
    except fetchonce.NotCached:
        assert offline
        return "refused"
    except fetchonce.NetworkError:
        assert model.failure is not None
        return "failed"
    finally:
        assert not offline or origin.count() == before
    if not response.ok:
        assert model.failure is not None
        assert not response.from_cache
        return "failed"
    name, _, version = response.text.partition("@")
    assert name == request_name(target, headers)
    confirmed_at = model.confirmed_at[response.text]
    if not (offline or (lenient and model.failure is not None)):
        allowed = 0 if refresh else ttl
        # A response is dated when it arrives, a moment after the server made it.
        assert asked_at - confirmed_at <= allowed + (2 if allowed else 0)
        assert int(version) >= model.written[target]
    if choose.random() < 0.05:
        response.forget()
    return response.cache_status
