import pytest

from tests.support.client import failure

VIEWER = "{ viewer { organization { name } apiClient { id } member { isAdmin } endUserRef } }"
KEYS = "{ apiKeys { nodes { id name hint revokedAt apiClient { id } member { id } } } }"


async def test_the_viewer_is_who_the_key_says(acme):
    client, admin = await acme.client.pinned("u1").call(VIEWER), await acme.admin.call(VIEWER)

    assert (client["organization"], client["member"], client["endUserRef"]) == ({"name": "Acme"}, None, "u1")
    assert (admin["apiClient"], admin["member"]) == (None, {"isAdmin": True})


async def test_a_second_key_reaches_the_same_data_until_it_is_revoked(acme):
    await acme.client.add("u1", "Rows.")
    client_id = (await acme.client.call(VIEWER))["apiClient"]["id"]
    created = await acme.admin.mutate("apiKeyCreate", "key apiKey { id }", apiClientId=client_id, name="Staging")
    second = acme.client.with_key(created["key"])
    assert await second.texts("u1") == ["Rows."]

    await acme.admin.mutate("apiKeyRevoke", "apiKey { id }", id=created["apiKey"]["id"])

    assert (await failure(second.texts("u1"))).code == "UNAUTHENTICATED"
    assert await acme.client.texts("u1") == ["Rows."]
    listed = (await acme.admin.call(KEYS))["nodes"]
    assert [(key["name"], bool(key["revokedAt"])) for key in listed] == [
        (None, False),
        (None, False),
        ("Staging", True),
    ]
    assert listed[2]["hint"] == created["key"][-4:]


async def test_the_last_admin_key_cannot_be_revoked(acme):
    own = next(key["id"] for key in (await acme.admin.call(KEYS))["nodes"] if key["member"])

    assert (await failure(acme.admin.mutate("apiKeyRevoke", "__typename", id=own))).code == "INVALID_INPUT"
    await (await acme.new_member(isAdmin=True)).mutate("apiKeyRevoke", "__typename", id=own)
    assert (await failure(acme.admin.call(VIEWER))).code == "UNAUTHENTICATED"


async def test_a_key_has_exactly_one_owner(acme):
    assert (await failure(acme.admin.mutate("apiKeyCreate", "key"))).code == "INVALID_INPUT"


async def test_a_secret_does_not_work_under_another_organizations_id(acme, globex):
    for key in (globex.admin.key[:36] + acme.admin.key[36:], "nonsense", acme.admin.key + "0"):
        response = await acme.admin.with_key(key).post(VIEWER)
        assert (response.status_code, response.json()["errors"][0]["extensions"]["code"]) == (401, "UNAUTHENTICATED")


@pytest.mark.parametrize(
    "document",
    [
        KEYS,
        "{ members { totalCount } }",
        "{ apiClients { totalCount } }",
        "{ auditEvents { totalCount } }",
        "{ erasureReceipts { totalCount } }",
        '{ erasurePreview(subject: {endUserRef: "u1"}) { total } }',
        'mutation { erasureExecute(input: {previewToken: "x", confirm: "ERASE"}) { __typename } }',
        'mutation { apiClientCreate(input: {name: "Mine"}) { key } }',
        'mutation { memberCreate(input: {name: "Me", isAdmin: true}) { key } }',
        "mutation { apiKeyCreate(input: {}) { key } }",
    ],
)
async def test_only_an_unpinned_admin_administers(acme, document):
    for caller in (acme.client, await acme.new_member(), acme.admin.pinned("u1")):
        assert (await failure(caller.call(document))).code == "FORBIDDEN"
