"""Letting a web page call with an end-user token, and with nothing else.

A preflight carries no credential, so it cannot say whose origins apply. Every origin gets the same answer, which tells
nothing about any tenant and grants nothing, since it never allows a cookie. The request itself is what is checked.
"""

from starlette.datastructures import Headers
from starlette.requests import Request
from starlette.responses import Response

from app.api.access import bearer
from app.tenancy.tokens import is_token


async def preflight(request: Request) -> Response:
    headers = {
        "Access-Control-Allow-Origin": request.headers.get("origin", "*"),
        "Access-Control-Allow-Methods": "GET, POST",
        "Access-Control-Allow-Headers": request.headers.get("access-control-request-headers", ""),
        "Access-Control-Max-Age": "7200",
        "Vary": "Origin, Access-Control-Request-Headers",
    }
    return Response(status_code=204, headers=headers)


def share(request: Request, response: Response) -> Response:
    """A token at the wrong origin got 403. A void one's 401 is shared, so that its page knows to get another."""
    origin = request.headers.get("origin")
    if origin and response.status_code != 403 and is_token(bearer(request.headers.get("authorization", ""))):
        response.headers["Access-Control-Allow-Origin"] = origin
        response.headers["Access-Control-Expose-Headers"] = "Retry-After, X-Request-Id"
        response.headers["Vary"] = "Origin"
    return response


def is_from_another_site(headers: Headers) -> bool:
    return "origin" in headers and headers["origin"].partition("://")[2] != headers.get("host")
