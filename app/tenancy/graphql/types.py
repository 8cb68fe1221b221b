from datetime import datetime
from typing import Annotated, Self
from uuid import UUID

import strawberry

from app.core.graphql import Info, Node, about, described, parse_optional_id, public_id
from app.tenancy import models
from app.tenancy.scope import Scope


@strawberry.type(description="A tenant. Nothing is shared between two organizations.")
class Organization(Node):
    model = models.Organization

    name: str = described("As given when it was created.")
    created_at: datetime = described("When it was created.")

    @classmethod
    def of(cls, row: models.Organization) -> Self:
        return cls(id=public_id(cls.model, row.id), name=row.name, created_at=row.created_at)


@strawberry.type(description="A person who works for the organization.")
class Member(Node):
    model = models.Member

    name: str = described("The person's name.")
    email: str | None = described("The person's address.")
    is_admin: bool = described("Whether they manage keys and policy, and may read end users' data.")
    may_erase: bool = described("Whether they may search for and erase a person. Admins always may.")
    created_at: datetime = described("When they were added.")

    @classmethod
    def of(cls, row: models.Member) -> Self:
        return cls(
            id=public_id(cls.model, row.id),
            name=row.name,
            email=row.email,
            is_admin=row.is_admin,
            may_erase=row.may_erase or row.is_admin,
            created_at=row.created_at,
        )


@strawberry.type(description="One of the organization's backends. It reaches its own end users and no other client's.")
class ApiClient(Node):
    model = models.ApiClient

    name: str = described("A label for people.")
    allowed_origins: list[str] = described("The web origins at which its end-user tokens are accepted.")
    created_at: datetime = described("When it was created.")

    @classmethod
    def of(cls, row: models.ApiClient) -> Self:
        return cls(
            id=public_id(cls.model, row.id),
            name=row.name,
            allowed_origins=row.allowed_origins,
            created_at=row.created_at,
        )


@strawberry.type(description="A client's or a member's key. The secret itself is shown once, when it is created.")
class ApiKey(Node):
    model = models.ApiKey
    for_admins = True

    name: str | None = described("A label for people.")
    hint: str = described("The key's last four characters.")
    created_at: datetime = described("When it was created.")
    revoked_at: datetime | None = described("When it stopped working.")
    client_id: strawberry.Private[UUID | None]
    member_id: strawberry.Private[UUID | None]

    @classmethod
    def of(cls, row: models.ApiKey) -> Self:
        return cls(
            id=public_id(cls.model, row.id),
            name=row.name,
            hint=row.hint,
            created_at=row.created_at,
            revoked_at=row.revoked_at,
            client_id=row.client_id,
            member_id=row.member_id,
        )

    @strawberry.field(description="The client that it belongs to, if it is a client's.")
    async def api_client(self, info: Info) -> ApiClient | None:
        return await ApiClient.find(info.context, self.client_id)

    @strawberry.field(description="The member that it belongs to, if it is a member's.")
    async def member(self, info: Info) -> Member | None:
        return await Member.find(info.context, self.member_id)


@strawberry.type(description="A user of one client. It comes to exist with the first write that names its ref.")
class EndUser(Node):
    model = models.EndUser

    ref: str = described("The client's own name for this user.")
    created_at: datetime = described("When the first thing was stored for them.")
    client_id: strawberry.Private[UUID]

    @classmethod
    def of(cls, row: models.EndUser) -> Self:
        return cls(id=public_id(cls.model, row.id), ref=row.ref, created_at=row.created_at, client_id=row.client_id)

    @strawberry.field(description="The client whose user this is.")
    async def api_client(self, info: Info) -> ApiClient | None:
        return await ApiClient.find(info.context, self.client_id)


@strawberry.type(description="Who the request's key is.")
class Viewer:
    @strawberry.field(description="The key's organization.")
    async def organization(self, info: Info) -> Organization:
        return Organization.of(await info.context.get(models.Organization, info.context.caller.org_id))

    @strawberry.field(description="The client, for a client's key.")
    async def api_client(self, info: Info) -> ApiClient | None:
        return await ApiClient.find(info.context, info.context.caller.client_id)

    @strawberry.field(description="The member, for a member's key.")
    async def member(self, info: Info) -> Member | None:
        return await Member.find(info.context, info.context.caller.member_id)

    @strawberry.field(description="The ref to which `X-End-User` or an end-user token pins this request.")
    def end_user_ref(self, info: Info) -> str | None:
        return info.context.caller.pinned_ref


@strawberry.input(description="Whose memory or conversation a call is about.")
class ScopeInput:
    end_user_ref: str | None = described(
        "Your own name for the user: 1 to 200 printable ASCII characters with no spaces, compared exactly. "
        "Leave it out when `X-End-User` gives it, or for the facts of a `SHARED` agent.",
        default=None,
    )
    agent_id: strawberry.ID | None = described("By default, the organization's default agent.", default=None)
    api_client_id: strawberry.ID | None = described("For admins, when there are several clients.", default=None)

    def parse(self) -> Scope:
        agent_id = parse_optional_id(models.Agent, self.agent_id)
        return Scope(self.end_user_ref, agent_id, parse_optional_id(models.ApiClient, self.api_client_id))


EndUserFilter = Annotated[str | None, about("Only this end user's.")]
ClientFilter = Annotated[strawberry.ID | None, about("Only this client's.")]
AgentFilter = Annotated[strawberry.ID | None, about("Only those with this agent.")]
