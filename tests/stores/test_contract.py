"""What the flow may expect of every store."""

import random
import time
from concurrent.futures import ThreadPoolExecutor

import pytest
from support.processes import wait_until

from fetchonce.core.headers import Headers
from fetchonce.core.messages import Entry
from fetchonce.core.store import MAX_VARIANTS, RESERVATION_SECONDS
from fetchonce.core.units import FOREVER, HOUR
from fetchonce.store.turns import COLD_START_SECONDS

FIELDS = sorted(set(Entry.__slots__) - {"headers", "payload"})


def facts(entry):
    return [getattr(entry, name) for name in FIELDS], entry.headers.multi_items(), entry.body()


@pytest.mark.parametrize(
    "body",
    [b"", b"text " * 1000, bytes(range(256)), random.Random(1).randbytes(3_000_000)],
    ids=["empty", "text", "every byte", "large"],
)
def test_an_entry_comes_back_as_it_was_saved(store, entry, body):
    headers = Headers.of([("Set-Cookie", "a=1"), ("Set-Cookie", "b=é")])
    saved = entry(
        body=body,
        headers=headers,
        url="http://a.localhost/a b/é",
        latency=0.25,
        flags=Entry.PRIVATE,
    )
    assert store.load(saved.key, HOUR) is None
    store.save(saved, HOUR)
    assert facts(store.load(saved.key, HOUR)) == facts(saved)
    store.close()
    assert facts(store.load(saved.key, HOUR)) == facts(saved)


def test_variants_are_the_newest_of_one_family(store, entry):
    family = [entry(variant=number, age=100 - number) for number in range(MAX_VARIANTS + 4)]
    for one in [*family, entry(family=1), entry(resource=2)]:
        store.save(one, HOUR)
    newest = [one.key for one in reversed(family)][:MAX_VARIANTS]
    assert [one.key for one in store.variants(family[0].key)] == newest
    assert store.variants(entry(resource=3).key) == []


def test_a_write_expires_the_whole_resource_and_nothing_else(store, entry):
    written = [entry(family=number, variant=number % 2, age=5) for number in range(520)]
    for one in [*written, entry(resource=2, age=5)]:
        store.save(one, HOUR)
    store.expire(written[0].key, time.time())
    assert all(store.load(one.key, HOUR).expired for one in written)
    assert not store.load(entry(resource=2).key, HOUR).expired


def test_a_read_that_a_write_overtook_is_stored_as_expired(store, entry):
    store.expire(entry().key, time.time() - 30)
    store.save(entry(latency=60), HOUR)
    assert store.load(entry().key, HOUR).expired
    store.save(entry(latency=1), HOUR)
    assert not store.load(entry().key, HOUR).expired


def test_the_first_note_stands_unless_it_is_replaced(store):
    assert store.read_note(b"\xff name") is None
    assert store.write_note(b"\xff name", b"first", FOREVER, False) == b"first"
    assert store.write_note(b"\xff name", b"second", HOUR, False) == b"first"
    assert store.write_note(b"\xff name", b"", HOUR, True) == b""
    assert store.write_note(b"\xff name", b"fourth", HOUR, False) == b""
    assert store.read_note(b"\xff name") == b""


def test_a_note_lapses(store):
    store.write_note(b"name", b"value", 0.05, True)
    wait_until(lambda: store.read_note(b"name") is None)
    assert store.write_note(b"name", b"next", HOUR, False) == b"next"


def test_of_threads_that_race_for_a_note_one_wins(store):
    with ThreadPoolExecutor(8) as pool:
        seen = pool.map(lambda n: store.write_note(b"name", b"%d" % n, HOUR, False), range(32))
        assert len(set(seen)) == 1


def test_a_lease_has_one_holder(store, entry):
    key = entry().key
    assert store.load(key, HOUR) is None
    first, other = store.try_lease(key), store.try_lease(entry(2).key)
    assert first and other and store.try_lease(key) is None
    first.release()
    second = store.try_lease(key)
    first.release()
    assert second and store.try_lease(key) is None


def test_a_lease_that_is_dropped_is_released(store, entry):
    assert store.load(entry().key, HOUR) is None
    assert store.try_lease(entry().key)
    assert store.try_lease(entry().key)


def test_a_turn_is_refused_until_it_is_near_and_leaves_no_debt(store):
    assert store.take_turn("a.localhost", HOUR)[0]
    for _ in range(3):
        is_granted, wait = store.take_turn("a.localhost", HOUR)
        assert not is_granted and HOUR / 2 < wait < HOUR + 1
    assert store.take_turn("b.localhost", HOUR)[0]


def test_the_first_turn_leaves_room_for_a_late_request(store):
    start = time.monotonic()
    store.take_turn("a.localhost", HOUR)
    wait = store.take_turn("a.localhost", HOUR)[1]
    assert time.monotonic() + wait > start + HOUR + COLD_START_SECONDS - 0.001


def test_turns_are_granted_no_faster_than_the_interval(store):
    def take(_):
        while not (turn := store.take_turn("a.localhost", 0.02))[0]:
            time.sleep(0.005)
        assert turn[1] <= RESERVATION_SECONDS
        return time.monotonic() + turn[1]

    start = time.monotonic()
    with ThreadPoolExecutor(4) as pool:
        turns = sorted(pool.map(take, range(20)))
    assert all(turn - start >= 0.0199 * number for number, turn in enumerate(turns))


def test_the_longest_hold_off_stands(store):
    assert store.held_off("a.localhost") == 0
    store.hold_off("a.localhost", HOUR)
    store.hold_off("a.localhost", 1)
    store.hold_off("b.localhost", 0.01)
    assert HOUR / 2 < store.held_off("a.localhost") <= HOUR
    wait_until(lambda: store.held_off("b.localhost") == 0)


@pytest.mark.parametrize("seed", range(3))
def test_random_changes_leave_what_a_dict_would_hold(store, entry, seed, clock):
    choose, model = random.Random(seed), {}
    for _ in range(300):
        clock.advance(1)
        one = entry(*(choose.randrange(3) for _ in range(3)), body=choose.randbytes(20))
        action = choose.choice(["save", "save", "delete", "expire"])
        if action == "save":
            one.fetched_at += 0.5  # After any write so far, by this clock and by Redis's.
            store.save(one, choose.choice([HOUR, FOREVER]))
            model[one.key] = (one.body(), False)
        elif action == "delete":
            store.delete(one.key)
            model.pop(one.key, None)
        else:
            store.expire(one.key, time.time())
            model |= {k: (body, True) for k, (body, _) in model.items() if k[:12] == one.key[:12]}
        found = {other.key: (other.body(), other.expired) for other in store.variants(one.key)}
        assert found == {key: state for key, state in model.items() if key[:24] == one.key[:24]}


def test_readers_never_see_half_of_a_write(store, entry):
    def write_and_read(number):
        store.save(entry(body=bytes([number]) * 50_000, status=200 + number), HOUR)
        found = store.load(entry().key, HOUR)
        return found.body() == bytes([found.status - 200]) * 50_000

    with ThreadPoolExecutor(8) as pool:
        assert all(pool.map(write_and_read, range(100)))


def test_fetches_are_cached_revalidated_and_expired_by_a_write(store, fetch, origin, clock):
    url = origin.serve("/a", "page", etag='"1"')

    def status(**options):
        return fetch(url, cache=store, **options).cache_status

    assert [status(), status()] == ["miss", "hit"]
    clock.advance(2 * HOUR)
    assert [status(ttl="1d"), status(), status()] == ["hit", "revalidated", "hit"]
    assert [status(method="PUT"), status()] == ["bypass", "revalidated"]
    fetch(url, cache=store).forget()
    assert status() == "miss"
    assert origin.statuses == [200, 304, 200, 304, 200]


def test_each_variant_and_account_has_its_own_page(store, fetch, origin):
    url = origin.route("/a", lambda asked: f"{asked.headers['X-A']} {asked.headers['X-Api-Key']}")
    callers = [{"X-A": a, "X-Api-Key": key} for a in "12" for key in "34"]
    pages = [fetch(url, cache=store, headers=headers).text for headers in callers * 2]
    assert pages == ["1 3", "1 4", "2 3", "2 4"] * 2
    assert origin.count() == 4
