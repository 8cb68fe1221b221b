"""What Citus demands of a schema, checked in the catalog of a plain Postgres. No Citus runs here."""

import pytest

from app.core.errors import OperatorError
from app.core.postgres.citus import distribute
from app.core.registry import STORES
from tests.support.client import failure
from tests.support.erasure import erase
from tests.support.files import upload
from tests.support.process import forgetwell

_OURS = "ANY($1::text[]::regclass[])"
_ORG_ID = "(SELECT attnum FROM pg_attribute WHERE attrelid = {} AND attname = 'org_id')"
KEY_RULES = {
    "The distribution column has one type, and is never null": f"""
        SELECT relname FROM pg_class WHERE oid = {_OURS} AND NOT EXISTS (
            SELECT FROM pg_attribute
            WHERE attrelid = pg_class.oid AND attname = 'org_id' AND atttypid = 'uuid'::regtype AND attnotnull
        )""",
    "A unique or exclusion index holds it": f"""
        SELECT indexrelid::regclass FROM pg_index
        WHERE indrelid = {_OURS} AND (indisunique OR indisexclusion) AND indkey[0] <> {_ORG_ID.format("indrelid")}""",
    "A foreign key joins two distributed tables, by it": f"""
        SELECT conname FROM pg_constraint WHERE contype = 'f' AND (conrelid = {_OURS} OR confrelid = {_OURS}) AND (
            conrelid = {_OURS} AND confrelid = {_OURS} AND confupdtype IN ('a', 'r')
            AND conkey[1] = {_ORG_ID.format("conrelid")} AND confkey[1] = {_ORG_ID.format("confrelid")}
        ) IS NOT TRUE""",
    "No column draws on a sequence": f"""
        SELECT attname FROM pg_attribute WHERE attrelid = {_OURS} AND attnum > 0 AND NOT attisdropped
            AND pg_get_serial_sequence(attrelid::regclass::text, attname) IS NOT NULL""",
}
ADAPTED_RULES = {
    "No key sets null": f"SELECT conname FROM pg_constraint WHERE conrelid = {_OURS} AND confdeltype IN ('n', 'd')",
    "No policy has a subquery": f"SELECT polname FROM pg_policy WHERE polrelid = {_OURS} AND polqual::text ~ 'SUBLINK'",
}
# They move nothing, and only note what they are asked.
STAND_INS = """
    CREATE TABLE pg_dist_partition (logicalrelid regclass PRIMARY KEY, colocated text, is_emptied bool DEFAULT false);
    CREATE FUNCTION create_distributed_table(name regclass, distribution_column text, colocate_with text) RETURNS void
        LANGUAGE sql AS 'INSERT INTO pg_dist_partition VALUES ($1, coalesce(nullif($3, ''none''), $1::text))';
    CREATE FUNCTION truncate_local_data_after_distributing_table(regclass) RETURNS void
        LANGUAGE sql AS 'UPDATE pg_dist_partition SET is_emptied = true WHERE logicalrelid = $1'
"""
COUNT_KEYS = "SELECT count(*) FROM pg_constraint WHERE contype = 'f'"


async def broken(server, rules, tables=STORES):
    return [rule for rule, query in rules.items() if await server.sql(query, list(tables))]


async def test_the_schema_keeps_the_rules_on_keys(server):
    assert await broken(server, KEY_RULES) == []


async def test_each_rule_on_keys_can_be_broken(start_server):
    server = await start_server(run_jobs=False)
    await server.sql(
        "CREATE TABLE wrong (org_id uuid, id serial PRIMARY KEY, signer bigint REFERENCES signing_keys (number))"
    )
    assert await broken(server, KEY_RULES, ["wrong"]) == list(KEY_RULES)


async def test_the_script_removes_what_citus_refuses_and_changes_no_behaviour(start_server):
    server = await start_server()
    url, keys = server.runtime.db.url, await server.sql(COUNT_KEYS)
    printed = await forgetwell("db", "distribute", "--sql", database_url=url)
    with pytest.raises(OperatorError, match="no Citus"):
        await distribute(url)
    assert printed.stdout.count("SELECT create_distributed_table") == len(STORES)
    assert await broken(server, ADAPTED_RULES) == list(ADAPTED_RULES)

    async with server.runtime.db.as_owner() as driver:
        await driver.execute(STAND_INS)
    await distribute(url)

    assert await broken(server, KEY_RULES | ADAPTED_RULES) == []
    assert await server.sql(COUNT_KEYS) == keys
    [done] = await server.sql("SELECT count(*), count(DISTINCT colocated), bool_and(is_emptied) FROM pg_dist_partition")
    assert tuple(done) == (len(STORES), 1, True)
    with pytest.raises(OperatorError, match="already"):
        await distribute(url)

    org = await server.new_org()
    stranger, _ = await org.new_client()
    observed = await org.client.observe("ada", "Pell Varrow is coming.")
    await upload(org.client, "ada", "note.txt", "Its owner is a key that was SET NULL.")
    read, message = "query($id: ID!) { node(id: $id) { id } }", observed["messages"][0]["id"]
    assert await org.client.pinned("ada").call(read, id=message)
    for other in (org.client.pinned("bo"), stranger, await org.new_member()):
        assert (await failure(other.call(read, id=message))).code == "NOT_FOUND"
    assert (await erase(org.admin, endUserRef="ada"))["complete"]
    assert await org.client.texts("ada") == []
