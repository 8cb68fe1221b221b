"""A multipart/form-data body, pulled a piece at a time. Starlette's own parser spools to plain temporary files."""

import logging
from collections import deque
from collections.abc import AsyncIterator
from dataclasses import dataclass

from python_multipart.exceptions import FormParserError
from python_multipart.multipart import MultipartParser, parse_options_header
from starlette.requests import ClientDisconnect, Request

from app.core.errors import AppError, invalid

logging.getLogger("python_multipart").setLevel(logging.CRITICAL)  # its warnings quote the body


@dataclass(frozen=True)
class Part:
    name: str
    filename: str
    content_type: str


class Form:
    def __init__(self, request: Request) -> None:
        self._body = request.stream()
        self._parsed: deque[Part | bytes | None] = deque()
        """A part's headers, its data, and None for its end."""
        self._headers: list[tuple[bytearray, bytearray]] = []
        self._is_over = False
        try:
            self._parser = MultipartParser(
                parse_options_header(request.headers["content-type"])[1][b"boundary"],
                {
                    "on_header_begin": lambda: self._headers.append((bytearray(), bytearray())),
                    "on_header_field": lambda data, start, end: self._headers[-1][0].extend(data[start:end]),
                    "on_header_value": lambda data, start, end: self._headers[-1][1].extend(data[start:end]),
                    "on_headers_finished": self._on_headers_finished,
                    "on_part_data": lambda data, start, end: self._parsed.append(bytes(data[start:end])),
                    "on_part_end": lambda: self._parsed.append(None),
                    "on_end": lambda: setattr(self, "_is_over", True),
                },
            )
        except (KeyError, FormParserError):
            raise _malformed() from None

    async def next_part(self) -> Part | None:
        """Skips whatever is left of the last one."""
        while self._parsed or not self._is_over:
            if isinstance(item := await self._next(), Part):
                return item
        return None

    async def data(self) -> AsyncIterator[bytes]:
        """The current part's. A body that ends before the part does is an error, and never a shorter part."""
        while isinstance(item := await self._next(), bytes):
            yield item

    async def _next(self) -> Part | bytes | None:
        try:
            while not self._parsed and not self._is_over:
                self._parser.write(await anext(self._body))
        except (StopAsyncIteration, ClientDisconnect):
            raise invalid("The body ended early.") from None
        except FormParserError:
            raise _malformed() from None
        return self._parsed.popleft() if self._parsed else None

    def _on_headers_finished(self) -> None:
        headers = {bytes(name).lower(): bytes(value) for name, value in self._headers}
        self._headers.clear()
        options = parse_options_header(headers.get(b"content-disposition"))[1]
        given = (options.get(b"name", b""), options.get(b"filename", b""), headers.get(b"content-type", b""))
        self._parsed.append(Part(*(value.decode(errors="replace") for value in given)))


def _malformed() -> AppError:
    return invalid("The body is not multipart/form-data with the boundary that its Content-Type names.")
