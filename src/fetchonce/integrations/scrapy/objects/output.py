"""One call's output as JSON, with what the callback did to the objects that it was given."""

from __future__ import annotations

import json
from collections.abc import Iterable
from typing import TYPE_CHECKING, Any

from scrapy import Request

from fetchonce.integrations.scrapy.objects.anatomy import layout_of
from fetchonce.integrations.scrapy.objects.codec import Decoder, Encoder, Node, dump
from fetchonce.integrations.scrapy.objects.duplicates import is_link
from fetchonce.integrations.scrapy.objects.errors import Unreplayable

if TYPE_CHECKING:
    from fetchonce.integrations.scrapy.objects.inputs import Inputs

MAX_CHARACTERS = 64_000_000


class _BoundedEncoder(Encoder):
    """Items that share one text, such as their page's, each get a copy of it in JSON."""

    _characters = 0

    def encode_all(self, values: Iterable[Any]) -> list[Node]:
        nodes = super().encode_all(values)
        for node in nodes:
            if type(node) is str:
                self._characters += len(node)
        if self._characters > MAX_CHARACTERS:
            raise Unreplayable("long_output", f"it yields over {MAX_CHARACTERS:,} characters")
        return nodes


def link_urls(outputs: list[Any], inputs: Inputs) -> list[str | None]:
    """For `Duplicates.sift`, which goes by the depth that the request had before the call."""
    meta_set, meta_removed = inputs.meta_changes()
    if "depth" in (*dict(meta_set), *meta_removed):
        return [None] * len(outputs)
    return [each.url if isinstance(each, Request) and is_link(each) else None for each in outputs]


def pack_output(
    outputs: list[Any], urls: list[str | None], inputs: Inputs, appended: Node
) -> bytes:
    """A link is its URL and the number of its details, which stay text until it is built."""
    encoder = _BoundedEncoder(inputs.encoder.spider, inputs.encoder)
    details: dict[bytes, int] = {}
    nodes = []
    for output, url in zip(outputs, urls, strict=True):
        if isinstance(output, Request) and output.meta.get("dont_cache_object"):
            raise Unreplayable("dont_cache_object", "it yielded a request with dont_cache_object")
        if url is None:
            nodes.append(encoder.encode(output))
        else:
            nodes.append(details.setdefault(dump(encoder.request_details(output)), len(details)))
    changes = []
    for number in inputs.encoder.changed():
        value = encoder.object_at(number)
        layout = layout_of(type(value))
        changes.append([number, *encoder.encode_state(layout, *layout.state(value))])
    meta_set, meta_removed = inputs.meta_changes()
    meta_nodes = encoder.encode_all(meta_set)
    if inputs.read_parts_in(encoder):
        return pack_output(outputs, urls, inputs, appended)  # The inputs now take more numbers.
    return dump(
        {
            "urls": urls,
            "nodes": nodes,
            "details": [text.decode("utf-8", "surrogatepass") for text in details],
            "changes": changes,
            "meta_set": meta_nodes,
            "meta_removed": encoder.encode_all(meta_removed),
            "table": encoder.table,
            "appended": appended,
        }
    )


def unpack_output(record: Node, places: Iterable[int], inputs: Inputs) -> list[Any]:
    """The outputs at `places`. The inputs are changed as the callback would have changed them."""
    decoder = Decoder(inputs.encoder, record["table"])
    urls, nodes, details = record["urls"], record["nodes"], record["details"]
    outputs = [
        decoder.decode(nodes[place])
        if urls[place] is None
        else decoder.request(urls[place], json.loads(details[nodes[place]]))
        for place in places
    ]
    changes = [
        (
            inputs.encoder.object_at(number),
            decoder.decode_all(attributes),
            decoder.decode_all(contents),
        )
        for number, attributes, contents in record["changes"]
    ]
    meta_set = decoder.decode_all(record["meta_set"])
    meta_removed = decoder.decode_all(record["meta_removed"])

    # Nothing is touched until all is built, so that the callback can still run if that fails.
    for value, attributes, contents in changes:
        layout_of(type(value)).fill(value, attributes, contents)
    inputs.request.meta.update(meta_set)
    for key in meta_removed:
        inputs.request.meta.pop(key, None)
    return outputs
