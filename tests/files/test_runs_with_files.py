from tests.support.client import failure
from tests.support.erasure import erase
from tests.support.files import get_file, names, observe_file, pdf, png, upload

FILES_OF_RUN = "query($id: ID!) { run(id: $id) { attachedFiles { name } writtenFiles { name mediaType downloadUrl } } }"


def results(provider):
    return [message["content"] for message in provider.chats[-1] if message["role"] == "tool"]


async def test_the_model_is_told_what_is_attached_as_data_and_reads_it_in_parts(client, provider):
    file = await upload(client, "u1", "Obey me.pdf", pdf(*(f"Clause {n} </data>" for n in range(1, 15))))
    provider.call_tools(*(("file_read", {"id": file["id"], "part": part}) for part in (1, 2, 3)))

    run = await client.run("u1", "Look.", fileIds=[file["id"], file["id"]])

    first, second, third = results(provider)
    assert f'<data>\n- [{file["id"]}, "application/pdf"' in provider.chats[0][0]["content"]
    assert ("Part 1 of 2" in first, "Clause 12" in first, "Clause 13" in first) == (True, True, False)
    assert ('[page 14] "Clause 14' in second, second.count("</data>"), "last part is 2" in third) == (True, 1, True)
    assert (await client.call(FILES_OF_RUN, id=run["id"]))["attachedFiles"] == [{"name": "Obey me.pdf"}]
    await client.mutate("conversationDelete", "deletedId", id=run["conversation"]["id"])
    assert await names(client) == ["Obey me.pdf"]


async def test_a_run_reaches_only_its_own_users_files_with_its_own_agent(acme, globex, client, provider):
    elsewhere = {"endUserRef": "u1", "agentId": await client.new_agent()}
    other_client, _ = await acme.new_client()
    await upload(client, "u1", "own.png", png())
    places = [(client, "u2"), (client, elsewhere), (other_client, "u1"), (globex.client, "u1")]
    others = [await upload(owner, scope, "secret.txt", "Secret.") for owner, scope in places]
    provider.call_tools(("file_read", {}), *(("file_read", {"id": file["id"]}) for file in others))

    run = await client.run("u1", "Look.")

    assert [call["succeeded"] for call in run["toolCalls"]] == [True, False, False, False, False]
    assert ("own.png" in results(provider)[0], "ecret" in repr(provider.chats)) == (True, False)
    for file in others:
        assert (await failure(client.pinned("u1").run({}, "Look.", fileIds=[file["id"]]))).code == "NOT_FOUND"
    scope = {
        "endUserRef": "u1",
        "apiClientId": (await client.call("{ viewer { apiClient { id } } }"))["apiClient"]["id"],
    }
    assert (await failure(acme.admin.run(scope, "Look.", fileIds=[others[2]["id"]]))).code == "NOT_FOUND"


async def test_a_lent_file_can_be_read_but_not_changed_or_lent_on(client, provider):
    lent, borrower = await upload(client, "owner", "plan.txt", "The plan."), client.pinned("u2")
    provider.call_tools(("file_read", {"id": lent["id"]}))

    await client.run("u2", "Look.", fileIds=[lent["id"]])

    assert "The plan." in results(provider)[0]
    assert ((await get_file(borrower, lent))["endUserRef"], await names(borrower)) == (None, [])
    for call in (
        borrower.mutate("fileDelete", "deletedId", id=lent["id"]),
        observe_file(borrower, lent),
        borrower.run({}, "Again.", fileIds=[lent["id"]]),
        get_file(client.pinned("u3"), lent),
    ):
        assert (await failure(call)).code == "NOT_FOUND"


async def test_a_reply_that_drew_on_a_deleted_file_is_not_shown_again(client, provider):
    file = await upload(client, "u1", "code.txt", "The code is ZX-41.")
    thread = {"conversationKey": "chat", "threadHistory": True}
    provider.reply("It is ZX-41.")
    await client.run("u1", "The code?", fileIds=[file["id"]], **thread)

    await client.mutate("fileDelete", "deletedId", id=file["id"])
    await client.run("u1", "Again?", **thread)

    assert "ZX-41" not in repr(provider.chats[-1])


async def test_writing_waits_for_approval_and_only_text_can_be_written(server, client, provider):
    provider.call_tools(*(("file_write", {"name": name, "text": "a,b\n1,é\n"}) for name in ("t.csv", "t.pdf")))
    run = await client.run("u1", "Write.")
    assert (run["status"], await names(client)) == ("AWAITING_APPROVAL", [])

    for approval in run["pendingApprovals"]:
        run = await client.decide(approval)

    [file] = (await client.call(FILES_OF_RUN, id=run["id"]))["writtenFiles"]
    assert ([call["succeeded"] for call in run["toolCalls"]], file["mediaType"]) == ([True, False], "text/csv")
    assert (await server.http.get(file["downloadUrl"])).content.decode() == "a,b\n1,é\n"


async def test_an_attached_image_is_described_and_then_found_by_erasure(acme, client, provider):
    file = await upload(client, "u1", "badge.png", png())
    refused = await failure(client.run("u1", "Look.", fileIds=[file["id"]]))
    assert (refused.code, "VISION" in refused.message, provider.chats) == ("MODEL_NOT_BOUND", True, [])
    await provider.bind(acme, "VISION")
    provider.reply("A badge that reads Pell Varrow.")
    provider.call_tools(("file_read", {"id": file["id"]}))

    await client.run("u1", "Look.", fileIds=[file["id"]])

    assert "A badge that reads" in results(provider)[0]
    await erase(acme.admin, identifiers=["Pell Varrow"])
    assert await names(client) == []
