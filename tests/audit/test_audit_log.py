from tests.support.erasure import erase

EVENTS = """query($action: AuditAction) {
    auditEvents(action: $action) { nodes { action targetIds member { name } apiKey { id } } } }"""


async def events(org, action=None):
    return (await org.admin.call(EVENTS, action=action))["nodes"]


async def test_key_changes_and_erasures_are_logged_newest_first_by_id(acme, globex):
    _, client_id = await acme.new_client()
    key = (await acme.admin.mutate("apiKeyCreate", "apiKey { id }", apiClientId=client_id))["apiKey"]
    await acme.admin.mutate("apiKeyRevoke", "__typename", id=key["id"])
    receipt = await erase(acme.admin, identifiers=["Pell Varrow"])

    logged = (await events(acme))[:6]

    assert [event["action"] for event in logged] == [
        "ERASURE_EXECUTED",
        "ERASURE_PREVIEWED",
        "KEY_REVOKED",
        "KEY_CREATED",
        "KEY_CREATED",
        "API_CLIENT_CREATED",
    ]
    assert (logged[0]["targetIds"][0], logged[3]["targetIds"]) == (receipt["id"], [key["id"], client_id])
    assert all(event["member"] == {"name": "Admin"} and event["apiKey"] for event in logged)
    assert await events(globex, "ERASURE_EXECUTED") == []


async def test_each_way_that_an_admin_reads_an_end_user_is_logged_once(acme):
    observed = await acme.client.observe("u1", "Hello.")
    [memory] = await acme.client.add("u1", "Rows.")
    [end_user] = (await acme.client.call("{ endUsers { nodes { id } } }"))["nodes"]
    await acme.client.recall("u1", "rows")
    assert await events(acme, "END_USER_DATA_READ") == []
    reads = [
        acme.admin.texts("u1"),
        acme.admin.recall("u1", "rows"),
        acme.admin.call("{ conversations { nodes { endUserRef messages { nodes { text } } } } }"),
        acme.admin.call("{ endUsers { nodes { ref } } }"),
        acme.admin.call("query($id: ID!) { node(id: $id) { id } }", id=observed["messages"][0]["id"]),
        acme.admin.mutate("memoryUpdate", "memory { text }", id=memory["id"]),
    ]

    for count, read in enumerate(reads, 1):
        await read
        assert [event["targetIds"] for event in await events(acme, "END_USER_DATA_READ")] == [[end_user["id"]]] * count
