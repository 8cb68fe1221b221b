"""Answering download links, so that what they send can never run as a page on our origin."""

import re
from collections.abc import AsyncIterator, Awaitable, Callable
from dataclasses import dataclass
from functools import partial
from urllib.parse import quote

from starlette.requests import Request
from starlette.responses import JSONResponse, Response, StreamingResponse
from starlette.routing import Route

from app.api.errors import format_errors
from app.api.http import headers_for
from app.core.context import Context
from app.core.errors import AppError, ErrorCode
from app.core.failures import explain
from app.core.logs import HangUp
from app.files.models import File
from app.files.reading import media
from app.files.service import FILE_LINKS, read_chunks
from app.privacy.export.models import Export
from app.privacy.export.service import EXPORT_LINKS, open_export
from app.privacy.models import Receipt
from app.privacy.receipts.documents import RECEIPT_LINKS, ReceiptFormat, write_document
from app.tenancy.links import Links, R

# Any other type might be loaded as a script or a style sheet, where an attachment's header counts for nothing.
_HARMLESS = {*media.IMAGES, media.PDF, media.WORD, media.CSV, media.TSV, media.MARKDOWN, media.PLAIN}
_HEADERS = {
    "Access-Control-Allow-Origin": "*",  # the link is the only credential
    "Cache-Control": "no-store",
    "Content-Security-Policy": "sandbox; default-src 'none'; style-src 'unsafe-inline'",
    "Referrer-Policy": "no-referrer",
    "X-Content-Type-Options": "nosniff",
}
_STATUS = {ErrorCode.NOT_FOUND: 404, ErrorCode.UNAVAILABLE: 503}


@dataclass(frozen=True)
class Download:
    name: str
    media_type: str
    body: AsyncIterator[bytes] | bytes
    size: int | None = None
    inline: bool = False


def routes() -> list[Route]:
    receipts = (_route(links, partial(_receipt, form)) for form, links in RECEIPT_LINKS.items())
    return [_route(FILE_LINKS, _file), _route(EXPORT_LINKS, _export), *receipts]


async def _file(ctx: Context, file: File, _stamp: int) -> Download:
    media_type = file.media_type if file.media_type and file.media_type in _HARMLESS else media.UNKNOWN
    return Download(file.name, media_type, read_chunks(ctx, file), file.size, inline=file.media_type in media.IMAGES)


async def _receipt(form: ReceiptFormat, ctx: Context, receipt: Receipt, _stamp: int) -> Download:
    body = (await write_document(ctx, receipt.jws, form, receipt.scrubbed_at)).encode()
    is_page = form is ReceiptFormat.HTML
    media_type = "text/html; charset=utf-8" if is_page else "application/json"
    return Download(f"receipt-{receipt.sequence:06}.{form.lower()}", media_type, body, inline=is_page)


async def _export(ctx: Context, export: Export, stamp: int) -> Download:
    return Download(f"{Export.format_id(export.id)}.zip", "application/zip", await open_export(ctx, export, stamp))


def _route(links: Links[R], prepare: Callable[[Context, R, int], Awaitable[Download]]) -> Route:
    async def endpoint(request: Request) -> Response:
        try:
            download = await prepare(*await links.follow(request.app.state.runtime, request.path_params["token"]))
        except Exception as error:
            failure = explain(error)
            status = _STATUS.get(failure.code, 500)
            return JSONResponse({"errors": format_errors(failure)}, status, _HEADERS | headers_for(status))
        headers = _HEADERS | {"Content-Type": download.media_type, "Content-Disposition": _disposition(download)}
        if isinstance(download.body, bytes):
            return Response(download.body, headers=headers)
        if download.size is not None:
            headers["Content-Length"] = str(download.size)
        return StreamingResponse(() if request.method == "HEAD" else _body(download.body), headers=headers)

    return Route(links.path, endpoint)


async def _body(chunks: AsyncIterator[bytes]) -> AsyncIterator[bytes]:
    """If it goes part-way, the connection closes short of the end, which no client takes for success."""
    try:
        async for chunk in chunks:
            yield chunk
    except AppError as error:
        if error.code is ErrorCode.NOT_FOUND:
            raise HangUp from None
        raise


def _disposition(download: Download) -> str:
    kind = "inline" if download.inline else "attachment"
    plain = re.sub(r"[^\w .()-]", "_", download.name, flags=re.ASCII)
    return f"{kind}; filename=\"{plain}\"; filename*=UTF-8''{quote(download.name, safe='')}"
