"""YAML in which only what JSON would call a number or a truth value is one.

YAML 1.1 reads the ids `0042`, `1:30` and `no` as 34, 90 and false.
"""

from __future__ import annotations

import re

import yaml

from fetchonce.pipeline.document import mapping_of
from fetchonce.pipeline.errors import ConfigError
from fetchonce.pipeline.values import WrittenFloat

_TAG = "tag:yaml.org,2002:"
_SCALARS = {
    "null": r"~|null|Null|NULL|",
    "bool": r"true|True|TRUE|false|False|FALSE",
    "int": r"0|-?[1-9][0-9]*",
    "float": r"-?(?:0|[1-9][0-9]*)\.[0-9]+",
    "merge": r"<<",
}


class _Loader(yaml.SafeLoader):
    yaml_implicit_resolvers = {  # noqa: RUF012
        None: [(_TAG + kind, re.compile(rf"(?:{form})\Z")) for kind, form in _SCALARS.items()]
    }

    def flatten_mapping(self, node: yaml.MappingNode) -> None:
        own = [(key.value, key) for key, _ in node.value if isinstance(key, yaml.ScalarNode)]
        mapping_of(own, self.name)
        super().flatten_mapping(node)
        # Merges of merges would double in size at each level.
        node.value = list({str(pair[0].value): pair for pair in node.value}.values())


_Loader.add_constructor(_TAG + "float", lambda _, node: WrittenFloat(node.value))


def parse_yaml(text: str, path: str) -> object:
    try:
        loader = _Loader(text)
        loader.name = path
        return loader.get_single_data()
    except yaml.MarkedYAMLError as error:
        mark = error.problem_mark
        place = f"line {mark.line + 1}, column {mark.column + 1}: " if mark else ""
        cause = ", ".join(filter(None, (error.context, error.problem)))
        line = mark.line if mark else 0
        nearby = "".join(text.split("\n")[max(line - 1, 0) : line + 1])
        if "\xa0" in nearby:
            cause += "; a no-break space on this line or the one before is no space to YAML"
        elif re.search(r"\{\w", nearby):
            cause += "; put quotes around a text that has a {reference}"
        raise ConfigError(f"{path}: {place}{cause}") from None
    except (yaml.YAMLError, LookupError, AttributeError, TypeError) as error:
        # PyYAML lets the latter out for a value that does not fit its explicit tag.
        raise ConfigError(f"{path}: this is not YAML: {str(error).splitlines()[0]}") from None
