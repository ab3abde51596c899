"""Edits between runs of the `scrapy` command take effect, with no download."""

import json
import subprocess
import sys

import pytest

FILES = {
    "scrapy.cfg": "[settings]\ndefault = project.settings\n",
    "project/__init__.py": "",
    "project/settings.py": """
SPIDER_MODULES = ["project.spider"]
ADDONS = {"fetchonce.integrations.scrapy.Addon": 0}
TELNETCONSOLE_ENABLED = REMOTE_CONTROL_ENABLED = False
GREETING = "setting"
""",
    "project/helpers.py": "def word():\n    return 'helper'\n",
    "project/late.py": "WORD = 'late'\n",
    "project/spider.py": """
import os
import scrapy
from . import helpers

LANGUAGE = os.environ.get("SHOP_LANGUAGE", "variable")

class Words(scrapy.Spider):
    name = "words"
    cache_object_enabled = True

    async def start(self):
        yield scrapy.Request(self.url)

    def parse(self, response):
        from .late import WORD

        words = ["code", helpers.word(), WORD, self.settings["GREETING"], LANGUAGE]
        yield {"words": [*words, getattr(self, "tag", "argument")]}
""",
}


@pytest.fixture
def run(tmp_path, origin):
    for name, text in FILES.items():
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_text(text)
    url = origin.serve("/a")

    def crawl(*arguments):
        """Gives the item's words, and whether it was replayed."""
        line = [sys.executable, "-B", "-m", "scrapy", "crawl", "words", f"-aurl={url}", "-o-:json"]
        done = subprocess.run([*line, *arguments], cwd=tmp_path, capture_output=True, text=True)
        assert done.returncode == 0 and origin.count() == 1, done.stderr
        return json.loads(done.stdout)[0]["words"], "objects/replayed" in done.stderr

    return crawl


def edit(path, old, new):
    path.write_text(path.read_text().replace(old, new))


def test_each_edit_takes_effect(run, tmp_path, monkeypatch):
    words = ["code", "helper", "late", "setting", "variable", "argument"]
    assert run() == (words, False)
    for place, module in enumerate(["spider", "helpers", "late", "settings"]):
        path = tmp_path / "project" / f"{module}.py"
        edit(path, words[place] + ("'" if place in (1, 2) else '"'), "EDITED" + "\"''\""[place])
        words[place] = "EDITED"
        assert run() == (words, False)
    monkeypatch.setenv("SHOP_LANGUAGE", "EDITED")
    assert run() == ([*["EDITED"] * 5, "argument"], False)
    assert run("-atag=EDITED") == (["EDITED"] * 6, False)


def test_comments_and_the_way_of_running_do_not_count_but_a_version_does(run, tmp_path):
    words, _ = run()
    edit(tmp_path / "project/spider.py", "    def parse", "\n    # A comment.\n    def parse")
    assert run("-sLOG_LEVEL=INFO", "-sCONCURRENT_REQUESTS=2") == (words, True)
    assert run("-acache_object_version=2") == (words, False)


MIDDLEWARES = """ADDONS = {}
SPIDER_MIDDLEWARES = {"fetchonce.integrations.scrapy.ScrapyObjectSpiderMiddleware": 543}
DOWNLOADER_MIDDLEWARES = {"fetchonce.integrations.scrapy.ScrapyObjectDownloaderMiddleware": 901}
"""


@pytest.mark.parametrize(
    "settings, attribute, cause",
    [
        ("FETCHONCE_TTL = 'soon'", "", "FETCHONCE_ settings: ttl cannot be 'soon'"),
        (MIDDLEWARES + "OBJECT_CACHE_ITEM = OBJECT_CACHE_ITEM_LOADER = 'shop.Book'", "", "'shop'"),
        ("TWISTED_REACTOR_ENABLED = False", "custom_settings = {'FETCHONCE_TLL': 1}", "'tll'"),
        ("", "mokeskin_ttl = 'soon'", "mokeskin_ttl cannot be 'soon'"),
    ],
)
def test_the_command_refuses_a_bad_setting_in_one_line(run, tmp_path, settings, attribute, cause):
    edit(tmp_path / "project/settings.py", "GREETING", f"{settings}\nGREETING")
    edit(tmp_path / "project/spider.py", 'name = "words"', f'name = "words"\n    {attribute}')
    (feed := tmp_path / "items.json").write_text("the last run's")
    line = [sys.executable, "-B", "-m", "scrapy", "crawl", "words", "-LERROR", "-Oitems.json"]
    done = subprocess.run(line, cwd=tmp_path, capture_output=True, text=True)
    assert (done.returncode, done.stderr.count("\n"), feed.read_text()) == (2, 1, "the last run's")
    assert cause in done.stderr
