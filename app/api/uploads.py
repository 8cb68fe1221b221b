"""The GraphQL multipart request specification: `operations`, then `map`, then the files.

Only the first two are read before the operation runs. Each file stays on the wire until its resolver pulls it.
"""

from contextlib import suppress
from typing import Any

from starlette.requests import Request

from app.api.access import no_key, weigh_body
from app.api.cleaning import read_json
from app.api.multipart import Form
from app.core.errors import invalid
from app.files.chunks import Incoming

_FRAMING_BYTES = 4_096
"""Allowed for each file's boundaries and headers, when its size is judged by the request's."""


def is_upload(request: Request) -> bool:
    return request.headers.get("content-type", "").lower().startswith("multipart/form-data")


class _FilePart:
    def __init__(self, form: Form, name: str) -> None:
        self._form = form
        self._name = name
        self._is_used = False

    async def open(self) -> Incoming:
        if self._is_used:
            raise invalid("A file can be used only once in a request.")
        self._is_used = True
        while part := await self._form.next_part():
            if part.name == self._name:
                return Incoming(part.filename, part.content_type, self._form.data())
        raise invalid("A part that `map` names is missing. Send the files after `map`, in the order of their use.")


async def read_operation(request: Request, *, anonymous: bool) -> Any:
    """What the body of a JSON request would hold, with an `Upload` in each place that `map` names."""
    if anonymous:
        raise no_key()
    limits, form = request.app.state.runtime.db.limits, Form(request)
    operations, paths_text = await _read_field(request, form, "operations"), await _read_field(request, form, "map")
    given, paths = read_json(operations, "`operations`"), read_json(paths_text, "`map`")
    if not isinstance(paths, dict):
        raise invalid('`map` must be an object, such as {"0": ["variables.input.file"]}.')
    limits.check("The number of files", len(paths), "max_query_aliases")
    for name, path in paths.items():
        _place(given, path, _FilePart(form, name))
    rest = int(request.headers.get("content-length", 0)) - len((operations + paths_text).encode())
    # Only an early refusal: each resolver holds its own file to its own limit as that arrives.
    setting = "max_import_bytes" if "importCreate" in operations else "max_file_bytes"
    limits.check("The file's size in bytes", rest // max(len(paths), 1) - _FRAMING_BYTES, setting)
    return given


async def _read_field(request: Request, form: Form, name: str) -> str:
    part = await form.next_part()
    if part is None or part.name != name:
        raise invalid("Send the part `operations` first, then `map`, and then the files.")
    value = bytearray()
    async for piece in form.data():
        value += piece
        request.app.state.runtime.db.limits.check(f"The size of `{name}` in bytes", len(value), "max_body_bytes")
        weigh_body(request, len(value))
    try:
        return value.decode("utf-8-sig")
    except UnicodeDecodeError:
        raise invalid(f"`{name}` is not UTF-8. Send it in that encoding.") from None


def _place(given: Any, paths: object, file: _FilePart) -> None:
    if not (isinstance(paths, list) and len(paths) == 1 and isinstance(paths[0], str)):
        raise invalid("A file can be used only once in a request, so `map` must give each a list of one path.")
    *steps, last = paths[0].split(".")
    with suppress(LookupError, TypeError, AttributeError):
        for step in steps:
            given = given[step]
        if steps[:1] == ["variables"] and given.get(last) is None:
            given[last] = file
            return
    raise invalid("A path in `map` must lead to a null in one operation's variables, as `variables.input.file` does.")
