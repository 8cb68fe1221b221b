"""Real processes of one installation, which a test may kill and start again, and the organizations that use them."""

import asyncio
import signal
from contextlib import AsyncExitStack, asynccontextmanager

import httpx

from app.core.postgres.cluster import embedded_url
from app.runtime import open_runtime
from app.settings import Settings
from tests.faults.forks import fork_process
from tests.faults.traffic import THOROUGH, Tenant, Traffic, finish_jobs
from tests.support.process import free_port, postmaster
from tests.support.server import MASTER_KEY, Server

TENANTS = 3
PATIENCE_SECONDS = 25
"""Less than a request may wait for a connection, so an error that takes that way is too slow."""


class Installation:
    """`server` is for looking behind the API, and its clients call whichever process has the port."""

    def __init__(self, stack, provider, data_dir, *, start=fork_process, url=None, **settings):
        self._stack, self._provider, self._start = stack, provider, start
        self.data_dir = data_dir
        self.url = url or settings.get("database_url") or embedded_url(data_dir)
        self.settings = {
            "port": free_port(),
            "master_key": MASTER_KEY,
            "openrouter_url": provider.openrouter_url,
            "outbound_allow": provider.address,
            "run_lease_seconds": 2,
            **settings,
        }
        self.read_ledger = (data_dir / "ledger.jsonl").read_text
        self._processes = []

    @classmethod
    @asynccontextmanager
    async def running(cls, *arguments, **options):
        async with AsyncExitStack() as stack:
            self = cls(stack, *arguments, **options)
            await self.serve()
            runtime = await stack.enter_async_context(open_runtime(Settings(master_key=MASTER_KEY), self.url))
            origin = f"http://127.0.0.1:{self.settings['port']}"
            http = httpx.AsyncClient(base_url=origin, timeout=PATIENCE_SECONDS, trust_env=False)
            self.server = Server(runtime, origin, await stack.enter_async_context(http), None)
            self.tenants = [await self.new_tenant() for _ in range(TENANTS)]
            yield self

    async def new_tenant(self):
        org = await self.server.new_org()
        await self._provider.bind(org)
        return Tenant(org)

    async def serve(self, **settings):
        self.served = await self._launch("is serving", **settings)

    async def start_worker(self):
        return await self._launch("is running jobs", command="worker")

    async def _launch(self, greeting, **options):
        process = await self._stack.enter_async_context(self._start(self.data_dir, **self.settings | options))
        self._processes.append(process)
        await process.printed(greeting)
        return process

    async def kill(self):
        assert await self.served.stop(signal.SIGKILL) == -signal.SIGKILL

    async def is_ready(self):
        return (await self.server.http.get("/readyz")).is_success

    @property
    def postmaster(self):
        return postmaster(self.data_dir)

    @asynccontextmanager
    async def under_load(self, *codes):
        """For a fault and its mending. Requests may fail meanwhile with these codes, and every promise must hold."""
        async with Traffic(self.tenants).flowing() as traffic:
            await traffic.succeeds("add", "import_")
            yield traffic
            await traffic.succeeds()
        assert set(traffic.failures) <= set(codes), (traffic.failures, self._errors())
        await self.check(*self.tenants, in_real_time=THOROUGH)

    async def check(self, *tenants, in_real_time=False):
        await finish_jobs(self.server, tenants, in_real_time=in_real_time)
        await asyncio.gather(*(tenant.check(self.server, self.read_ledger()) for tenant in tenants))
        assert not self._errors()

    def _errors(self):
        """What the processes printed that an operator would take for a bug."""
        lines = (line for process in self._processes for line in process.output.splitlines())
        return [line for line in lines if "A request failed" in line or "Traceback" in line]
