"""The report, in Chromium."""

import pytest
from playwright.sync_api import expect, sync_playwright
from support.processes import command
from support.websites import page, word

from fetchonce.net.browser.installed import find_browser
from fetchonce.words import PageResult, SiteResult
from fetchonce.words.results.files import Outputs

MARKUP = "</script><img src=x onerror=document.title='owned'><!--"


@pytest.fixture(scope="module")
def browser():
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=find_browser(None))


@pytest.fixture
def open_report(browser):
    tab, problems = browser.new_page(offline=True), []
    tab.on("pageerror", lambda error: problems.append(error))
    tab.on("console", lambda message: problems.append(message.text))
    tab.on("request", lambda sent: sent.url.startswith("file:") or problems.append(sent.url))
    yield lambda folder: tab.goto((folder / "report.html").as_uri()) and tab
    tab.close()
    assert problems == []


def test_outcomes_words_and_search(new_site, dead_url, open_report, tmp_path):
    bakery = new_site({"/": '<html lang="en">' + page("welcome welcome welcome bread")})
    garage = new_site({"/": '<html lang="de">' + page("welcome Reifen")})
    (tmp_path / "sites.txt").write_text("\n".join([bakery.home, garage.home, dead_url, MARKUP]))
    command("words", "sites.txt", "--retries", "0", cwd=tmp_path, check=True)
    tab = open_report(tmp_path)

    expect(tab.locator("#outcomes bdi")).to_have_text(["done", "unreachable", "bad row"])
    expect(tab.locator("#languages bdi")).to_have_text(["English", "German"])
    expect(tab.locator(".frequent bdi")).to_have_text(["welcome", "bread"])
    expect(tab.locator(".distinctive bdi")).to_have_text(["bread"])
    long, short = (bar.bounding_box()["width"] for bar in tab.locator(".frequent .fill").all())
    assert long == pytest.approx(3 * short, abs=1)

    tab.get_by_role("searchbox").fill("REIFEN")
    expect(tab.locator("#sites tr")).to_have_count(1)
    expect(tab.locator("#detail a")).to_have_attribute("href", garage.home)
    tab.get_by_role("searchbox").fill("")
    tab.locator("#outcomes").get_by_text("bad row").click()
    expect(tab.locator("#sites button")).to_have_text([MARKUP])
    assert (tab.title(), tab.locator("img").count()) == ("Words by site", 0)


def test_ten_thousand_sites(open_report, tmp_path):
    def results():
        for n in range(10_000):
            url, counts = f"http://site{n}.test/", {"common": 9, word(n): 2}
            pages = [PageResult(url, "read")]
            yield SiteResult(n, n, url, url, "done", "", counts, {"en": 1}, pages, False)

    Outputs(f"{tmp_path}/", str(tmp_path / "sites.db")).write(results, lambda: None)
    tab = open_report(tmp_path)
    assert tab.locator("*").count() < 500
    tab.get_by_role("button", name="Next").click()
    expect(tab.get_by_role("status")).to_have_text("21–40 of 10,000 sites")
    tab.get_by_role("searchbox").fill(word(9876))
    expect(tab.locator("#sites button")).to_have_text(["site9876.test"])
    expect(tab.locator(".distinctive bdi")).to_have_text([word(9876)])
