import json
import random
import re

import pytest
from support.origin import Answer, redirect

import fetchonce
from fetchonce.client.inspection.matching import hunks
from fetchonce.client.inspection.outline import outliner


def fetch_versions(origin, *bodies, content_type="text/plain"):
    answers = [Answer(body, 200, {"Content-Type": content_type}) for body in bodies]
    url = origin.sequence("/page", *answers)
    for _ in bodies:
        fetchonce.fetch(url, refresh=True)
    return url


def changes(url):
    return [line for line in fetchonce.Client().cache.diff(url).lines if line[0] not in " @"]


def test_exit_statuses(location, origin, run):
    assert run("diff", origin.url("/page")).status == 2
    url = fetch_versions(origin, "a\nb\n", "a\nb\n")
    assert run("diff", url)[:2] == (0, b"")
    assert run("diff", url, "--json").json["changed"] is False
    fetch_versions(origin, "a\nc\n", "a\nd\n")
    ran = run("diff", url)
    assert (ran.status, ran.out.splitlines()[2:]) == (1, ["@@ -1,2 +1,2 @@", " a", "-c", "+d"])
    assert run("diff", url, "--json", "-U0").json["lines"] == ["@@ -2,1 +2,1 @@", "-c", "+d"]


def test_minified_json(origin):
    rows = [{"id": n, "price": 10, "name": "Käse, [alt]"} for n in range(5000)]
    old = json.dumps({"rows": rows}, separators=(",", ":"))
    rows[2500] |= {"price": 12.50, "name": "Müsli", "sale": True}
    url = fetch_versions(origin, old, json.dumps({"rows": rows}, separators=(",", ":")))
    assert [line[0] + line[1:].strip() for line in changes(url)] == [
        *('-"price": 10', '-"name": "Käse, [alt]"'),
        *('+"price": 12.5', '+"name": "Müsli"', '+"sale": true'),
    ]


def test_minified_html(origin):
    rows = "".join(f"<tr><td>Item {n}</td><td>5 €</td></tr>" for n in range(3000))
    script = "".join(f"var v{n}=f({n});" for n in range(3000))
    old = f"<html><script>{script}</script><table>{rows}</table></html>"
    new = old.replace("Item 7</td><td>5", "Item 7</td><td>6").replace("f(99)", "g(99)")
    url = fetch_versions(origin, old, new, content_type="text/html; charset=utf-8")
    assert changes(url) == ["-var v99=f(99);", "+var v99=g(99);", "-<td>5 €</td>", "+<td>6 €</td>"]


def test_a_word_in_one_endless_line(origin):
    choose = random.Random(1)
    words = [f"w{choose.randrange(500)}" for _ in range(20_000)]
    url = fetch_versions(origin, " ".join(words), " ".join([*words[:99], "new", *words[99:]]))
    assert "new" in changes(url)[-1]
    assert len("".join(changes(url))) < 400


def test_changes_among_lines_that_all_repeat(origin):
    choose = random.Random(2)
    old = [choose.randrange(2) for _ in range(30_000)]
    url = fetch_versions(origin, str(old), str([*old[:50], 7, *old[50:-50], 8, *old[-50:]]))
    assert changes(url) == ["+  7", "+  8"]


def test_changes_where_nothing_is_unique(origin):
    url = fetch_versions(origin, "a\n" * 5000, "b\n" + "a\n" * 5000 + "b\n")
    assert changes(url) == ["+b", "+b"]


@pytest.mark.parametrize(
    ("old", "new", "said"),
    [(b"\0\1", b"\0\2\3", "not text: 2 bytes, then 3"), ('{"a":1}', '{"a": 1}', "white space")],
)
def test_changes_without_lines(origin, run, old, new, said):
    ran = run("diff", fetch_versions(origin, old, new))
    assert ran.status == 1
    assert said in ran.out


def test_bodies_too_large_to_compare_are_said_to_differ(origin, run):
    ran = run("diff", fetch_versions(origin, b"[0]", b"[" + b"1," * 2**24 + b"1]"))
    assert ran.status == 1
    assert "only 32 MiB can be compared: 3 bytes, then 33,554,435" in ran.out


def test_redirects_are_followed_unless_they_are_the_change(origin):
    url = origin.route("/old", lambda asked: redirect("/page", 301))
    fetch_versions(origin, "a", "b")
    fetchonce.fetch(url)
    assert changes(url) == ["-a", "+b"]
    origin.route("/page", lambda asked: redirect("/gone"))
    fetchonce.fetch(url, refresh=True)
    assert changes(url)[0] == "The status changed from 200 to 302."


def patched(old, lines):
    new, place = [], 0
    for line in lines:
        if head := re.fullmatch(r"@@ -(\d+),(\d+) .* @@", line):
            start = int(head[1]) - (head[2] != "0")
            new, place = new + old[place:start], start
            continue
        if line[0] != "+":
            assert old[place] == line[1:]
            place += 1
        if line[0] != "-":
            new.append(line[1:])
    return new + old[place:]


def test_the_hunks_turn_the_old_lines_into_the_new():
    choose = random.Random(5)
    for _ in range(150):
        kinds = choose.choice([2, 20, 5000])
        old = [str(choose.randrange(kinds)) for _ in range(choose.choice([0, 5, 700]))]
        new = list(old)
        for _ in range(choose.randrange(12)):
            start = choose.randrange(len(new) + 1)
            new[start : start + choose.randrange(9)] = old[choose.randrange(700) :][:5]
        assert patched(old, hunks(old, new, choose.randrange(4))) == new


@pytest.mark.parametrize("content_type", ["text/html", "text/plain", "application/json"])
def test_an_outline_loses_no_character(content_type):
    choose = random.Random(6)
    for _ in range(200):
        alphabet = choose.choice(['<>/a "\\{}[],:;\n.é', "ab", "a ,"])
        text = "".join(choose.choices(alphabet, k=choose.randrange(600)))
        lines = outliner(content_type, text)(text)
        assert re.sub(r"[\s,]", "", "".join(lines)) == re.sub(r"[\s,]", "", text)
        assert all(len(line) < 210 for line in lines)
