"""Reading a list of sites: a table with a header, OPD-2020's columns without one, or lines."""

from __future__ import annotations

import csv
import os
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path

from fetchonce.core.errors import UsageError
from fetchonce.words.addresses import parse_address

_DELIMITERS = ";,\t|"
_MAX_TITLE_LINES = 20
_ID, _COMPANY = ("id", "websiteid", "siteid"), ("companyid", "company")
_WEBSITE = (
    *("website", "websiteurl", "url", "homepage", "webseite", "domain", "site", "web"),
    *("websites", "urls", "domains", "sites", "webaddress", "domainname", "homepageurl"),
    *("companywebsite", "companyurl", "companydomain", "companydomainname", "internet"),
)
_FILE_NAME = re.compile(r"(?i)[.~]*[/\\].*|[a-z]:\\.*|[^:]*\.(csv|tsv|txt|list|xlsx?|ods|json)")


@dataclass(slots=True)
class Row:
    """One site as it was listed, with its cells unchecked. None stands for a missing column."""

    where: str
    website: str
    id: str | None = None
    company_id: str | None = None
    problem: str | None = None


@dataclass(frozen=True)
class _Columns:
    delimiter: str
    count: int
    website: int
    id: int | None = None
    company_id: int | None = None


def is_file_name(given: str) -> bool:
    """Whether a text that may be either names a file, and not a site."""
    return os.path.isfile(given) or _FILE_NAME.fullmatch(given) is not None


def read_inputs(inputs: Iterable[object]) -> list[Row]:
    """The rows of each input: a path is a file, and anything else one site's address."""
    rows: list[Row] = []
    for number, given in enumerate(inputs, 1):
        if not isinstance(given, os.PathLike):
            problem = None if isinstance(given, str) else "it is not a string"
            rows.append(Row(f"site {number}", str(given), problem=problem))
            continue
        try:
            rows += parse_listing(Path(given).read_bytes(), os.fspath(given))
        except OSError as error:
            raise UsageError(f"cannot read {os.fspath(given)}: {error.strerror}") from None
    return rows


def decode_text(data: bytes) -> str:
    """A user's text file, in whichever encoding it was saved."""
    from turbohtml.detect import detect

    return data.decode(detect(data).codec or "utf-8", errors="replace").removeprefix("\ufeff")


def parse_listing(data: bytes, name: str) -> list[Row]:
    text = decode_text(data)
    if "\0" in text.rstrip("\0"):
        raise UsageError(f"{name} is not a text file; from a spreadsheet, save it as CSV")
    lines = [f"{line}\n" for line in re.split(r"\r*\n|\r", text.rstrip("\0\x1a"))]
    columns, first = _find_columns(lines, name)
    rows = []
    for number, cells in _records(lines, first, columns.delimiter):
        where = f"{name}, line {number}"
        if cells is None:
            rows.append(Row(where, lines[number - 1].strip(), problem="its quotes do not pair up"))
        elif any(cells) and not (first and cells == _cells(lines[first - 1], columns.delimiter)):
            rows.append(_row(where, cells, columns))
    return rows


def _find_columns(lines: list[str], name: str) -> tuple[_Columns, int]:
    """The layout, and the index of the first line of data."""
    top = [(index, line) for index, line in enumerate(lines) if _has_content(line)]
    top = top[:_MAX_TITLE_LINES]
    for index, line in top:
        if columns := _as_header(line, [later for other, later in top if other > index]):
            return columns, index + 1
    for _, line in top:
        for delimiter in _DELIMITERS:
            cells = _cells(line, delimiter)
            sites = [index for index, cell in enumerate(cells) if _is_address(cell)]
            if sites and sites[0] in (1, 2) and cells[0].isdecimal():
                return _Columns(delimiter, len(cells), sites[0], 0, sites[0] - 1 or None), 0
            if sites and sites[0] > 0:
                raise UsageError(
                    f"{name} has several columns, and no header that calls one of them "
                    '"website" or "url"; add a first line such as: id;company_id;website'
                )
            if sites and len(cells) > 1 and "/" not in cells[0].partition("//")[2]:
                return _Columns(delimiter, len(cells), 0), 0
    return _Columns("\t", 1, 0), 0


def _as_header(line: str, later_lines: list[str]) -> _Columns | None:
    for delimiter in sorted(_DELIMITERS, key=line.count, reverse=True):
        names = [re.sub(r"[\W_]", "", cell).lower() for cell in _cells(line, delimiter)]
        website = _index(names, _WEBSITE)
        # A title such as "Websites" is not the header of the table below it.
        is_title = sum(map(bool, names)) == 1 and any(_as_header(x, []) for x in later_lines)
        if website is not None and not is_title:
            delimiter = delimiter if len(names) > 1 else "\t"
            ids = _index(names, _ID), _index(names, _COMPANY)
            return _Columns(delimiter, len(names), website, *ids)
    return None


def _index(names: list[str], wanted: tuple[str, ...]) -> int | None:
    return next((names.index(name) for name in wanted if name in names), None)


def _has_content(line: str) -> bool:
    return bool(line.strip()) and not line.lstrip().startswith(("#", "```"))


def _is_address(cell: str) -> bool:
    try:
        parse_address(cell)
    except ValueError:
        return False
    return True


def _cells(line: str, delimiter: str) -> list[str]:
    return next((cells or [] for _, cells in _records([line], 0, delimiter)), [])


def _records(
    lines: list[str], start: int, delimiter: str
) -> Iterator[tuple[int, list[str] | None]]:
    """Each record's line and cells. A stray quote costs its own line, and none after it."""
    padding = re.compile(rf'(?<=")[ \xa0]+(?={re.escape(delimiter)}|$)')
    while start < len(lines):
        if not _has_content(lines[start]):
            start += 1
            continue
        rest = (padding.sub("", lines[index]) for index in range(start, len(lines)))
        reader = csv.reader(rest, delimiter=delimiter, skipinitialspace=True, strict=True)
        try:
            cells = [cell.strip() for cell in next(reader)]
        except csv.Error:
            yield start + 1, None
            start += 1
        else:
            yield start + 1, cells
            start += reader.line_num


def _row(where: str, cells: list[str], columns: _Columns) -> Row:
    if len(cells) <= columns.website:
        if len(cells) == 1:
            return Row(where, cells[0], problem=f"it has 1 column, not {columns.count}")
        cells = cells + [""] * columns.count
    website, beyond = cells[columns.website], list(filter(None, cells[columns.count :]))
    if columns.website == columns.count - 1 and re.search(r"[^/:]/", website):
        # The delimiter is part of a URL that was not put in quotes.
        website = (
            columns.delimiter.strip().join([website, *beyond]) if columns.count > 1 else website
        )

    def cell(index: int | None) -> str | None:
        return None if index is None else "".join(cells[index : index + 1])

    return Row(where, website, cell(columns.id), cell(columns.company_id))
