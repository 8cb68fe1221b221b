from app.core.keys.keyring import Keyring
from app.core.registry import STORES
from app.memory.index_cache import IndexCache
from app.tenancy.models import Organization
from tests.support.client import eventually, failure
from tests.support.erasure import erase
from tests.support.files import upload


def delete(client, org, confirm="DELETE"):
    return client.mutate("organizationDelete", "deletedId", id=Organization.format_id(org.id), confirm=confirm)


async def test_every_row_goes_and_every_process_forgets(two_servers, provider):
    server, second = two_servers
    acme, globex = await server.new_org(), await server.new_org()
    for org in (acme, globex):
        await provider.bind(org)
        await org.client.observe("u1", "Keeps bees")
        await org.client.run("u1", "Hello")
        await upload(org.client, "u1", "notes.txt", b"Rows on Fridays")
        await erase(org.admin, identifiers=["Pell Varrow"])
    await server.idle()
    untouched = await server.dump(globex)
    await second.client(acme.client.key).recall("u1", "bees")  # its usage now waits in that process

    async def is_cached():
        return any(each.org_id == acme.id for each in second.runtime.use(IndexCache)._indexes.values())

    async def is_forgotten():
        left = [await server.sql(f"SELECT FROM {name} WHERE org_id = $1", acme.id) for name in STORES]
        return not await is_cached() and not any(left)

    assert await is_cached()
    await delete(acme.admin, acme)

    assert server.runtime.use(Keyring).open_org_keys.cache_info().currsize == 0
    await eventually(is_forgotten)
    assert (await failure(acme.client.texts("u1"))).code == "UNAUTHENTICATED"
    assert (await server.dump(globex))["memories"] == untouched["memories"]
    assert await globex.client.recalled("u1", "bees", limit=1) == ["Keeps bees"]


async def test_it_needs_the_organizations_own_admin_and_a_confirmation(acme, globex):
    await acme.client.add("u1", "Keeps bees")

    assert (await failure(delete(globex.admin, acme))).code == "NOT_FOUND"
    assert (await failure(delete(acme.client, acme))).code == "FORBIDDEN"
    assert (await failure(delete(await acme.new_member(mayErase=True), acme))).code == "FORBIDDEN"
    assert (await failure(delete(acme.admin, acme, confirm="yes"))).code == "CONFIRMATION_REQUIRED"
    assert await acme.client.texts("u1") == ["Keeps bees"]
