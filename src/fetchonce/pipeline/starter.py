"""A config to start from."""

from __future__ import annotations

import json

from fetchonce.core.errors import UsageError
from fetchonce.extras import needs_extra
from fetchonce.pipeline.document import is_yaml

_STARTER = {
    "dataPath": "data",
    "callRatePerMin": 60,
    "skipFetch": False,
    "items": [
        {
            "uri": "https://example.org/api/teams?page={page}",
            "output": "teams_{page}.json",
            "pageStart": 1,
            "pageIncrement": 1,
            "pageCount": 2,
            "extractCollection": [{"name": "team", "path": "$.results[*].id"}],
            "addToCollection": [{"name": "team", "values": ["901"]}],
        },
        {
            "uri": "https://example.org/api/teams/{team}",
            "output": "team_{team}.json",
            "sanityCheckSize": 10,
        },
    ],
}


def write_starter(path: str) -> None:
    if is_yaml(path):
        with needs_extra("pipeline"):
            import yaml
        text = yaml.safe_dump(_STARTER, sort_keys=False)
    else:
        text = json.dumps(_STARTER, indent=2) + "\n"
    try:
        with open(path, "x", encoding="utf-8") as file:
            file.write(text)
    except FileExistsError:
        raise UsageError(f"{path} exists already, and is left as it is") from None
    except OSError as error:
        raise UsageError(f"{path}: {error.strerror}") from None
