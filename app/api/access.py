"""Who is calling, on any transport, and whether they still may."""

import asyncio
from collections.abc import Callable, Coroutine, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from typing import Any

from starlette.datastructures import Headers
from starlette.requests import Request

from app.api.rate_limit import RateLimit
from app.core.bus import Bus
from app.core.caller import Caller
from app.core.context import Context, Runtime
from app.core.errors import AppError, ErrorCode, invalid
from app.core.fairness.rooms import Place, Rooms
from app.core.logs import log_under
from app.core.models import now
from app.tenancy.keys import authenticate
from app.tenancy.scope import check_ref
from app.tenancy.signin.sessions import authenticate_session
from app.tenancy.tokens import authenticate_token, is_token

Work = Callable[[], Coroutine[Any, Any, None]]

_PLACE = "forgetwell.place"


def no_key() -> AppError:
    return AppError(ErrorCode.UNAUTHENTICATED, "This needs a key. Send the header `Authorization: Bearer KEY`.")


def bearer(authorization: str) -> str:
    scheme, _, secret = authorization.partition(" ")
    return secret.strip() if scheme.lower() == "bearer" else ""


@dataclass(frozen=True, slots=True)
class Credentials:
    secret: str = field(repr=False)
    """A key, an end-user token or a session."""
    ref: str | None
    origin: str | None
    """Of the page that is calling, if a browser says so."""
    is_from_cookie: bool = False

    @classmethod
    def of(cls, authorization: str, refs: list[str], headers: Headers) -> "Credentials":
        distinct = {check_ref(ref, "X-End-User") for ref in refs}
        if len(distinct) > 1:
            raise invalid("X-End-User was sent twice, with different refs. Send it once.")
        return cls(bearer(authorization), next(iter(distinct), None), headers.get("origin"))

    async def check(self, runtime: Runtime) -> Caller:
        if self.is_from_cookie:
            return await authenticate_session(runtime, self.secret, self.ref)
        if is_token(self.secret):
            return await authenticate_token(runtime, self.secret, self.ref, self.origin)
        return await authenticate(runtime, self.secret, self.ref)

    async def confirm(self, ctx: Context) -> None:
        """That they still work, and still allow all that they did when a stream was opened."""
        then, caller = ctx.caller, await self.check(ctx.runtime)
        if then.is_admin > caller.is_admin or then.may_erase > (caller.may_erase or caller.is_admin):
            raise AppError(ErrorCode.UNAUTHENTICATED, "A permission of this key's was withdrawn. Connect again.")

    async def admit(self, runtime: Runtime) -> Context:
        """Begins one operation, which counts against the rate limit."""
        caller = await self.check(runtime)
        log_under(org_id=caller.org_id, key_id=caller.key_id)
        runtime.use(RateLimit).take(caller)
        runtime.db.refuse_if_behind(caller.org_id)
        return Context(runtime, caller)


@contextmanager
def make_room(request: Request, ctx: Context) -> Iterator[None]:
    with ctx.use(Rooms).serving(ctx.caller) as request.scope[_PLACE]:
        yield


def place_of(request: Request) -> Place | None:
    return request.scope.get(_PLACE)


def weigh_body(request: Request, size: int) -> None:
    """Call with the number of bytes that are, or are about to be, in memory."""
    if place := place_of(request):
        place.grow_to(size)


async def hold_open(ctx: Context, credentials: Credentials, *works: Work) -> None:
    """Runs a connection's works until one ends. Stops them, and raises why, as soon as the credentials are void."""
    with ctx.use(RateLimit).connected(ctx.caller):
        tasks = [asyncio.create_task(_watch(ctx, credentials)), *(asyncio.create_task(work()) for work in works)]
        try:
            done, _ = await asyncio.wait(tasks, return_when=asyncio.FIRST_COMPLETED)
        finally:
            for task in tasks:
                task.cancel()
            await asyncio.gather(*tasks, return_exceptions=True)
    for task in done:
        task.result()


async def _watch(ctx: Context, credentials: Credentials) -> None:
    caller, token = ctx.caller, ctx.caller.token
    depends_on = (caller.key_id, caller.member_id, *((caller.client_id, token.end_user_id) if token else ()))
    ends_at = token.expires_at if token else caller.session_ends_at
    with ctx.use(Bus).listening(*filter(None, depends_on)) as changed:
        while True:
            changed.clear()
            await credentials.confirm(ctx)
            with suppress(TimeoutError):
                await asyncio.wait_for(changed.wait(), (ends_at - now()).total_seconds() if ends_at else None)
