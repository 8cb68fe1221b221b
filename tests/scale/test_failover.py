"""Connections that end without a word, as after a failover or at a firewall."""

import asyncio
import socket
from contextlib import contextmanager, suppress
from datetime import timedelta
from urllib.parse import parse_qs, urlsplit
from uuid import uuid4

import asyncpg
import pytest
from pgqueuer import Queries

from app.core.postgres import connections
from app.core.postgres.connections import closing
from app.core.queue import worker
from app.core.queue.jobs import JOBS, encode_payload, job
from tests.support.client import ApiError, eventually
from tests.support.server import migrated_database, run_server

IP_MINTTL = 21


class Relay:
    """From a loopback port to the socket of the tests' Postgres."""

    def __init__(self, url):
        self._path = f"{parse_qs(urlsplit(url).query)['host'][0]}/.s.PGSQL.5432"
        self._clients = []

    async def carry(self, reader, writer):
        self._clients.append(writer)
        onward_reader, onward_writer = await asyncio.open_unix_connection(self._path)
        await asyncio.gather(self._pump(reader, onward_writer), self._pump(onward_reader, writer))

    async def _pump(self, reader, writer):
        with suppress(OSError):
            while data := await reader.read(65_536):
                writer.write(data)
        writer.close()

    @contextmanager
    def forgetting(self):
        """The kernel drops the packets of the present connections unanswered. New ones work."""
        forgotten = [client.transport for client in self._clients if not client.is_closing()]
        for transport in forgotten:
            transport.get_extra_info("socket").setsockopt(socket.IPPROTO_IP, IP_MINTTL, 255)
        try:
            yield
        finally:
            for transport in forgotten:
                transport.abort()


@pytest.mark.skipif(not hasattr(socket, "TCP_USER_TIMEOUT"), reason="It needs Linux.")
async def test_requests_and_jobs_go_on_and_a_long_job_holds_up_no_others(postgres, monkeypatch, request):
    monkeypatch.setattr(connections, "SILENCE_MILLISECONDS", 400)
    monkeypatch.setattr(worker, "ORPHANED_AFTER", timedelta(seconds=1))
    request.addfinalizer(lambda: JOBS.pop("under_test"))
    started = set()

    @job("under_test")
    async def endless(ctx, row_id):
        started.add(row_id)
        await asyncio.Future()

    async def answers():
        try:
            return await org.client.texts("ada") == []
        except ApiError as error:
            assert error.code == "UNAVAILABLE"

    async def start_job():
        async def has_started():
            return row_id in started

        async with closing(await asyncpg.connect(url)) as direct:
            payload = encode_payload(org.id, row_id := uuid4())
            await Queries.from_asyncpg_connection(direct).enqueue(endless.name, payload)
        await eventually(has_started)

    async with migrated_database(postgres) as url:
        relay, parts = Relay(url), urlsplit(url)
        async with await asyncio.start_server(relay.carry, "127.0.0.1", 0) as listening:
            through = f"postgresql://{parts.username}@127.0.0.1:{listening.sockets[0].getsockname()[1]}{parts.path}"
            async with run_server(through) as server:
                org = await server.new_org()
                await start_job()
                with relay.forgetting():
                    await eventually(answers)
                    await start_job()
