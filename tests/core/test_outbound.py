import asyncio
import ssl
from contextlib import AsyncExitStack
from types import SimpleNamespace

import pytest
import trustme

from app.core import outbound as outbound_module
from app.core.errors import OperatorError
from app.core.outbound import Outbound, OutboundError, is_public
from app.settings import Settings


def http_reply(status=200, headers="", body="ok"):
    return f"HTTP/1.1 {status} X\r\nContent-Length: {len(body)}\r\n{headers}\r\n{body}".encode()


@pytest.fixture
async def stack():
    async with AsyncExitStack() as opened:
        yield opened


@pytest.fixture
def listen(stack):
    """Starts a loopback server that answers every request with the same bytes."""

    async def start(reply=None, tls=None):
        site = SimpleNamespace(connections=0, requests=[])

        async def serve(reader, writer):
            site.connections += 1
            while request := await reader.read(65536):
                site.requests.append(request.decode())
                writer.write(reply or http_reply())
            writer.close()

        server = await stack.enter_async_context(await asyncio.start_server(serve, "127.0.0.1", 0, ssl=tls))
        site.port = server.sockets[0].getsockname()[1]
        site.address = f"127.0.0.1:{site.port}"
        return site

    return start


@pytest.fixture
def allowing(stack):
    def build(*allowed):
        outbound = Outbound(Settings(outbound_allow=list(allowed)))
        stack.push_async_callback(outbound.close)

        async def get(url, **options):
            async with outbound.stream("GET", url, **{"timeout_seconds": 10, "max_bytes": 99} | options) as response:
                return SimpleNamespace(status=response.status, content=await response.read())

        return get

    return build


@pytest.mark.parametrize(
    "address",
    [
        *("127.0.0.1", "0.0.0.0", "10.1.2.3", "172.16.0.1", "192.168.1.1", "169.254.1.1", "100.64.0.1", "224.0.0.1"),
        *("::1", "::", "fe80::1", "fec0::1", "fd00::1", "ff0e::1"),
        *("::ffff:10.1.2.3", "::10.1.2.3", "64:ff9b::10.1.2.3", "2002:a01:203::"),
    ],
)
def test_private_addresses_are_known_in_every_notation(address):
    assert not is_public(address)


@pytest.mark.parametrize("address", ["93.184.216.34", "2606:2800:220:1::1", "64:ff9b::93.184.216.34"])
def test_public_addresses_are_known(address):
    assert is_public(address)


@pytest.mark.parametrize(
    ("root", "reason"),
    [
        ("http://127.0.0.1", "plain HTTP"),
        ("https://127.0.0.1", "private address"),
        ("https://[::ffff:127.0.0.1]", "private address"),
        ("https://localhost", "private address"),
    ],
)
async def test_a_server_that_is_not_allowed_is_never_connected_to(listen, allowing, root, reason):
    site, neighbour = await listen(), await listen()
    with pytest.raises(OutboundError, match=reason):
        await allowing(neighbour.address)(f"{root}:{site.port}/")
    assert site.connections == 0


async def test_the_checked_address_is_used_and_the_certificate_is_still_verified(
    listen, allowing, monkeypatch, tmp_path
):
    authority, tls = trustme.CA(), ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
    authority.issue_cert("localhost").configure_cert(tls)
    authority.cert_pem.write_to_path(tmp_path / "ca.pem")
    monkeypatch.setenv("SSL_CERT_FILE", str(tmp_path / "ca.pem"))
    monkeypatch.setattr(outbound_module, "is_public", lambda _: True)
    site, get = await listen(tls=tls), allowing()

    assert (await get(f"https://localhost:{site.port}/")).content == b"ok"
    with pytest.raises(OutboundError, match="certificate"):
        await get(f"https://{site.address}/")


async def test_redirects_proxies_and_cookies_are_ignored(listen, allowing, monkeypatch):
    other = await listen()
    site = await listen(http_reply(307, f"Location: http://{other.address}/\r\nSet-Cookie: tenant=acme\r\n"))
    monkeypatch.setenv("http_proxy", f"http://{other.address}")
    monkeypatch.setenv("no_proxy", "")
    get = allowing(site.address, other.address)

    assert [(await get(f"http://{site.address}/")).status for _ in range(2)] == [307, 307]
    assert other.connections == 0
    assert "acme" not in site.requests[1]


@pytest.mark.parametrize(
    ("reply", "seconds", "reason"),
    [
        (http_reply(body="x" * 100), 10, "99 bytes"),
        (http_reply()[:-1], 0.2, "seconds"),
        (b"secret\r\n\r\n", 10, "lost"),
    ],
)
async def test_a_reply_must_be_small_timely_and_http(listen, allowing, reply, seconds, reason):
    site = await listen(reply)
    with pytest.raises(OutboundError, match=reason):
        await allowing(site.address)(f"http://{site.address}/", timeout_seconds=seconds)


@pytest.mark.parametrize("entry", ["localhost", "http://localhost:80", "localhost:http", "localhost:80/v1"])
def test_an_allowed_entry_must_be_a_host_and_port(entry):
    with pytest.raises(OperatorError, match="OUTBOUND_ALLOW"):
        Outbound(Settings(outbound_allow=[entry]))
