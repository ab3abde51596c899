"""`fetchonce exec` runs a script as Python does, but for the cache and one line."""

import subprocess
import sys
import textwrap

import pytest
from support.processes import command

NOTHING = "fetchonce: 0 hits, 0 misses\n"


@pytest.fixture
def write(tmp_path):
    def write(source, name="my script.py", encoding="utf-8"):
        path = tmp_path / name
        path.write_bytes(textwrap.dedent(source).encode(encoding))
        return path

    return write


def test_a_script_and_its_libraries_are_cached_and_then_run_offline(write, origin, monkeypatch):
    write("import httpx\ndef get(url): return httpx.get(url).text", "helper.py")
    script = write("""
        import sys, requests, helper
        print(requests.get(sys.argv[1]).text, helper.get(sys.argv[1]))
        if sys.argv[2:]:
            requests.post(sys.argv[1])
    """)
    url = origin.serve("/", "page")
    done = command("exec", script, url, text=True)
    assert (done.stdout, done.stderr) == ("page page\n", "fetchonce: 1 hit, 1 miss\n")
    done = command("exec", "--ttl", "7d", script, url, "post", text=True)
    assert done.stderr == "fetchonce: 2 hits, 0 misses, 1 passed through\n"
    monkeypatch.setenv("FETCHONCE_OFFLINE", "1")
    done = command("exec", script, url, "post", text=True)
    assert (done.returncode, done.stdout, origin.count()) == (1, "page page\n", 2)
    assert "NotCached: offline, and POST" in done.stderr
    assert done.stderr.endswith("fetchonce: 2 hits, 0 misses, 1 not in the cache\n")


@pytest.mark.parametrize(
    "source",
    [
        "import sys; print(sys.argv, sys.path[0], __name__, __file__, __spec__, input())",
        "import sys; sys.exit(7)",
        "raise SystemExit('no good')",
        "def fail(): open('/no/such/file')\nfail()",
        "def broken(:",
        "\ufeff# é\r\nprint('é')\r\n",
        """
        import atexit, pickle, sys, threading
        class Own: pass
        def late():
            threading.main_thread().join()
            print(pickle.loads(pickle.dumps(Own)))
        threading.Thread(target=late).start()
        atexit.register(print, "bye", file=sys.stderr)
        """,
        """
        import multiprocessing
        def double(n): return 2 * n
        if __name__ == "__main__":
            with multiprocessing.get_context("spawn").Pool(1) as pool:
                print(pool.map(double, [1, 2]))
        """,
    ],
)
def test_it_runs_as_under_python(write, source):
    words = [str(write(source)), "--ttl", "x", "--", "-h", ""]
    details = {"input": "typed\n", "text": True}
    plain = subprocess.run([sys.executable, *words], capture_output=True, **details)
    done = command("exec", *words, **details)
    assert (done.returncode, done.stdout) == (plain.returncode, plain.stdout)
    assert done.stderr == plain.stderr + NOTHING


def test_a_module(write, tmp_path):
    write("import sys; print(__name__, sys.argv[1:])", "tool.py")
    done = command("exec", "--refresh", "-m", "tool", "-q", "--", "x", cwd=tmp_path, text=True)
    assert (done.stdout, done.stderr) == ("__main__ ['-q', '--', 'x']\n", NOTHING)


def test_offline_holds_for_the_scripts_own_fetches(write, origin):
    script = write("import sys, fetchonce; fetchonce.fetch(sys.argv[1])")
    assert b"NotCached" in command("exec", "--offline", script, origin.url()).stderr
    assert origin.count() == 0


def test_an_interrupt_still_gives_the_line(write):
    done = command("exec", write("raise KeyboardInterrupt"), text=True)
    assert done.returncode == 130 and done.stderr.endswith("KeyboardInterrupt\n" + NOTHING)


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ([], "name a script"),
        (["missing.py"], "cannot run missing.py: No such file"),
        (["-m", "no_such_module"], "no module named 'no_such_module'"),
        (["--ttl", "soon", "missing.py"], "--ttl cannot be 'soon'"),
    ],
)
def test_bad_usage(words, message):
    done = command("exec", *words, text=True)
    assert done.returncode == 2 and message in done.stderr and "Traceback" not in done.stderr


def test_spawned_workers_are_cached_and_stay_offline(write, origin, tmp_path):
    script = write("""
        import multiprocessing, sys, requests

        def status(url):
            return requests.get(url).cache_status

        if __name__ == "__main__":
            with multiprocessing.get_context("spawn").Pool(1) as pool:
                for url in sys.argv[1:]:
                    print(pool.apply(status, [url]))
    """)
    url = origin.serve("/", "page")
    assert command("exec", script, url, text=True).stdout == "miss\n"
    done = command("exec", "--offline", script, url, origin.url("/other"), text=True)
    assert (done.stdout, origin.count()) == ("hit\n", 1)
    assert "NotCached" in done.stderr
