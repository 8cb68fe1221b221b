from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import BaseRoute

from app.settings import Settings


def page(request: Request) -> Response:
    raise NotImplementedError


def routes(settings: Settings) -> list[BaseRoute]:
    return []
