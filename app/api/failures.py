"""What a client learns of a failure: our own errors in full, and nothing of any other."""

from typing import Any

from graphql import GraphQLError

from app.core.database import is_outage
from app.core.errors import AppError, ErrorCode
from app.core.logs import log

MAX_MESSAGE_CHARACTERS = 600


def explain(error: BaseException) -> AppError:
    if isinstance(error, AppError):
        return error
    if is_outage(error):
        log.warning("The database is unavailable", exc_info=error)
        return AppError(ErrorCode.UNAVAILABLE, "The database is busy or unreachable. Try again in a moment.")
    log.error("A request failed", exc_info=error)
    return AppError(ErrorCode.INTERNAL, "The server failed. Its log says where.")


def format_error(error: Exception) -> dict[str, Any]:
    if not isinstance(error, GraphQLError):
        failure = explain(error)
        return {"message": failure.message, "extensions": {"code": failure.code, **failure.details}}
    if error.path and error.original_error:
        return {**error.formatted, **format_error(error.original_error)}
    # graphql-core's own complaints about the request may quote a whole variable, with the reason last.
    message, half = error.message, MAX_MESSAGE_CHARACTERS // 2
    if len(message) > MAX_MESSAGE_CHARACTERS:
        message = f"{message[:half]} … {message[-half:]}"
    return {**error.formatted, "message": message, "extensions": {"code": ErrorCode.INVALID_INPUT}}
