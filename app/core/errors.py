"""The failures that someone can act on. Their messages name fields and ids, and hold no content."""

from enum import StrEnum


class ErrorCode(StrEnum):
    UNAUTHENTICATED = "UNAUTHENTICATED"
    FORBIDDEN = "FORBIDDEN"
    NOT_FOUND = "NOT_FOUND"
    INVALID_INPUT = "INVALID_INPUT"
    END_USER_REQUIRED = "END_USER_REQUIRED"
    LIMIT_EXCEEDED = "LIMIT_EXCEEDED"
    RATE_LIMITED = "RATE_LIMITED"
    CONFIRMATION_REQUIRED = "CONFIRMATION_REQUIRED"
    PREVIEW_STALE = "PREVIEW_STALE"
    MODEL_NOT_BOUND = "MODEL_NOT_BOUND"
    INFERENCE_POLICY_UNSATISFIED = "INFERENCE_POLICY_UNSATISFIED"
    PROVIDER_FAILED = "PROVIDER_FAILED"
    CONNECTION_FAILED = "CONNECTION_FAILED"
    UNAVAILABLE = "UNAVAILABLE"
    INTERNAL = "INTERNAL"


RETRY_SECONDS = 1
_PASSING = (ErrorCode.RATE_LIMITED, ErrorCode.UNAVAILABLE)
"""These always say when to try again."""


class AppError(Exception):
    """Shown to the API's caller. Keyword arguments join the code in the error's `extensions`."""

    def __init__(self, code: ErrorCode, message: str, **details: object) -> None:
        super().__init__(message)
        self.code = code
        self.message = message
        self.details = {"retryAfterSeconds": RETRY_SECONDS, **details} if code in _PASSING else details


class OperatorError(Exception):
    """Shown on the command line: what is wrong with the set-up, and what to do about it."""


def invalid(message: str) -> AppError:
    return AppError(ErrorCode.INVALID_INPUT, message)


def void_token() -> AppError:
    return AppError(ErrorCode.UNAUTHENTICATED, "The end-user token has expired, or is unknown or void. Mint another.")


def not_found(noun: str) -> AppError:
    """The one answer for an id that never existed, was deleted, or is someone else's."""
    return AppError(ErrorCode.NOT_FOUND, f"There is no such {noun}. Check the id, and the key that you sent.")
