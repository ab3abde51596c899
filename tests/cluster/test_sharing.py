"""What workers share, and what they keep to themselves."""

import json
import random
from contextlib import closing

from support.processes import python_line, wait_until
from support.redis_server import free_port, tls_settings

import fetchonce.pipeline
from fetchonce.client.work import cluster_carrier


def most_within(seconds, requests):
    times = [asked.at for asked in requests]
    return max(sum(at <= other < at + seconds for other in times) for at in times)


def test_rates_hold_across_four_workers_with_caches_of_their_own(cluster, web, local_output):
    cluster.workers(4, "--threads", 1, "--cache", cluster.root / "own-{number}")
    for name, setting in [("host", {"rate": "30/s"}), ("job", {"callRatePerMin": 1800})]:
        web.reset()
        assert cluster.run(config=web.config(**setting), name=name).ends() == local_output[0]
        # A loaded machine may deliver a few requests late, and so closer to the next.
        assert most_within(1, web.origin.requests) <= 33
    assert len(list(cluster.root.glob("own-*/fetchonce.db"))) == 4
    assert not [name for name in cluster.redis.names() if ":entry:" in name]


def test_a_default_process_crawls_many_sites_at_once(cluster, web):
    cluster.workers(1)
    web.gate.clear()
    web.origin.route("/", lambda asked: web.gate.wait() and "page")
    sites = [web.origin.url(host=f"s{number}.localhost") for number in range(8, 30)]
    words = cluster.start("words", "words", *sites, "--cluster", cluster.redis.url)
    wait_until(lambda: web.origin.count("/") == len(sites))
    words.kill()


def test_a_pipeline_keeps_few_units_on_each_process(cluster):
    cluster.workers(1)
    with closing(cluster_carrier(cluster.redis.url, "pipeline", "name", {})) as carrier:
        assert carrier.capacity == 8


def test_a_secret_comes_from_the_worker_and_never_passes_redis(cluster, web, local_output):
    secret = {"TOKEN": "s3cret-of-the-worker", "OTHER": "s3cret-not-offered"}
    cluster.workers(1, "--env", "TOKEN", env=secret)
    unused = f"redis://:s3cret@127.0.0.1:{free_port()}"
    config = web.config(headers={"X-Team": "${TOKEN}"}, cache=unused)
    with cluster.redis.client.monitor() as monitor:
        asking = cluster.run("--cache", "../own", config=config, env={"TOKEN": "s3cret-of-ours"})
        assert asking.ends() == local_output[0]
        cluster.redis.client.echo("the end")
        traffic = b"".join(iter(lambda: _until_the_end(monitor), b""))
    assert {asked.headers["X-Team"] for asked in web.origin.requests} == {secret["TOKEN"]}
    assert b"${TOKEN}" in traffic and b"s3cret" not in traffic
    assert str(cluster.root).encode() not in traffic

    refused = cluster.run(config=web.config(headers={"X-Team": "${OTHER}"}), name="other")
    refused.ends(2)
    assert "--env OTHER" in refused.said and cluster.traces() == []


def _until_the_end(monitor):
    line = monitor.connection.read_response(disable_decoding=True)
    return b"" if b"the end" in line else line


def test_a_cluster_runs_over_tls_on_a_narrow_account(cluster, new_redis, local_output, monkeypatch):
    settings, place = tls_settings(cluster.root)
    rules = ("on", ">s3cret", "~fetchonce:*", "+@all", "-@dangerous", "+info")
    cluster.redis = new_redis(*settings, "--user", "fetchonce", *rules, password="of-the-tests")
    cluster.redis.url = f"rediss://fetchonce@{place}"
    monkeypatch.setenv("FETCHONCE_REDIS_PASSWORD", "s3cret")
    cluster.workers(1)
    assert [command.ends() for command in cluster.both()] == local_output
    assert cluster.redis.client.acl_log() == []


def test_the_same_job_in_two_places_from_python(cluster, web, local_output):
    cluster.workers(1)
    web.gate.clear()
    first = cluster.words()
    wait_until(lambda: web.held)
    program = """
        import json, sys, fetchonce.words
        sites = fetchonce.words.crawl(sys.argv[2:], cluster=sys.argv[1], render="never")
        print(json.dumps([site.words for site in sites]))
    """
    second = cluster.start("second", line=python_line(program, cluster.redis.url, *web.sites))
    wait_until(lambda: sum(":job:" in name for name in cluster.traces()) == 2)
    web.gate.set()
    assert first.ends() == local_output[1]
    second.ends()
    assert [words.get("lantern", 0) > 0 for words in json.loads(second.said)] == [False] + [
        True
    ] * 7


def test_a_worker_or_a_job_sets_the_size_of_the_cache(cluster):
    cluster.workers(1, "--max-size", "5MB")
    assert cluster.redis.client.hget("fetchonce:meta", "max_size") == b"5000000"
    cluster.words("--max-size", "4MB").ends()
    assert cluster.redis.client.hget("fetchonce:meta", "max_size") == b"4000000"


def test_the_cache_does_not_crowd_out_the_work(cluster, web, tmp_path):
    cluster.redis.client.config_set("maxmemory", 24_000_000)
    cluster.workers(1, "--threads", 2)
    config = web.config(dataPath=str(tmp_path / "big"), concurrency=2)
    config["items"][1]["output"] = "{id}.bin"
    for number in range(60):
        web.origin.serve(f"/item/{number}", random.Random(number).randbytes(500_000))
    summary = fetchonce.pipeline.run(config, cluster=cluster.redis.url, progress=False)
    assert summary.failed == 0 and web.origin.count() == 61
    assert (tmp_path / "big/59.bin").read_bytes() == random.Random(59).randbytes(500_000)
    assert 0 < int(cluster.redis.client.hget("fetchonce:meta", "size")) <= 12_000_000


def test_a_result_may_be_larger_than_the_memory_of_redis(cluster, web, local_output):
    cluster.redis.client.config_set("maxmemory", 16_000_000)
    cluster.workers(1)
    large = json.dumps(random.Random(1).randbytes(24_000_000).hex()).encode()
    web.origin.serve("/item/7", large)
    assert cluster.run().ends() == local_output[0] | {"data/item-7.json": large}
    assert web.origin.count("/item/7") == 1 and cluster.traces() == []
