"""What looking into a cache, and garbage collection, may expect of every store that has them."""

import random
import time

import pytest

from fetchonce.core.catalog import Filter
from fetchonce.core.errors import StoreError
from fetchonce.core.messages import Entry
from fetchonce.core.units import DAY, FOREVER, HOUR


@pytest.fixture
def store(full_store):
    return full_store


def numbers(rows):
    return [int.from_bytes(row.key[:8]) for row in rows]


def held(store):
    return sorted(numbers(store.catalog.rows(Filter())))


def noise(size):
    return random.Random(size).randbytes(size)


def test_an_empty_cache_has_nothing(store, entry):
    catalog, key = store.catalog, entry().key
    assert held(store) == catalog.under(key[:8], 5) == catalog.largest_hosts(5) == []
    assert list(catalog.verify(repair=True)) == list(catalog.removable(time.time())) == []
    assert catalog.entries([key]) == [catalog.previous(key)] == [None]
    assert catalog.totals() == (0, 0, 0)
    assert catalog.count_since([0]) == [catalog.remove([key])] == [0]


def test_rows_tell_of_entries_the_latest_first(store, entry):
    last = entry(2, body=b"a" * 5000, method="HEAD", url="http://b.localhost/é b", status=404)
    last.flags = Entry.RENDERED
    for one in (entry(3, age=2 * DAY), entry(1, age=HOUR), last):
        store.save(one, HOUR)
    rows = list(store.catalog.rows(Filter()))
    assert numbers(rows) == [2, 1, 3]
    assert rows[0][:7] == (last.key, "HEAD", last.url, 404, Entry.RENDERED, last.fetched_at, 5000)
    assert 0 < rows[0].stored_size < 500
    assert store.catalog.under(last.key[:8], 5) == store.neighbours(last.key[:8], 5) == rows[:1]
    assert {1, 2} <= set(numbers(store.catalog.rows(Filter(fetched=(time.time() - DAY, FOREVER)))))
    assert store.catalog.count_since([time.time() - age for age in (600, DAY, 3 * DAY)]) == [
        1,
        2,
        3,
    ]


def test_rows_may_be_removed_while_they_are_read_even_if_many_share_a_time(store, entry):
    catalog = store.catalog
    catalog.add([(entry(number, fetched_at=float(number // 700)), None) for number in range(1600)])
    assert held(store) == list(range(1600))
    assert sum(catalog.remove([row.key]) for row in catalog.rows(Filter())) == 1600
    assert catalog.totals() == (0, 0, 0)


def test_the_version_before_is_kept_until_the_entry_goes(store, entry):
    key = entry().key
    store.save(entry(body=b"new"), HOUR, entry(body=b"old"))
    store.save(entry(body=b"new"), HOUR)
    assert store.catalog.previous(key).body() == b"old"
    assert [one.body() for one in store.catalog.entries([key])] == [b"new"]
    assert list(store.catalog.verify(repair=True)) == [True, True]
    store.delete(key)
    assert store.catalog.previous(key) is None


def test_totals_follow_random_changes(store, entry):
    choose, catalog = random.Random(1), store.catalog
    for _ in range(300):
        url = f"http://{choose.choice('abc')}.localhost:81/page"
        one = entry(choose.randrange(30), url=url, body=noise(choose.randrange(2000)))
        if choose.random() < 0.3:
            store.delete(one.key)
        else:
            store.save(one, HOUR, choose.choice([None, one]))
    rows = list(catalog.rows(Filter()))
    sums = (len(rows), sum(row.size for row in rows), sum(row.stored_size for row in rows))
    assert catalog.totals() == sums
    by_host = {}
    for row in rows:
        by_host.setdefault(row.url.split("/")[2], []).append(row.stored_size)
    hosts = [(host, len(sizes), sum(sizes)) for host, sizes in by_host.items()]
    assert catalog.largest_hosts(2) == sorted(hosts, key=lambda host: -host[2])[:2]


def test_parsed_objects_count_in_sizes_but_not_as_responses(store, entry):
    catalog = store.catalog
    store.save(entry(1), HOUR)
    store.save(entry(2, flags=Entry.PARSED), HOUR)
    assert catalog.totals()[:2] == (1, 8)
    assert catalog.count_since([0]) == [catalog.largest_hosts(1)[0][1]] == [1]
    store.delete(entry(2).key)
    assert catalog.totals()[:2] == (1, 4)


def test_what_has_expired_and_gone_unused_for_30_days_is_collected(store, entry, clock):
    for number, keep in enumerate([HOUR, HOUR, HOUR, HOUR, 90 * DAY, FOREVER]):
        store.save(entry(number), keep)
    store.catalog.add([(entry(6), None)])
    store.load(entry(1).key, 90 * DAY)
    store.load(entry(2).key, FOREVER)
    clock.advance(20 * DAY)
    store.load(entry(3).key, HOUR)
    clock.advance(11 * DAY)
    store.save(entry(7), HOUR)
    assert held(store) == [1, 2, 3, 4, 5, 6, 7]
    clock.advance(100 * DAY)
    store.save(entry(8), HOUR)
    assert held(store) == [2, 5, 6, 8]


def test_expired_entries_are_first_to_go_and_then_the_least_recently_used(store, entry, clock):
    for number, keep in enumerate([DAY, DAY, HOUR, FOREVER]):
        clock.advance(1)
        store.save(entry(number), keep)
    clock.advance(2 * HOUR)
    store.load(entry(0).key, DAY)
    store.close()
    assert numbers(store.catalog.removable(time.time())) == [2, 1, 0]


def test_max_size_is_kept_with_one_warning(store, entry, clock, warnings):
    store.set_max_size(2_000_000)
    store.save(entry(0, body=noise(50_000)), FOREVER)
    for number in range(1, 100):
        clock.advance(1)
        store.save(entry(number, body=noise(50_000)), DAY)
        store.load(entry(1).key, DAY)
    left = held(store)
    assert left[:2] == [0, 1] and left[2:] == list(range(left[2], 100))
    assert 1_500_000 < store.catalog.size() < 2_200_000
    assert store.catalog.max_size() == 2_000_000
    assert ["least recently used" in warning for warning in warnings()] == [True]


def test_an_entry_larger_than_the_cache_is_refused_and_costs_only_its_old_version(store, entry):
    store.set_max_size(1_000_000)
    store.save(entry(1), DAY)
    store.save(entry(2), DAY)
    with pytest.raises(StoreError, match="does not fit"):
        store.save(entry(2, body=noise(2_000_000)), DAY)
    assert held(store) == [1]
