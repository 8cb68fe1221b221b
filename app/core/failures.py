"""What a caller learns of a failure: our own errors in full, and nothing of any other."""

import asyncpg

from app.core.database import caused_by, is_outage
from app.core.errors import AppError, ErrorCode
from app.core.logs import log, log_ids


def explain(error: BaseException) -> AppError:
    if isinstance(error, AppError):
        return error
    if caused_by(error, asyncpg.ForeignKeyViolationError):  # how a late write fails
        return AppError(ErrorCode.NOT_FOUND, "Something that this rests on was deleted meanwhile.")
    if is_outage(error):
        log.warning("The database is unavailable", exc_info=error)
        return AppError(ErrorCode.UNAVAILABLE, "The database is busy or unreachable. Try again in a moment.")
    log.error("A request failed", exc_info=error)
    if request_id := log_ids().get("request_id"):
        message = f"The server failed. Its log says where, under {request_id}."
        return AppError(ErrorCode.INTERNAL, message, requestId=request_id)
    return AppError(ErrorCode.INTERNAL, "The server failed. Its log says where.")
