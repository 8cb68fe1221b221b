from datetime import datetime
from typing import Annotated, Self
from uuid import UUID

import strawberry

from app.audit import service
from app.audit.activity import Period
from app.audit.graphql.activity import Since, Until
from app.core import audit_trail
from app.core.audit_trail import AuditAction
from app.core.graphql import (
    After,
    Before,
    Connection,
    First,
    Info,
    Last,
    Node,
    about,
    described,
    paginate,
    public_id,
    publish_enum,
)
from app.tenancy.graphql.types import ApiKey, Member

publish_enum(
    AuditAction,
    "What an audit event records.",
    ORGANIZATION_CREATED="The operator created the organization.",
    MEMBER_CREATED="A member was added.",
    MEMBER_UPDATED="A member's name, address or permissions were changed.",
    ADMIN_GRANTED="A member became an admin.",
    ADMIN_RECOVERED="The server's operator added an admin, from the command line.",
    ADMIN_WITHDRAWN="A member ceased to be an admin.",
    ERASURE_PERMISSION_GRANTED="A member was allowed to search for and erase a person.",
    ERASURE_PERMISSION_WITHDRAWN="A member is no longer allowed to search for and erase a person.",
    MEMBER_TEAM_CREATED="A team of members was created.",
    MEMBER_TEAM_RENAMED="A team of members was renamed.",
    MEMBER_TEAM_JOINED="Members were added to a team. The targets are the team and those members.",
    MEMBER_TEAM_LEFT="Members were taken out of a team. The targets are the team and those members.",
    MEMBER_TEAM_DELETED="A team of members was deleted. The organization is a target too if it kept the memory.",
    MEMBER_REMOVAL_PREVIEWED="A member's personal records were counted.",
    MEMBER_REMOVED="A member was removed. The targets are the member and the receipt.",
    HANDOVER_PUT_BACK="A handover was put back. The targets are the member, its receipt and the new receipt.",
    LEFT_BEHIND_REASSIGNED="What a leaver had set up was reassigned. The first target is its new keeper.",
    INVITATION_CREATED="A link was made with which a member can set a password.",
    PASSWORD_SET="A member set or changed their password.",
    SIGNED_IN="A member signed in to the console.",
    SIGNED_OUT="A member signed out of the console.",
    API_CLIENT_CREATED="A client was added.",
    API_CLIENT_UPDATED="A client's name or allowed origins were changed.",
    KEY_CREATED="A key was issued. The targets are the key and its owner.",
    KEY_REVOKED="A key was revoked.",
    AGENT_CREATED="An agent was created.",
    AGENT_UPDATED="An agent's settings were changed.",
    SCHEDULED_JOB_CREATED="A scheduled job was created.",
    SCHEDULED_JOB_UPDATED="A scheduled job was changed.",
    SCHEDULED_JOB_PAUSED="Scheduled jobs were paused: on request, by an erasure, or as their owner lost access.",
    SCHEDULED_JOB_RESUMED="A scheduled job was resumed.",
    SCHEDULED_JOB_DELETED="A scheduled job was deleted, with its history.",
    ENTITIES_MERGED="Entities were merged. The first target is the one that stayed.",
    ENTITY_SPLIT="An entity was split. The second target is the new one.",
    POLICY_SET="The inference policy was set.",
    RETENTION_SET="A retention period was chosen. The target says which, as in `CHAT_RUNS:30` or `MEMORIES:kept`.",
    RETENTION_SWEEP_STARTED="An admin started a retention sweep.",
    SPENDING_CAP_SET="The monthly spending cap was set or lifted.",
    PROVIDER_BOUND="A model was bound to a capability.",
    PROVIDER_UNBOUND="A binding was removed.",
    WEBHOOK_CREATED="A webhook endpoint was added.",
    WEBHOOK_UPDATED="A webhook endpoint's settings were changed.",
    WEBHOOK_SECRET_ROTATED="A webhook endpoint was given a new secret.",
    WEBHOOK_DISABLED="The server disabled a webhook endpoint, which was gone or kept failing.",
    WEBHOOK_DELETED="A webhook endpoint was deleted.",
    CONNECTION_CREATED="An MCP server was connected.",
    CONNECTION_UPDATED="A connection's name, secrets or sync settings were changed.",
    CONNECTION_AUTHORIZED="A member finished a connection's OAuth flow.",
    CONNECTION_TOOLS_SET="The tools that an agent has from a connection were chosen. The targets are the two.",
    CONNECTION_PAUSED="A connection was paused.",
    CONNECTION_RESUMED="A connection was resumed.",
    CONNECTION_REMOVED="A connection was removed.",
    WEBHOOK_REDELIVERED="A delivery was sent again. The targets are it and its endpoint.",
    REQUEST_RECEIVED="An access or erasure request was registered.",
    REQUEST_UPDATED="A request was corrected, or given a note.",
    REQUEST_EXTENDED="A request's due date was moved.",
    REQUEST_CLOSED="Requests were closed, by hand or by an erasure.",
    EXPORT_CREATED="An export was made from a preview.",
    EXPORT_DOWNLOADED="An export's download began. The targets include the end users whose records it reaches.",
    ERASURE_PREVIEWED="Someone searched for a person, or read the result: the preview, and its end users.",
    SUPPRESSION_LIFTED="A suppression was lifted.",
    LEDGER_REPLAYED="After a restore, the ledger's newer entries were applied again.",
    ERASURE_EXECUTED="A person or an agent was erased. The targets are the receipt and its preview.",
    END_USER_DATA_READ="A member read, changed or deleted end users' data. The targets are those end users.",
)


@strawberry.type(description="One entry in the audit log. It holds ids only, so it can outlive an erasure.")
class AuditEvent(Node):
    model = audit_trail.AuditEvent
    for_admins = True

    action: AuditAction = described("What was done.")
    occurred_at: datetime = described("When.")
    target_ids: list[strawberry.ID] = described("What it was done to. These may no longer exist.")
    key_id: strawberry.Private[UUID | None]
    member_id: strawberry.Private[UUID | None]

    @classmethod
    def of(cls, row: audit_trail.AuditEvent) -> Self:
        return cls(
            id=public_id(cls.model, row.id),
            action=AuditAction(row.action),
            occurred_at=row.created_at,
            target_ids=[strawberry.ID(target) for target in row.target_ids],
            key_id=row.key_id,
            member_id=row.member_id,
        )

    @strawberry.field(description="Who did it. Null for the operator's command line, and the server itself.")
    async def member(self, info: Info) -> Member | None:
        return await Member.find(info.context, self.member_id)

    @strawberry.field(description="The key that was used.")
    async def api_key(self, info: Info) -> ApiKey | None:
        return await ApiKey.find(info.context, self.key_id)


@strawberry.type
class AuditQueries:
    @strawberry.field(description="The audit log, newest first. For admins.")
    async def audit_events(
        self,
        info: Info,
        action: Annotated[AuditAction | None, about("Only events of this kind.")] = None,
        since: Since = None,
        until: Until = None,
        first: First = None,
        after: After = None,
        last: Last = None,
        before: Before = None,
    ) -> Connection[AuditEvent] | None:
        query = service.select_events(info.context.caller, action, Period(since, until))
        return await paginate(info.context, AuditEvent, query, (first, after, last, before), descending=True)
