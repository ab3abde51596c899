"""Lists of sites, as people save and type them."""

import random

import pytest
from support.origin import redirect
from support.websites import page

import fetchonce
from fetchonce import words
from fetchonce.words.listing import parse_listing
from fetchonce.words.sites import plan_sites

CLEAN = '"id";"company_id";"website"\n17;4;"www.bäcker.test"\n3;5;"https://b.test/a;b,c"\n'


def planned(text, encoding="utf-8", first_row_wins=False):
    return plan_sites(parse_listing(text.encode(encoding), "list"), first_row_wins=first_row_wins)


def summary(listed):
    return [(row.id, row.company_id, row.site.url if row.site else row.outcome) for row in listed]


@pytest.mark.parametrize(
    ("text", "encoding"),
    [
        (CLEAN, "utf-8"),
        (CLEAN.replace("\n", "\r\n"), "utf-8-sig"),
        (CLEAN.replace("\n", "\r"), "cp1252"),
        (CLEAN.replace(";", "\t").replace("a\tb", "a;b"), "utf-16"),
        (CLEAN.replace('"', ""), "utf-8"),
        (CLEAN.split("\n", 1)[1], "utf-8"),
        (CLEAN.replace("website", "Company Domain Name"), "utf-8"),
        (f"```csv\n{CLEAN}```\n", "utf-8"),
        ("sep=;\nWebsites;;\n\n" + CLEAN + ";;\n\n", "utf-8"),
        (
            'URL, Company ID, ID, note\nwww.bäcker.test, 4, "17" ,"two\nlines"\n'
            '"https://b.test/a;b,c",5.0,3.0',
            "utf-8",
        ),
    ],
)
def test_ways_of_saving_a_table(text, encoding):
    assert summary(planned(text, encoding)) == [
        (17, 4, "http://www.xn--bcker-gra.test/"),
        (3, 5, "https://b.test/a;b,c"),
    ]


def test_a_company_id_is_kept_as_given_and_a_blank_one_is_not_made_up():
    listed = planned("id;company_id;website\n1;K-7;a.test\n2;;b.test\n3;2;c.test")
    assert [row.company_id for row in listed] == ["K-7", "", 2]


def test_a_plain_list():
    assert summary(planned("# ours\na.test\n\n  https://b.test/x;y,z \nwww.A.test/\n")) == [
        (1, 1, "http://a.test/"),
        (2, 2, "https://b.test/x;y,z"),
        (3, 3, "skipped"),
    ]


@pytest.mark.parametrize(
    "typed",
    ["ttp://a.test", "http//a.test", "http:/a.test", "https://http://a.test", "htp:\\\\a.test"],
)
def test_a_mistyped_scheme_is_mended_and_reported(typed):
    (row,) = planned(typed)
    assert row.site.url == "http://a.test/"
    assert row.remark == "read as http://a.test/"


def test_bad_rows_are_named_by_line_and_the_rest_go_on():
    lines = ["id;company_id;website", "1;1;", 'x;1;"a.test"', '2;1;"b.test', '3;1;"c.test"']
    lines += ["3;1;d.test", "4;1;ftp://e.test", "5;1;info@f.test", "6;1;n/a", "7;1;12.5", "junk"]
    listed = planned("\n".join(lines))
    assert [row.site.url for row in listed if row.site] == ["http://c.test/"]
    bad = [row.where for row in listed if row.outcome == "bad row" and row.remark]
    assert bad == [f"list, line {number}" for number in (2, 3, 4, 6, 7, 8, 9, 10, 11)]


@pytest.mark.parametrize(
    ("data", "message"),
    [(b"PK\3\4\0\0\x08\0" * 9, "save it as CSV"), (b"name;link\nOurs;a.test", "no header")],
)
def test_a_file_that_cannot_be_understood(data, message, tmp_path):
    (tmp_path / "sites.csv").write_bytes(data)
    with pytest.raises(fetchonce.UsageError, match=message):
        words.crawl(tmp_path / "sites.csv")


def test_repeats_and_shared_hosts():
    rows = "1;1;a.test 2;1;https://WWW.a.test/en 3;2;a.test/index.php 4;2;a.test:81 5;2;grün.test"
    text = "\n".join([*rows.split(), "6;2;xn--grn-ioa.test"])
    listed = planned(text)
    assert [row.id for row in listed if row.outcome == "skipped"] == [2, 6]
    assert listed[0].site == listed[2].site != listed[3].site
    assert [row.id for row in planned(text, first_row_wins=True) if row.site] == [1, 4, 5]


def test_each_company_on_a_portal_has_its_own_path(new_site, tmp_path):
    site = new_site({"/": page("portal"), "/annabel": page("annabel"), "/gone": redirect("/")})
    site.add({"/anna": redirect("/anna/"), "/anna/": page("anna", "work", "/", "/annabel", "/b/x")})
    site.add(
        {"/anna/work": page("pottery"), "/b/start.html": page("bernd", "x"), "/b/x": page("oak")}
    )
    paths = enumerate(["/anna", "/b/start.html", "/gone", "/anna/"])
    (tmp_path / "sites.csv").write_text("".join(f"{n};{n};{site.url(p)}\n" for n, p in paths))
    found = [set(result.words) for result in words.crawl(tmp_path / "sites.csv", render="never")]
    assert found == [{"anna", "pottery"}, {"bernd", "oak"}, set(), {"anna", "pottery"}]


def test_any_text_gives_rows_or_a_message():
    pieces = [
        *';;,,\t|""\n\n\r #@:/.-[]%',
        "id",
        "website",
        "1",
        "22",
        "a.test",
        "http://",
        "ü",
        "９",
    ]
    choose = random.Random(2)
    for _ in range(2000):
        try:
            listed = planned("".join(choose.choices(pieces, k=choose.randrange(30))))
        except fetchonce.UsageError:
            continue
        assert all(row.site or (row.outcome and row.remark) for row in listed)
        ids = [row.id for row in listed if row.id is not None]
        assert len(ids) == len(set(ids))
