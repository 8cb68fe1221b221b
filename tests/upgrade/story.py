"""What a data set holds: the demo's organization, and then whatever else it takes to put a row in every table."""

from dataclasses import dataclass

from app.core.models import now
from app.demo.offline import OfflineRuntime
from app.demo.player import Player
from app.privacy.erasure.organizations import delete_organization
from tests.support import exports, sessions, syncs
from tests.support.client import failure
from tests.support.erasure import erase, preview
from tests.support.files import upload
from tests.support.learning import learn
from tests.support.provider import set_policy
from tests.support.server import Org
from tests.support.teams import run_team
from tests.support.tokens import mint

EMAIL = "noor@larkfield.example"


@dataclass
class Cast:
    main: Org
    other: Org
    """What happens in it after the backup is only in the ledger."""


async def tell(server, provider, remote):
    cast = Cast(await server.new_org("Larkfield Cycles"), await server.new_org("Globex"))
    main = cast.main
    await Player(OfflineRuntime(server.runtime), admin_key=main.admin.key, shop_key=main.client.key).play()
    await server.idle()
    await provider.bind(main)
    await set_policy(main)
    await main.admin.mutate("spendingCapSet", "__typename", monthlyCap=50)
    await _accounts(server, main)
    await _memory(main.client, provider)
    await _agents(main.client, provider)
    await _connections(main.admin, provider, remote)
    await _privacy(server, main.admin)
    provider.dimensions = 8
    await provider.bind(cast.other, "EMBEDDINGS")
    await cast.other.client.add("gone", "Erased after the backup.")
    await cast.other.client.add("kept", "Never erased.")
    await server.idle()
    return cast


async def leave_work_waiting(cast):
    """At a server that runs no jobs."""
    await exports.start_import(cast.main.client, "late", [exports.chatgpt("Kites", "I fly kites.")])


async def go_on_after_the_backup(cast):
    return await erase(cast.other.admin, endUserRef="gone")


async def _accounts(server, org):
    member_id = (await org.admin.call("{ viewer { member { id } } }"))["member"]["id"]
    await sessions.accept(server, await sessions.invite(org.admin, member_id))
    colleague = await org.admin.mutate("memberCreate", "member { id }", name="Wren Hale")
    await sessions.invite(org.admin, colleague["member"]["id"])
    await failure(sessions.sign_in(server, org, EMAIL, "not the password"))
    await mint(org.client, "ada")


async def _memory(client, provider):
    await client.add("ada", "Ada keeps bees.", "Ada takes the night train to Askholt.", idempotencyKey="first")
    provider.teach([{"text": "Ada plays the oboe.", "line": 1}])
    await learn(client, "ada", {"text": "I play the oboe.", "speaker": "Ada"})
    provider.reply("[1] What does Ada play?")
    await client.call('{ suggestedQuestions(scope: {endUserRef: "ada"}) { text } }')
    await exports.imported(client, "bob", [exports.chatgpt("Rowing", "I row on Fridays.", "Good for you.")])


async def _agents(client, provider):
    file = await upload(client, "bob", "lease.txt", "The lease ends in May.", observe=False)
    provider.call_tools(("memory_save", {"text": "Bob's lease ends in May."}))
    [approval] = (await client.run("bob", "Keep this.", fileIds=[file["id"]]))["pendingApprovals"]
    await client.decide(approval, standing=True)
    provider.reply('[{"agent": 1, "task": "Find a train."}]', "The 21:40.", "Take the 21:40.")
    await run_team(client, "bob", [await client.new_agent("Scout"), await client.new_agent("Writer")])


async def _connections(admin, provider, remote):
    remote.token, remote.resources = "secret", {"wiki://hours": "The workshop opens at nine."}
    remote.add_tool("find", lambda **_: "Ilka Fern lives in Dunmere.")
    connection_id = await syncs.feed(admin, remote)
    await syncs.sync(admin, connection_id)
    tools = [{"name": "find", "approval": "AUTOMATIC"}]
    lent = await admin.mutate("connectionToolsSet", "tools { nameForModel }", connectionId=connection_id, tools=tools)
    provider.call_tools((lent["tools"][0]["nameForModel"], {}))
    await admin.run({}, "Where does Ilka live?")
    await admin.mutate("connectionPause", "__typename", id=connection_id)


async def _privacy(server, admin):
    shown = await preview(admin, endUserRef="ada")
    await admin.mutate("dataExportCreate", "__typename", previewToken=shown["token"])
    await admin.call(
        '{ erasurePreview(subject: {identifiers: ["Ilka Fern"]}, progressKey: "a search of ours") { total } }'
    )
    await delete_organization(server.runtime, (await server.new_org("Deleted")).id, now())
