"""A real server in the tests' own process, on a database of its own."""

import asyncio
import socket
from collections.abc import Callable
from contextlib import asynccontextmanager, contextmanager
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory
from urllib.parse import urlsplit
from uuid import UUID, uuid4

import asyncpg
import httpx
from sqlalchemy import event

from app.audit.meter import Meter
from app.core.context import Context, Runtime
from app.core.migrate import migrate
from app.core.registry import STORES
from app.core.sealing import Sealed, current_keys
from app.privacy.backups.replay import reconcile
from app.runtime import load_embedder, open_runtime
from app.serving import HttpServer
from app.settings import Settings
from app.tenancy.keys import find_system_caller
from app.tenancy.service import create_organization
from tests.support.client import Client, eventually

MASTER_KEY = "a master key that only the tests use"
_LEDGERS = TemporaryDirectory()
_TEMPLATES = {}


@dataclass
class Org:
    id: UUID
    admin: Client
    client: Client

    async def new_client(self):
        """Another client of this organization, and its id."""
        created = await self.admin.mutate("apiClientCreate", "key apiClient { id }", name="Another")
        return self.admin.with_key(created["key"]), created["apiClient"]["id"]

    async def new_member(self, name="Colleague", **options):
        return self.admin.with_key((await self.admin.mutate("memberCreate", "key", name=name, **options))["key"])


@dataclass
class Server:
    runtime: Runtime
    url: str
    http: httpx.AsyncClient
    stop: Callable

    def client(self, key):
        return Client(self.http, key)

    async def new_org(self, name="Acme"):
        new = await create_organization(self.runtime, name)
        return Org(new.id, self.client(new.admin_key), self.client(new.client_key))

    async def context(self, org):
        """As a job would have it."""
        return Context(self.runtime, await find_system_caller(self.runtime, org.id))

    async def sql(self, statement, *arguments):
        """As the database's owner, to look behind the API."""
        async with self.runtime.db.as_owner() as driver:
            return await driver.fetch(statement, *arguments)

    async def dump(self, org):
        """Every row of an organization by store, with each sealed value opened."""
        await self.runtime.use(Meter).flush()
        keys, stores = (await self.context(org)).caller.keys, {}
        for store in STORES.values():
            rows = [
                dict(row) for row in await self.sql(f"SELECT * FROM {store.name} WHERE org_id = $1 ORDER BY id", org.id)
            ]
            for column in store.table.columns:
                for row in rows:
                    if isinstance(column.type, Sealed) and row[column.name] is not None:
                        row[column.name] = column.type.open(keys, row[column.name])
            stores[store.name] = rows
        return stores

    async def idle(self):
        """Wait until no job is due or running, and all usage is stored."""

        async def is_idle():
            await self.sql(
                "UPDATE pgqueuer SET execute_after = now() "
                "WHERE entrypoint = 'embed_backlog' AND attempts = 0 AND execute_after > now()"
            )
            return not await self.sql("SELECT FROM pgqueuer WHERE execute_after <= now()")

        await eventually(is_idle)
        await self.runtime.use(Meter).flush()


async def as_superuser(url, *statements, **options):
    connection = await asyncpg.connect(url, **options)
    try:
        for statement in statements:
            await connection.execute(statement)
    finally:
        await connection.close()


async def create_database(superuser_url, name=None):
    """An empty database whose owner is no superuser, as on managed Postgres. Returns the owner's URL."""
    name = name or f"t{uuid4().hex[:12]}"
    await as_superuser(superuser_url, f"CREATE ROLE {name} LOGIN CREATEROLE", f"CREATE DATABASE {name} OWNER {name}")
    await as_superuser(superuser_url, "CREATE EXTENSION vector", database=name)
    return f"postgresql://{name}@/{name}?{superuser_url.partition('?')[2]}"


@asynccontextmanager
async def migrated_database(superuser_url):
    """Its owner's URL. A copy is quicker than migrating, and a database left behind would keep autovacuum busy."""
    if superuser_url not in _TEMPLATES:
        await migrate(url := await create_database(superuser_url))
        _TEMPLATES[superuser_url] = urlsplit(url)
    template, name = _TEMPLATES[superuser_url], f"t{uuid4().hex[:12]}"
    owner = template.username
    await as_superuser(superuser_url, f"CREATE DATABASE {name} OWNER {owner} TEMPLATE {owner}")
    try:
        yield template._replace(path=f"/{name}").geturl()
    finally:
        await as_superuser(superuser_url, f"DROP DATABASE {name} WITH (FORCE)")


def settings_for(database_url, **options):
    ledger = str(Path(_LEDGERS.name) / urlsplit(database_url).path.strip("/"))
    return Settings(**{"database_url": database_url, "master_key": MASTER_KEY, "ledger_url": ledger, **options})


@asynccontextmanager
async def run_server(database_url, *, without_ledger=False, **options):
    settings = settings_for(database_url, **options)
    async with open_runtime(settings, database_url, load_embedder(settings)) as runtime:
        await reconcile(runtime, without_ledger=without_ledger)
        listener = socket.create_server(("127.0.0.1", 0))
        url = f"http://127.0.0.1:{listener.getsockname()[1]}"
        server = HttpServer(runtime)
        serving = asyncio.create_task(server.serve([listener]))

        async def stop():
            server.should_exit = True
            await serving

        try:
            async with httpx.AsyncClient(base_url=url, timeout=60, trust_env=False) as http:
                await http.get("/readyz")
                yield Server(runtime, url, http, stop)
        finally:
            await stop()


@contextmanager
def count_statements(server, org):
    """Collects the SQL that SQLAlchemy sends for it. Wait for `Server.idle` first, so that no job adds to it."""
    statements = []

    def note(_connection, _cursor, statement, *_):
        if current_keys.get().org_id == org.id:  # other tests' jobs may still fall due
            statements.append(statement)

    event.listen(server.runtime.db.engine.sync_engine, "before_cursor_execute", note)
    try:
        yield statements
    finally:
        event.remove(server.runtime.db.engine.sync_engine, "before_cursor_execute", note)
