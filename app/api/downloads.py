"""Sending a file's bytes, so that they can never run as a page on our origin."""

import re
from collections.abc import AsyncIterator
from urllib.parse import quote

from starlette.requests import Request
from starlette.responses import JSONResponse, Response, StreamingResponse

from app.api.errors import format_errors
from app.core.context import Context
from app.core.errors import AppError, ErrorCode
from app.core.failures import explain
from app.core.logs import HangUp
from app.files import links
from app.files.models import File
from app.files.reading import media
from app.files.service import read_chunks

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


async def download_endpoint(request: Request) -> Response:
    try:
        ctx, file = await links.follow(request.app.state.runtime, request.path_params["token"])
    except Exception as error:
        failure = explain(error)
        return JSONResponse({"errors": format_errors(failure)}, _STATUS.get(failure.code, 500), _HEADERS)
    headers = _HEADERS | {
        "Content-Type": file.media_type if file.media_type in _HARMLESS else media.UNKNOWN,
        "Content-Length": str(file.size),
        "Content-Disposition": _disposition(file),
    }
    return StreamingResponse(() if request.method == "HEAD" else _body(ctx, file), headers=headers)


async def _body(ctx: Context, file: File) -> AsyncIterator[bytes]:
    """If the file goes part-way, the connection closes short of its length, which no client takes for success."""
    try:
        async for chunk in read_chunks(ctx, file):
            yield chunk
    except AppError as error:
        if error.code is ErrorCode.NOT_FOUND:
            raise HangUp from None
        raise


def _disposition(file: File) -> str:
    kind = "inline" if file.media_type in media.IMAGES else "attachment"
    plain = re.sub(r"[^\w .()-]", "_", file.name, flags=re.ASCII)
    return f"{kind}; filename=\"{plain}\"; filename*=UTF-8''{quote(file.name, safe='')}"
