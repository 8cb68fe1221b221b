"""Download links, which need no header and so work in an `img` tag.

A link is the organization's id, and then three things sealed under its key: the file's id, the id of the API key that
asked, and when it expires. So it cannot be read or forged, and nothing is stored for it.
"""

import struct
from dataclasses import replace
from uuid import UUID

from cryptography.exceptions import InvalidTag

from app.core.context import Context, Runtime
from app.core.errors import AppError, ErrorCode
from app.core.models import now
from app.files.models import File
from app.tenancy.keys import find_system_caller
from app.tenancy.models import ApiKey

PATH = "/files/{token}"

_CLAIMS = struct.Struct(">16s16sd")
_PURPOSE = b"download link"


def download_path(ctx: Context, file_id: UUID) -> str:
    caller = ctx.caller
    assert caller.key_id
    claims = _CLAIMS.pack(file_id.bytes, caller.key_id.bytes, now().timestamp() + ctx.settings.download_url_seconds)
    return PATH.format(token=caller.org_id.hex + caller.keys.seal(claims, _PURPOSE).hex())


async def follow(runtime: Runtime, token: str) -> tuple[Context, File]:
    """The file, and a context in which to read it."""
    try:
        given = bytes.fromhex(token)
        caller = await find_system_caller(runtime, UUID(bytes=given[:16]))
        if caller is None:
            raise _dead_link()
        file_id, key_id, expires = _CLAIMS.unpack(caller.keys.open(given[16:], _PURPOSE))
    except (ValueError, InvalidTag):
        raise _dead_link() from None
    ctx = Context(runtime, replace(caller, key_id=UUID(bytes=key_id)))
    key, file = await ctx.find(ApiKey, ctx.caller.key_id), await ctx.find(File, UUID(bytes=file_id))
    if expires <= now().timestamp() or key is None or key.revoked_at or file is None:
        raise _dead_link()
    return ctx, file


def _dead_link() -> AppError:
    return AppError(ErrorCode.NOT_FOUND, "This link has expired, or its file is gone. Ask for a new `downloadUrl`.")
