"""No query can cross a tenant's boundary, whatever it forgets to filter by.

Every tenant table has forced row-level security, with a policy generated from its store's ownership. Each
transaction starts with `tenant_settings`, which drops to a role that cannot bypass those policies and says who is
calling. The settings are local to the transaction, so nothing carries over on a pooled connection.

Members are the end users of a hidden client, whose id is the organization's. Being an admin opens every other
client's rows, and none of that one's.
"""

import hashlib

from sqlalchemy import Connection, text

from app.core.caller import Caller
from app.core.errors import OperatorError
from app.core.registry import STORES, Store
from app.core.resting import resting_statements

# Named after the owner, so that two deployments can share a Postgres cluster.
APP_ROLE = "session_user || '_app'"

_PINNED_END_USERS = """
CREATE OR REPLACE FUNCTION pinned_end_users() RETURNS uuid[] LANGUAGE plpgsql STABLE AS $$
BEGIN
    RETURN ARRAY(SELECT id FROM end_users WHERE ref_hash = decode(current_setting('app.ref'), 'hex'));
END $$
"""
# A function, so that a statement of a client's, which never calls it, has no subquery to set up.
_SHARED_SPACES = """
CREATE OR REPLACE FUNCTION members_shared_spaces() RETURNS uuid[] LANGUAGE plpgsql STABLE AS $$
BEGIN
    RETURN ARRAY(SELECT id FROM spaces WHERE end_user_id IS NULL AND agent_id IS NULL);
END $$
"""


def tenant_settings(caller: Caller) -> str:
    """A select list that enters the caller's tenant. Every value is one of our ids or a hash, never a user's text."""
    values = {
        "org": caller.org_id,
        "admin": "all" if caller.sees_all else "on" if caller.is_admin else "",
        "client": caller.client_id or "",
        "member": caller.member_id or "",
        "ref": "" if caller.pinned_ref is None else caller.hash_ref(caller.pinned_ref).hex(),
    }
    settings = "".join(f", set_config('app.{name}', '{value}', true)" for name, value in values.items())
    # Every statement finds its rows by an index's prefix, and planning one again would take longer than running it.
    return f"set_config('role', {APP_ROLE}, true), set_config('plan_cache_mode', 'force_generic_plan', true){settings}"


def _id(setting: str) -> str:
    return f"nullif(current_setting('app.{setting}', true), '')::uuid"


_ADMIN = "current_setting('app.admin', true) <> ''"
_SEES_ALL = "current_setting('app.admin', true) = 'all'"
_UNPINNED = "current_setting('app.ref', true) = ''"


def _by_role(store: Store) -> str:
    """What a caller sees as an admin, as a member or as the server, rather than as a row's client."""
    me = _id("member")
    theirs = [f"{store.end_user} = {me}"] if store.end_user else []
    if store.members_see:
        theirs.append(f"({store.members_see.format(me=me)})")
    if "space_id" in store.table.c:
        unowned = f"{store.end_user} IS NULL AND " if store.end_user else ""
        theirs.append(f"({unowned}space_id = ANY ((SELECT members_shared_spaces())::uuid[]))")
    as_member = f"({me} IS NOT NULL AND {_UNPINNED} AND ({' OR '.join(theirs)}))" if theirs else "false"
    if store.client and (theirs or store.client == "id"):
        return f"CASE WHEN {store.client} = org_id THEN {_SEES_ALL} OR {as_member} ELSE {_ADMIN} END"
    return f"{_ADMIN} OR {as_member}"


def visibility(store: Store) -> str:
    def or_unowned(column: str, rule: str) -> str:
        return f"{rule} OR {column} IS NULL" if store.shared_when_unowned and store.table.c[column].nullable else rule

    rules = [f"org_id = {_id('org')}"]
    columns = {"client": store.client, "member": store.member}
    owners = [or_unowned(column, f"{column} = {_id(kind)}") for kind, column in columns.items() if column]
    if owners or store.members_see:
        rules.append(" OR ".join([*owners, _by_role(store)]))
    if store.end_user:
        # The end users' own table cannot ask itself who is pinned.
        own = (
            "ref_hash = decode(current_setting('app.ref', true), 'hex')"
            if store.end_user == "id"
            else f"{store.end_user} = ANY ((SELECT pinned_end_users())::uuid[])"
        )
        if store.used_by:
            own += " OR EXISTS (SELECT FROM {} WHERE {} = {}.id)".format(*store.used_by, store.name)
        rules.append(f"{_UNPINNED} OR {or_unowned(store.end_user, own)}")
    if store.part_of and store.inherits_owner:
        column, whole = store.part_of
        rules.append(f"EXISTS (SELECT FROM {whole} WHERE id = {column})")
    return " AND ".join(f"({rule})" for rule in rules)


def _statements(store: Store, role: str) -> list[str]:
    table = store.name
    return [
        f"ALTER TABLE {table} ENABLE ROW LEVEL SECURITY, FORCE ROW LEVEL SECURITY",
        f"GRANT SELECT, INSERT, UPDATE, DELETE ON {table} TO {role}",
        f"DROP POLICY IF EXISTS tenant ON {table}",
        f"DROP POLICY IF EXISTS owner ON {table}",
        f"CREATE POLICY tenant ON {table} TO {role} USING ({visibility(store)})",
        # Forcing binds the owner too, who migrates, dumps and checks keys.
        f"CREATE POLICY owner ON {table} TO SESSION_USER USING (true)",
        *resting_statements(store),
    ]


def unbound_role(role: str) -> OperatorError:
    return OperatorError(
        f"The role {role} bypasses row-level security, so it would not keep tenants apart. "
        f"As a superuser, run `ALTER ROLE {role} NOSUPERUSER NOBYPASSRLS`."
    )


def apply_policies(connection: Connection) -> None:
    """Bring the role, grants and policies in line with the registry. Tables that already are take no lock."""
    role = connection.scalar(text(f"SELECT quote_ident({APP_ROLE})"))
    bypasses = connection.scalar(text(f"SELECT rolsuper OR rolbypassrls FROM pg_roles WHERE rolname = {APP_ROLE}"))
    if bypasses:
        raise unbound_role(role)
    creation = [f"CREATE ROLE {role} NOLOGIN NOBYPASSRLS", f"GRANT {role} TO SESSION_USER"]
    statements = creation if bypasses is None else []
    statements += [
        _PINNED_END_USERS,
        _SHARED_SPACES,
        f"GRANT SELECT, INSERT ON pgqueuer, pgqueuer_log TO {role}",
        f"GRANT USAGE ON SEQUENCE pgqueuer_id_seq TO {role}",
    ]
    applied = connection.scalars(
        text(f"""
            SELECT obj_description(oid, 'pg_policy') FROM pg_policy
            WHERE (SELECT relrowsecurity AND relforcerowsecurity FROM pg_class WHERE oid = polrelid)
                AND has_table_privilege((SELECT oid FROM pg_roles WHERE rolname = {APP_ROLE}), polrelid, 'SELECT')
        """)
    ).all()
    for store in STORES.values():
        wanted = _statements(store, role)
        digest = hashlib.sha256("".join(wanted).encode()).hexdigest()
        if digest not in applied:
            statements += [*wanted, f"COMMENT ON POLICY tenant ON {store.name} IS '{digest}'"]
    for statement in statements:
        connection.exec_driver_sql(statement)
