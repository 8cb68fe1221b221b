"""Giving each request an id, and counting its response."""

import time

from starlette.types import ASGIApp, Message, Receive, Scope, Send

from app.core.logs import begin_request, is_debugging, log
from app.core.metrics import REQUESTS

_STARTS = {"http.response.start", "websocket.accept"}


def traced(application: ASGIApp) -> ASGIApp:
    async def answer(scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] == "lifespan":
            return await application(scope, receive, send)
        started, header = time.perf_counter(), (b"x-request-id", begin_request().encode())

        async def send_with_id(message: Message) -> None:
            if message["type"] in _STARTS:
                message["headers"] = [*message.get("headers", ()), header]
                # The route's pattern, since the path itself is the caller's text.
                route, status = getattr(scope.get("route"), "path", "other"), message.get("status", 101)
                REQUESTS.labels(route, status).inc()
                if is_debugging():
                    log.debug("Answered", route=route, status=status, seconds=round(time.perf_counter() - started, 4))
            await send(message)

        return await application(scope, receive, send_with_id)

    return answer
