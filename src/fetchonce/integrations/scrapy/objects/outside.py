"""The names by which code reaches past the crawl: to the clock, files, databases and servers."""

from __future__ import annotations

from fetchonce.integrations.scrapy.objects.errors import Unreplayable

_ANY_USE = ""
_ON_FILES = "exists stat glob rename unlink"

# For each thing that code may do, the modules that do it and the names that it takes.
# All code uses `builtins`, so the names there count whatever their owner is.
_WAYS_OUT = {
    "uses files": {
        "builtins": "open read_text read_bytes write_text write_bytes mkdir is_file is_dir iterdir",
        "os": f"{_ON_FILES} isfile isdir getsize getmtime listdir scandir walk makedirs",
        "pathlib": f"{_ON_FILES} rglob touch",
        "pandas": "read_csv read_excel read_parquet read_sql to_csv to_excel to_parquet to_sql",
        "pkgutil": "get_data",
        **dict.fromkeys(("PIL", "openpyxl", "numpy"), "save"),
        **dict.fromkeys(("shutil", "tempfile", "glob", "shelve"), _ANY_USE),
    },
    "uses a database": dict.fromkeys(
        ("sqlite3", "sqlalchemy", "psycopg", "psycopg2", "pymysql", "mysql", "pymongo", "redis"),
        _ANY_USE,
    ),
    "runs programs": {"os": "system popen", "subprocess": _ANY_USE},
    "uses the network": {
        "builtins": "urlopen urlretrieve",
        **dict.fromkeys(("requests", "httpx", "httpx2", "aiohttp", "urllib3", "treq"), _ANY_USE),
        **dict.fromkeys(("urllib.request", "http.client", "curl_cffi", "fetchonce"), _ANY_USE),
        **dict.fromkeys(("socket", "smtplib", "boto3", "selenium"), _ANY_USE),
    },
    "finds code by its name": {"builtins": "__import__ globals import_module load_object"},
}
_CLOCK = "now utcnow today time time_ns localtime gmtime ctime asctime strftime"
_CHANCE = frozenset({"random", "secrets", "urandom", "uuid1", "uuid4", "uuid7"})
_PARTS_OF_OS = frozenset({"posix", "nt", "genericpath", "posixpath", "ntpath"})


class Outside:
    """Gathers the libraries and the names that a callback uses, to tell if they lead outside."""

    def __init__(self) -> None:
        self.modules = {"builtins"}
        self.names: set[str] = set()

    @property
    def reads_environment(self) -> bool:
        return not self.names.isdisjoint(("environ", "environb", "getenv", "expandvars"))

    @property
    def reads_clock(self) -> bool:
        return "dateparser" in self.modules or not self.names.isdisjoint(_CLOCK.split())

    @property
    def uses_chance(self) -> bool:
        return not (self.modules.isdisjoint(_CHANCE) and self.names.isdisjoint(_CHANCE))

    def refuse(self) -> None:
        """Raises `Unreplayable` if they do."""
        used = ["os." if module in _PARTS_OF_OS else f"{module}." for module in self.modules]
        for deed, ways in _WAYS_OUT.items():
            for module, names in ways.items():
                found = self.names.intersection(names.split()) if names else {module}
                if found and any(each.startswith(f"{module}.") for each in used):
                    raise Unreplayable("outside_world", f"it {deed}, with `{min(found)}`")
