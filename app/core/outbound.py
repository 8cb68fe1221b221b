"""The one way out of the server. A URL that a tenant supplies cannot reach the operator's network.

Unless the operator allows its `host:port`, a request must be HTTPS to a public address. The name is resolved once,
and the connection goes to the very address that was checked. Requests go straight to a connection pool, which knows
nothing of redirects, proxy variables, `.netrc` or cookies.
"""

import asyncio
import re
import socket
from collections.abc import AsyncIterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractAsyncContextManager, asynccontextmanager, suppress
from dataclasses import dataclass
from functools import partial
from ipaddress import IPv6Address, IPv6Network, ip_address
from typing import Any

import httpcore
import httpx

from app.core.errors import OperatorError, invalid
from app.core.fairness.turns import Turns
from app.settings import PREFIX, Settings

CONNECT_SECONDS = 5
LOOKUPS_AT_ONCE = 64

_URL = re.compile(r"https?://[^\s#\\]{1,2000}", re.IGNORECASE)
_NAT64 = IPv6Network("64:ff9b::/96")
_DEFAULT_PORTS = {"http": 80, "https": 443}
_HEADERS = {"User-Agent": "forgetwell", "Accept-Encoding": "identity"}  # compression would get round the size cap
_REMEDY = f"which the operator has not allowed in {PREFIX}OUTBOUND_ALLOW"


class OutboundError(Exception):
    """The message completes "The request …", and quotes neither the URL nor the reply."""

    def __init__(self, message: str, *, transient: bool = False, sent: bool = False) -> None:
        super().__init__(message)
        self.sent = sent
        """Whether the server may have received the request."""
        self.transient = transient


class TooLarge(OutboundError):
    pass


@dataclass(frozen=True, slots=True)
class Arriving:
    """A response whose body is still on its way."""

    status: int
    headers: httpx.Headers
    parts: AsyncIterator[bytes]

    async def read(self) -> bytes:
        return b"".join([part async for part in self.parts])


class Outbound:
    def __init__(self, settings: Settings) -> None:
        self._allowed = {_parse_allowed(entry) for entry in settings.outbound_allow}
        self._pools: dict[bool, httpcore.AsyncConnectionPool] = {}

    def check(self, url: str) -> None:
        """Refuse what the URL alone gives away. A name is judged when it is resolved."""
        target = httpx.URL(url)
        if self._allows(target):
            return
        if target.scheme != "https":
            raise OutboundError(f"would use plain HTTP, {_REMEDY}")
        with suppress(ValueError):
            _require_public(target.host)

    def check_given(self, field: str, url: str) -> str:
        """For a URL in a tenant's input. The errors never quote it, because it may hold a token."""
        if not is_well_formed(url):
            raise invalid(
                f"`{field}` must be like https://host/path, within 2,000 characters, with no user or fragment."
            )
        try:
            self.check(url)
        except OutboundError as error:
            raise invalid(f"A request to `{field}` {error}.") from None
        return url

    @asynccontextmanager
    async def stream(
        self,
        method: str,
        url: str,
        *,
        headers: dict[str, str] | None = None,
        json: object = None,
        content: bytes | None = None,
        timeout_seconds: float | None,
        max_bytes: int,
        trusted: bool = False,
    ) -> AsyncIterator[Arriving]:
        """The limits cover the whole exchange. `trusted` is for the operator's URLs, which may be private or plain."""
        if not trusted:
            self.check(url)
        request = httpx.Request(method, url, headers=_HEADERS | (headers or {}), json=json, content=content)
        pool = self._pool(guarded=not (trusted or self._allows(request.url)))
        try:
            async with asyncio.timeout(timeout_seconds), _exchange(pool, request) as response:
                yield Arriving(response.status, httpx.Headers(response.headers), _capped(response, max_bytes))
        # The libraries' own messages can quote what was sent or received.
        except TimeoutError:
            limit = f"within {timeout_seconds:g} seconds" if timeout_seconds else "in time"
            raise OutboundError(f"was not answered {limit}", sent=True) from None
        except (httpcore.ConnectError, httpcore.ConnectTimeout, socket.gaierror, UnicodeError):
            raise OutboundError("could not connect, or could not verify the certificate", transient=True) from None
        except (httpcore.NetworkError, httpcore.ProtocolError, OSError):
            raise OutboundError("lost its connection", transient=True, sent=True) from None

    async def close(self) -> None:
        for pool in self._pools.values():
            await pool.aclose()

    def _allows(self, url: httpx.URL) -> bool:
        return (url.host, url.port or _DEFAULT_PORTS.get(url.scheme)) in self._allowed

    def _pool(self, *, guarded: bool) -> httpcore.AsyncConnectionPool:
        """Two pools, so that a guarded request never reuses an unchecked connection. Loading certificates is slow."""
        if guarded not in self._pools:
            self._pools[guarded] = httpcore.AsyncConnectionPool(
                httpx.create_ssl_context(),
                max_connections=None,  # in a queue, one tenant's slow server would hold up the others
                max_keepalive_connections=32,
                keepalive_expiry=30,
                network_backend=_PublicNetwork() if guarded else None,
            )
        return self._pools[guarded]


def is_well_formed(url: str) -> bool:
    with suppress(httpx.InvalidURL, ValueError):
        parts = httpx.URL(url)
        port_is_valid = parts.port is None or 0 < parts.port < 2**16
        return bool(_URL.fullmatch(url) and parts.host and port_is_valid and not parts.userinfo)
    return False


def is_public(address: str) -> bool:
    """An IPv6 address that carries an IPv4 one is judged by what it carries."""
    ip = ip_address(address)
    if isinstance(ip, IPv6Address):
        if carried := ip_address(ip.packed[-4:]) if ip in _NAT64 else ip.ipv4_mapped or ip.sixtofour:
            return is_public(str(carried))
        if ip.is_site_local:
            return False
    return ip.is_global and not (ip.is_multicast or ip.is_reserved)


def _require_public(*addresses: str) -> None:
    if not all(map(is_public, addresses)):
        raise OutboundError(f"would go to a private address, {_REMEDY}")


class _PublicNetwork(httpcore.AsyncNetworkBackend):
    """TLS starts afterwards, so the certificate is still checked against the name."""

    def __init__(self) -> None:
        # The event loop has few threads for looking names up, and one name whose server is silent would fill them.
        self._threads = ThreadPoolExecutor(LOOKUPS_AT_ONCE, "resolve")
        self._turns = Turns(LOOKUPS_AT_ONCE, share=2)

    async def connect_tcp(self, host: str, port: int, *args: Any, **options: Any) -> httpcore.AsyncNetworkStream:
        async with self._turns.taken(host):
            look_up = partial(socket.getaddrinfo, host, port, type=socket.SOCK_STREAM)
            found = await asyncio.get_running_loop().run_in_executor(self._threads, look_up)
        addresses = [str(address[0]) for *_, address in found]
        _require_public(*addresses)
        for address in addresses:
            with suppress(httpcore.ConnectError, httpcore.ConnectTimeout):
                return await httpcore.AnyIOBackend().connect_tcp(address, port, *args, **options)
        raise httpcore.ConnectError


def _exchange(
    pool: httpcore.AsyncConnectionPool, request: httpx.Request
) -> AbstractAsyncContextManager[httpcore.Response]:
    return pool.stream(
        request.method,
        str(request.url),
        headers=request.headers.raw,
        content=request.content,
        extensions={"timeout": {"connect": CONNECT_SECONDS}},
    )


async def _capped(response: httpcore.Response, max_bytes: int) -> AsyncIterator[bytes]:
    size = 0
    async for part in response.aiter_stream():
        if (size := size + len(part)) > max_bytes:
            raise TooLarge(f"was answered with more than {max_bytes:,} bytes", sent=True)
        yield part


def _parse_allowed(entry: str) -> tuple[str, int]:
    with suppress(httpx.InvalidURL):
        url = httpx.URL(f"//{entry}")
        if url.host and url.port and url.raw_path == b"/" and not url.userinfo:
            return url.host, url.port
    raise OperatorError(f"{PREFIX}OUTBOUND_ALLOW: write each entry as host:port, such as localhost:8080.")
