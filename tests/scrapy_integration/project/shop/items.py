import dataclasses
import datetime
import enum
from decimal import Decimal
from typing import NamedTuple

import attrs
import pydantic
import scrapy
from itemloaders.processors import Join, MapCompose, TakeFirst
from scrapy.loader import ItemLoader


class Maker(scrapy.Item):
    name = scrapy.Field()


class Product(scrapy.Item):
    name = scrapy.Field()
    price = scrapy.Field(serializer=str)
    tags = scrapy.Field()
    maker = scrapy.Field()
    reviews = scrapy.Field()


class ProductLoader(ItemLoader):
    default_item_class = Product
    default_output_processor = TakeFirst()
    name_in = MapCompose(str.strip, lambda name: name.upper())
    price_in = MapCompose(Decimal)
    tags_out = Join(", ")


class Stock(enum.Enum):
    IN = "in"
    OUT = "out"


class Size(NamedTuple):
    width: int
    height: float


@dataclasses.dataclass(frozen=True, slots=True)
class Price:
    amount: Decimal
    currency: str = "EUR"


@dataclasses.dataclass
class Offer:
    name: str
    price: Price
    stock: Stock
    tags: list[str] = dataclasses.field(default_factory=list)
    slug: str = dataclasses.field(init=False)

    def __post_init__(self):
        self.name += "!"  # It would show if this ran twice.
        self.slug = self.name.lower()


@attrs.frozen
class Listing:
    name: str = attrs.field(converter=lambda name: f"<{name}>")
    size: Size | None = None
    _rank: int = attrs.field(default=0, validator=attrs.validators.instance_of(int))


class Seller(pydantic.BaseModel):
    site: pydantic.HttpUrl


class Article(pydantic.BaseModel):
    model_config = pydantic.ConfigDict(extra="allow")

    name: str
    price: Decimal
    added: datetime.datetime
    seller: Seller
    note: str | None = None

    @pydantic.field_validator("name")
    @classmethod
    def mark(cls, name):
        return name + "?"
