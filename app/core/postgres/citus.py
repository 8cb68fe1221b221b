"""Distributing the tenant tables over a Citus cluster, by `org_id`.

Citus refuses two things that this schema has: a subquery in a policy, and SET NULL on a key that holds the distribution
column. Each is first replaced by something that behaves the same. The server's own tables stay on the coordinator.
"""

import asyncpg
import regex

from app.core.errors import OperatorError
from app.core.policies import visibility
from app.core.postgres.catalog import list_foreign_keys, long_session
from app.core.registry import ORIGIN, STORES

_CALL = regex.compile(r"\(SELECT (\w+\(\))\)")
_EXISTS = regex.compile(r"EXISTS \(SELECT FROM (\w+) WHERE (\w+) = ([\w.]+)\)")
_IN = regex.compile(r" IN (?=\(SELECT (\w+) FROM (\w+))(\((?:[^()]|(?3))*\))")
_SET_NULL = regex.compile(r" ON DELETE SET NULL \(\w+\)")


async def write_distribution(url: str) -> str:
    """The script, for a database that this release has migrated."""
    async with long_session(url, "distribute") as driver:
        return await _script(driver)


async def distribute(url: str) -> int:
    """In one transaction. Returns the number of tables."""
    async with long_session(url, "distribute") as driver:
        if not await driver.fetchval("SELECT to_regclass('pg_dist_partition')"):
            raise OperatorError("This database has no Citus. Run `CREATE EXTENSION citus` on every node first.")
        if await driver.fetchval("SELECT true FROM pg_dist_partition WHERE logicalrelid = 'organizations'::regclass"):
            raise OperatorError("The tables are distributed already.")
        await driver.execute(await _script(driver))
    return len(STORES)


async def _script(driver: asyncpg.Connection) -> str:
    tables = sorted(STORES)
    keys = await list_foreign_keys(driver, tables)
    statements = [
        "BEGIN",
        # Every trigger of ours reads and writes only the rows of the organization that fired it.
        "SET LOCAL citus.enable_unsafe_triggers = on",
        "SET LOCAL citus.multi_shard_modify_mode = sequential",
        *_policies_without_subqueries(),
        *_triggers_that_set_null(),
        # No key may join a distributed table to one that is not yet.
        *(f"ALTER TABLE {table} DROP CONSTRAINT {name}" for table, name, _ in keys),
        f"SELECT create_distributed_table('{tables[0]}', 'org_id', colocate_with => 'none')",
        *(
            f"SELECT create_distributed_table('{each}', 'org_id', colocate_with => '{tables[0]}')"
            for each in tables[1:]
        ),
        # Citus leaves the old rows on the coordinator, where no erasure would reach them.
        *(f"SELECT truncate_local_data_after_distributing_table('{table}')" for table in tables),
        *(f"ALTER TABLE {table} ADD CONSTRAINT {name} {_SET_NULL.sub('', rule)}" for table, name, rule in keys),
        "COMMIT",
    ]
    return "".join(f"{statement};\n" for statement in statements)


def _policies_without_subqueries() -> list[str]:
    """Each subquery moves into a function, which runs as the caller and so under the same policies."""
    functions: dict[str, str] = {}

    def exists(match: regex.Match[str]) -> str:
        table, column, value = match.groups()
        body = f"SELECT EXISTS (SELECT FROM {table} WHERE org_id = $1 AND {column} = $2)"
        functions[f"sees_{table}_by_{column}(uuid, uuid) RETURNS boolean"] = body
        return f"sees_{table}_by_{column}(org_id, {value})"

    def among(match: regex.Match[str]) -> str:
        column, table, query = match.groups()
        functions[f"own_{table}_{column}s() RETURNS uuid[]"] = f"SELECT ARRAY{query}"
        return f" = ANY (own_{table}_{column}s())"

    policies = []
    for table, store in sorted(STORES.items()):
        if "SELECT" in (rule := visibility(store)):
            rule = _IN.sub(among, _EXISTS.sub(exists, _CALL.sub(r"\1", rule)))
            policies.append(f"ALTER POLICY tenant ON {table} USING ({rule})")
    created = [
        f"CREATE OR REPLACE FUNCTION {head} LANGUAGE sql STABLE AS $$ {body} $$" for head, body in functions.items()
    ]
    return created + policies


def _triggers_that_set_null() -> list[str]:
    """As the owner, since a key's action reaches rows that the caller cannot see."""
    statements = []
    for table, store in sorted(STORES.items()):
        for key in sorted(store.table.foreign_key_constraints, key=lambda each: each.column_keys[-1]):
            if key.info.get(ORIGIN):
                column = key.column_keys[-1]
                name = f"clear_{table}_{column}"
                statements += [
                    f"CREATE OR REPLACE FUNCTION {name}() RETURNS trigger LANGUAGE plpgsql SECURITY DEFINER "
                    f"SET search_path FROM CURRENT AS $$ BEGIN UPDATE {table} SET {column} = NULL "
                    f"WHERE org_id = OLD.org_id AND {column} = OLD.id; RETURN NULL; END $$",
                    # Triggers fire in the order of their names, and this must come before the key's own, `RI_…`.
                    f'CREATE TRIGGER "1_{name}" AFTER DELETE ON {key.referred_table.name} '
                    f"FOR EACH ROW EXECUTE FUNCTION {name}()",
                ]
    return statements
