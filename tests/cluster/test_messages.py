"""Whatever keeps a cluster from working is said, and bad messages harm no worker."""

import json
import random
import sys

import pytest
from support.processes import command, wait_until
from support.redis_server import free_port

import fetchonce
import fetchonce.pipeline
from fetchonce.client.work import cluster_carrier
from fetchonce.cluster import asking
from fetchonce.cluster.layout import NAMESPACE, QUEUE


def altered(folder, change):
    """The command, on a machine where `change` has been made to each process."""
    script = folder / "altered.py"
    script.write_text(
        f"import sys\n{change}\nif __name__ == '__main__':\n"
        "    from fetchonce.cli.main import main\n    sys.exit(main())\n"
    )
    return [sys.executable, script]


def test_a_command_without_workers_says_so_and_goes_on_when_one_joins(cluster, local_output):
    commands = cluster.both()
    advice = f"no worker is running. Start one with: fetchonce worker {cluster.redis.url}"
    wait_until(lambda: all(advice in one.said for one in commands))
    assert len(cluster.redis.client.lrange(f"{NAMESPACE}:{QUEUE}", 0, -1)) <= 4
    cluster.workers(1)
    assert [one.ends() for one in commands] == local_output


def test_a_worker_of_another_release_gets_no_work(cluster, web, monkeypatch):
    change = "import fetchonce.core.version as version; version.VERSION = '0.0.1'"
    cluster.workers(1, line=altered(cluster.root, change))
    monkeypatch.setattr(asking, "FIRST_PATIENCE", 1.0)
    monkeypatch.chdir(cluster.root)
    with pytest.raises(fetchonce.Error, match=r"another release \(0\.0\.1\)"):
        fetchonce.pipeline.run(web.config(), cluster=cluster.redis.url)
    assert web.origin.count() == 0 and cluster.traces() == []


def test_a_workers_missing_extra_is_reported_by_the_asking_command(cluster):
    cluster.workers(1, line=altered(cluster.root, "sys.modules['turbohtml'] = None"))
    words = cluster.words()
    words.ends(2)
    assert "the worker on" in words.said and 'pip install "fetchonce[words]"' in words.said


def test_a_workers_missing_browser_is_reported_by_the_asking_command(cluster, web):
    cluster.workers(1, env={"FETCHONCE_BROWSER": str(cluster.root / "no-chromium")})
    for one in (cluster.words("--render", "always"), cluster.run(config=web.config(render=True))):
        one.ends(2)
        assert "the worker on" in one.said and "no-chromium" in one.said


def test_an_unreachable_redis_is_an_error_at_once(cluster):
    cluster.redis.url = f"redis://:s3cret@127.0.0.1:{free_port()}/0"
    for one in [*cluster.both(), cluster.start("worker", "worker", cluster.redis.url)]:
        one.ends(1)
        assert "cannot reach or use Redis at redis://127.0.0.1" in one.said
        assert "s3cret" not in one.said


def test_a_missing_cluster_extra_names_its_install_command(cluster):
    line = altered(cluster.root, "sys.modules['redis'] = sys.modules['dramatiq'] = None")
    for one in (cluster.run(line=line), cluster.start("w", "worker", cluster.redis.url, line=line)):
        one.ends(2)
        assert 'pip install "fetchonce[cluster]"' in one.said


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["PLACE"], "not a Redis URL"),
        (["URL", "--threads", "0"], "from 1 to"),
        (["URL", "--env", "NOT_SET_HERE"], "NOT_SET_HERE: that variable is not set"),
        (["URL", "--env", "TOKEN=s3cret"], "only a name"),
        (["URL", "--max-size", "big"], "max-size"),
    ],
)
def test_bad_usage_of_worker(arguments, cause):
    place = f"127.0.0.1:{free_port()}"
    filled = {"PLACE": place, "URL": f"redis://{place}"}
    done = command("worker", *(filled.get(one, one) for one in arguments), text=True)
    assert done.returncode == 2 and cause in done.stderr and "s3cret" not in done.stderr


def test_a_worker_refuses_jobs_that_name_code_or_files_and_drops_junk(cluster, local_output):
    (worker,) = cluster.workers(1)
    for kind, options, cause in [
        ("os", {}, "no kind of work"),
        ("words", {"browser": "chromium"}, "browser cannot go"),
        ("words", {"proxy": f"http://token@127.0.0.1:{free_port()}"}, "write its password as"),
        ("pipeline", [{}, {"verify": "ca.pem"}], "verify cannot go"),
    ]:
        carrier = cluster_carrier(cluster.redis.url, kind, "name", {"options": options})
        carrier.submit("1", {})
        with pytest.raises(fetchonce.UsageError, match=cause):
            carrier.collect(60)
        carrier.close()

    choose, client = random.Random(1), cluster.redis.client
    for id_ in map(str, range(200)):
        message = {"queue_name": QUEUE, "actor_name": "run_unit", "kwargs": {}, "message_id": id_}
        message |= {"args": [id_, "job", "1", {}], "options": {"redis_message_id": id_}}
        message[choose.choice([*message, "more"])] = choose.choice([None, 1, "x", [], {"eta": 1}])
        text = json.dumps(message)
        client.hset(f"{NAMESPACE}:{QUEUE}.msgs", id_, text[: choose.choice([None, None, 30])])
        client.rpush(f"{NAMESPACE}:{QUEUE}", id_)
    assert cluster.run().ends() == local_output[0]
    wait_until(lambda: not cluster.traces())
    assert "Traceback" not in worker.said
