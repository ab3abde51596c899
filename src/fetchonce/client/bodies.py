"""A request's body from `data`, `json` and `files`."""

from __future__ import annotations

import json
import mimetypes
import os
from collections.abc import Iterable, Mapping
from typing import Any

from fetchonce.client.arguments import form_fields, named_values, url_encoded
from fetchonce.core.errors import UsageError

FORM = "application/x-www-form-urlencoded"
# As browsers escape the names in a multipart form.
_ESCAPES = str.maketrans({'"': "%22", "\r": "%0D", "\n": "%0A"})


def encode_body(data: object, document: object, files: object) -> tuple[bytes, str | None]:
    """The body and its content type."""
    if document is not None:
        if data or files:
            raise UsageError("json cannot be sent together with data or files")
        try:
            return json.dumps(document, allow_nan=False).encode(), "application/json"
        except (TypeError, ValueError, RecursionError) as error:
            raise UsageError(f"json cannot be sent: {error}") from None
    if files:
        return _multipart(data, files)
    if isinstance(data, Mapping) or (isinstance(data, list | tuple) and _are_pairs(data)):
        fields = [url_encoded(*field) for field in form_fields(data, "data")]
        return "&".join(filter(None, fields)).encode(), FORM if fields else None
    return b"" if data is None else _content(data, "data"), None


def _are_pairs(items: Iterable[object]) -> bool:
    return all(isinstance(item, list | tuple) for item in items)


def _content(source: Any, argument: str) -> bytes:
    if hasattr(source, "read"):
        source = source.read()
    if isinstance(source, str):
        return source.encode(errors="replace")
    if isinstance(source, bytes | bytearray | memoryview):
        return bytes(source)
    if isinstance(source, Iterable):
        return b"".join(_content(chunk, argument) for chunk in source)
    raise UsageError(f"{argument} must be text, bytes or an open file, not {type(source).__name__}")


def _multipart(data: object, files: object) -> tuple[bytes, str]:
    parts = [
        (_disposition(name), value)
        for name, value in form_fields(data or {}, "data")
        if value is not None
    ]
    parts += [_file_part(str(name), file) for name, file in named_values(files, "files")]
    boundary = os.urandom(16).hex()
    pieces = [
        piece
        for head, content in parts
        for piece in (f"--{boundary}\r\n{head}\r\n\r\n".encode(errors="replace"), content, b"\r\n")
    ]
    return b"".join(
        [*pieces, f"--{boundary}--\r\n".encode()]
    ), f"multipart/form-data; boundary={boundary}"


def _file_part(name: str, file: Any) -> tuple[str, bytes]:
    """`file` is the content, or (file name, content[, content type[, headers]])."""
    if not isinstance(file, tuple | list):
        file = (os.path.basename(str(getattr(file, "name", name))), file)
    file_name, content, content_type, headers = (*file, None, None, None, None)[:4]
    lines = [_disposition(name)]
    if file_name is not None:
        file_name = os.fsdecode(file_name) if isinstance(file_name, bytes) else str(file_name)
        lines[0] += f'; filename="{file_name.translate(_ESCAPES)}"'
        content_type = (
            content_type or mimetypes.guess_type(file_name)[0] or "application/octet-stream"
        )
    extra = {"Content-Type": content_type} if content_type else {}
    lines += [f"{field}: {value}" for field, value in (extra | dict(headers or {})).items()]
    if any("\r" in line or "\n" in line for line in lines):
        raise UsageError(f"a header of the file {name!r} has a line break in it")
    return "\r\n".join(lines), _content(content, f"the file {name!r}")


def _disposition(name: str) -> str:
    return f'Content-Disposition: form-data; name="{name.translate(_ESCAPES)}"'
