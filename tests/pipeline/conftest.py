import json
from pathlib import Path

import pytest

from fetchonce import pipeline


class Project:
    """A working directory in which pipelines run."""

    def __init__(self, folder):
        self.folder = folder
        self.data = folder / "data"

    def config(self, *items, **keys):
        return {"dataPath": "data", "callRatePerMin": 0, "items": list(items)} | keys

    def run(self, *items, options=None, **keys):
        return pipeline.run(self.config(*items, **keys), **options or {})

    def write(self, *items, **keys):
        (self.folder / "job.json").write_text(json.dumps(self.config(*items, **keys)))
        return "job.json"

    @property
    def files(self):
        paths = sorted(path for path in self.data.rglob("*") if path.is_file())
        return {path.relative_to(self.data).as_posix(): path.read_bytes() for path in paths}

    @property
    def errors(self):
        log = Path("error.log")
        return log.read_text(encoding="utf-8").splitlines() if log.exists() else []


@pytest.fixture(autouse=True)
def project(tmp_path, monkeypatch):
    folder = tmp_path / "project"
    folder.mkdir()
    monkeypatch.chdir(folder)
    return Project(folder)


@pytest.fixture
def api(origin):
    """A server that answers any path that has no route with what it was asked."""
    origin.fallback = lambda asked: {"target": asked.target, "body": asked.body.decode()}
    return origin


@pytest.fixture
def seed(api):
    """Makes a first item, which downloads the given collections."""

    def item(**collections):
        return {
            "uri": api.serve("/seed", collections),
            "output": "seed.json",
            "extractCollection": [
                {"name": name, "path": f"$['{name}'][*]"} for name in collections
            ],
        }

    return item
