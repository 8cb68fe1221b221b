"""The live database against the store registry, so that a new table or column forces a decision."""

from alembic.command import check

from app.core.migrate import alembic_config, with_connection
from app.core.registry import SERVER_TABLES, STORES, Erasure
from app.core.sealing import Sealed

# Bytes that are neither sealed nor readable: keyed hashes and wrapped keys.
OPAQUE = {"wrapped_key", "fingerprint"}


async def test_every_table_is_declared(server):
    tables = await server.sql("SELECT tablename FROM pg_tables WHERE schemaname = 'public'")

    assert {row["tablename"] for row in tables} == STORES.keys() | SERVER_TABLES.keys()


async def test_every_column_that_could_hold_text_is_sealed_or_declared(server):
    columns = await server.sql("""
        SELECT table_name, column_name, udt_name FROM information_schema.columns
        WHERE table_schema = 'public' AND udt_name ~ 'text|char|json|bytea|xml|tsvector'
    """)

    undeclared = [
        f"{table}.{column}"
        for table, column, kind in columns
        if (store := STORES.get(table))
        and column not in store.readable
        and not isinstance(getattr(store.table.c.get(column), "type", None), Sealed)
        and not ("bytea" in kind and (column in OPAQUE or column.endswith(("_hash", "_hashes"))))
    ]
    assert len(columns) > 20
    assert undeclared == []


async def test_every_store_has_a_forced_policy(server):
    secured = await server.sql("""
        SELECT relname FROM pg_class JOIN pg_policy ON polrelid = pg_class.oid
        WHERE relrowsecurity AND relforcerowsecurity AND polname = 'tenant'
    """)

    assert {row["relname"] for row in secured} == STORES.keys()


def test_ownership_columns_are_declared():
    for store in STORES.values():
        if not store.impersonal:
            for kind in ("client", "end_user", "member"):
                assert f"{kind}_id" not in store.table.c or getattr(store, kind), f"{store.name} has a {kind}"


def test_an_end_users_rows_all_descend_from_them():
    def descends(store):
        return store.name == "end_users" or any(descends(source) for _, source in store.sources)

    personal = [store for store in STORES.values() if store.end_user and not store.impersonal]
    assert [store.name for store in personal if not descends(store)] == []
    assert all(
        store.prefix for store in STORES.values() if store.erasure is not Erasure.BOOKKEEPING and not store.impersonal
    )


def test_org_id_leads_every_key_and_each_source_is_indexed():
    for store in STORES.values():
        table = store.table
        for key in (table.primary_key, *table.foreign_key_constraints, *table.indexes):
            assert key.columns.keys()[0] == "org_id", key.name
        indexed = {index.columns.keys()[1] for index in table.indexes}
        assert {column.name for column, _ in store.sources} <= indexed, store.name


async def test_the_migrations_build_what_the_models_declare(server):
    await with_connection(server.runtime.db.url, lambda connection: check(alembic_config(connection)))
