"""Where a user's text can be read with no key, while it is stored and after they are erased.

Each side stores one sentence with a made-up name. The count is of the rows of its database, in any table, and of the
files in its own folder that hold the name. Postgres's files are left out: on every side, deleted bytes stay in them
until they are rewritten. Whether sealed copies remain is for the `erasure` section, whose judge holds the key.
"""

from datetime import UTC, datetime
from pathlib import Path

from benchmarks import database, workloads
from benchmarks.bench import Bench
from benchmarks.results import Row, Unit
from benchmarks.server import start_server
from benchmarks.system import Note

NAME, USER = "Quillfeather", "leaver"
NOTE = Note("note", f"Odile {NAME} is allergic to penicillin.", datetime(2025, 3, 1, tzinfo=UTC))

_TABLES = "SELECT relid::regclass::text FROM pg_stat_user_tables"


async def measure(bench: Bench) -> list[Row]:
    stored, erased = {}, {}
    async with start_server() as server:
        ours = await server.create_organization()
        async with bench.peers_beside(ours, loaded=False) as peers:
            for side, folder in [(ours, server.folder), *((peer, peer.folder) for peer in peers)]:
                await side.run(workloads.load, {USER: [NOTE]})
                stored[side.name] = await _count_rows(side.database_url) + _count_files(folder)
                await side.run(workloads.erase, USER, NOTE.text)
                erased[side.name] = await _count_rows(side.database_url) + _count_files(folder)
    return [
        Row("Readable copies of a stored name", Unit.COUNT, stored, target=0),
        Row("The same, after its user is erased", Unit.COUNT, erased, target=0),
    ]


async def _count_rows(url: str) -> int:
    """As text, a row shows its binary columns in hexadecimal."""
    pattern = "|".join([NAME, NAME.encode().hex(), NAME.lower().encode().hex()])
    async with database.connect(url) as connection:
        counts = [
            await connection.fetchval(f"SELECT count(*) FROM {table} AS each WHERE each::text ~* $1", pattern)
            for (table,) in await connection.fetch(_TABLES)
        ]
    return sum(counts)


def _count_files(folder: Path) -> int:
    clusters = {marker.parent for marker in folder.rglob("PG_VERSION")}
    files = [path for path in folder.rglob("*") if path.is_file() and clusters.isdisjoint(path.parents)]
    return sum(NAME.lower().encode() in path.read_bytes().lower() for path in files)
