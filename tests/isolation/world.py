"""Two organizations, in which the victims hold one of everything, and the strangers enough for a valid request."""

from collections import ChainMap
from dataclasses import dataclass, field, replace
from functools import cached_property

from app.core.registry import STORES
from tests.support import desk, erasure, exports, files, graph, schedules, syncs, teams
from tests.support.client import Client
from tests.support.members import ORGANIZATION, hire, new_team, remove
from tests.support.tokens import client_id, mint

STRANGERS = [
    "another organization's admin",
    "another organization's client",
    "another client",
    "another end user, by header",
    "another end user, by token",
    "another member",
    "an admin, to a member's own",
]
TALLIES = {"usage_days", "spending", "receipt_chains", "recipients", "route_attributions", "embedding_models"}
"""Stores whose rows count for a whole organization or client, whoever caused them."""
OF_THE_OFFICE = {"audit_events", "ledger_entries", "transmissions"}
"""Stores whose rows are the organization's, whoever caused them."""


@dataclass(eq=False)
class Holding:
    """Things with one owner. All of their text holds the marker."""

    name: str
    ids: dict = field(default_factory=dict)
    """By kind, which is the noun that the schema's fields call it by."""
    rows: set = field(default_factory=set)
    """The store's name and the id of every row that was made for it."""

    @property
    def marker(self):
        return f"{self.name}secret"

    @cached_property
    def public_ids(self):
        """Read it only once the world is built."""
        return {STORES[store].format_id(row_id) for store, row_id in self.rows if STORES[store].prefix}


@dataclass(eq=False)
class Person:
    client: Client
    scope: dict
    holdings: list
    """All that they may use, their very own first."""
    shared_scopes: list = field(default_factory=list)
    hidden: list = field(default_factory=list)
    """The holdings that they must not reach."""
    names_end_users: bool = True

    @property
    def ids(self):
        return ChainMap(*(holding.ids for holding in self.holdings))

    @property
    def marker(self):
        return self.holdings[0].marker


class Furnisher:
    """Fills one organization, through the API."""

    def __init__(self, server, org, provider, remote, receiver):
        self.server, self.org, self.provider, self.remote, self.receiver = server, org, provider, remote, receiver
        self.office = Holding(f"office{org.id.hex[-6:]}")
        self.staff, self.commons = Holding(f"staff{org.id.hex[-6:]}"), Holding(f"commons{org.id.hex[-6:]}")
        self._claimed = set()

    async def claim(self, holding, **ids):
        """Gives it every row that has been made since the last claim."""
        await self.server.idle()
        every = " UNION ALL ".join(f"SELECT '{name}', id FROM {name} WHERE org_id = $1" for name in STORES)
        for store, row_id in {tuple(row) for row in await self.server.sql(every, self.org.id)} - self._claimed:
            self._claimed.add((store, row_id))
            if store not in TALLIES:
                (self.office if store in OF_THE_OFFICE else holding).rows.add((store, row_id))
        holding.ids |= ids
        return holding

    async def open(self):
        """What everybody in the organization may use, and then what only its members see."""
        admin = self.org.admin
        self.agent = await admin.new_agent(self.commons.marker)
        self.shared_agent = await admin.new_agent(self.commons.marker, memorySharing="SHARED")
        await self.claim(self.commons, organization=f"org_{self.org.id.hex}", agent=self.agent)
        self.commons.rows |= {(store, self.org.id) for store in ("inference_policies", "spending")}
        self.commons.rows -= {row for row in self.commons.rows if row[0] == "members"}  # its founder
        await self.provider.bind(self.org)
        await self.claim(self.office)

    async def new_client(self, name):
        holding = Holding(name)
        created = await self.org.admin.mutate("apiClientCreate", "key", name=holding.marker)
        client = self.org.admin.with_key(created["key"])
        return client, await self.claim(
            holding, apiClient=await client_id(client), agent=await client.new_agent(holding.marker)
        )

    async def new_end_user(self, name, ref, client, of_client):
        scope = {"endUserRef": ref, "agentId": of_client.ids["agent"]}
        person = Person(client, scope, [Holding(name), of_client, self.commons])
        await self._share(person, {"endUserRef": ref, "agentId": self.shared_agent}, of_client)
        await self.claim(person.holdings[0], endUserRef=ref, **await self._essentials(person))
        return person

    async def new_member(self, name, **options):
        member = await hire(self.org, self.staff.marker, **options)
        await self.claim(self.staff)
        person = Person(member, {"agentId": self.agent}, [Holding(name), self.staff, self.commons])
        person.names_end_users = options.get("isAdmin", False)
        await self._share(person, ORGANIZATION, self.staff)
        connection = await self.remote.connect(member, person.marker)
        await self.claim(person.holdings[0], connection=connection, **await self._essentials(person))
        return person

    async def connect(self, member):
        """Syncs into their own space and their team's, and lends a tool to the agent that everyone uses."""
        client, connection, team = member.client, member.ids["connection"], {"teamId": member.ids["memberTeam"]}
        self.remote.resources = {f"desk://{member.marker}": member.marker}
        await syncs.sync(client, await syncs.choose(client, connection))
        await syncs.sync(client, await syncs.feed(client, self.remote, scope=team, name=member.marker))
        await client.mutate(
            "connectionToolsSet", "__typename", connectionId=connection, agentId=self.agent, tools=[{"name": "look"}]
        )
        await self.claim(member.holdings[0])

    async def administer(self, admin, end_user):
        """The office's things, of which the requests are about this end user."""
        client, marker, org = admin.client, self.office.marker, self.org
        subject = {"endUserRef": end_user.ids["endUserRef"], "apiClientIds": [end_user.ids["apiClient"]]}
        colleague, leaver = (
            await hire(org, f"Pat {self.staff.marker}"),
            await hire(org, self.staff.marker, isAdmin=True),
        )
        await self.claim(self.staff, member=colleague.id)
        key = await leaver.mutate("apiKeyCreate", "apiKey { id }", apiClientId=end_user.ids["apiClient"], name=marker)
        team = await new_team(org, marker, client, colleague)
        hook = await self.receiver.add(org, ["ROUTE_VIOLATED"])
        await client.mutate("retentionRuleSet", "__typename", type="CHAT_RUNS", days=365)
        await client.call("mutation { retentionSweepStart { __typename } }")
        await client.add({"endUserRef": marker, "apiClientId": end_user.ids["apiClient"]}, marker)
        receipt = await erasure.erase(client, **subject | {"endUserRef": marker})
        of_colleague = await erasure.preview(client, memberId=colleague.id)
        await desk.export(client, of_colleague)
        members_receipt = await erasure.execute(client, of_colleague)
        await desk.register(client, memberId=colleague.id)
        previewed = await client.call(
            "query($subject: SubjectInput!, $key: String) { erasurePreview(subject: $subject, progressKey: $key) "
            "{ token } }",
            subject=subject,
            key=marker,
        )
        export = await desk.export(client, previewed)
        await desk.unzip(client, export)
        await self.claim(
            self.office,
            apiKey=key["apiKey"]["id"],
            leftBehind=key["apiKey"]["id"],
            handover=(await remove(client, leaver))["id"],
            memberTeam=team["teamId"],
            webhookEndpoint=hook.id,
            webhookUrl=hook.url,
            webhookDelivery=(await hook.test())["id"],
            erasureReceipt=receipt["id"],
            membersReceipt=members_receipt["id"],
            erasedRef=marker,
            suppression=await _any(client, "suppressions"),
            previewToken=previewed["token"],
            progressKey=marker,
            dataExport=export["id"],
            privacyRequest=(await desk.register(client, note=marker, **subject))["id"],
        )
        admin.holdings += [self.office, *end_user.holdings[:2]]

    async def _share(self, person, scope, readers):
        """A fact that others may read, whose source they may not."""
        person.shared_scopes.append(scope)
        own = {name: value for name, value in scope.items() if name != "organization"}
        [said] = (await person.client.observe(own, person.marker))["messages"]
        await self.claim(person.holdings[0])
        [fact] = await person.client.add(scope, {"text": readers.marker, "sourceMessageId": said["id"]})
        await graph.create(person.client, scope, readers.marker, factId=fact["id"])
        await self.claim(readers)

    async def _essentials(self, person):
        """What a request may need beside the id that is being tried."""
        client, scope, marker = person.client, person.scope, person.marker
        observed = await client.observe(scope, {"text": marker, "speaker": marker}, key="everybody's key")
        [message] = observed["messages"]
        [memory] = await client.add(scope, {"text": marker, "tags": [marker], "sourceMessageId": message["id"]})
        await client.add(scope, {"text": f"Not {marker}.", "contradicts": [memory["id"]]})
        entity = await graph.create(client, scope, marker, f"{marker}@example.com", factId=memory["id"])
        relationship = await graph.relate(client, scope, entity, "knows", f"Other {marker}")
        return {
            "conversation": observed["conversation"]["id"],
            "message": message["id"],
            "memory": memory["id"],
            "contradiction": await _any(client, "contradictions", scope),
            "entity": entity["id"],
            "otherEntity": relationship["object"]["id"],
            "alias": entity["aliases"][-1]["id"],
            "relationship": relationship["id"],
            "scheduledJob": (await schedules.new_job(client, scope, name=marker, prompt=marker))["id"],
        }

    async def add_the_rest(self, person):
        client, scope, marker, entity = person.client, person.scope, person.marker, {"id": person.ids["entity"]}
        file = await files.upload(client, scope, f"{marker}.txt", marker, observe=True)
        imported = await exports.imported(client, scope, [exports.chatgpt(marker, marker)])
        threads = (await client.call("{ conversations { nodes { id title } } }"))["nodes"]
        self.provider.call_tools(("memory_save", {"text": f"Saved {marker}."}))
        self.provider.call_tools(("file_write", {"name": "notes.txt", "text": marker}))
        self.provider.reply(marker)
        [to_save] = (await client.run(scope, marker))["pendingApprovals"]
        decided = await client.mutate(
            "approvalDecide",
            "standingApproval { id } run { pendingApprovals { id } }",
            id=to_save["id"],
            approve=True,
            standing=True,
        )
        run = await client.run(scope, marker, fileIds=[file["id"]])
        await schedules.run_now(client, {"id": person.ids["scheduledJob"]})
        ids = {
            "importedConversation": next(each["id"] for each in threads if each["title"] == marker),
            "exchange": await _any(client, "exchanges", scope),
            "recordedValue": (await graph.measure(client, scope, entity, marker, {"count": 1}))["id"],
            "commitment": (await graph.promise(client, scope, entity, marker))["id"],
            "file": file["id"],
            "import": imported["id"],
            "run": run["id"],
            "runConversation": run["conversation"]["id"],
            "approval": decided["run"]["pendingApprovals"][0]["id"],
            "standingApproval": decided["standingApproval"]["id"],
            "teamRun": (await teams.run_team(client, scope, [scope["agentId"]], marker))["id"],
        }
        await self.claim(person.holdings[0], **ids)


async def _any(client, name, scope=None):
    """The id of something in a list."""
    declared, passed = ("($scope: ScopeInput!)", "(scope: $scope)") if scope else ("", "")
    return (await client.call(f"query{declared} {{ {name}{passed} {{ nodes {{ id }} }} }}", scope=scope))["nodes"][0][
        "id"
    ]


@dataclass
class World:
    server: object
    owners: list
    strangers: dict
    office: Holding
    aims: list
    """Scopes that name a victim."""

    @cached_property
    def kinds(self):
        return set(self.owners[-1].ids)

    async def rows_touching(self, holdings):
        """Their rows, and any other that points to one of them."""
        await self.server.idle()
        own = [row_id for holding in holdings for _, row_id in holding.rows]
        queries = []
        for name, store in STORES.items():
            columns = {"id", *(key.parent.name for key in store.table.foreign_keys)} - {"org_id"}
            touches = " OR ".join(f"{column} = ANY($1)" for column in columns)
            queries.append(f"SELECT '{name}', t::text FROM {name} t WHERE {touches}")
        return {tuple(row) for row in await self.server.sql(" UNION ALL ".join(queries), own)}


async def build_world(server, provider, remote, receiver):
    remote.add_tool("look", lambda: "Nothing.")
    ours, theirs = [Furnisher(server, await server.new_org(), provider, remote, receiver) for _ in range(2)]

    await theirs.open()
    cy = await theirs.new_end_user("cy", "cy", *await theirs.new_client("abroad"))
    foreign_admin = await theirs.new_member("foreigner", isAdmin=True)
    await files.upload(cy.client, cy.scope, "notes.txt", "For its link.")
    await theirs.administer(foreign_admin, cy)

    await ours.open()
    shop, of_shop = await ours.new_client("shop")
    ann = await ours.new_end_user("ann", "ann", shop, of_shop)
    bob = await ours.new_end_user("bob", "bob", shop, of_shop)
    namesake = await ours.new_end_user("namesake", "ann", *await ours.new_client("kiosk"))
    mia = await ours.new_member("mia", isAdmin=True)
    for victim in (ann, mia):
        await ours.add_the_rest(victim)
    await ours.administer(mia, ann)
    await ours.connect(mia)
    member, admin = await ours.new_member("plain"), await ours.new_member("boss", isAdmin=True)
    admin.holdings += [ours.office, *ann.holdings[:2]]
    remote.resources = {}

    # A member is an end user of a hidden client, and both can be guessed.
    backstage = Holding("backstage", {"apiClient": f"cli_{ours.org.id.hex}", "endUserRef": mia.client.id})
    everything = [ann.holdings[0], mia.holdings[0], backstage, of_shop, ours.office, ours.staff, ours.commons]
    by_header, by_token = (
        replace(bob, client=client, names_end_users=False) for client in (shop.pinned("bob"), await mint(shop, "bob"))
    )
    strangers = dict(zip(STRANGERS, [foreign_admin, cy, namesake, by_header, by_token, member, admin], strict=True))
    for stranger in strangers.values():
        stranger.hidden = [holding for holding in everything if holding not in stranger.holdings]
    aims = [{}, {"endUserRef": "ann"}, {"endUserRef": mia.client.id, "apiClientId": backstage.ids["apiClient"]}]
    return World(server, [ann, mia], strangers, ours.office, aims)
