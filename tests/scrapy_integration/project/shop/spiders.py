# ruff: noqa: RUF012
"""Spiders as people write them. None knows of the cache, beyond turning it on."""

import asyncio
import collections
import datetime
import itertools
import re
import uuid
from decimal import Decimal
from zoneinfo import ZoneInfo

import scrapy
from scrapy.downloadermiddlewares.retry import get_retry_request
from scrapy.exceptions import DropItem
from scrapy.http import JsonRequest
from scrapy.linkextractors import LinkExtractor
from scrapy.spiders import CrawlSpider, CSVFeedSpider, Rule, SitemapSpider, XMLFeedSpider

from shop import items

ONE_AT_A_TIME = {"CONCURRENT_REQUESTS": 1, "DEPTH_PRIORITY": 1}
PRICE = re.compile(r"\d+\.\d\d")
NAMES_SEEN = set()


class Shop(scrapy.Spider):
    cache_object_enabled = True
    start_path = "/list/1"

    async def start(self):
        yield scrapy.Request(self.site + self.start_path)


class Catalogue(Shop):
    def parse(self, response):
        yield from response.follow_all(css="a.product", callback=self.parse_product)
        yield from response.follow_all(css="a.next")


def name_of(response):
    return response.css("h1::text").get()


def price_of(response):
    return response.css(".price::text").re_first(PRICE)


class FollowsEveryLink(Shop):
    name = "every-link"
    allowed_domains = ("127.0.0.1",)
    custom_settings = {"URLLENGTH_LIMIT": 100}

    def parse(self, response):
        yield {"url": response.url, "title": name_of(response)}
        yield from response.follow_all(css="a")


class DepthLimit(FollowsEveryLink):
    name = "depth-limit"
    custom_settings = {"DEPTH_LIMIT": 2, "DEPTH_STATS_VERBOSE": True, **ONE_AT_A_TIME}

    def parse(self, response):
        yield {"url": response.url, "depth": response.meta.get("depth")}
        yield from response.follow_all(css="a")


class ResetsDepth(Shop):
    name = "resets-depth"
    custom_settings = {"DEPTH_LIMIT": 1}

    def parse(self, response):
        response.meta["depth"] = 0
        yield {"url": response.url}
        yield from response.follow_all(css="a.next")


class PlainValues(Catalogue):
    name = "values"

    def parse_product(self, response):
        groups = collections.defaultdict(list)
        groups["tags"] += response.css(".tag::text").getall()
        return {
            "price": Decimal(price_of(response)),
            "day": datetime.date(2024, 2, 29),
            "moments": [
                datetime.datetime(2024, 10, 27, 2, 30, fold=1, tzinfo=ZoneInfo("Europe/Berlin")),
                datetime.datetime(2024, 1, 1, tzinfo=datetime.UTC),
                datetime.time(9, 5),
                datetime.timedelta(days=1, microseconds=3),
            ],
            "bytes": b"\x00\xff" + response.body[:20],
            "id": uuid.uuid5(uuid.NAMESPACE_URL, name_of(response)),
            "numbers": (2**70, 1.0, True, float("inf"), -0.0),
            "by_key": {1: "int", "1": "str", (1, 2): "tuple", None: "none"},
            "words": set(name_of(response).split()),
            "counts": collections.Counter(name_of(response)),
            "groups": groups,
        }


class Items(Catalogue):
    name = "items"

    def parse_product(self, response):
        yield items.Product(name=name_of(response), maker=items.Maker(name="Müller"))


class Dataclasses(Catalogue):
    name = "dataclasses"

    def parse_product(self, response):
        price = items.Price(Decimal(price_of(response)))
        yield items.Offer(name_of(response), price, items.Stock.IN, ["a"])


class Attrs(Catalogue):
    name = "attrs"

    def parse_product(self, response):
        yield items.Listing(name_of(response), items.Size(2, 3.5), rank=4)


class Pydantic(Catalogue):
    name = "pydantic"

    def parse_product(self, response):
        yield items.Article(
            name=name_of(response),
            price=price_of(response),
            added="2024-05-06T07:08:09+02:00",
            seller={"site": response.url},
            colour="red",
        )


class Loaders(Catalogue):
    name = "loaders"

    def parse_product(self, response):
        loader = items.ProductLoader(response=response)
        loader.add_css("name", "h1::text")
        loader.add_css("price", ".price::text")
        loader.add_css("tags", ".tag::text")
        return loader.load_item()


class ItemThroughMeta(Catalogue):
    name = "item-through-meta"

    def parse_product(self, response):
        item = items.Product(name=name_of(response))
        yield response.follow(response.url + "/reviews/1", self.parse_reviews, meta={"item": item})
        item["price"] = price_of(response)

    def parse_reviews(self, response):
        item = response.meta["item"]
        item["reviews"] = response.css("p::text").getall()
        yield item


class GathersFromThreePages(Shop):
    """Three requests share one item, and the last answer yields it."""

    name = "gathers"
    start_path = "/product/1"
    custom_settings = ONE_AT_A_TIME

    def parse(self, response):
        item = {"name": name_of(response), "reviews": []}
        for page in (1, 2, 3):
            url = f"{response.url}/reviews/{page}"
            yield scrapy.Request(url, self.add, cb_kwargs={"item": item}, priority=-page)

    def add(self, response, item):
        item["reviews"].append(response.css("p::text").get())
        if len(item["reviews"]) == 3:
            yield item


class SamePageForEachCategory(Shop):
    name = "same-page"

    def parse(self, response):
        for category in ("red", "green", "blue"):
            meta = {"category": category}
            yield response.follow("/product/1", self.parse_product, meta=meta, dont_filter=True)

    def parse_product(self, response):
        yield {"category": response.meta["category"], "name": name_of(response)}


class CopiesMeta(Shop):
    name = "copies-meta"

    def parse(self, response):
        page = response.meta.get("page", 1)
        yield {"page": page, "url": response.url}
        yield from response.follow_all(css="a.next", meta={**response.meta, "page": page + 1})


class Rules(CrawlSpider, Shop):
    name = "rules"
    rules = (
        Rule(LinkExtractor(r"/product/[12]$"), "parse_product", cb_kwargs={"kind": "first"}),
        Rule(LinkExtractor(r"/product/"), "parse_product", cb_kwargs={"kind": "other"}),
        Rule(LinkExtractor(restrict_css="a.next"), process_request="hurry"),
        Rule(LinkExtractor("/missing"), errback="failed"),
    )

    def hurry(self, request, response):
        return request.replace(priority=5)

    def parse_start_url(self, response):
        return {"start": response.url}

    def parse_product(self, response, kind):
        return {"kind": kind, "name": name_of(response), "text": response.meta["link_text"]}

    def failed(self, failure):
        yield {"failed": failure.value.response.status}


class Sitemap(SitemapSpider):
    name = "sitemap"
    cache_object_enabled = True
    sitemap_rules = (("/product/", "parse_product"), ("/list/", "parse"))

    def __init__(self, site):
        self.sitemap_urls = [site + "/robots.txt"]
        super().__init__()

    def parse(self, response):
        yield {"list": response.url}

    def parse_product(self, response):
        yield {"name": name_of(response)}


class XmlFeed(XMLFeedSpider, Shop):
    name = "xml-feed"
    start_path = "/feed.xml"

    def parse_node(self, response, node):
        return {"title": node.xpath("title/text()").get()}


class CsvFeed(CSVFeedSpider, Shop):
    name = "csv-feed"
    start_path = "/prices.csv"

    def parse_row(self, response, row):
        return row


class JsonApi(Shop):
    name = "json-api"
    start_path = "/api?page=1"

    def parse(self, response):
        yield from response.json()["rows"]
        if following := response.json()["next"]:
            yield response.follow(following, headers={"Accept": "application/json"})


class GraphQL(Shop):
    name = "graphql"
    custom_settings = {"FETCHONCE_CACHE_POST": True}

    def parse(self, response):
        for number in range(3):
            query = {"query": f"{{ product(id: {number}) }}"}
            url = response.urljoin("/graphql")
            yield JsonRequest(url, self.parse_answer, data=query, dumps_kwargs={"indent": 1})

    def parse_answer(self, response):
        yield response.json()


class SearchForm(Shop):
    name = "search-form"

    def parse(self, response):
        url = response.urljoin(response.css("form::attr(action)").get())
        yield scrapy.FormRequest(url, formdata={"q": "thé vert"}, callback=self.parse_results)

    def parse_results(self, response):
        yield {"found": response.text}


class TwoLogins(Shop):
    name = "two-logins"

    async def start(self):
        for user in ("ada", "bob"):
            meta = {"cookiejar": user}
            yield scrapy.Request(self.site + "/login", meta=meta, dont_filter=True)

    def parse(self, response):
        user = response.meta["cookiejar"]
        token = response.css("[name=csrf]::attr(value)").get()
        yield scrapy.FormRequest(
            response.url,
            formdata={"user": user, "password": "open sesame", "csrf": token},
            callback=self.parse_account,
            meta={"cookiejar": user},
            dont_filter=True,
        )

    def parse_account(self, response):
        yield {"jar": response.meta["cookiejar"], "page": response.text}


class CookieChoices(Shop):
    name = "cookies"

    def parse(self, response):
        for currency in ("EUR", "USD"):
            meta = {"cookiejar": currency}
            yield response.follow(
                f"/choose?currency={currency}", self.show, meta=meta, dont_filter=True
            )
        yield response.follow("/currency", self.show, cookies={"currency": "CHF"})

    def show(self, response):
        yield {"page": response.text, "sent": response.request.headers.get("Cookie")}


class Redirects(Shop):
    name = "redirects"

    def parse(self, response):
        yield response.follow("/old", self.show)
        yield response.follow("/refresh", self.show)
        meta = {"handle_httpstatus_list": [301]}
        yield response.follow("/old?stay", self.show, meta=meta)

    def show(self, response):
        yield {
            "url": response.url,
            "status": response.status,
            "via": response.meta.get("redirect_urls"),
            "location": response.headers.get("Location"),
        }


class Encodings(Shop):
    name = "encodings"

    def parse(self, response):
        yield from response.follow_all(["/gzip", "/br", "/latin", "/image"], self.show)

    def show(self, response):
        text = getattr(response, "text", None)
        kind = response.headers["Content-Type"]
        yield {"class": type(response).__name__, "body": response.body, "text": text, "kind": kind}


class Errbacks(Shop):
    name = "errbacks"

    def parse(self, response):
        yield response.follow("/missing", errback=self.failed, cb_kwargs={"why": "a test"})

    def failed(self, failure):
        yield {"status": failure.value.response.status, **failure.request.cb_kwargs}


class Retries(Shop):
    name = "retries"

    def parse(self, response):
        yield from response.follow_all(["/busy-once", "/captcha-once"], self.check)

    def check(self, response):
        if "captcha" in response.text:
            yield get_retry_request(response.request, spider=self, reason="captcha")
        else:
            yield {"page": response.text}


class TaggedRequest(scrapy.Request):
    def __init__(self, url, label, **arguments):
        super().__init__(url + "?tagged", **arguments)
        self.label = label.upper()


class RequestFields(Shop):
    name = "request-fields"

    def parse(self, response):
        yield TaggedRequest(
            response.urljoin("/product/2"),
            "mine",
            callback=self.show,
            errback=self.failed,
            headers={"X-Many": ["a", "é"]},
            encoding="latin-1",
            priority=7,
            flags=["mine"],
            meta={"when": datetime.date(2020, 1, 2)},
            cb_kwargs={"pair": (1, b"2")},
        )
        yield response.follow("/product/3", parse_outside, method="HEAD")

    def show(self, response, pair):
        yield {"label": response.request.label, "pair": pair, "when": response.meta["when"]}

    def failed(self, failure):
        raise AssertionError(failure)


def parse_outside(response):
    return [{"outside": response.status}]


class AsyncCallbacks(Shop):
    name = "async"

    async def parse(self, response):
        for request in response.follow_all(css="a.product", callback=self.parse_product):
            await asyncio.sleep(0.001)
            yield request

    async def parse_product(self, response):
        await asyncio.sleep(0)
        return [{"name": name_of(response)}]


class AwaitsAnotherPage(Catalogue):
    name = "awaits"

    async def parse_product(self, response):
        reviews = await scrapy.Request(response.url + "/reviews/1")
        yield {"name": name_of(response), "review": reviews.css("p::text").get()}


class UsesTheEngine(Shop):
    name = "engine"

    def parse(self, response):
        self.crawler.engine.crawl(response.follow("/product/1", parse_outside))


class CountsPages(Shop):
    name = "counts"
    pages = 0

    def parse(self, response):
        self.pages += 1
        yield {"page": self.pages}
        if self.pages < 2:
            yield from response.follow_all(css="a.next")


class RemembersInAGlobal(Catalogue):
    name = "global"
    custom_settings = ONE_AT_A_TIME

    def parse_product(self, response):
        NAMES_SEEN.add(name_of(response))
        yield {"seen": len(NAMES_SEEN)}


class NumbersItems(Catalogue):
    name = "numbers"
    numbers = itertools.count()

    def parse_product(self, response):
        yield {"number": next(self.numbers)}


class SetsThenReads(Shop):
    name = "sets-then-reads"

    def parse(self, response):
        self.heading = name_of(response)
        yield from response.follow_all(css="a.product", callback=self.parse_product)

    def parse_product(self, response):
        yield {"under": self.heading, "name": name_of(response)}


class FillsAListOfItsOwn(Shop):
    """The second callback changes the spider by way of its meta."""

    name = "fills-a-list"
    start_path = "/product/1"

    def __init__(self, **arguments):
        super().__init__(**arguments)
        self.found = []

    def parse(self, response):
        yield response.follow("/product/2", self.add, meta={"into": self.found})

    def add(self, response):
        response.meta["into"].append(name_of(response))
        yield response.follow("/product/3", self.report)

    def report(self, response):
        yield {"found": self.found}


class Raises(Shop):
    name = "raises"

    def parse(self, response):
        yield {"before": "the error"}
        raise ValueError("no such field")


class YieldsSelectors(Shop):
    name = "selectors"

    def parse(self, response):
        yield response.follow("/product/1", self.show, meta={"link": response.css("a")[0]})

    def show(self, response):
        yield {"link": response.meta["link"].get()}


class Discount:
    def process_item(self, item):
        if item["name"].endswith("2"):
            raise DropItem("sold out")
        item["prices"].append(item["prices"][0] / 2)
        return item


class Pipelines(Catalogue):
    name = "pipelines"
    custom_settings = {"ITEM_PIPELINES": {Discount: 1}}

    def parse_product(self, response):
        yield {"name": name_of(response), "prices": [Decimal(price_of(response))]}


class SpareEveryRequest:
    async def process_spider_output(self, response, result):
        async for output in result:
            if isinstance(output, scrapy.Request) and "/product/1" in output.url:
                output = output.replace(dont_filter=True, callback=parse_outside)
            yield output


class OwnMiddleware(FollowsEveryLink):
    name = "own-middleware"
    custom_settings = {"SPIDER_MIDDLEWARES": {SpareEveryRequest: 500}}


class Dispatches(Catalogue):
    name = "dispatches"
    unit = "g"

    def parse_product(self, response):
        kind = "odd" if int(response.url[-1]) % 2 else "even"
        yield getattr(self, "weigh_" + kind)()

    def weigh_odd(self):
        return {"weight": f"1 {self.unit}"}

    def weigh_even(self):
        return {"weight": f"2 {self.unit}", "shop": self.settings.get("BOT_NAME")}


class ObeysRobots(Shop):
    name = "robots"
    custom_settings = {"ROBOTSTXT_OBEY": True}

    def parse(self, response):
        yield from response.follow_all(["/private", "/product/1"], parse_outside)
