import json
import random
import re

from support.processes import command

import fetchonce


def shell(*lines, flags=()):
    done = command("shell", *flags, input="".join(f"{line}\n" for line in lines), text=True)
    assert done.returncode == 0, done.stderr
    return done


def events(done):
    return re.findall(r"Cache (\w+)|HTML is (?:the )?(\w+)", done.stdout)


def test_examples_are_picked_from_zero_and_stay_out_of_the_cache(cache):
    done = shell("e", "0", "", "e", "0", "", "l")
    assert events(done) == [("miss", ""), ("hit", ""), ("", "same")]
    assert re.search(r"0  http://127.0.0.1:\d+/bread  fetches: 2, hits: 1", done.stdout)
    assert not cache.exists()


def test_a_typed_url_joins_the_examples_and_keeps_its_interval(origin):
    url = origin.sequence("/", "one", "two")
    done = shell("m", url, "0.0000001", "e", "4", "60", "e 4", "l")
    assert ["".join(event) for event in events(done)] == [
        *("miss", "expired", "different", "hit", "same")
    ]
    assert f"4  {url}  fetches: 3, hits: 1" in done.stdout
    assert fetchonce.fetcher.WebpageFetch(url) == "two"


def test_a_new_url_is_kept_for_six_seconds(origin, clock):
    url = origin.sequence("/", "one", "two")
    shell(url)
    clock.advance(7)
    assert fetchonce.fetcher.WebpageFetch(url) == "two"


def test_mistakes_get_a_message_and_the_shell_goes_on(origin):
    done = shell("x", "e 9", "e -1", "e 0 soon", "m nothing", f"m {origin.url()}", "", "e 0")
    causes = ["unknown command", "from 0 to 3", "from 0 to 3", "minutes", "no scheme", "404"]
    assert all(map(str.__contains__, done.stderr.splitlines(), causes))
    assert len(done.stderr.splitlines()) == len(causes)
    assert "Rye bread" in done.stdout


def test_history_and_help_show_no_secret_and_no_control_code(origin):
    url = origin.serve("/", "\x1b[2Jpage") + "?api_key=hunter2"
    done = shell(f"m {url}", "l", "history", "help", "q", "e 0")
    assert f"1  m {origin.url()}?api_key=***" in done.stdout
    assert done.stdout.count("fetch an example URL") == 2
    assert not re.search("hunter2|\x1b|Rye", done.stdout)


def test_json_output_holds_only_results(origin):
    url = origin.serve("/", "page")
    done = shell("m", url, "10", "e 4", "l", flags=["--json"])
    assert list(map(json.loads, done.stdout.splitlines())) == [
        {"url": url, "cache_status": "miss", "size": 4, "changed": None},
        {"url": url, "cache_status": "hit", "size": 4, "changed": False},
        [{"url": url, "fetches": 2, "hits": 1}],
    ]


def test_no_input_ends_in_a_traceback():
    chance = random.Random(8)
    words = ["e", "m", "l", "E", "help", "history", "0", "1", "-1", "nan", "1e999", "ü", "\x1b"]
    words += ["", "?", "!", "http://", "ftp://x", "'", "%s", "\0", "9" * 5000]
    lines = [" ".join(chance.choices(words, k=chance.randint(1, 3))) for _ in range(400)]
    done = shell(*lines, "", "", "history")
    assert "Traceback" not in done.stderr
    assert re.search(r"\d+  history\n", done.stdout)
