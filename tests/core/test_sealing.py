import pytest
from sqlalchemy import select
from sqlalchemy.exc import StatementError

from app.core.registry import SERVER_TABLES, STORES
from app.memory.models import Memory
from app.tenancy.models import Agent
from tests.support.client import failure

SECRET = "plumtree"


async def test_no_table_holds_readable_content(server):
    org = await server.new_org(SECRET)
    ref = f"{SECRET}-1"
    await org.client.add(ref, {"text": SECRET, "tags": [SECRET], "metadata": {SECRET: SECRET}}, idempotencyKey=SECRET)
    thread = (await org.client.observe(ref, {"text": SECRET, "speaker": SECRET}, key=SECRET))["conversation"]
    await org.client.mutate("conversationUpdate", "__typename", id=thread["id"], title=SECRET, metadata=[SECRET])
    await org.new_member(SECRET, email=f"{SECRET}@example.com")
    await org.admin.call(
        "query($s: SubjectInput!) { erasurePreview(subject: $s) { total } }", s={"identifiers": [SECRET]}
    )

    everything = "".join(
        [row[0] for table in (*STORES, *SERVER_TABLES) for row in await server.sql(f"SELECT t::text FROM {table} t")]
    )

    assert repr(await server.dump(org)).count(SECRET) >= 14
    for secret in (SECRET, org.admin.key[-48:], org.client.key[-48:]):
        assert secret not in everything
        assert secret.encode().hex() not in everything


async def test_a_sealed_value_opens_nowhere_else(server, acme, globex):
    await acme.client.add("u1", SECRET)
    await globex.client.add("u1", "Ours.")
    copy = "UPDATE memories SET {} = (SELECT text FROM memories WHERE org_id = $1) WHERE org_id = $2"

    await server.sql(copy.format("text"), acme.id, globex.id)
    await server.sql(copy.format("speaker"), acme.id, acme.id)

    assert (await failure(globex.client.texts("u1"))).code == "INTERNAL"
    assert (await failure(acme.client.texts("u1"))).code == "INTERNAL"
    await server.sql("DELETE FROM memories WHERE org_id = ANY($1)", [acme.id, globex.id])


async def test_sealed_columns_refuse_to_work_outside_a_tenant_transaction(server, acme):
    async with server.runtime.db.engine.connect() as connection:
        with pytest.raises(LookupError):
            (await connection.execute(select(Agent.name))).all()
        with pytest.raises(StatementError):
            await connection.execute(select(Memory.id).where(Memory.text == SECRET))
