"""A fast local job, which takes on further processes."""

import pytest
from support.processes import wait_until

from fetchonce.pipeline import local, spread


@pytest.fixture
def processes(monkeypatch):
    """Every job counts as fast once two downloads overlap. Gives the processes that it starts."""
    started = []

    class Recorded(spread.UnitProcess):
        def __init__(self, *arguments):
            super().__init__(*arguments)
            started.append(self)

    monkeypatch.setattr(spread, "UnitProcess", Recorded)
    monkeypatch.setattr(local, "_SAMPLE", 1)
    monkeypatch.setattr(local, "_FAST_SECONDS", float("inf"))
    monkeypatch.setattr(local, "usable_cores", lambda: 2)
    return started


@pytest.mark.parametrize("kills", [False, True])
def test_the_files_are_the_same_even_if_the_processes_die(
    project, api, processes, monkeypatch, kills
):
    monkeypatch.setenv("TOKEN", "from-the-parent")
    busy = set()

    def answer(asked):
        if asked.query["p"] == "0":
            wait_until(lambda: sum(process.is_ready for process in processes) == 2)
        busy.update(process for process in processes if process.units)
        if kills and asked.query["p"] == "20":
            for process in processes:
                process.child.kill()
        return [asked.query["p"], asked.headers["X-Own"]]

    uri = api.route("/x", answer) + "?p={page}"
    first = {"uri": uri, "output": "{page}.json"}
    items = first | {"pageCount": 2}, first | {"pageStart": 2, "pageCount": 38}
    assert project.run(*items, headers={"X-Own": "${TOKEN}"}).downloaded == 40
    assert project.files == {f"{n}.json": b'["%d", "from-the-parent"]' % n for n in range(40)}
    assert busy == set(processes)
    assert [process.child.returncode == 0 for process in processes] == [not kills] * 2
    summary = project.run(*items, headers={"X-Own": "${TOKEN}"}, offline=True, dataPath="again")
    assert summary.downloaded == 40


def test_a_function_as_an_option_keeps_the_job_in_one_process(project, api, processes):
    options = {"reject": lambda response: response.url.endswith("/3")}
    assert project.run({"uri": api.url("/{page}"), "pageCount": 9}, options=options).failed == 1
    assert processes == []
