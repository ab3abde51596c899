"""Rebuilding replayed items through an item loader, for projects that ask for it."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from itemadapter import ItemAdapter, is_item
from scrapy.utils.misc import load_object

from fetchonce.core.errors import UsageError

if TYPE_CHECKING:
    from scrapy.settings import BaseSettings


class Reloader:
    """It does nothing unless both `OBJECT_CACHE_ITEM` and `OBJECT_CACHE_ITEM_LOADER` are set."""

    def __init__(self, settings: BaseSettings) -> None:
        item, loader = settings["OBJECT_CACHE_ITEM"], settings["OBJECT_CACHE_ITEM_LOADER"]
        try:
            self._classes = (load_object(item), load_object(loader)) if item and loader else None
            config = settings.getdict("OBJECT_CACHE_ITEM_LOADER_CONFIG")
            self._converters = {field: load_object(convert) for field, convert in config.items()}
        except (ImportError, NameError, TypeError, ValueError) as error:
            raise UsageError(f"in the OBJECT_CACHE_ settings: {error}") from error

    def reload(self, outputs: list[Any]) -> list[Any]:
        if self._classes is None:
            return outputs
        return [self._load(each, *self._classes) if is_item(each) else each for each in outputs]

    def _load(self, item: Any, item_class: Any, loader_class: Any) -> Any:
        fields = dict(ItemAdapter(item))
        declared = ItemAdapter.get_field_names_from_class(item_class)
        if declared is not None and not fields.keys() <= set(declared):
            return item  # It is another kind of item.
        loader = loader_class(item=item_class())
        for field, value in fields.items():
            if field != "metadata":
                convert = self._converters.get(field)
                loader.add_value(field, convert(value) if convert else value)
        loaded = loader.load_item()
        if "metadata" in fields:
            ItemAdapter(loaded)["metadata"] = fields["metadata"]
        return loaded
