"""Every path that the server answers."""

from starlette.requests import Request
from starlette.responses import JSONResponse, Response
from starlette.routing import BaseRoute, Route, WebSocketRoute

from app.api import console, cors, downloads, graphiql, oauth_callback, probes
from app.api.http import graphql_endpoint
from app.api.mcp import endpoint as mcp
from app.api.reference.page import reference_endpoint
from app.api.sockets import socket_endpoint
from app.core.keys.keyring import Keyring
from app.settings import Settings


async def _jwks(request: Request) -> Response:
    return JSONResponse(request.app.state.runtime.use(Keyring).public_keys())


def build_routes(settings: Settings) -> list[BaseRoute]:
    return [
        Route("/graphql", graphql_endpoint, methods=["GET", "POST"]),
        Route("/graphql", cors.preflight, methods=["OPTIONS"]),
        WebSocketRoute("/graphql", socket_endpoint),
        *mcp.routes(),
        *downloads.routes(),
        oauth_callback.ROUTE,
        *console.routes(),
        Route("/reference", reference_endpoint),
        *probes.ROUTES,
        Route("/.well-known/jwks.json", _jwks),
        *graphiql.routes(settings),
    ]
