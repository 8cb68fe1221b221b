import asyncio

import pytest

from app.core.models import new_id
from app.core.queue.jobs import JOBS, job
from tests.support.client import eventually


@pytest.fixture
def declare():
    yield job("under_test")
    del JOBS["under_test"]


async def test_a_job_is_enqueued_only_if_its_transaction_commits(server, acme, declare):
    never = declare(None)

    with pytest.raises(ZeroDivisionError):
        async with (await server.context(acme)).write() as tx:
            await never.enqueue(tx, acme.id)
            raise ZeroDivisionError

    assert await server.sql("SELECT FROM pgqueuer WHERE entrypoint = 'under_test'") == []


async def test_a_failed_job_runs_again_and_its_error_text_is_not_kept(start_server, declare):
    attempts = []

    @declare
    async def flaky(ctx, row_id):
        attempts.append(row_id)
        if len(attempts) == 1:
            raise ValueError("plum" + "tree")

    server = await start_server()
    org = await server.new_org()
    async with (await server.context(org)).write() as tx:
        await flaky.enqueue(tx, org.id)

    async def ran_twice():
        return attempts == [org.id, org.id]

    await eventually(ran_twice)
    logged = repr(await server.sql("SELECT traceback FROM pgqueuer_log"))
    assert "ValueError" in logged
    assert "plumtree" not in logged


async def test_a_job_cut_off_by_a_shutdown_stays_queued(start_server, declare):
    started = asyncio.Event()

    @declare
    async def endless(ctx, row_id):
        started.set()
        await asyncio.Future()

    server = await start_server()
    org = await server.new_org()
    async with (await server.context(org)).write() as tx:
        await endless.enqueue(tx, org.id)
    await started.wait()

    await server.stop()

    assert [row[0] for row in await server.sql("SELECT status FROM pgqueuer WHERE entrypoint = 'under_test'")] == [
        "queued"
    ]


async def test_a_long_job_holds_up_no_other_after_a_claim_has_failed(start_server, declare):
    started, endless, refused = [], new_id(), new_id()

    @declare
    async def note(ctx, row_id):
        started.append(row_id)
        if row_id == endless:
            await asyncio.Future()

    async def enqueue(row_id):
        async with (await server.context(org)).write() as tx:
            await note.enqueue(tx, row_id)

    async def has_started(row_id):
        return row_id in started

    server = await start_server()
    org = await server.new_org()
    await enqueue(endless)
    await eventually(lambda: has_started(endless))

    await server.sql("CREATE SEQUENCE claims")
    await server.sql(
        "CREATE FUNCTION no_room() RETURNS trigger LANGUAGE plpgsql AS "
        "$$BEGIN IF nextval('claims') = 1 THEN RAISE disk_full; END IF; RETURN NEW; END$$"
    )
    await server.sql(
        "CREATE TRIGGER no_room BEFORE UPDATE ON pgqueuer FOR EACH ROW WHEN (OLD.status = 'queued') "
        "EXECUTE FUNCTION no_room()"
    )
    await enqueue(refused)
    await eventually(lambda: has_started(refused))


async def test_a_backlog_of_slow_jobs_neither_fills_the_places_nor_goes_first(start_server):
    started, may_end = [], asyncio.Semaphore(0)

    @job("under_test", at_once=4, share=2)
    async def slow(ctx, row_id):
        started.append(ctx.caller.org_id)
        await may_end.acquire()

    async def have_started(count):
        return len(started) >= count

    async def enqueue(org, count, expected):
        async with (await server.context(org)).write() as tx:
            await slow.enqueue(tx, *[org.id] * count)
        await eventually(lambda: have_started(expected))

    server = await start_server()
    try:
        first, second, late = [await server.new_org() for _ in range(3)]
        await enqueue(first, 100, expected=2)
        await enqueue(second, 100, expected=4)
        await enqueue(late, 1, expected=4)
        may_end.release()  # one place, as jobs that are claimed together start in any order
        await eventually(lambda: have_started(5))
        for _ in range(200):
            may_end.release()
        await server.idle()
    finally:
        await server.stop()
        del JOBS["under_test"]

    assert started[:5] == [first.id, first.id, second.id, second.id, late.id]
    assert len(started) == 201
