import asyncio
from datetime import timedelta

import asyncpg
import pytest
import time_machine

from app.core.errors import OperatorError
from app.core.models import now
from app.privacy.backups.scrub import keep_scrubbing, scrub, scrub_if_due
from tests.support.backups import Site
from tests.support.client import eventually
from tests.support.erasure import erase

TIMES = "{ erasureReceipts(last: 9) { nodes { tablesScrubbedAt scrubbedAt } } }"


@pytest.fixture
async def site(postgres, tmp_path):
    """With an owner of its own, who is granted more on the way."""
    return await Site.create(postgres, tmp_path)


async def test_a_scrub_is_recorded_only_as_far_as_it_went(site, postgres, monkeypatch, logs):
    monkeypatch.setattr("app.privacy.backups.scrub.LOOK_EVERY_SECONDS", 0.05)
    async with site.serving() as server:
        acme, settings = await server.new_org(), server.runtime.settings
        hasty = settings.model_copy(update={"scrub_lock_seconds": 0.05})

        async def recorded():
            return [tuple(map(bool, each.values())) for each in (await acme.admin.call(TIMES))["nodes"]]

        other = await asyncpg.connect(site.url)
        await other.execute("BEGIN ISOLATION LEVEL REPEATABLE READ; SELECT 1")
        await erase(acme.admin, identifiers=["Pell Varrow"])
        with pytest.raises(OperatorError, match="can still see deleted rows"):
            await scrub(hasty, site.url)
        await other.execute("ROLLBACK")
        await other.execute("BEGIN; LOCK TABLE agents IN ACCESS SHARE MODE")
        with pytest.raises(OperatorError, match="agents stayed in use"):
            await scrub(hasty, site.url)
        await scrub_if_due(hasty, site.url)
        assert await recorded() == [(False, False)]

        async def is_scrubbed():
            return await recorded() != [(False, False)]

        with time_machine.travel(now() + timedelta(days=1)):
            timer = asyncio.create_task(keep_scrubbing(hasty, site.url))

            async def has_given_up():
                return "scrub did not finish" in logs.getvalue()

            await eventually(has_given_up)
            await other.close()
            await eventually(is_scrubbed, 60)
            timer.cancel()
            await asyncio.wait([timer])
        assert await recorded() == [(True, False)]  # this owner may not retire the write-ahead log

        [(owner,)] = await server.sql("SELECT session_user::text")
        superuser = await asyncpg.connect(postgres, database=owner)
        await superuser.execute(f"GRANT pg_checkpoint TO {owner}; GRANT EXECUTE ON FUNCTION pg_switch_wal() TO {owner}")
        await superuser.close()
        assert (await scrub(settings, site.url)).wal_obstacles == []
        await erase(acme.admin, identifiers=["Orla Finch"])
        assert await recorded() == [(False, False), (True, True)]
