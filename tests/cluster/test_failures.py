"""Both commands at once write what they write on one machine, whatever befalls the cluster."""

import os
import select
import signal
import subprocess
from collections import Counter

import pytest
from support.origin import HANG_UP
from support.processes import wait_until


def finish(cluster, commands):
    cluster.web.gate.set()
    output = [command.ends() for command in commands]
    wait_until(lambda: not cluster.traces())
    return output


def processes_of(worker):
    listed = subprocess.run(["pgrep", "-P", str(worker.process.pid)], capture_output=True)
    return map(int, listed.stdout.split())


def test_two_jobs_at_once_fetch_each_page_once_and_leave_only_the_cache(cluster, local_output):
    cluster.workers(2)
    assert [command.ends() for command in cluster.both()] == local_output
    assert cluster.traces() == []
    asked = Counter((one.headers["Host"], one.path) for one in cluster.web.origin.requests)
    assert set(asked.values()) == {1}
    cluster.web.reset()
    assert cluster.words().ends() == local_output[1]
    assert cluster.web.origin.count() == 0


def test_a_worker_is_killed(cluster, local_output):
    (doomed,) = cluster.workers(1)
    commands = cluster.both_midway()
    cluster.workers(1)
    doomed.kill()
    assert finish(cluster, commands) == local_output
    assert len(cluster.members()) == 1


def test_a_worker_leaves_and_another_joins_later(cluster, local_output):
    (leaving,) = cluster.workers(1)
    commands = cluster.both_midway()
    leaving.signal(signal.SIGTERM)
    leaving.ends()
    assert cluster.members() == set()
    cluster.workers(1)
    assert finish(cluster, commands) == local_output


def test_the_asking_commands_are_killed_and_go_on(cluster, local_output):
    cluster.workers(1)
    commands = cluster.both_midway()
    wait_until((commands[0].folder / "data/item-0.json").exists)
    for command in commands:
        command.kill()
    cluster.web.held.clear()
    assert finish(cluster, cluster.both()) == local_output
    assert cluster.web.origin.count("/list") == cluster.web.origin.count("/item/0") == 1


@pytest.mark.parametrize("keeps", ["nothing", "an old snapshot"])
def test_redis_restarts(cluster, local_output, keeps):
    (worker,) = cluster.workers(1)
    commands = cluster.both_midway()
    if keeps != "nothing":
        cluster.redis.snapshot()
    cluster.redis.stop()
    cluster.web.gate.set()
    wait_until(lambda: "waiting for it" in worker.said)
    cluster.redis.start()
    assert finish(cluster, commands) == local_output


def test_ctrl_c_withdraws_the_work(cluster):
    cluster.workers(1)
    for command in cluster.both_midway():
        command.signal(signal.SIGINT)
        command.ends(130)
    assert cluster.traces() == []
    held = [asked.connection for asked in cluster.web.origin.requests if asked.status is None]
    assert held
    # The worker's hanging up is all that there can be to read.
    wait_until(lambda: len(select.select(held, [], [], 0)[0]) == len(held))


def test_a_unit_that_keeps_killing_its_worker_is_given_up_alone(cluster, local_output):
    (worker,) = cluster.workers(1)

    def kill(asked):
        for process in processes_of(worker):
            os.kill(process, signal.SIGKILL)
        return HANG_UP

    cluster.web.origin.route("/item/7", kill)
    output = cluster.run("--concurrency", 1).ends(1)
    (failure,) = output.pop("error.log").decode().splitlines()
    assert "/item/7 : given up: a worker died" in failure
    assert output == {name: body for name, body in local_output[0].items() if "-7." not in name}
    assert cluster.web.origin.count("/item/7") == 4
