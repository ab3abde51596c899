"""From a page to its words."""

import random
import unicodedata
from collections import Counter

import pytest
from support.origin import Answer
from support.websites import outcomes, page

from fetchonce.words.reading.process import read_page, read_sitemap


def words_of(markup):
    read = read_page(markup.encode(), "http://site.test/", "text/html; charset=utf-8", False, False)
    return Counter(dict(zip(read["words"].split(), read["counts"], strict=True)))


@pytest.mark.parametrize(
    ("markup", "expected"),
    [
        ("<div>red<h2>fox</h2></div><p>ran<br>far <b>a</b>way</p>", "red fox ran far away"),
        ("<title>top</title><ul><li>one<li>two</ul><table><td>a<td>b</table>", "top one two a b"),
        ("<script>var x</script><style>p {color: red}</style>seen<!-- not -->", "seen"),
        ("<noscript>enable</noscript><template>later</template><svg><style>x</style></svg>", ""),
        ("<select><option>small<option>large</select><button>go</button>on", "small large go on"),
        ("un<my-tag>bro</my-tag><span>ken</span><wbr>word", "unbrokenword"),
        ('<iframe srcdoc="<p>inner</p>">fallback</iframe>outer', "inner outer"),
        ('<div><template shadowrootmode="open"><p>shadow</p></template></div>', "shadow"),
        (
            "Haus, E-Mail ab9c 2020 3D (café) und/oder snake_case",
            "haus e-mail d café und oder snake case",
        ),
        ("l’eau don't --dash-- a+b €uro", "l’eau don't dash a b uro"),
        ("Donau&shy;dampf&nbsp;schiff cafe\u0301 ÄRGER", "donaudampf schiff café ärger"),
        ("नमस्ते दुनिया Привет", "नमस्ते दुनिया привет"),
        ("a/b b a/b<canvas>fallback</canvas>", "a a b b b"),
        ("<ruby>漢字<rt>かんじ</rt></ruby>", "漢字"),
    ],
)
def test_words(markup, expected):
    assert words_of(markup) == Counter(expected.split())


@pytest.mark.parametrize(
    ("text", "some"),
    [
        ("我们的公司生产高质量的自行车，并且出口到世界各地。", {"公司", "生产", "世界"}),
        ("私たちの会社は東京で自転車を作っています。", {"会社", "東京", "自転車"}),
        ("บริษัทของเราผลิตจักรยานคุณภาพสูง", {"บริษัท", "จักรยาน", "คุณภาพ"}),
        ("使用Debian系统", {"使用", "debian", "系统"}),
    ],
)
def test_text_without_spaces_is_split(text, some):
    assert some <= set(words_of(text))


SENTENCES = {
    "en": ("The bakery is open and we sell bread with butter in the morning.", "the", "bread"),
    "de": ("Die Bäckerei ist geöffnet und wir verkaufen am Morgen frisches Brot.", "und", "brot"),
    "fr": ("La boulangerie est ouverte et nous vendons du pain avec du beurre.", "nous", "pain"),
    "es": ("La panadería está abierta y vendemos pan con mantequilla cada día.", "con", "pan"),
    "it": ("Il panificio è aperto e vendiamo pane con il burro ogni mattina.", "il", "pane"),
    "pt": ("A padaria está aberta e nós vendemos pão com manteiga de manhã.", "com", "pão"),
    "nl": ("De bakkerij is open en wij verkopen elke ochtend brood met boter.", "met", "brood"),
    "pl": ("Piekarnia jest otwarta i sprzedajemy w niej świeży chleb z masłem.", "jest", "chleb"),
    "ru": ("Пекарня открыта, и мы продаём свежий хлеб с маслом каждое утро.", "мы", "хлеб"),
    "tr": ("Fırınımız açık ve her sabah tereyağı ile taze ekmek satıyoruz.", "ve", "ekmek"),
    "ja": ("私たちのパン屋は毎朝、新鮮なパンとバターを売っています。", "を", "バター"),
    "zh": ("我们的面包店每天早上都卖新鲜的面包和黄油，欢迎大家来买。", "的", "新鲜"),
}


@pytest.mark.parametrize("language", SENTENCES)
def test_language_and_stop_words_go_by_the_text(language, new_site, crawl_one):
    text, stop_word, kept = SENTENCES[language]
    result = crawl_one(new_site({"/": f'<html lang="sv"><p>{text}'}))
    assert result.languages == {language: 1}
    assert kept in result.words
    assert stop_word not in result.words


def test_a_short_page_is_in_the_language_that_it_declares(new_site, crawl_one):
    site = new_site({"/": '<html lang="de-AT"><p>Start <a href="/b"></a>'})
    site.add({"/b": page("Menu", head='<meta http-equiv="Content-Language" content="FR">')})
    assert crawl_one(site).languages == {"de": 1, "fr": 1}


def test_lang_keeps_pages_and_follows_other_languages_only_from_the_start(new_site, crawl_one):
    english, german, french = (SENTENCES[code][0] for code in ("en", "de", "fr"))
    site = new_site(
        {"/": page(english, "/de", "/fr"), "/de": page(german), "/fr": page(french, "/fr/more")}
    )
    result = crawl_one(site, lang="DE-at,ru")
    assert outcomes(result) == {"/": "other language", "/de": "read", "/fr": "other language"}
    assert "brot" in result.words
    assert not {"bread", "pain"} & set(result.words)
    assert crawl_one(site, lang="ja").cause == "no page is in ja"


def test_stop_words_can_be_replaced_or_kept(new_site, crawl_one, tmp_path):
    site = new_site({"/": page(SENTENCES["en"][0])})
    listed = tmp_path / "stop.txt"
    listed.write_text("# ours\r\nBread\r\nbutter, morning\r\n", encoding="utf-16")
    everything = crawl_one(site, stop_words="none").words
    assert everything["the"] == 2
    kept = crawl_one(site, stop_words=listed).words
    assert set(everything) - set(kept) == {"bread", "butter", "morning"}


@pytest.mark.parametrize(
    ("body", "content_type"),
    [
        ("<p>хлеб".encode("cp1251"), "text/html; charset=windows-1251"),
        ('<meta charset="koi8-r"><p>хлеб'.encode("koi8-r"), "text/html"),
        ("<p>хлеб".encode("utf-16"), "text/html"),
        ("<p>хлеб".encode(), "text/html; charset=nonsense"),
        ('<script src="a.js"/><p>хлеб</p>'.encode(), "application/xhtml+xml"),
    ],
)
def test_encodings(body, content_type, new_site, crawl_one):
    site = new_site({"/": Answer(body, headers={"Content-Type": content_type})})
    assert crawl_one(site).words == {"хлеб": 1}


@pytest.mark.parametrize(("language", "encoding"), [("ru", "cp1251"), ("ja", "shift_jis")])
def test_an_encoding_that_is_not_declared(language, encoding, new_site, crawl_one):
    text, _, kept = SENTENCES[language]
    site = new_site({"/": Answer(text.encode(encoding), headers={"Content-Type": "text/html"})})
    assert kept in crawl_one(site).words


def test_any_markup_gives_words_that_follow_the_rules():
    pieces = """< > </ /> <p> <b> </b> <svg> <math> <table> <td> <frameset> <frame> <iframe srcdoc="
        <template> <select> <title> <script> </script> <!-- --> & &#0; &#xD800; &shy; " ' = ; - ’
        <base href="//[">  <a href="http://[::"> <a href=" x "> Ab İ ß ǅ 9 ½ ² \u0301 \u200d 中文 ก
        <meta http-equiv=refresh content="0;url= <loc> </loc> http://a.test/ \0 \ufeff""".split()  # noqa: SIM905
    pieces += [" ", "\n", '<template shadowrootmode="open">']
    choose = random.Random(1)
    for _ in range(1500):
        markup = "".join(choose.choices(pieces, k=choose.randrange(40)))
        for found in words_of(markup):
            assert found[0].isalpha()
            assert found == unicodedata.normalize("NFC", found.lower())
            assert all(unicodedata.category(c)[0] in "LM" or c in "-'’" for c in found)
        listed = read_sitemap(markup.encode(), "http://site.test/")["urls"]
        assert all(url.startswith("http") for url in listed)


@pytest.mark.parametrize("opening", ["<div>", "<b>", '<template shadowrootmode="open">'])
def test_deep_nesting_costs_no_other_page(opening, new_site, crawl_one):
    site = new_site({"/": page("home", "/deep", "/huge", "/last"), "/last": page("last")})
    site.add({"/deep": opening * 20_000 + "deep", "/huge": "<i>" * 600_000})
    result = crawl_one(site)
    assert {"home", "last"} <= set(result.words)
    assert outcomes(result)["/huge"] == "failed"


def test_markup_that_multiplies_costs_no_other_page(new_site, crawl_one):
    # A browser opens all these elements again in each paragraph.
    bomb = "<p>" + "".join(f"<b id={n}>" for n in range(400)) + "</p>" + "<p>x</p>" * 100_000
    site = new_site({"/": page("home", "/bomb", "/last"), "/bomb": bomb, "/last": page("last")})
    assert {"home", "last"} <= set(crawl_one(site).words)


def test_a_long_english_menu_does_not_outweigh_a_chinese_text(new_site, crawl_one):
    menu = "Home About us Products and services Contact our team " * 12
    assert crawl_one(new_site({"/": page(menu + SENTENCES["zh"][0] * 40)})).languages == {"zh": 1}
