"""The outside services fail under load: the model provider, and the object storage that holds the ledger."""

import asyncio

import pytest
from starlette.responses import JSONResponse, Response, StreamingResponse

from tests.faults.installation import Installation
from tests.faults.traffic import hurry
from tests.support.bucket import run_bucket
from tests.support.provider import delta, event
from tests.support.server import create_database


async def hang(_scope, receive, _send):
    while (await receive())["type"] != "http.disconnect":
        pass


async def drip(*exchange):
    async def drops():
        while True:
            yield event(delta(content="."))
            await asyncio.sleep(0.05)

    await StreamingResponse(drops(), media_type="text/event-stream")(*exchange)


MISBEHAVIOURS = {
    "hangs": hang,
    "drips": drip,
    "limits the rate": JSONResponse({"error": {"code": 429}}, 429, {"Retry-After": "3600"}),
    "answers with bytes": Response(b"\xff\0<html>" * 1000),
    "answers with other JSON": JSONResponse({"choices": [{"message": 7}], "data": [{"embedding": "x"}], "usage": []}),
}


@pytest.fixture(scope="module")
async def bucket():
    with pytest.MonkeyPatch.context() as monkeypatch:
        async with run_bucket(monkeypatch) as running:
            yield running


@pytest.fixture(scope="module")
async def site(postgres, provider_server, bucket, tmp_path_factory):
    settings = {
        "database_url": await create_database(postgres),
        "ledger_url": "s3://bucket/ledger",
        "ledger_timeout_seconds": 1,
        "model_timeout_seconds": 1,
        "embeddings_query_timeout_seconds": 0.3,
    }
    async with Installation.running(provider_server, tmp_path_factory.mktemp("services"), **settings) as running:
        running.read_ledger = lambda: repr(bucket.objects)
        await provider_server.bind(running.tenants[0].org, "EMBEDDINGS")
        yield running


async def test_a_provider_that_misbehaves_fails_runs_and_nothing_else(site, provider):
    client = site.tenants[0].org.client
    async with site.under_load("UNAVAILABLE") as traffic:
        for name, provider.instead in MISBEHAVIOURS.items():
            run, recall, _ = await asyncio.gather(
                client.run("fay", f"Who {name}?"),
                client.recall("ada", "Note"),
                traffic.succeeds("add", "observe", "recall"),
            )
            assert (run["status"], run["errorCode"], recall["mode"]) == ("FAILED", "PROVIDER_FAILED", "TEXT"), name
        provider.instead = None

    assert (await client.recall("ada", "Note"))["mode"] == "HYBRID"


async def test_a_bucket_that_hangs_or_fails_holds_up_no_erasure(site, bucket):
    tenant = await site.new_tenant()
    async with site.under_load("UNAVAILABLE"):
        for bucket.instead in (hang, Response(status_code=503)):
            assert not await tenant.erase_someone()
        bucket.instead = None
    await site.check(tenant)


async def test_a_job_whose_retry_cannot_be_stored_is_not_lost(site, bucket):
    tenant, sql = await site.new_tenant(), site.server.sql
    await sql("CREATE FUNCTION no_room() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN RAISE disk_full; END'")
    await sql(
        "CREATE TRIGGER no_room BEFORE UPDATE ON pgqueuer FOR EACH ROW WHEN (NEW.attempts > OLD.attempts) "
        "EXECUTE FUNCTION no_room()"
    )
    bucket.is_refusing = True
    assert not await tenant.erase_someone()
    await hurry(site.server)
    await site.served.printed("DiskFullError", seconds=30)
    bucket.is_refusing = False
    await sql("DROP FUNCTION no_room CASCADE")

    await site.check(tenant)
