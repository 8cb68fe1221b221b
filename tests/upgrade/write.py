"""Writes the data set of the current format: `make data-set`."""

import asyncio
import json
import os
import secrets
import sys
from pathlib import Path
from tempfile import TemporaryDirectory
from urllib.parse import urlsplit

from app.audit.meter import Meter
from app.core.migrate import head_revision
from app.core.models import now
from app.core.postgres.archive import write_backup
from app.core.postgres.cluster import database_url
from app.settings import PREFIX, Settings
from tests.support.backups import on
from tests.support.provider import run_provider
from tests.support.remote import run_remote
from tests.support.server import create_database, run_server
from tests.support.sessions import PASSWORD
from tests.upgrade import story
from tests.upgrade.data_set import HERE, DataSet, count_rows, find_empty_tables, run_program
from tests.upgrade.questions import ask, list_questions, steady


async def write(data_set, scratch):
    async with (
        database_url(Settings(data_dir=scratch / "data")) as postgres,
        run_provider() as provider,
        run_remote() as remote,
    ):
        url = await create_database(postgres, data_set.owner)
        kept = {"master_key": secrets.token_urlsafe(32), "openrouter_url": provider.openrouter_url}
        settings = {**kept, "ledger_url": str(scratch / "ledger"), "outbound_allow": [provider.address, remote.host]}
        async with run_server(url, **settings) as server:
            cast = await story.tell(server, provider, remote)
        async with run_server(url, run_jobs=False, **settings) as server:
            cast = story.Cast(on(server, cast.main), on(server, cast.other))
            await story.leave_work_waiting(cast)
            notes = await _take_notes(server, cast)
            await write_backup(url, scratch / "backup")
            notes["receipts"] += [(await story.go_on_after_the_backup(cast))["jws"]]
        dump = await run_program(
            "pg_dump", "--no-sync", urlsplit(postgres)._replace(path=f"/{data_set.owner}").geturl()
        )
    data_set.write("database.sql", dump)
    data_set.write("backup", (scratch / "backup").read_bytes())
    data_set.write("ledger.jsonl", (scratch / "ledger").read_bytes())
    data_set.write("notes.json", json.dumps({"settings": kept, **notes}, indent=1).encode())


async def _take_notes(server, cast):
    admin, questions = cast.main.admin, await list_questions(server, cast.main)
    first = {question: await ask(admin, question) for question in questions}
    await server.runtime.use(Meter).flush()
    answers = {question: steady(answer, await ask(admin, question)) for question, answer in first.items()}
    async with server.runtime.db.as_owner() as driver:
        if empty := await find_empty_tables(driver):
            sys.exit(f"These tables have no row: {', '.join(empty)}. Add to tests/upgrade/story.py.")
        rows = await count_rows(driver, cast.main.id)
    return {
        "made_at": now().isoformat(),
        "orgs": {name: [str(org.id), org.admin.key, org.client.key] for name, org in vars(cast).items()},
        "sign_in": [story.EMAIL, PASSWORD],
        "public_keys": (await server.http.get("/.well-known/jwks.json")).json(),
        "receipts": [row["jws"] for row in await server.sql("SELECT jws FROM erasure_receipts")],
        "rows": rows,
        "answers": answers,
    }


if __name__ == "__main__":
    for name in [name for name in os.environ if name.startswith(PREFIX) and name != f"{PREFIX}CACHE_DIR"]:
        del os.environ[name]  # a developer's own settings must not point this at their data
    with TemporaryDirectory() as folder:
        asyncio.run(write(data_set := DataSet(HERE / head_revision()), Path(folder)))
    print(f"Wrote tests/upgrade/{data_set.folder.name}.")
