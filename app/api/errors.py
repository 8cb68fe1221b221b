"""Failures in GraphQL's shape, each with a code."""

from typing import Any

from graphql import GraphQLError

from app.api.documents import InvalidDocument
from app.core.errors import ErrorCode
from app.core.failures import explain
from app.core.metrics import ERRORS

MAX_MESSAGE_CHARACTERS = 600


def format_errors(error: Exception) -> list[dict[str, Any]]:
    """For a failure of the whole operation."""
    return [format_error(each) for each in (error.errors if isinstance(error, InvalidDocument) else [error])]


def format_error(error: Exception) -> dict[str, Any]:
    if not isinstance(error, GraphQLError):
        failure = explain(error)
        ERRORS.labels(failure.code).inc()
        return {"message": failure.message, "extensions": {"code": failure.code, **failure.details}}
    if error.path and error.original_error:
        return {**error.formatted, **format_error(error.original_error)}
    ERRORS.labels(ErrorCode.INVALID_INPUT).inc()
    # graphql-core's own complaints about the request may quote a whole variable, with the reason last.
    message, half = error.message, MAX_MESSAGE_CHARACTERS // 2
    if len(message) > MAX_MESSAGE_CHARACTERS:
        message = f"{message[:half]} … {message[-half:]}"
    return {**error.formatted, "message": message, "extensions": {"code": ErrorCode.INVALID_INPUT}}
