"""A real PgBouncer in front of a test's database."""

import asyncio
import os
import re
import shutil
import subprocess
import sys
from contextlib import asynccontextmanager, suppress
from dataclasses import dataclass
from functools import cache
from urllib.parse import parse_qs, urlsplit

import asyncpg

from tests.support.client import eventually
from tests.support.process import free_port


@cache
def program():
    """`TEST_PGBOUNCER` names another release to test with."""
    places = f"{sys.prefix}/bin:{os.environ['PATH']}:/usr/sbin"
    found = os.environ.get("TEST_PGBOUNCER") or shutil.which("pgbouncer", path=places)
    assert found, "These tests need PgBouncer. Run `make pooler`."
    return found


@cache
def tracks_prepared_statements():
    release = re.search(r"(\d+)\.(\d+)", subprocess.check_output([program(), "--version"], text=True))
    return tuple(map(int, release.groups())) >= (1, 21)


@dataclass
class Pooler:
    port: int
    user: str

    def url(self, mode="transaction"):
        return f"postgresql://{self.user}@127.0.0.1:{self.port}/{mode}"


@asynccontextmanager
async def run_pooler(database_url, folder, port=None, **options):
    """It has few sessions and hands them out in turn, so that whatever leans on its session soon falls."""
    parts = urlsplit(database_url)
    pooler = Pooler(port or free_port(), parts.username)
    target = f"host={parse_qs(parts.query)['host'][0]} dbname={parts.path[1:]} user={parts.username}"
    options = {
        "listen_addr": "127.0.0.1",
        "listen_port": pooler.port,
        "unix_socket_dir": "",
        "auth_type": "any",
        "default_pool_size": 5,
        "max_client_conn": 200,
        "server_round_robin": 1,
        **({"max_prepared_statements": 200} if tracks_prepared_statements() else {}),
        **({"user": "nobody"} if os.geteuid() == 0 else {}),  # as the embedded Postgres
        **options,
    }
    pools = [f"{mode} = {target} pool_mode={mode}" for mode in ("session", "transaction", "statement")]
    config = folder / "pgbouncer.ini"
    config.write_text("\n".join(["[databases]", *pools, "[pgbouncer]", *(f"{k} = {v}" for k, v in options.items())]))
    process = await asyncio.create_subprocess_exec(program(), "--quiet", config)

    async def answers():
        assert process.returncode is None
        with suppress(OSError):
            await (await asyncpg.connect(pooler.url())).close()
            return True

    try:
        await eventually(answers)
        yield pooler
    finally:
        process.kill()
        await process.wait()
