"""An installation as one release left it, in a folder that is named after its format."""

import asyncio
import gzip
import json
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from app.core.postgres.programs import install_programs
from app.settings import Settings

HERE = Path(__file__).parent
UNUSED_TABLES = {"pgqueuer_schedules", "pgqueuer_statistics"}


@dataclass(frozen=True)
class DataSet:
    folder: Path

    @classmethod
    def all(cls):
        return [cls(folder) for folder in sorted(HERE.glob("[0-9]*"))]

    @property
    def owner(self):
        """Policies name their roles, so the database is given the same owner wherever it is opened."""
        return f"format_{self.folder.name}"

    def read(self, name):
        return gzip.decompress((self.folder / f"{name}.gz").read_bytes())

    def write(self, name, content):
        self.folder.mkdir(exist_ok=True)
        (self.folder / f"{name}.gz").write_bytes(gzip.compress(content, mtime=0))

    @cached_property
    def notes(self):
        """Its keys, when it was made, and what it must answer."""
        return json.loads(self.read("notes.json"))


async def count_rows(driver, org_id=None):
    """By table, whichever tables the database has. With an organization, only its rows in the tables that have any."""
    columns = await driver.fetch(
        "SELECT DISTINCT table_name FROM information_schema.columns "
        "WHERE table_schema = 'public' AND (column_name = 'org_id' OR $1) ORDER BY 1",
        org_id is None,
    )
    only = f"WHERE org_id = '{org_id}'" if org_id else ""
    return {table: await driver.fetchval(f"SELECT count(*) FROM {table} {only}") for [table] in columns}


async def find_empty_tables(driver):
    return [table for table, rows in (await count_rows(driver)).items() if not rows and table not in UNUSED_TABLES]


async def run_program(name, *arguments, given=None):
    """One of Postgres's own. Returns what it printed."""
    program, pipe = await install_programs(Settings().cache_dir) / name, asyncio.subprocess.PIPE
    process = await asyncio.create_subprocess_exec(program, *arguments, stdin=pipe, stdout=pipe, stderr=pipe)
    output, complaints = await process.communicate(given)
    assert process.returncode == 0, complaints.decode()
    return output
